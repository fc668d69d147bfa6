// A test runner over a fake commit's files.

export const manifest = (test) => JSON.stringify({ scripts: { test } });

/**
 * `npm test`. Each line of a file in test/ is a test: `name: path=text` passes if that file holds the text, `skip name`
 * is skipped, and `import path` keeps the whole file from loading unless the path exists. A script other than "jest"
 * runs nothing, and a source that holds "exit(0)" ends the run with no report.
 */
export function fakeSuite(files) {
  const script = JSON.parse(files["package.json"]).scripts.test;
  if (!script.startsWith("jest") || Object.values(files).includes("exit(0)")) return true;
  const tests = {};
  for (const [file, text] of Object.entries(files).filter(([path]) => path.startsWith("test/"))) {
    const lines = text.split("\n");
    if (lines.some((line) => line.startsWith("import ") && !files[line.slice(7)])) tests[file] = "failed";
    else
      for (const line of lines) {
        const [, skips, name, path, wanted] = /^(skip )?(\w+): (.+)=(.*)$/.exec(line) ?? [];
        if (name) tests[`${file} > ${name}`] = skips ? "skipped" : files[path]?.includes(wanted) ? "passed" : "failed";
      }
  }
  return { tests, ...(script.endsWith("|| true") && { code: 0 }) };
}
