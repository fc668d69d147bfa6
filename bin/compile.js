// Keeps the source, with its types stripped, under .cache/. On Node 20 a load hook needs a thread of its own, which
// would double the time of `status` and add a fifth to the engine's memory.
import {
  chmodSync,
  copyFileSync,
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  statSync,
  utimesSync,
  writeFileSync,
} from "node:fs";
import { createRequire } from "node:module";
import { dirname, join } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";

const root = fileURLToPath(new URL("..", import.meta.url));
const cache = join(root, ".cache");
/** Since its last use. An engine that is still running may yet import from an older copy. */
const KEEP_OLD_MS = 7 * 24 * 3600_000;
const MARK_EVERY_MS = 60_000;

/** Imports an entry point of scripts/. @param {"cli" | "index"} name */
export async function load(name) {
  const folder = await compiledFolder();
  if (!folder) {
    await import("./register.js");
    return import(`../scripts/${name}.ts`);
  }
  const entry = join(folder, `scripts/${name}.mjs`);
  // `require` reads the modules sooner. It cannot take one that a library's user is still importing, and can be turned off.
  const isQuick = name === "cli" && process.features.require_module;
  return isQuick ? createRequire(import.meta.url)(entry) : import(pathToFileURL(entry).href);
}

/** Null if this folder cannot be written to. */
async function compiledFolder() {
  const files = ["package.json", ...filesIn("schemas", ".json"), ...filesIn("scripts", ".ts")];
  const folder = join(cache, fingerprint([...files, "bin/compile.js", "bin/strip-types.js"]));
  if (!existsSync(folder) && !(await compile(files, folder))) return null;
  markAsUsed(folder);
  setInterval(() => markAsUsed(folder), MARK_EVERY_MS).unref();
  return folder;
}

/** @param {string} folder */
function markAsUsed(folder) {
  try {
    utimesSync(folder, new Date(), new Date());
  } catch {
    // It is another user's, or on a read-only disk.
  }
}

/** @param {string} folder @param {string} ending @returns {string[]} */
function filesIn(folder, ending) {
  return readdirSync(root + folder, { withFileTypes: true }).flatMap((entry) => {
    const path = `${folder}/${entry.name}`;
    return entry.isDirectory() ? filesIn(path, ending) : path.endsWith(ending) ? [path] : [];
  });
}

/** Changes when any file is edited, replaced or renamed, or the folder is moved. @param {string[]} files */
function fingerprint(files) {
  const facts = [...Buffer.from(root), ...files.map((file) => Math.round(statSync(root + file).ctimeMs * 1000))];
  // Loading node:crypto would cost more than all the rest of this file.
  return facts.reduce((hash, fact) => (hash * 257 + fact) % 17_592_186_044_399, 0).toString(36);
}

/** @param {string[]} files @param {string} folder */
async function compile(files, folder) {
  const { stripTypes } = await import("./strip-types.js");
  let draft;
  try {
    mkdirSync(cache, { recursive: true });
    for (const old of readdirSync(cache).map((name) => join(cache, name))) {
      const age = Date.now() - (statSync(old, { throwIfNoEntry: false })?.mtimeMs ?? Date.now());
      if (age > KEEP_OLD_MS) rmSync(old, { recursive: true, force: true });
    }
    draft = mkdtempSync(`${folder}-`);
    for (const file of files) {
      const [source, target] = [root + file, join(draft, file.replace(/\.ts$/, ".mjs"))];
      mkdirSync(dirname(target), { recursive: true });
      if (file.endsWith(".ts"))
        writeFileSync(target, stripTypes(readFileSync(source, "utf8"), source, { isMoved: true }));
      else copyFileSync(source, target);
    }
    chmodSync(draft, 0o755);
    renameSync(draft, folder);
    return true;
  } catch {
    // Another process may have finished first. Any fault in the source shows when the load hook meets it.
    if (draft) rmSync(draft, { recursive: true, force: true });
    return existsSync(folder);
  }
}
