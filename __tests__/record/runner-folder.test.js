import { existsSync, mkdirSync, readFileSync, utimesSync, writeFileSync } from "node:fs";
import { expect, test } from "@jest/globals";
import { claimFolder } from "../../scripts/runs/runner-folder.ts";
import { onCleanup, Scratch } from "../rig/scratch.js";

test("a runner clears the folder of one that it cannot see only when that one's heartbeat is stale", async () => {
  const { env } = new Scratch({ files: null });
  async function claim() {
    const claimed = await claimFolder({ env, onNotice() {} });
    onCleanup(claimed.release);
    return claimed;
  }
  const { top, release } = await claim();
  const owner = JSON.parse(readFileSync(`${top}.json`, "utf8"));
  release();
  mkdirSync(top);
  writeFileSync(`${top}.json`, JSON.stringify({ ...owner, pid: 1, space: "another" }));

  await claim();
  expect(existsSync(top)).toBe(true);
  utimesSync(`${top}.json`, 1, 1);
  await claim();
  expect([existsSync(top), existsSync(`${top}.json`)]).toEqual([false, false]);
});
