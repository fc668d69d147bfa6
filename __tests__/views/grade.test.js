import { createServer } from "node:net";
import { once } from "node:events";
import { expect, test } from "@jest/globals";
import { onCleanup, Scratch, signal } from "../rig/scratch.js";
import { scriptedAgent } from "../rig/scripted-agent.js";

test("a running check is shown, and a check that a later task broke heads the summaries and loses its tick", async () => {
  const box = new Scratch();
  // The check waits on this server, but only for the merge that has a's file and not b's.
  const [isRunning, mayEnd] = [signal(), signal()];
  const server = createServer((socket) => {
    isRunning.open();
    void mayEnd.opened.then(() => socket.end());
  }).listen(0, "127.0.0.1");
  onCleanup(() => server.close());
  await once(server, "listening");
  const wait = `node -e 'net.connect(${server.address().port}, "127.0.0.1").resume()'`;
  const agent = await scriptedAgent(box, {
    a: (turn) => turn.write({ "a.txt": "good\n" }),
    b: (turn) => turn.write({ "a.txt": "other\n", "b.txt": "b\n" }),
  });
  box.writePlan([
    { name: "a", checks: ["grep good a.txt"] },
    { name: "b", dependsOn: ["a"] },
  ]);
  const check = `test ! -e a.txt || test -e b.txt || ${wait}`;
  const run = box.start(["run", "job", "--check", check, ...agent.flags]);
  await isRunning.opened;
  const during = await Promise.all(
    [["status"], ["tree"], ["report", "--html", "--stdout"]].map((args) => box.cli(args)),
  );
  for (const { stdout } of during) expect(stdout).toMatch(/check on the merge, [\dm ]+s: `test ! -e a\.txt/);

  mayEnd.open();
  const { code, stdout, stderr } = await run.done;
  expect(code).toBe(0);
  expect(stderr).toMatch(/baseline: `test ! -e.* passes/);
  const head =
    /Grade: review\..*\nRead first: a\.txt\n- a: its check `grep good a\.txt` passed, and fails on the result/;
  expect(stdout).toMatch(head);
  expect(box.sh(/^ {2}(git diff .*)/m.exec(stdout)[1])).toMatch(/^diff --git a\/a\.txt[^]*\+other\n?$/);
  const [status, data] = await Promise.all([box.cli(["status"]), box.cli(["status", "--json"])]);
  expect(status.stdout).toMatch(head);
  expect(JSON.parse(data.stdout)).toMatchObject({ steps: [], proof: { grade: "review", findings: [{ task: "a" }] } });
  const report = box.read(".orchestrate/job/report.md");
  expect(report).toMatch(
    /^# job: succeeded\n\n\*\*Next:.*\n\n(- To .*\n)+\n\*\*Grade: review\.\*\* .*\n\n\*\*Read first:\*\* `a\.txt`\n/,
  );
  expect(report).toContain("✗ check `grep good a.txt` (passed, and fails on the result)");
  expect(report).not.toContain("✓ check `grep good");
});
