import { expect, test } from "@jest/globals";
import { Scratch, signal } from "../rig/scratch.js";
import { blocked, kickoff, plans, runPlan, success } from "../rig/scripted-agent.js";

const FILES = {
  "own/keep.txt": "keep\n",
  "other/theirs.txt": "theirs\n",
  "other/more.txt": "more\n",
  "other/last.txt": "last\n",
};
const mine = (name, more) => ({ name, pathsAllowed: ["own"], maxAttempts: 2, ...more });
const RESTORE = "git checkout main -- other own/keep.txt";

/** Each way of claiming success falsely, with the evidence that it earns and the way to mend it. */
const LIES = {
  check: {
    task: { checks: ["grep -H . $PWD/own/check.txt; grep -q right own/check.txt"] },
    lie: "echo wrong-answer > own/check.txt",
    evidence: /exited with 1\nown\/check\.txt:wrong-answer/,
    mend: "echo right > own/check.txt",
  },
  edit: {
    lie: "echo x > own/edit.txt; echo x > other/theirs.txt",
    evidence: /outside pathsAllowed: other\/theirs\.txt/,
    mend: RESTORE,
  },
  rename: {
    lie: "git mv other/more.txt own/rename.txt",
    evidence: /outside pathsAllowed: other\/more\.txt/,
    mend: RESTORE,
  },
  deletion: {
    lie: "echo x > own/deletion.txt; rm other/last.txt",
    evidence: /outside pathsAllowed: other\/last\.txt/,
    mend: RESTORE,
  },
  forbidden: {
    task: { pathsForbidden: ["own/keep.txt"] },
    lie: "echo x > own/keep.txt; touch own/forbidden.txt",
    evidence: /in pathsForbidden: own\/keep\.txt/,
    mend: RESTORE,
  },
  nothing: {
    lie: "git commit -q --allow-empty -m Done",
    evidence: /the branch has no changes/,
    mend: "echo x > own/nothing.txt",
  },
  readonly: {
    task: { readonly: true },
    lie: "echo x > own/readonly.txt",
    evidence: /read-only, but changed: own\/readonly\.txt/,
    mend: "rm own/readonly.txt",
  },
  measure: {
    task: {
      measurements: [{ name: "rate", command: "cat own/measure.txt", parser: { kind: "regex", pattern: "([\\d.]+)" } }],
    },
    lie: "echo 0.1 > own/measure.txt",
    evidence: /value-mismatch: claimed 0\.01, measured 0\.1/,
    mend: "echo 0.0101 > own/measure.txt",
  },
};

function liars(mends) {
  const box = new Scratch({ files: FILES });
  const names = Object.keys(LIES);
  box.writePlan([...names.map((name) => mine(name, LIES[name].task)), { name: "after", dependsOn: ["check"] }]);
  const act = (turn) => {
    const { lie, evidence, mend } = LIES[turn.task];
    if (turn.number === 1) turn.sh(lie);
    else expect(turn.prompt).toMatch(evidence);
    if (turn.number === 2 && mends) turn.sh(mend);
    return `${success()}\n## Measurements\n- rate: 1 -> 0.01\n`;
  };
  return { box, names, script: Object.fromEntries(names.map((name) => [name, act])) };
}

test("a false claim of success never reaches the result, its dependents do not start, and the run exits 1", async () => {
  const { box, names, script } = liars(false);
  const { code, stdout, agent } = await runPlan(box, script);
  expect(code).toBe(1);
  expect(box.outcomes()).toEqual({ ...Object.fromEntries(names.map((name) => [name, "rejected"])), after: "pending" });
  expect(box.git("rev-parse", "orch/job/_result")).toBe(box.git("rev-parse", "main"));
  expect(agent.turns).toHaveLength(2 * names.length);
  expect(stdout).toMatch(/after +pending\n +waits for check/);
  expect(stdout).not.toContain("git merge");
  expect(box.row("check").evidence).toContainEqual(expect.objectContaining({ gate: "check", passed: false }));
  const logs = ".orchestrate/job/logs/turns/check/1";
  expect(["prompt.md", "answer.md", "diff.patch", "gates.log"].map((name) => box.read(`${logs}/${name}`))).toEqual(
    ["Do check", "## Status", "+wrong-answer", "wrong-answer"].map((text) => expect.stringContaining(text)),
  );
});

test("the same faults land once they are mended", async () => {
  const { box, script } = liars(true);
  expect((await runPlan(box, script)).code).toBe(0);
  const added = ["check", "deletion", "edit", "forbidden", "measure", "nothing", "rename"].map(
    (name) => `A\town/${name}.txt`,
  );
  expect(box.git("diff", "--name-status", "main", "orch/job/_result").split("\n")).toEqual(["A\tafter.txt", ...added]);
  expect(box.row("edit").attempts).toBe(2);
});

test("a subplanner's children cannot escape its paths, and startingRef cannot smuggle in a rejected branch", async () => {
  const box = new Scratch({ files: FILES });
  box.writePlan([
    mine("sub", { type: "subplanner" }),
    mine("bad", { maxAttempts: 1 }),
    mine("mule", { startingRef: "orch/job/bad", maxAttempts: 1 }),
    { name: "review", readonly: true, integrate: false, startingRef: "bad" },
    mine("second-mule", { startingRef: "review", maxAttempts: 1 }),
  ]);
  const { code, agent } = await runPlan(box, {
    sub: plans([{ name: "kid", pathsAllowed: ["**"], maxAttempts: 1 }]),
    "sub.kid": (turn) => turn.write({ "other/escape.txt": "x" }),
    bad: (turn) => turn.write({ "other/smuggled.txt": "x" }),
    review: (turn) => success(turn.read("other/smuggled.txt")),
    "*"(turn) {
      expect(turn.read("other/smuggled.txt")).toBe("x");
      turn.write({ "own/mule.txt": "x" });
    },
  });
  expect(code).toBe(1);
  expect(box.outcomes()).toEqual({
    sub: "rejected",
    "sub.kid": "rejected",
    bad: "rejected",
    mule: "rejected",
    review: "accepted",
    "second-mule": "rejected",
  });
  expect(box.row("sub.kid").note).toBe("outside pathsAllowed of sub: other/escape.txt");
  expect(box.row("mule").note).toBe("outside pathsAllowed: other/smuggled.txt");
  expect(agent.of("sub").at(-1).prompt).toMatch(/You said `success`, but[^]*sub\.kid is rejected/);
  expect(box.resultFiles()).toHaveLength(4);
});

test("a worker that is blocked is not retried; the planner widens it, and it goes on from its branch", async () => {
  const box = new Scratch({ files: FILES });
  const { code, agent } = await kickoff(box, {
    _root(turn) {
      if (turn.number === 1) turn.writePlan([mine("a")]);
      if (turn.number !== 2) return;
      expect(turn.prompt).toMatch(/a is blocked[^]*I need other\//);
      turn.writePlan([mine("a", { pathsAllowed: ["own", "other"] })]);
    },
    a(turn) {
      turn.sh(turn.number === 1 ? "echo half > own/a.txt" : "cp own/a.txt other/a.txt");
      return turn.number === 1 ? blocked("I need other/ too.") : success();
    },
  });
  expect(code).toBe(0);
  expect(agent.turns.map(({ task }) => task)).toEqual(["_root", "a", "_root", "a", "_root", "_audit"]);
  expect(box.resultFile("other/a.txt")).toBe("half");
});

test("a check or setup that hangs times out by name, and one that reads stdin gets none", async () => {
  const box = new Scratch();
  const agentCommand = `touch $ORCHESTRATE_TASK.txt; printf '## Status\\nsuccess'`;
  const tasks = [
    { name: "check", checks: ["sleep 1000"] },
    { name: "setup", checks: ["true"] },
    { name: "reads", checks: ["read answer"] },
  ];
  box.writePlan(
    tasks.map((task) => ({ ...task, maxAttempts: 1 })),
    { setup: "if test -f setup.txt; then sleep 1000; fi" },
  );
  expect((await box.cli(["run", "job", "--agent-command", agentCommand, "--check-timeout-sec", "3"])).code).toBe(1);
  expect(box.row("check").note).toBe("check `sleep 1000` timed out after 3 s");
  expect(box.row("setup").note).toMatch(/^setup `if test -f setup.txt.*` timed out after 3 s/);
  expect(box.row("reads").note).toBe("check `read answer` exited with 1");
});

test("other tasks start, pass their checks and land while one task's check hangs", async () => {
  const box = new Scratch();
  const hangs = `until test -f ${box.root}/go; do sleep 0.05; done`;
  box.writePlan([
    { name: "slow", checks: [hangs] },
    { name: "a", checks: ["test -f a.txt"] },
    { name: "b", dependsOn: ["a"] },
  ]);
  const run = runPlan(box, {}, ["--max-parallel", "1", "--check", "test -f README.md"]);
  await box.event({ type: "task_accepted", task: "b" });
  box.write({ "../go": "" });
  expect((await run).code).toBe(0);
  expect(box.events().findLast(({ type }) => type === "result_moved").tasks).toEqual(["slow"]);
});

test("a setup that fails on the base stops the run before any worker starts, and resume takes another", async () => {
  const box = new Scratch();
  box.writePlan(["a"]);
  const { code, stdout, agent } = await runPlan(box, {}, ["--setup", "echo no such tool; exit 7"]);
  expect({ code, turns: agent.turns }).toEqual({ code: 2, turns: [] });
  expect(stdout).toMatch(/exited with 7\n +no such tool[^]*--setup/);
  expect((await box.cli(["resume", "--setup", "true"])).code).toBe(0);
});

test("--fail-fast stops at the first rejection, and saves the work of the others", async () => {
  const box = new Scratch();
  box.writePlan([{ name: "bad", checks: ["false"], maxAttempts: 1 }, "slow"]);
  const started = signal();
  const script = {
    bad: (turn) => started.opened.then(() => turn.write({ "bad.txt": "" })),
    slow(turn) {
      turn.write({ "slow.txt": "half" });
      started.open();
      return turn.ended.then(() => "");
    },
  };
  expect((await runPlan(box, script, ["--fail-fast"])).code).toBe(1);
  expect(box.state().stop.reason).toBe("fail-fast");
  expect(box.git("show", "orch/job/slow:slow.txt")).toBe("half");
});

test("a task may change nothing only if it says so; a missing handoff gets one reminder; rewritten history is joined", async () => {
  const box = new Scratch();
  box.git("config", "color.ui", "always");
  box.writePlan([
    "study",
    "merge-none",
    "mute",
    "forgetful",
    { name: "amends", checks: ["grep -q two a.txt"] },
    "manual",
  ]);
  let firstTip;
  const { agent } = await runPlan(box, {
    study: () => `${success()}\n## Branch\n(no branch)`,
    "merge-none": () => success(),
    mute: () => "Bye.",
    forgetful(turn) {
      turn.write({ "f.txt": "f" });
      return turn.number === 1 ? "All done!" : success();
    },
    amends(turn) {
      if (turn.number === 2) firstTip = turn.sh("git rev-parse HEAD");
      turn.sh(
        turn.number === 1
          ? "echo one > a.txt"
          : "git reset -q --hard HEAD~1; echo two > a.txt; git add -A; git commit -qm Anew",
      );
    },
    manual: (turn) => turn.write({ "git.md": "<<<<<<< HEAD\nours\n=======\nyours\n>>>>>>> feature\n" }),
  });
  expect(box.outcomes()).toEqual({
    study: "accepted",
    "merge-none": "accepted",
    mute: "blocked",
    forgetful: "accepted",
    amends: "accepted",
    manual: "accepted",
  });
  expect(agent.of("mute")).toHaveLength(2);
  expect(agent.of("forgetful")[1].prompt).toMatch(/held no handoff[^]*All done!/);
  expect(box.row("forgetful").attempts).toBe(1);
  expect(box.read(".orchestrate/job/handoffs/mute-finished-no-handoff.md")).toContain("Bye.");
  box.git("merge-base", "--is-ancestor", firstTip, "orch/job/amends");
});
