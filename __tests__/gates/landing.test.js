import { expect, test } from "@jest/globals";
import { Scratch, signal } from "../rig/scratch.js";
import { kickoff, plans, runPlan } from "../rig/scripted-agent.js";

/** Holds each of `count` agents until all have started, so that they start from one commit. */
function together(count) {
  const all = signal();
  return () => {
    if (--count === 0) all.open();
    return all.opened;
  };
}

function keepBoth(turn) {
  turn.sh(`git merge ${turn.mergeRef} || true`);
  turn.write({ "list.txt": turn.read("list.txt").replace(/^[<=>]{7}.*\n/gm, "") });
}

const resultTips = (box) =>
  box
    .events()
    .filter(({ type, task }) => type === "result_moved" && task === "_root")
    .map(({ commit }) => commit);

test("of two tasks that break the run's check together, one lands and the other is sent back; the result is never red", async () => {
  const box = new Scratch();
  const names = ["x", "y", "p", "q", "r"];
  box.writePlan(names);
  const start = together(names.length);
  const script = {
    "*"(turn) {
      if (turn.number === 1) return start().then(() => turn.write({ [`${turn.task}.txt`]: turn.task }));
      expect(turn.prompt).toMatch(/failed a check when it was merged/);
      turn.sh(`test -f x.txt; test -f y.txt; git mv ${turn.task}.txt z.txt`);
    },
  };
  const { code, agent } = await runPlan(box, script, [
    "--check",
    "! (test -f x.txt && test -f y.txt)",
    "--max-parallel",
    "5",
  ]);
  expect(code).toBe(0);
  expect(agent.turns.slice(5).map(({ task }) => task)).toEqual([expect.stringMatching(/^[xy]$/)]);
  const tips = [...resultTips(box), ...box.git("reflog", "--format=%H", "orch/job/_result").split("\n")];
  for (const commit of tips) expect(box.git("ls-tree", "--name-only", commit)).not.toMatch(/x\.txt[^]*y\.txt/);
  expect(box.resultFiles()).toHaveLength(6);
});

test("eight workers that append to one line all land, one repair at a time, using no attempt", async () => {
  const box = new Scratch({ files: { "list.txt": "start\n" } });
  const names = "a b c d e f g h".split(" ");
  box.writePlan(names.map((name) => ({ name, maxAttempts: 1, pathsAllowed: ["list.txt"] })));
  const start = together(8);
  const script = {
    "*": (turn) => (turn.mergeRef ? keepBoth(turn) : start().then(() => void turn.sh(`echo ${turn.task} >> list.txt`))),
  };
  const { code, agent } = await runPlan(box, script, ["--max-parallel", "8"]);
  expect(code).toBe(0);
  expect(box.resultFile("list.txt").split("\n").sort()).toEqual([...names, "start"]);
  expect(agent.turns).toHaveLength(15);
  expect(agent.turns.at(-1).prompt).toMatch(/- list\.txt[^]*What `\w` landed/);
});

test("a repair that leaves markers or does not merge is sent back, and one that drops a side is asked once", async () => {
  const box = new Scratch({ files: { "list.txt": "start\n" } });
  const steps = [
    () => "echo b >> list.txt",
    () => "echo unmerged >> list.txt",
    (ref) => `git merge ${ref} || true`,
    (ref) => `git checkout ${ref} -- list.txt; echo b > b.txt`,
    () => "true",
  ];
  const { code, agent } = await kickoff(box, {
    _root: plans(["a", "b"]),
    a: (turn) => void turn.sh("echo a >> list.txt"),
    async b(turn) {
      await box.event({ type: "task_accepted", task: "a" });
      turn.sh(steps[turn.number - 1](turn.mergeRef));
    },
  });
  expect(code).toBe(0);
  const prompts = agent.of("b").map(({ prompt }) => prompt);
  expect(prompts.slice(2)).toEqual(
    [/does not contain/, /conflict markers are left in: list\.txt/, /keep only one side/].map((text) =>
      expect.stringMatching(text),
    ),
  );
  expect(agent.of("_root").at(-1).prompt).toMatch(/b: its conflict repair kept only one side of list\.txt/);
});

test("each kind of marker is found alone, in any conflict style, and lines that only look like one pass", async () => {
  const manual = "Install\n=======\n<<<<<<< HEAD\n>>>>>>> topic\n";
  const box = new Scratch({ files: { "list.txt": "start\n" } });
  box.sh("git config --global merge.conflictStyle zdiff3; git config blame.ignoreRevsFile .missing");
  box.writePlan(["a", { name: "b", maxAttempts: 4 }]);
  const drop = (turn, pattern) => turn.write({ "list.txt": turn.read("list.txt").replace(pattern, "") });
  const steps = [
    (turn) => turn.write({ "list.txt": `${manual}start\nb\n` }),
    (turn) => {
      turn.sh(`git merge ${turn.mergeRef} || true`);
      drop(turn, /^(<{7} HEAD\n(?=b)|>{7} orch.*\n)/gm);
    },
    (turn) => drop(turn, /^\|{7}.*\n/m),
    (turn) => drop(turn, /(?<=b\n)={7}\n/),
  ];
  const { code, agent } = await runPlan(box, {
    a: (turn) => void turn.sh("echo a >> list.txt"),
    b: (turn) => box.event({ type: "task_accepted", task: "a" }).then(() => steps[turn.number - 1](turn)),
  });
  expect(code).toBe(0);
  const faults = agent.of("b").map(({ prompt }) => /markers are left in: (.*)/.exec(prompt)?.[1]);
  expect(faults).toEqual([undefined, undefined, "list.txt:7", "list.txt:7"]);
  expect(box.resultFile("list.txt")).toBe(`${manual}start\nb\na`);
});

test("two subplanners whose results conflict both land, through a worker on one's branch", async () => {
  const box = new Scratch({ files: { "list.txt": "start\n" } });
  box.writePlan(["s", "t"].map((name) => ({ name, type: "subplanner" })));
  const { code, agent } = await runPlan(box, {
    "*"(turn) {
      if (turn.type === "subplanner") return plans(["kid"])(turn);
      return turn.mergeRef ? keepBoth(turn) : void turn.sh(`echo ${turn.task} >> list.txt`);
    },
  });
  expect(code).toBe(0);
  expect(box.resultFile("list.txt").split("\n").sort()).toEqual(["s.kid", "start", "t.kid"]);
  expect(agent.turns.at(-1)).toMatchObject({ type: "worker", task: expect.stringMatching(/^[st]$/) });
});

test("a red suite can be the run's check: it gates nobody, must pass at the end, and no planner can drop it", async () => {
  const box = new Scratch({
    files: { "suite.sh": "test -f one.txt && test -f two.txt", "orchestrate.json": { checks: ["test -f never.txt"] } },
  });
  const flaky = `test -f ${box.root}/seen || { touch ${box.root}/seen; false; }`;
  const script = {
    _root(turn) {
      if (turn.number === 1) turn.writePlan(["one"], { checks: [] });
      if (turn.number === 3) turn.writePlan(["one", "two"]);
    },
  };
  const { code, stdout, stderr, agent } = await kickoff(box, script, ["--check", "sh suite.sh", "--check", flaky]);
  expect(code).toBe(0);
  expect(agent.of("_root")[2].prompt).toMatch(/You said `success`, but[^]*sh suite\.sh/);
  expect(agent.of("one")).toHaveLength(1);
  expect(stdout).toContain("`test -f never.txt` failed, as on the base; `sh suite.sh` passed");
  expect(stderr).toMatch(/flaky: the check/);
});

test("a planner that insists on success with a failing final check fails the run", async () => {
  const box = new Scratch();
  const { code, stdout, agent } = await kickoff(box, { _root: plans(["a"], { checks: ["test -f b.txt"] }) });
  expect(code).toBe(1);
  expect(agent.of("_root")).toHaveLength(3);
  expect(stdout).toContain("`test -f b.txt` FAILED");
});

test("a breaking rename across three packages, with a new dependency in the lockfile, lands by way of integrate: false", async () => {
  const user = (name) => `console.log(require("../core").${name}());\n`;
  const box = new Scratch({
    files: {
      "package.json": { workspaces: ["packages/*"] },
      "package-lock.json": { packages: {} },
      "packages/core/package.json": { name: "core" },
      "packages/core/index.js": "exports.oldName = () => 1;\n",
      "packages/web/index.js": user("oldName"),
      "packages/cli/index.js": user("oldName"),
    },
  });
  const draft = (name, more) => ({
    name,
    integrate: false,
    pathsAllowed: [`packages/${name}`],
    checks: [`node packages/${name}`],
    ...more,
  });
  const onCore = { dependsOn: ["core"], startingRef: "core" };
  const caller = (turn) => turn.write({ [`packages/${turn.task}/index.js`]: user("newName") });
  const script = {
    _root: plans([
      draft("core"),
      draft("web", onCore),
      draft("cli", onCore),
      draft("rival"),
      { name: "merge-all", dependsOn: ["web", "cli"], pathsAllowed: ["docs"] },
    ]),
    core: (turn) =>
      turn.write({
        "packages/core/index.js": "exports.newName = () => 1;\n",
        "packages/core/package.json": { name: "core", dependencies: { tiny: "1" } },
        "package-lock.json": { packages: { "node_modules/tiny": {} } },
      }),
    web: caller,
    cli: caller,
    rival: (turn) => turn.write({ "packages/rival/index.js": "" }),
    "merge-all"(turn) {
      for (const [, branch] of turn.prompt.matchAll(/not landed\. It is on the branch `(.*?)`/g))
        turn.sh(`git merge --no-edit ${branch}`);
    },
  };
  const { code, agent } = await kickoff(box, script, [
    "--setup",
    "",
    "--check",
    "node packages/web && node packages/cli",
  ]);
  expect(code).toBe(0);
  expect(resultTips(box)).toHaveLength(1);
  expect(box.git("grep", "-l", "newName", "orch/job/_result").split("\n")).toHaveLength(3);
  expect(box.resultFile("package-lock.json")).toContain("tiny");
  expect(
    box
      .state()
      .tasks.filter(({ landed }) => !landed)
      .map(({ name }) => name),
  ).toEqual(["rival"]);
  expect(agent.of("_root")[0].prompt).toMatch(/breaking rename[^]*"integrate": false/);
});

test("a deletion or a binary edit that conflicts is repaired, not lost; a task that breaks setup does not land", async () => {
  const box = new Scratch({
    files: {
      "old.js": "1\n",
      "logo.bin": "\0one",
      "orchestrate.json": { setup: "! test -f breaker.txt", checks: ["false"] },
    },
  });
  box.writePlan(["first", "deletes", "binary", { name: "breaker", maxAttempts: 1 }]);
  const afterFirst = (line) => async (turn) => {
    await box.event({ type: "task_accepted", task: "first" });
    turn.sh(`${turn.mergeRef ? `git merge ${turn.mergeRef} || true;` : ""} ${line}`);
  };
  await runPlan(box, {
    first: (turn) => turn.write({ "old.js": "2\n", "logo.bin": "\0two" }),
    deletes: afterFirst("rm -f old.js"),
    binary: afterFirst("printf '\\0three' > logo.bin"),
  });
  expect(box.outcomes()).toEqual({ first: "accepted", deletes: "accepted", binary: "accepted", breaker: "rejected" });
  expect(box.resultFiles()).toEqual(["logo.bin", "orchestrate.json"]);
  expect(box.resultFile("logo.bin")).toBe("\0three");
});

test("any task that merges drafts lands them, once it has settled their conflicts; one that only reads a draft does not", async () => {
  const box = new Scratch({ files: { "list.txt": "start\n" } });
  const drafts = ["x", "y", "z"].map((name) => ({ name, integrate: false }));
  box.writePlan([
    ...drafts,
    { name: "join", dependsOn: ["x", "y"] },
    { name: "reader", dependsOn: ["z"], startingRef: "z" },
  ]);
  const { code, agent } = await runPlan(box, {
    "*": (turn) => void turn.sh(`echo ${turn.task} >> list.txt`),
    reader: () => "Status: success\nBranch: (no branch)",
    join(turn) {
      turn.sh("git merge orch/job/x");
      if (turn.number === 1) turn.sh("git merge orch/job/y || true");
      else keepBoth({ ...turn, mergeRef: "orch/job/y" });
    },
  });
  expect(code).toBe(0);
  expect(agent.of("join")[1].prompt).toContain("conflict markers are left in: list.txt");
  expect(box.resultFile("list.txt")).toBe("start\nx\ny");
});

test("a repair must keep a subplan's checks green, and an edit follows a file that a sibling has moved", async () => {
  const box = new Scratch({ files: { "list.txt": "start\n", "src/a.js": "1\n2\n3\n4\n" } });
  box.writePlan([
    "mover",
    { name: "editor", pathsAllowed: ["src/a.js"] },
    { name: "sub", type: "subplanner", maxAttempts: 1 },
  ]);
  const afterMove = (line) => (turn) =>
    box.event({ type: "task_accepted", task: "mover" }).then(() => void turn.sh(line));
  await runPlan(box, {
    mover: (turn) => void turn.sh("git mv src lib; echo mover >> list.txt"),
    editor: afterMove("echo 5 >> src/a.js"),
    sub: (turn) =>
      turn.mergeRef
        ? void turn.sh(`git merge ${turn.mergeRef} || echo neither > list.txt`)
        : plans(["kid"], { checks: ["grep -q kid list.txt"] })(turn),
    "sub.kid": afterMove("echo kid >> list.txt"),
  });
  expect(box.outcomes()).toMatchObject({ editor: "accepted", sub: "rejected" });
  expect(box.row("sub").note).toContain("grep -q kid");
  expect(box.resultFile("lib/a.js")).toMatch(/5$/);
});
