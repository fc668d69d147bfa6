import { Ajv } from "ajv";
import { expect, test } from "@jest/globals";
import stateSchema from "../../schemas/state.schema.json" with { type: "json" };
import { Scratch, task } from "../rig/scratch.js";
import { blocked, forever, kickoff, plans, runPlan, scriptedAgent, success } from "../rig/scripted-agent.js";

const crash = (stderr = "boom") => ({ code: 3, stderr });

test("an invalid plan goes back twice with its errors; then a root stops the run, which can be resumed", async () => {
  const box = new Scratch();
  const { code, stdout, agent } = await kickoff(box, {
    _root(turn) {
      if (turn.number <= 3) return turn.writePlan([{ name: "a", dependsOn: ["nope"] }]);
      const plan = { goal: "Mine", rootSlug: "mine", tasks: [task("a")] };
      return turn.number === 4 ? `Here:\n\`\`\`json\n${JSON.stringify(plan)}\n\`\`\`` : success();
    },
  });
  expect(code).toBe(1);
  expect(agent.turns).toHaveLength(3);
  expect(agent.turns[1].prompt).toMatch(/plan\.json:1:\d+: tasks\[0\]\.dependsOn\[0\]: no task is called "nope"/);
  expect(stdout).toContain("orchestrate resume job");

  expect((await box.cli(["resume"])).code).toBe(0);
  expect(JSON.parse(box.read(".orchestrate/job/plan.json"))).toMatchObject({
    goal: "Do the job",
    rootSlug: "job",
    tasks: [{ name: "a" }],
  });
  const validate = new Ajv().compile(stateSchema);
  expect(validate(box.state()) || validate.errors).toBe(true);
});

test("a crash saves the work, writes the sidecar and wakes the planner while others run; a planner's is retried once", async () => {
  const box = new Scratch();
  const { code, agent } = await kickoff(box, {
    _root(turn) {
      if (turn.number === 1) return crash();
      const tasks = ["a", "a-failure", "slow", "doomed", { name: "sub", type: "subplanner" }];
      if (turn.number === 2) return turn.writePlan(tasks);
      if (!/a ended in error/.test(turn.prompt) || !/sub ended in error/.test(turn.prompt)) return;
      turn.write({ "code.txt": "planners write no code" });
      turn.writePlan([{ name: "a", retry: 1 }, "a-failure", "slow"]);
    },
    a(turn) {
      if (turn.number === 2) return success(turn.read("half.txt"));
      turn.write({ "half.txt": "half done" });
      return crash("JavaScript heap out of memory");
    },
    slow: (turn) => box.event({ type: "task_accepted", task: "a" }).then(() => turn.write({ "slow.txt": "" })),
    doomed: forever,
    sub: () => crash(),
  });
  expect(code).toBe(0);
  expect(box.outcomes()).toEqual({
    a: "accepted",
    "a-failure": "accepted",
    slow: "accepted",
    doomed: "cancelled",
    sub: "error",
  });
  expect(box.resultFiles()).toEqual(["README.md", "a-failure.txt", "half.txt", "slow.txt"]);
  expect(box.read(".orchestrate/job/handoffs/a_failure.md")).toMatch(
    /failureMode: oom[^]*SDK error: exit code 3: JavaScript heap[^]*## Suggested next steps/,
  );
  expect(box.read(".orchestrate/job/handoffs/sub-failure.md")).toContain("Failure mode: unknown");
  expect([agent.of("sub").length, agent.of("slow").length]).toEqual([2, 1]);
});

test("rate limits are retried without an attempt, a handoff may mention 429, and a bad key pauses the run once", async () => {
  const box = new Scratch();
  box.writePlan([
    "limited",
    "mentions",
    { name: "key", dependsOn: ["limited", "mentions"] },
    { name: "key2", dependsOn: ["limited", "mentions"] },
  ]);
  const act = (fails) => (turn) => {
    turn.write({ [`${turn.task}.txt`]: "" });
    return fails(turn) ?? { stdout: success("Handled HTTP 429: rate limit."), stderr: "Error: 429 Too Many Requests" };
  };
  const badKey = (turn) => (turn.number === 1 ? crash("Invalid API key") : act(() => null)(turn));
  const script = {
    limited: act((turn) => (turn.number < 3 ? crash("Error: 429 Too Many Requests") : null)),
    mentions: act(() => null),
    key: badKey,
    key2: badKey,
  };
  const { code, stdout, agent } = await runPlan(box, script, [], { env: { ORCHESTRATE_BACKOFF_MS: "1" } });
  expect(code).toBe(3);
  expect(stdout).toMatch(/Invalid API key\n.*valid key/);
  expect(box.state().attention).toHaveLength(1);
  expect([agent.of("limited").length, box.row("limited").attempts, agent.of("mentions").length]).toEqual([3, 1, 1]);
  expect((await box.cli(["resume"])).code).toBe(0);
});

test("--review shows the first plan and starts nothing; resume refuses a broken edit and approves a good one", async () => {
  const box = new Scratch();
  const { code, stdout, agent } = await kickoff(box, { _root: plans([{ name: "a", pathsAllowed: ["src"] }]) }, [
    "--review",
  ]);
  expect({ code, turns: agent.turns.length }).toEqual({ code: 3, turns: 1 });
  expect(stdout).toMatch(/orchestrate resume job[^]*a \(worker\): Do a\n +paths: src/);
  box.write({ ".orchestrate/job/plan.json": '{"goal": ' });
  expect((await box.cli(["resume"])).code).toBe(2);
  box.writePlan(["b"]);
  expect((await box.cli(["resume"])).code).toBe(0);
  expect(box.outcomes()).toEqual({ a: "pruned", b: "accepted" });
});

test("where a person and the planner change one task at once, the person wins", async () => {
  const box = new Scratch();
  const tasks = (goal) => [{ name: "a", scopedGoal: goal }];
  const { code, agent } = await kickoff(box, {
    async _root(turn) {
      if (turn.number === 1) turn.writePlan(tasks("First"));
      if (turn.number !== 2) return;
      box.writePlan(tasks("The person's"));
      turn.writePlan([...tasks("The planner's"), "b"]);
    },
    a: (turn) => (turn.number === 1 ? blocked("Unclear.") : turn.write({ "a.txt": "" })),
  });
  expect(code).toBe(0);
  expect(agent.of("a").map(({ prompt }) => /First|The person's|The planner's/.exec(prompt)[0])).toEqual([
    "First",
    "The person's",
  ]);
  expect(agent.of("_root")[2].prompt).toContain("A person changed a during your turn");
  expect(box.outcomes()).toEqual({ a: "accepted", b: "accepted" });
});

test("the commands that read show a plan before and after it runs, and write nothing", async () => {
  const box = new Scratch();
  box.writePlan([
    { name: "a", checks: ["test -f a.txt"], pathsAllowed: ["a.txt"] },
    { name: "b", dependsOn: ["a"] },
  ]);
  const out = async (...args) => (await box.cli(args)).stdout;
  const [valid, prompt, before] = await Promise.all([
    out("validate", "job"),
    out("prompt", "job", "a"),
    out("status", "job"),
  ]);
  expect(valid).toMatch(/is valid: 2 tasks/);
  expect(before).toMatch(/^orchestrate\[job\]: 2 pending\nrun: not started/);
  expect(box.sh("ls -A .orchestrate/job")).toBe("plan.json");

  const agent = await scriptedAgent(box, { b: () => `\x1b]0;title\x07${blocked("No.")}` });
  expect((await box.cli(["run", ".orchestrate/job", ...agent.flags])).code).toBe(1);
  expect(agent.of("a")[0].prompt).toBe(prompt);
  const listing = () => box.sh("ls -lR --full-time .orchestrate");
  const written = listing();
  const [status, tree, list, handoff, runs, missing] = await Promise.all([
    out("status"),
    out("tree"),
    out("list", "--json"),
    out("handoff", "job", "b"),
    out("runs"),
    box.cli(["handoff", "job", "bb"]),
  ]);
  expect(status).toMatch(/^orchestrate\[job\]: 2 handed-off, 1 attention\n/);
  expect(status).toContain("\noutcome of the handed-off tasks: 1 accepted, 1 blocked\n");
  expect(tree).toMatch(
    /^Next: The run failed[^]*\njob\/ {2}\(2 tasks\)\n├─ a +worker +handed-off +orch\/job\/a .*accepted.*\n└─ b .*blocked.*deps: a/,
  );
  expect(JSON.parse(list)).toEqual(box.state().tasks);
  expect(handoff).toMatch(/-->\n\n## Status\nblocked/);
  expect(runs).toMatch(/job +failed +1\/2/);
  expect(missing).toMatchObject({ code: 1, stderr: expect.stringContaining('Did you mean "b"?') });
  expect(listing()).toBe(written);
});

test("the demo runs with no agent, catches a shortcut, and gives a program that works", async () => {
  const box = new Scratch({ files: null, identity: false });
  const { code, stdout, stderr } = await box.cli(["demo", box.repo], { cwd: box.root });
  expect(code).toBe(0);
  expect(stderr).toMatch(
    /agent is a script[^]*words: sent back: skips 1 test.*keeps an apostrophe[^]*stats\.longest: accepted/,
  );
  expect(stdout).toMatch(/orchestrate summary \(demo\): succeeded\nNext: .*\n(To .*\n)+Grade: proven\./);
  box.git("merge", "--quiet", "orch/demo/_result");
  expect(box.sh("echo 'to be or not to' | node textstats.mjs")).toBe("5 words; commonest: to; longest: not");
});
