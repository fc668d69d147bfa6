import { expect, test } from "@jest/globals";
import { overlay } from "../../scripts/checks/overlay.ts";
import { commitStoreOf } from "../../scripts/git/commit-store.ts";
import { openRepository } from "../../scripts/git/repository.ts";
import { Scratch } from "../rig/scratch.js";

test("an overlay takes files, folders, modes and absences from another commit, and moves no ref", async () => {
  const odd = 'caf\u00e9 "a"\\\t\u0001.txt';
  const scratch = new Scratch({
    files: { "folder/a": "old", file: "old", [odd]: "old", "run.sh": "old", kept: "old" },
  });
  scratch.sh("chmod +x run.sh && git commit -qam Mode");
  const from = scratch.git("rev-parse", "HEAD");
  scratch.sh("git rm -qr folder file run.sh");
  scratch.commit({ folder: "new", "file/a": "new", [odd]: "new", added: "new", kept: "é".repeat(1_500_000) });
  const [commit, refs] = [scratch.git("rev-parse", "HEAD"), scratch.git("for-each-ref")];
  const commits = commitStoreOf(await openRepository(scratch.repo, scratch.env));

  const mixed = await overlay(commits, commit, from, ["folder", "file", "file/a", odd, "run.sh", "added", "nowhere"]);
  expect(scratch.git("diff", "--name-only", from, mixed)).toBe("kept");
  expect(scratch.git("rev-parse", `${mixed}^`)).toBe(commit);
  expect(scratch.git("for-each-ref")).toBe(refs);

  const read = await commits.readObjects(["kept", "folder", "nowhere", odd].map((path) => `${mixed}:${path}`));
  expect(read.map((blob) => blob && [blob.size, blob.text.length])).toEqual([
    [3_000_000, 1_000_000],
    null,
    null,
    [3, 3],
  ]);
});
