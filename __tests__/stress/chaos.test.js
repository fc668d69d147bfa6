// Kills the engine with SIGKILL at seeded moments of a nested run, and resumes it until the run ends.
// CHAOS_KILLS is the number of kills on each backend; CHAOS_SEED picks other moments.
import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "@jest/globals";
import fc from "fast-check";
import { identify, sightOf } from "../../scripts/process/identity.ts";
import { cursorCloud } from "../rig/cursor-cloud.js";
import { Scratch } from "../rig/scratch.js";
import { plans, scriptedAgent, success, verdict } from "../rig/scripted-agent.js";

const KILLS = Number(process.env.CHAOS_KILLS ?? 4);
const SEED = Number(process.env.CHAOS_SEED ?? 1);

/** What the run gives when nothing disturbs it. */
const RESULT = { "list.txt": "left right start", "mended.txt": "right", "sub.one.txt": "done", "sub.two.txt": "done" };

function job(box, isLocal) {
  const processes = new Map();
  const written = new Map();
  const acts = {
    _root: plans(
      [
        { name: "mended", checks: ["test -f mended.txt"] },
        { name: "judge", verifies: "mended" },
        "left",
        "right",
        { name: "sub", type: "subplanner", dependsOn: ["mended"] },
      ],
      { checks: ["test -f list.txt"] },
    ),
    mended: (turn) => turn.write({ "mended.txt": turn.prompt.includes("It is wrong.") ? "right" : "wrong" }),
    judge: (turn) =>
      turn.read("mended.txt") === "right" ? verdict("unit-test-verified") : verdict("verifier-failed", "It is wrong."),
    sub: plans(["one", { name: "two", dependsOn: ["one"] }]),
    "sub.one": (turn) => turn.write({ "sub.one.txt": "done" }),
    "sub.two": (turn) => turn.write({ "sub.two.txt": turn.read("sub.one.txt") }),
    left: appends,
    right: appends,
  };
  function appends(turn) {
    if (turn.mergeRef) turn.sh(`git merge ${turn.mergeRef} || true`);
    const lines = turn
      .read("list.txt")
      .split("\n")
      .filter((line) => /^\w/.test(line));
    turn.write({ "list.txt": [...new Set([...lines, turn.task])].map((line) => `${line}\n`).join("") });
  }

  function act(turn) {
    const { task } = turn;
    expect(box.events().filter((event) => event.type === "task_accepted" && event.task === task)).toEqual([]);
    if (!isLocal) return acts[task](turn) ?? success();
    const self = identify(turn.pid);
    // The test acts for the agent, and an agent that has been stopped does nothing.
    if (!self) return "";
    if (processes.has(task)) expect(sightOf(processes.get(task))).not.toBe("alive");
    processes.set(task, self);
    if (task.startsWith("sub.") || task === "mended") {
      if (written.has(task)) expect(turn.read(`${task}.txt`)).toBe(written.get(task));
      acts[task](turn);
      written.set(task, turn.read(`${task}.txt`));
      return success();
    }
    return acts[task](turn) ?? success();
  }
  return { script: { "*": act }, processes };
}

/** Returns how many kills the run took. */
async function disturbedRun(backend, moments) {
  const box = new Scratch({ files: { "list.txt": "start\n" } });
  const { script, processes } = job(box, backend === "local");
  const agents = await (backend === "local" ? scriptedAgent : cursorCloud)(box, script);
  const start = (args) => box.start(args, { env: agents.env ?? {} });

  let kills = 0;
  let run = start(["kickoff", "Do the job", "--name", "job", "--wait", ...agents.flags]);
  for (let moment = moments.shift(); moment; moment = moments.shift()) {
    const target = box.events().length + moment.events;
    while (run.child.exitCode === null && box.events().length < target) await sleep(2);
    await sleep(moment.ms);
    run.child.kill("SIGKILL");
    if ((await run.done).signal !== "SIGKILL") break;
    kills++;
    run = start(["resume", "job"]);
  }

  const { code, stderr } = await run.done;
  expect({ code, stderr }).toMatchObject({ code: 0 });
  const words = (path) => box.resultFile(path).split("\n").sort().join(" ");
  expect(Object.fromEntries(box.resultFiles().map((path) => [path, words(path)]))).toEqual(RESULT);
  const accepted = box.events().flatMap(({ type, task }) => (type === "task_accepted" ? task : []));
  expect(accepted.sort()).toEqual(["_audit", "_root", "judge", "left", "mended", "right", "sub", "sub.one", "sub.two"]);
  expect(box.row("mended").attempts).toBe(2);
  expect([...processes.values()].filter((one) => sightOf(one) === "alive")).toEqual([]);
  expect(box.cloneFolders()).toEqual([]);
  if (backend === "cursor") {
    // The verifier has a new agent for each commit that it judges. No turn is ever sent twice.
    expect(agents.agents.size).toBe(accepted.length + 1);
    expect(agents.turns).toHaveLength(
      box.events().filter(({ type, resultStatus }) => type === "turn_ended" && resultStatus === "finished").length,
    );
    expect(agents.unarchived()).toEqual([]);
    expect(box.git("ls-remote", "origin", "orch/job/_result")).toContain(box.state().result.commit);
  }
  return kills;
}

test.each(["local", "cursor"])(
  "on the %s backend, every promise holds however often the engine is killed",
  async (backend) => {
    const moment = fc.record({ events: fc.integer({ min: 1, max: 30 }), ms: fc.nat(40) });
    const moments = fc.sample(fc.noBias(moment), { seed: SEED, numRuns: KILLS * 2 });
    for (let kills = 0; kills < KILLS;) {
      const next = moments.slice(0, KILLS - kills);
      const offered = next.length;
      expect(offered).toBeGreaterThan(0);
      kills += await disturbedRun(backend, next);
      moments.splice(0, offered - next.length);
    }
  },
  120_000 + KILLS * 20_000,
);
