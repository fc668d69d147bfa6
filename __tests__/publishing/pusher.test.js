import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "@jest/globals";
import { hook, withPusher } from "../rig/remote.js";
import { Scratch } from "../rig/scratch.js";

test("pushes made together share one connection, each has its own result, and none is forced", () => {
  const box = new Scratch();
  const old = box.git("rev-parse", "HEAD");
  const tip = box.commit({ "a.txt": "a" });
  const remote = box.addRemote();
  hook(remote, "pre-receive", "echo push >> pushes");
  hook(remote, "update", '[ "$1" != refs/heads/guarded ] || { echo "ask the owner"; exit 1; }');
  hook(join(box.repo, ".git"), "pre-push", "exit 1");
  const [results, atomic, fetched] = withPusher(
    box,
    `const pushes = [["a", "${tip}"], ["ab", "${old}"], ["main", "${old}"], ["guarded", "${tip}"]];
     return [
       await Promise.all(pushes.map(([branch, commit]) => pusher.push(branch, commit))),
       Object.fromEntries(await pusher.pushAtomically(new Map([["c", "${tip}"], ["main", "${old}"]]))),
       await Promise.all(["a", "ab", "c", "no:such"].map((branch) => pusher.fetch(branch))),
     ];`,
  );
  expect(results).toMatchObject([
    { ok: true },
    { ok: true },
    { ok: false, kind: "behind" },
    { ok: false, kind: "refused", reason: expect.stringContaining("ask the owner") },
  ]);
  expect(readFileSync(join(remote, "pushes"), "utf8")).toBe("push\n");
  expect(atomic).toMatchObject({ c: { ok: false }, main: { kind: "behind" } });
  expect(fetched).toEqual([tip, old, null, null]);
  expect(box.git("-C", remote, "rev-parse", "main")).toBe(tip);
});
