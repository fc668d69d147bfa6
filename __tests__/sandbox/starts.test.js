// Each start of the sandbox costs time, so a turn has three, and the one that saves its work is made ahead.
import { rmSync } from "node:fs";
import { expect, test } from "@jest/globals";
import which from "which";
import { until, writeFiles } from "../rig/scratch.js";
import { runPlan } from "../rig/scripted-agent.js";
import { scratchIn } from "./rig.js";

/** Returns the way to read the pid of each bubblewrap so far, and whether it is for a save. */
function watchStarts(box) {
  rmSync(`${box.bin}/bwrap`);
  const note = `case "$*" in *write-tree*) echo $$ save;; *) echo $$ other;; esac >> ${box.root}/starts`;
  writeFiles(box.bin, { bwrap: `#!/bin/sh\n${note}\nexec ${which.sync("bwrap")} "$@"\n` });
  box.sh(`chmod +x ${box.bin}/bwrap; : > ../starts`);
  return () => [...box.read("../starts").matchAll(/(\d+) (\w+)/g)].map(([, pid, kind]) => ({ pid: +pid, kind }));
}

test("an agent that commits needs no more starts, and work is saved if the early one has died or files are marked", async () => {
  const box = scratchIn("bubblewrap");
  const starts = watchStarts(box);
  const names = ["commits", "outlives", "marks"];
  box.writePlan(names.map((name, at) => ({ name, dependsOn: names.slice(0, at) })));
  const waiting = (count) => until(() => starts().filter(({ kind }) => kind === "save")[count - 1]);
  const counts = [];
  const { code } = await runPlan(box, {
    async commits(turn) {
      await waiting(1);
      counts.push(starts().length);
      turn.sh("touch a.txt; git add a.txt; git commit -qm A");
    },
    async outlives(turn) {
      const { pid } = await waiting(2);
      counts.push(starts().length);
      process.kill(-pid, "SIGKILL");
      turn.write({ "b.txt": "" });
    },
    marks: (turn) => void turn.sh("git update-index --assume-unchanged a.txt; echo hidden > a.txt"),
  });
  expect([code, counts[1] - counts[0]]).toEqual([0, 3]);
  expect([box.resultFiles(), box.resultFile("a.txt")]).toEqual([["README.md", "a.txt", "b.txt"], "hidden"]);
});
