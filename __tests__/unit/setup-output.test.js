import { mkdtempSync, readdirSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, test } from "@jest/globals";
import { pruneToOutput, recordOutput } from "../../scripts/clones/setup-output.ts";
import { Git } from "../../scripts/git/git.ts";
import { OwnFolder } from "../../scripts/process/own-folder.ts";
import { onCleanup, writeFiles } from "../rig/scratch.js";

function folderWith(files) {
  const folder = mkdtempSync(join(tmpdir(), "orchestrate-output-"));
  onCleanup(() => rmSync(folder, { recursive: true }));
  writeFiles(folder, files);
  return folder;
}

/** What is left of a clone in which `setup` made two folders, once `use` has had it. */
async function afterPruning(use) {
  const folder = folderWith({ tracked: "", "deps/a": "a", "deps/b": "b", "build/out": "out" });
  const clone = {
    folder,
    files: new OwnFolder(folder),
    git: new Git({ folder, env: { PATH: process.env.PATH, HOME: folder } }),
  };
  for (const args of [["init"], ["add", "tracked"]]) await clone.git.run(args);
  const output = await recordOutput(clone, { commit: "commit", kept: new Map() });
  use(folder);
  await pruneToOutput(clone, output);
  rmSync(join(folder, ".git"), { recursive: true });
  return readdirSync(folder, { recursive: true }).sort();
}

const WITHOUT_DEPS = ["build", "build/out", "tracked"];
const EVERYTHING = [...WITHOUT_DEPS, "deps", "deps/a", "deps/b"].sort();

test("what setup made is kept, and what came later goes, also from inside its folders", async () => {
  expect(await afterPruning((folder) => writeFiles(folder, { stray: "", "deps/.cache/x": "" }))).toEqual(EVERYTHING);
});

test.each([
  ["changed", (folder) => writeFiles(folder, { "deps/a": "patched" })],
  ["deleted", (folder) => rmSync(join(folder, "deps/a"))],
])("a folder goes whole once a file of setup's in it was %s", async (_how, use) => {
  expect(await afterPruning(use)).toEqual(WITHOUT_DEPS);
});

test("a name that is not UTF-8 goes too, at the top and in a folder of setup's", async () => {
  const litter = (folder) => {
    for (const place of ["", "deps/"]) writeFileSync(Buffer.from(`${folder}/${place}caf\xe9`, "latin1"), "");
  };
  expect(await afterPruning(litter)).toEqual(EVERYTHING);
});

test("a link is removed, and what it points at is left alone", async () => {
  const outside = folderWith({ data: "kept" });
  expect(await afterPruning((folder) => symlinkSync(outside, join(folder, "deps/link")))).toEqual(EVERYTHING);
  expect(readdirSync(outside)).toEqual(["data"]);
});
