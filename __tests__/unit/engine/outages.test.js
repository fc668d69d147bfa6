import { describe, expect, test } from "@jest/globals";
import { awaitedQuota } from "../../../scripts/model/line-up.ts";
import { FakeRun } from "../../rig/fakes/fake-run.js";
import { task } from "../../rig/scratch.js";

const [MINUTE, HOUR] = [60_000, 3_600_000];
/** A fake run starts at 10:00 UTC. */
const RESET = Date.parse("2026-01-05T15:00:00Z");
const LIMIT = "You've hit your session limit · resets 3pm (UTC)";
const WEEKLY_LIMIT = "You've hit your weekly limit · resets Jan 9, 3pm (UTC)";
const fault = (kind, detail = "No") => ({ failure: { class: kind, detail } });
const work = (turn) => turn.write({ [turn.task]: `turn ${turn.number}` });
const untilReset = (turn) => (turn.program === "main" && turn.at < RESET ? LIMIT : work(turn));
const programsOf = (run, id) => run.turnsOf(id).map(({ program }) => program);
const minutesOf = ({ turns }) => turns.map(({ at }) => Math.round((at - turns[0].at) / MINUTE));
const said = (run) => run.tree.state.attention.map(({ message }) => message).join("\n");
const waiting = (more) =>
  new FakeRun({ tasks: [task("a")], script: { "*": untilReset }, settings: { waitForQuota: true }, ...more });

describe("a spent quota", () => {
  test("pauses the run once, with its reset, uses no attempt, and is tried again on resume", async () => {
    const run = waiting({ tasks: [task("a"), task("b")], settings: {} });
    expect(await run.run()).toBe("backend");
    expect(run.tree.state.stop).toMatchObject({ resetsAt: new Date(RESET).toISOString(), flags: "--wait-for-quota" });
    expect(run.events("agent_out")).toHaveLength(1);
    expect(await run.run()).toBe("backend");
    expect([run.turnsOf("a").length, run.tree.row("a").attempts]).toEqual([2, 1]);
  });

  test("is waited out, also across a crash, and requests are served meanwhile", async () => {
    const run = waiting();
    expect(await run.run({ crashesAt: ({ type }) => type === "quota_awaited" })).toBe("crashed");
    let meanwhile;
    run.clock.after(1.5 * HOUR, () => run.post({ type: "spawn", task: task("b"), by: "me" }));
    run.clock.after(1.5 * HOUR + MINUTE, () => (meanwhile = [run.outcomes().b, awaitedQuota(run.tree.state)?.program]));

    expect(await run.run()).toBe("succeeded");

    expect(meanwhile).toEqual(["pending", "main"]);
    expect(run.turns.slice(-2).map(({ at }) => Math.floor((at - RESET) / 1000))).toEqual([0, 0]);
    expect(run.tree.state.outages).toEqual([]);
  });

  test("is tried again after 15 minutes and then at least hourly, and is announced once", async () => {
    const run = waiting();
    expect(await run.run()).toBe("succeeded");
    expect(minutesOf(run)).toEqual([0, 15, 30, 60, 120, 180, 240, 300]);
    expect([run.events("quota_awaited").length, run.events("agent_back").length]).toEqual([1, 1]);
    expect(run.tree.row("a").attempts).toBe(1);
  });

  test("that was no such thing costs 15 minutes, whatever time it named", async () => {
    let meanwhile;
    async function a(turn) {
      if (turn.number === 1) return WEEKLY_LIMIT;
      meanwhile = awaitedQuota(run.tree.state);
      await turn.sleep(20 * MINUTE);
      work(turn);
    }
    const run = waiting({ script: { a } });
    expect(await run.run()).toBe("succeeded");
    expect([minutesOf(run), meanwhile, run.tree.state.outages]).toEqual([[0, 15], undefined, []]);
  });

  test.each(["network", "overload"])("is still waited out if one of the tries meets a fault of %s", async (kind) => {
    const isDown = ({ at }) => at > RESET - 4.5 * HOUR && at < RESET - 3.5 * HOUR;
    const run = waiting({ script: { a: (turn) => (isDown(turn) ? fault(kind) : untilReset(turn)) } });
    expect([await run.run(), run.events("quota_awaited").length]).toEqual(["succeeded", 1]);
  });

  test("that a task at work meets again and again is never held against it", async () => {
    async function a(turn) {
      if (turn.number === 20) return work(turn);
      if (turn.number % 2 === 1) await turn.sleep(5 * MINUTE).then(() => work(turn));
      return WEEKLY_LIMIT;
    }
    expect(await waiting({ script: { a } }).run()).toBe("succeeded");
  });

  test("that a turn prints after it has worked is believed only once the next turn is refused", async () => {
    const script = {
      quotes: (turn) => (work(turn), turn.number === 1 ? LIMIT : undefined),
      meets: (turn) => (turn.number === 1 && work(turn), untilReset(turn)),
    };
    const [quoting, spent] = Object.values(script).map((a) => waiting({ script: { a }, settings: {} }));
    expect([await quoting.run(), minutesOf(quoting), quoting.events("agent_out")]).toEqual(["succeeded", [0, 0], []]);
    expect([await spent.run(), minutesOf(spent)]).toEqual(["backend", [0, 0]]);
  });

  test.each([LIMIT, "Invalid API key"])(
    "that ends every turn of a task at work, as %j, fails only it",
    async (text) => {
      const run = waiting({ tasks: [task("a"), task("b")], script: { a: (turn) => (work(turn), text) } });
      await run.run();
      expect([run.outcomes(), run.events("agent_out")]).toEqual([{ a: "error", b: "accepted" }, []]);
    },
  );

  test("whose reset passes while the machine is suspended is noticed within a minute", async () => {
    const run = waiting();
    run.clock.after(5 * MINUTE, () => run.clock.suspend(8 * HOUR));
    expect(await run.run()).toBe("succeeded");
    expect(run.turns[1].at - run.turns[0].at - 8 * HOUR - 5 * MINUTE).toBeLessThanOrEqual(MINUTE + 100);
  });

  test("that renews late is tried each minute, and not the next day", async () => {
    const run = waiting({ script: { a: (turn) => (turn.at < RESET + 90_000 ? LIMIT : work(turn)) } });
    expect(await run.run()).toBe("succeeded");
    expect(run.turns.slice(-3).map(({ at }) => Math.round((at - RESET) / MINUTE))).toEqual([0, 1, 2]);
  });

  test("with no reset pauses even a run that would wait", async () => {
    const run = waiting({ script: { a: () => "Credit balance is too low" } });
    expect(await run.run()).toBe("backend");
    expect(run.tree.state.stop.message).toContain("Add credit");
  });

  test.each([
    [{ type: "kill", cascade: true, by: "me" }, "cancelled"],
    [{ type: "stop_waiting" }, "backend"],
  ])("holds up no %j", async (request, reason) => {
    const run = waiting();
    run.clock.after(1.5 * HOUR, () => run.post(request));
    expect(await run.run()).toBe(reason);
    expect(run.clock.now()).toBeLessThan(RESET);
  });
});

describe("a fallback", () => {
  const settings = { fallbackAgents: ["second", "third"], models: { worker: "small" } };

  test("gets the files and the whole prompt but no model's name, until the first agent is back", async () => {
    async function a(turn) {
      turn.write({ [`turn${turn.number}`]: "" });
      if (turn.number === 1) return "No handoff yet.";
      if (turn.program === "main") return fault("quota", LIMIT);
      await turn.sleep(6 * HOUR);
    }
    const tasks = [task({ name: "a", model: "own", timeoutSec: 86_400 }), task({ name: "b", dependsOn: ["a"] })];
    const run = new FakeRun({ tasks, script: { a }, settings });

    expect(await run.run()).toBe("succeeded");

    expect(run.turns.map(({ program, model, followUp }) => [program, model?.id, followUp !== null])).toEqual([
      ["main", "own", false],
      ["main", "own", true],
      ["second", undefined, false],
      ["main", "small", false],
    ]);
    expect(Object.keys(run.turns[2].files)).toEqual(["turn1", "turn2"]);
    expect(run.tree.row("a")).toMatchObject({ attempts: 1, agents: 1 });
    expect(said(run)).toMatch(/main is out of quota until .*, so its turns go to second/);
  });

  test.each([
    ["overload", ["main", "main", "second"]],
    ["auth", ["main", "second"]],
    ["crash", ["main"]],
    ["model", ["main"]],
  ])("after %s, the turns are taken by %j", async (kind, expected) => {
    const a = (turn) => (turn.program === "main" ? fault(kind) : work(turn));
    const run = new FakeRun({ tasks: [task("a")], script: { a }, settings });
    await run.run();
    expect(programsOf(run, "a")).toEqual(expected);
  });

  test("that is down too leaves the run waiting for the first agent's reset", async () => {
    const a = (turn) => (turn.program === "main" ? untilReset(turn) : fault("auth"));
    const run = waiting({ script: { a }, settings: { ...settings, waitForQuota: true } });
    expect(await run.run()).toBe("succeeded");
    expect(run.turns.at(-1)).toMatchObject({ program: "main" });
  });

  test("and an agent that each take long to fail pause the run in the end", async () => {
    const a = (turn) => turn.sleep(20 * MINUTE).then(() => fault("network"));
    const run = new FakeRun({ tasks: [task("a")], script: { a }, settings });
    expect(await run.run()).toBe("backend");
    expect(run.turns.length).toBeLessThan(10);
  });

  test.each([
    ["is down", "backend", () => fault("network")],
    ["works and then prints a vendor's error", "failed", (turn) => (work(turn), "Invalid API key")],
  ])("that %s gets no more tries because the first agent is tried meanwhile", async (_, reason, end) => {
    const a = (turn) => (turn.program === "main" ? WEEKLY_LIMIT : turn.sleep(20 * MINUTE).then(() => end(turn)));
    const run = new FakeRun({ tasks: [task("a")], script: { a }, settings });
    run.clock.after(12 * HOUR, () => run.post({ type: "kill", cascade: true, by: "me" }));
    const ending = await run.run();
    expect(programsOf(run, "a").filter((program) => program !== "main").length).toBeLessThan(10);
    expect(ending).toBe(reason);
  });
});

describe("the retry model", () => {
  const settings = { models: { worker: "small", retry: "large" } };
  const failing = { tasks: [task({ name: "a", checks: ["false"] })], lines: { false: () => false }, settings };

  test("takes only the last attempt, and a fault of the service brings that no nearer", async () => {
    const run = new FakeRun({
      ...failing,
      script: { a: (turn) => (turn.number === 2 ? fault("overload") : work(turn)) },
    });
    await run.run();
    expect(run.turns.map(({ model }) => model.id)).toEqual(["small", "small", "small", "large"]);
  });

  test("pauses the run if it is refused, though the task names a model of its own", async () => {
    const tasks = [{ ...failing.tasks[0], model: "own" }];
    const a = (turn) => (turn.model.id === "large" ? fault("model") : work(turn));
    const run = new FakeRun({ ...failing, tasks, script: { a } });
    expect(await run.run()).toBe("backend");
    expect(run.tree.state.stop.message).toContain("--retry-model");
  });
});

describe("the verifiers' agent", () => {
  const tasks = [task("a"), task({ name: "v", verifies: "a", model: "of-main" })];
  const planner = (turn) => (turn.number === 1 ? turn.writePlan({ tasks }) : undefined);
  const settings = { verifierAgent: "judge", models: { verifier: "of-judge" }, waitForQuota: true };
  const takers = (run, ...ids) =>
    ids.flatMap((id) => run.turnsOf(id).map(({ program, model }) => [program, model?.id]));

  test("takes verifiers and the audit, with only the model that is named for it", async () => {
    const run = new FakeRun({ script: { _root: planner }, settings });
    expect(await run.run()).toBe("succeeded");
    expect(takers(run, "a", "v", "_audit")).toEqual([
      ["main", undefined],
      ["judge", "of-judge"],
      ["judge", "of-judge"],
    ]);
  });

  test("does not judge what it wrote as a fallback, even if that means a wait", async () => {
    const script = { a: untilReset, v: (turn) => (turn.at < RESET ? LIMIT : "## Verification\nunit-test-verified\n") };
    const run = new FakeRun({ tasks, script, settings: { ...settings, fallbackAgents: ["judge"] } });
    expect(await run.run()).toBe("succeeded");
    expect(programsOf(run, "a")).toEqual(["main", "judge"]);
    expect(new Set(takers(run, "v").map(String))).toEqual(new Set(["main,of-main"]));
    expect(run.turnsOf("v").at(-1).at).toBeGreaterThanOrEqual(RESET);
  });

  test("judges work that it only finished for the main agent, and says so", async () => {
    const a = (turn) => (work(turn), turn.program === "main" ? fault("quota", LIMIT) : undefined);
    const run = new FakeRun({ tasks, script: { a }, settings: { ...settings, fallbackAgents: ["judge"] } });
    expect([await run.run(), programsOf(run, "v")]).toEqual(["succeeded", ["judge"]]);
    expect(said(run)).toContain("v runs on judge, which did some of the work that it judges");
  });

  test("is not replaced by the agent that did the work", async () => {
    const run = new FakeRun({ tasks, script: { v: () => LIMIT }, settings: { verifierAgent: "judge" } });
    expect(await run.run()).toBe("backend");
    expect(programsOf(run, "v")).toEqual(["judge"]);
  });
});
