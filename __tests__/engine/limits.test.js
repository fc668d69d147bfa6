import { readFileSync } from "node:fs";
import { expect, test } from "@jest/globals";
import { Scratch, until } from "../rig/scratch.js";
import { forever, kickoff, plans, runPlan, scriptedAgent, success } from "../rig/scripted-agent.js";

const subplanners = (...names) => names.map((name) => ({ name, type: "subplanner" }));

test("planners that each publish five subplanners are stopped by the limits", async () => {
  const box = new Scratch();
  const { code, stdout } = await kickoff(box, { "*": plans(subplanners("a", "b", "c", "d", "e")) }, [
    "--max-agents",
    "8",
    "--max-depth",
    "2",
  ]);
  expect(code).toBe(3);
  expect(stdout).toMatch(/To go on: orchestrate resume job --max-agents \d+/);
  const { root, tasks } = box.state();
  expect([root, ...tasks].reduce((sum, { agents }) => sum + agents, 0)).toBe(8);
  expect(tasks.filter(({ name }) => name.split(".").length > 2)).toEqual([]);
  expect(box.events().find(({ type }) => type === "sent_back").note).toContain("--max-depth");
});

test("with --max-parallel 1, a tree three deep finishes", async () => {
  const box = new Scratch();
  const deeper = plans(subplanners("s"));
  expect(
    (await kickoff(box, { _root: deeper, s: deeper, "s.s": deeper, "s.s.s": plans(["w"]) }, ["--max-parallel", "1"]))
      .code,
  ).toBe(0);
  expect(box.resultFiles()).toContain("s.s.s.w.txt");
});

test("cost and planner turns pause the run by flag, spend is remembered, and an unreported cost is unknown", async () => {
  const box = new Scratch();
  const spends = (turn) => {
    turn.spend({ costUsd: 0.6, inputTokens: 10, outputTokens: 2 });
    turn.write({ [`${turn.task}.txt`]: "" });
  };
  const script = { _root: plans(["a", "b", "c"]), "*": spends };
  const { code, agent } = await kickoff(box, script, ["--max-cost-usd", "1.5", "--max-planner-turns", "1"]);
  expect([code, box.state().root.usage.costUsd]).toEqual([3, null]);
  expect((await box.cli(["resume"])).stdout).toMatch(
    /spent \$1\.20 of its \$1\.50, .*\nTo go on: .* --max-cost-usd[^]*Cost: \$1\.20 \+ unknown; tokens: 20 in \/ 4 out/,
  );
  expect((await box.cli(["resume"])).code).toBe(3);
  expect(agent.turns).toHaveLength(3);
  expect(await box.cli(["resume", "--max-cost-usd", "none"])).toMatchObject({
    code: 3,
    stdout: expect.stringMatching(/has had its 1 turns[^]*resume job --max-planner-turns 2/),
  });
  expect(await box.cli(["resume", "--max-planner-turns", "2"])).toMatchObject({
    code: 0,
    stdout: expect.stringContaining("Cost: $1.80"),
  });
});

test("a budget or a time limit fails only its own task, and silence is marked as stuck", async () => {
  const box = new Scratch();
  box.writePlan([{ name: "sub", type: "subplanner", budgetUsd: 1 }, { name: "slow", timeoutSec: 3 }, "fine"]);
  const script = {
    sub: (turn) => (turn.spend({ costUsd: 0 }), plans(["x", { name: "y", dependsOn: ["x"] }])(turn)),
    "sub.x": (turn) => (turn.spend({ costUsd: 2 }), forever()),
    slow: forever,
  };
  const { code, agent } = await runPlan(box, script, [], { env: { ORCHESTRATE_TOOL_CALL_IDLE_MS: "500" } });
  expect(code).toBe(1);
  expect(box.outcomes()).toEqual({
    sub: "error",
    "sub.x": "cancelled",
    "sub.y": "pruned",
    slow: "error",
    fine: "accepted",
  });
  expect(agent.of("sub.y")).toEqual([]);
  expect(box.row("sub").note).toBe("spent $2.00 of its budgetUsd of $1.00");
  expect(box.row("slow")).toMatchObject({
    failureMode: "cap-hit",
    note: expect.stringContaining("past its limit of 3 s"),
  });
  expect(box.read(".orchestrate/job/attention.log")).toMatch(/^\[.*Z\] slow: stuck/m);
});

test("an agent that prints 1 GB leaves the engine small, and its handoff and its share of a prompt are cut", async () => {
  const box = new Scratch();
  box.writePlan(["loud", { name: "next", dependsOn: ["loud"] }]);
  const command = `cat > ${box.root}/prompt; touch $ORCHESTRATE_TASK; ps -o rss= -p $PPID >> ${box.root}/rss
    test $ORCHESTRATE_TASK = next || { yes "$(seq 300 | tr '\\n' ' ')" | head -c 1000000000; ps -o rss= -p $PPID >> ${box.root}/rss; }
    printf '\\n## Status\\nsuccess'`;
  expect((await box.cli(["run", "job", "--agent-command", command])).code).toBe(0);
  const [before, ...after] = box.read("../rss").trim().split(/\s+/).map(Number);
  expect(Math.max(...after) - before).toBeLessThan(200_000);
  expect(box.read(".orchestrate/job/handoffs/loud.md").length).toBeLessThan(1_001_000);
  expect(box.read(".orchestrate/job/logs/turns/loud/1/transcript.jsonl").length).toBeLessThan(11_000_000);
  expect(box.read("../prompt").length).toBeLessThan(110_000);
});

test("secrets reach the agent that is meant to have them, also after a resume, and no record, log or command line", async () => {
  const box = new Scratch({ files: { ".gitignore": ".env\n" } });
  const [fromEnv, fromFile, shaped] = ["value-from-the-environment", "value-from-the-dotenv", `ghp_${"x".repeat(36)}`];
  box.write({ ".env": `GITHUB_TOKEN=${fromFile}\n` });
  const env = { DEPLOY_TOKEN: fromEnv };
  const all = `${fromEnv} ${fromFile} ${shaped}`;
  const script = {
    _root: plans([
      {
        name: "a",
        scopedGoal: `Use ${shaped}`,
        checks: [`echo ${all}; ps -o args= -p $$ > ${box.root}/args; test -f a.txt`],
      },
    ]),
    a(turn) {
      expect(turn.prompt).toContain(`Use ${shaped}`);
      turn.write({ [turn.number === 1 ? "other.txt" : "a.txt"]: "" });
      return { stdout: success(all), stderr: all };
    },
  };
  const paused = await kickoff(box, script, ["--review"], { env });
  const resumed = await box.cli(["resume"], { env });
  expect(resumed.code).toBe(0);
  const secret = new RegExp(all.replaceAll(" ", "|"));
  for (const text of [
    paused.stdout,
    paused.stderr,
    resumed.stdout,
    resumed.stderr,
    readFileSync(`${box.root}/args`, "utf8"),
  ])
    expect(text).not.toMatch(secret);
  expect(box.sh(`grep -rlE '${secret.source}' .orchestrate | sort`)).toBe(
    ".orchestrate/job/local.json\n.orchestrate/job/plan.json",
  );
  expect(box.read(".orchestrate/job/handoffs/a.md")).toContain("[redacted] [redacted] [redacted]");
});

test("the time that setup takes does not count as silence", async () => {
  const box = new Scratch();
  box.writePlan(["a", "b"]);
  // The first clone to get here is the engine's own trial. Of the two after it, the second is held.
  const hold = `mkdir ${box.root}/one || mkdir ${box.root}/two || until test -f ${box.root}/go; do sleep 0.05; done`;
  const agent = await scriptedAgent(box, { "*": forever });
  const env = { ORCHESTRATE_TOOL_CALL_IDLE_MS: "1000" };
  box.start(["run", "job", "--setup", hold, ...agent.flags], { env });
  const stuck = () => box.events().flatMap(({ message }) => /^(\w): stuck/.exec(message)?.[1] ?? []);

  await until(() => stuck().length > 0 && agent.turns.length > 0);
  expect(stuck()).toEqual([agent.turns[0].task]);
  box.write({ "../go": "" });
  await until(() => stuck().length === 2);
});
