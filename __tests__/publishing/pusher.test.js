import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { chmodSync, existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "@jest/globals";
import { PACKAGE, Sandbox, writeFiles } from "../rig/sandbox.js";

/** Runs `body` with a pusher, in a process that has the sandbox's environment, and returns its value. */
function withPusher(box, body) {
  const script = `
    const { openRepository } = await import(${JSON.stringify(join(PACKAGE, "scripts/git/repository.ts"))});
    const { pusherFor } = await import(${JSON.stringify(join(PACKAGE, "scripts/git/pusher.ts"))});
    const pusher = pusherFor(await openRepository("."));
    console.log(JSON.stringify(await (async () => { ${body} })()));`;
  const args = ["--import", join(PACKAGE, "bin/register.js"), "--input-type=module", "-e", script];
  return JSON.parse(execFileSync(process.execPath, args, { cwd: box.repo, env: box.env, encoding: "utf8" }));
}

function hook(gitDir, name, body) {
  writeFiles(gitDir, { [`hooks/${name}`]: `#!/bin/sh\n${body}\n` });
  chmodSync(join(gitDir, "hooks", name), 0o755);
}

test("pushes made together share one connection, each has its own result, and none is forced", () => {
  const box = new Sandbox();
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

test("LFS objects go with their commit, and the user's config and hooks stay as they were", () => {
  const box = new Sandbox({ tools: ["git-lfs"] });
  box.git("lfs", "install", "--skip-repo");
  const remote = box.addRemote();
  const commit = box.commit({ ".gitattributes": "*.bin filter=lfs -text\n", "big.bin": "payload" });
  box.sh("rm -rf .git/hooks");
  const config = box.read(".git/config");
  expect(withPusher(box, `return pusher.push("work", "${commit}");`)).toEqual({ ok: true });
  const id = createHash("sha256").update("payload").digest("hex");
  expect(existsSync(join(remote, "lfs/objects", id.slice(0, 2), id.slice(2, 4), id))).toBe(true);
  expect(box.read(".git/config")).toBe(config);
  expect(box.exists(".git/hooks")).toBe(false);
});
