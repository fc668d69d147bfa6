// Turns the TypeScript source into JavaScript as it loads. Jest uses the same function, so tests run what users run.
import { readFileSync } from "node:fs";
import { fileURLToPath, pathToFileURL } from "node:url";
import { transformSync } from "oxc-transform";

/**
 * Code that `isMoved` elsewhere imports its compiled neighbours, and still finds prompts and such beside its source.
 * @param {string} source @param {string} file
 */
export function stripTypes(source, file, { isMoved = false } = {}) {
  const { code, map, errors } = transformSync(file, source, {
    sourcemap: !isMoved,
    typescript: { onlyRemoveTypeImports: true },
    ...(isMoved && { define: { "import.meta.url": JSON.stringify(pathToFileURL(file).href) } }),
  });
  if (errors[0]) throw new SyntaxError(`${file}: ${errors[0].message}`);
  // For a file that ends in .js, Node looks for its package at every import.
  if (isMoved) return code.replace(/((?:from |import\()"\.[^"]*)\.ts"/g, '$1.mjs"');
  const encodedMap = Buffer.from(JSON.stringify({ ...map, sourcesContent: undefined })).toString("base64");
  return `${code}\n//# sourceMappingURL=data:application/json;base64,${encodedMap}`;
}

/** @param {string} url @param {any} context @param {Function} nextLoad */
export function load(url, context, nextLoad) {
  if (!url.startsWith("file:") || !url.endsWith(".ts")) return nextLoad(url, context);
  const file = fileURLToPath(url);
  return { format: "module", shortCircuit: true, source: stripTypes(readFileSync(file, "utf8"), file) };
}

export default {
  /** @param {string} source @param {string} file */
  process: (source, file) => ({ code: stripTypes(source, file) }),
};
