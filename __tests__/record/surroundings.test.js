// A run survives what people do around it.
import { join } from "node:path";
import { expect, test } from "@jest/globals";
import { commitStoreOf } from "../../scripts/git/commit-store.ts";
import { openRepository } from "../../scripts/git/repository.ts";
import { Scratch } from "../rig/scratch.js";
import { forever, runPlan, scriptedAgent, success } from "../rig/scripted-agent.js";

const CHAIN = ["a", { name: "b", dependsOn: ["a"] }];
const JOURNAL = ".orchestrate/job/events.jsonl";

async function paused(script) {
  const box = new Scratch();
  box.writePlan(CHAIN);
  const { agent, code } = await runPlan(box, script, ["--max-agents", "1"]);
  expect(code).toBe(3);
  return { box, agent };
}

async function expectToFinish(box, agent, options) {
  const resumed = await box.cli(["resume", "job", "--max-agents", "9"], options);
  expect(resumed).toMatchObject({ code: 0 });
  expect(box.resultFiles()).toEqual(["README.md", "a.txt", "b.txt"]);
  expect(agent.of("a")).toHaveLength(1);
  return resumed;
}

test("`git gc --prune=now` during a landing's check takes nothing that the run needs", async () => {
  const box = new Scratch();
  box.writePlan(CHAIN);
  // Not on the base, where it would run beside the first turn, and git may then fail on what is half written.
  const check = `test ! -e a.txt || git -C ${box.repo} gc --quiet --prune=now`;
  const { code, agent } = await runPlan(box, {}, ["--check", check]);
  expect(code).toBe(0);
  expect(box.resultFiles()).toEqual(["README.md", "a.txt", "b.txt"]);
  expect(agent.turns).toHaveLength(2);
  expect(box.state().attention).toEqual([]);
  expect(box.git("for-each-ref", "refs/orchestrate/job/_landing")).toBe("");
});

test("a result that git has lost is rebuilt from the tasks that had landed", async () => {
  const { box, agent } = await paused();
  const lost = box.state().result.commit;
  box.sh("git update-ref refs/orchestrate/job/_result main; git branch -qD orch/job/_result");
  box.sh("git reflog expire --expire=now --all; git gc --quiet --prune=now");
  expect(() => box.git("cat-file", "-e", lost)).toThrow();
  await expectToFinish(box, agent);
});

test("a ref whose commit git has pruned makes no other commit count as lost", async () => {
  const box = new Scratch();
  const [base, gone] = [box.git("rev-parse", "HEAD"), "1".repeat(40)];
  box.write({ ".git/refs/orchestrate/job/a": `${gone}\n` });
  const commits = commitStoreOf(await openRepository(box.repo, box.env));
  expect(await commits.incomplete([base, gone])).toEqual(new Set([gone]));
});

test("after kill -9 and `git clean -ffdx`, the run goes on, with its handoffs and no task run again", async () => {
  const box = new Scratch();
  box.writePlan(CHAIN);
  const a = (turn) => (turn.write({ "a.txt": "a" }), success("The column is called total."));
  const agent = await scriptedAgent(box, {
    a,
    b: (turn) => (turn.number === 1 ? (turn.write({ "b.txt": "b" }), forever()) : undefined),
  });
  const engine = box.start(["run", "job", ...agent.flags]);
  await agent.reaches("b");
  engine.child.kill("SIGKILL");
  await engine.done;
  box.git("clean", "-ffdxq");

  expect(await box.cli(["status"])).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("`orchestrate resume job` restores it"),
  });
  expect(await box.cli(["resume"])).toMatchObject({ code: 0 });
  expect(box.resultFiles()).toEqual(["README.md", "a.txt", "b.txt"]);
  expect(agent.of("a")).toHaveLength(1);
  expect(agent.of("b")[1].prompt).toContain("The column is called total.");
});

test("a request that was made with no engine outlives `git clean -ffdx` too", async () => {
  const { box, agent } = await paused();
  await box.cli(["cancel", "job", "b"]);
  box.git("clean", "-ffdxq");
  expect((await box.cli(["resume", "job", "--max-agents", "9"])).code).toBe(1);
  expect(agent.of("b")).toEqual([]);
});

test("a second worktree reads and carries on the run where it lives, and makes no second copy", async () => {
  const { box, agent } = await paused();
  const cwd = join(box.root, "second");
  box.git("worktree", "add", "--quiet", "--detach", cwd);
  expect(JSON.parse((await box.cli(["status", "job", "--json"], { cwd })).stdout).workspace).toBe(
    join(box.repo, ".orchestrate/job"),
  );
  await expectToFinish(box, agent, { cwd });
  expect([box.state().status, box.exists("../second/.orchestrate")]).toEqual(["succeeded", false]);
});

const damages = {
  "cut in the middle": `head -n 4 ${JOURNAL} > ../cut; mv ../cut ${JOURNAL}`,
  "cut in its first line": `head -c 20 ${JOURNAL} > ../cut; mv ../cut ${JOURNAL}`,
  "without its first lines": `tail -n +4 ${JOURNAL} > ../cut; mv ../cut ${JOURNAL}`,
  "garbled in the middle": `sed '3s/.*/garbage/' ${JOURNAL} > ../cut; mv ../cut ${JOURNAL}`,
};

test.each(Object.entries(damages))("a journal that is %s is mended from its spare", async (_how, damage) => {
  const { box, agent } = await paused();
  box.sh(damage);
  expect((await box.cli(["status", "job"])).stderr).toContain("orchestrate resume");
  expect((await expectToFinish(box, agent)).stderr).toContain("was damaged, and has been restored");
});

test("with no spare, a damaged journal is explained by every command", async () => {
  const { box } = await paused();
  box.sh(`rm -rf .git/orchestrate; ${damages["without its first lines"]}`);
  for (const args of [
    ["status", "job"],
    ["resume", "job"],
    ["kill", "job", "-y"],
    ["watch", "job"],
  ]) {
    const { code, stderr } = await box.cli(args);
    expect([code, stderr]).toEqual([
      2,
      expect.stringMatching(/^orchestrate: .*events.jsonl is damaged at line 1, .*\n.*\n$/),
    ]);
  }
});

test("files in the inbox that are no requests are set aside", async () => {
  const { box, agent } = await paused();
  const bad = ["42", "{", '{"type":"spawn"}', '{"type":"andon_raise"}', '{"type":"memo"}', '{"type":"constructor"}'];
  box.write(Object.fromEntries(bad.map((text, index) => [`.orchestrate/job/inbox/${index}.request`, text])));
  box.write({ ".orchestrate/job/inbox/folder.request/file": "" });
  await expectToFinish(box, agent);
  expect(box.sh("ls .orchestrate/job/inbox | grep -c invalid")).toBe("7");
  expect(box.read(".orchestrate/job/inbox/2.invalid")).toBe(bad[2]);
});

test("the lock that a killed git left on a ref of the run's is cleared", async () => {
  const { box, agent } = await paused();
  box.sh("touch .git/refs/orchestrate/job/_result.lock .git/refs/heads/orch/job/_result.lock");
  await expectToFinish(box, agent);
});
