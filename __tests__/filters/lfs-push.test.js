import { createHash } from "node:crypto";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "@jest/globals";
import { withPusher } from "../rig/remote.js";
import { Scratch } from "../rig/scratch.js";

test("LFS objects go with their commit, and the user's config and hooks stay as they were", () => {
  const box = new Scratch({ tools: ["git-lfs"] });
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
