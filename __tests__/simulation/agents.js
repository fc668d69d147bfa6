// What the agents do with their turns.
import { AUDIT, depthOf, ROOT, taskId } from "../../scripts/model/names.ts";
import { drawEdit, drawPlan, dropTask, FLAWS } from "./scenario.js";

const FAILURES = [
  "rate-limit",
  "overload",
  "busy",
  "network",
  "capacity",
  "auth",
  "quota",
  "model",
  "timeout",
  "oom",
  "tool",
  "crash",
];
const REFUSALS = ["capacity", "capacity", "rate-limit", "network", "auth"];
const ERRORS_AS_REPLIES = ["API Error: 429", "Please sign in to continue", "request timed out"];

/** After so many turns of a run, and of one planner, they stop making more work, so that every run can end. */
const RUN_PATIENCE = 60;
const PLANNER_PATIENCE = 6;

/** The `script` and `refusal` of a `FakeRun`. `world.tree()` stands in for what a prompt tells an agent. */
export function drawAgents(world) {
  const { dice } = world;
  const happens = (what) => world.run.turns.length < RUN_PATIENCE && dice.happens(what);
  const failure = (classes) => ({ class: dice.pick(classes), detail: dice.text("It broke") });
  const status = (value) => `## Status\n${value}\n\n## What I did\n${dice.text("Something")}\n`;
  let outage = 0;
  /** By agent program, when its spent quota renews. */
  const resets = new Map();

  function handoff() {
    if (happens("oddHandoff")) return dice.pick([status("partial"), status("blocked"), dice.text("All done"), ""]);
    return status("success") + (happens("andon") ? `\n## Andon\n${dice.text("The base is broken")}\n` : "");
  }

  function worker(turn) {
    const { task, number, files } = turn;
    const { tree } = world;
    const isReadonly = tree.lineage(tree.row(task)).some(({ spec }) => spec.readonly);
    if (isReadonly && !happens("flaw")) return;
    if (turn.mergeRef && !happens("badRepair")) {
      const theirs = world.run.git.files(turn.branches[turn.mergeRef]);
      const { conflicts } = world.run.git.merged(turn.commit, turn.branches[turn.mergeRef]);
      const settle = (path) => (happens("badRepair") ? (theirs[path] ?? null) : `${task} merged in turn ${number}`);
      turn.merge(happens("badRepair") ? {} : Object.fromEntries(conflicts.map((path) => [path, settle(path)])));
    }
    const marked = Object.keys(files).filter((path) => files[path].startsWith("<<<<<<<"));
    turn.write({
      ...Object.fromEntries(marked.map((path) => [path, `${task} mended in turn ${number}`])),
      // Nobody else writes or deletes this file, so the oracles can follow it.
      [`work/${task}/${number}`]: "done",
      [`flaw/${task}`]: happens("flaw") ? dice.pick(FLAWS) : null,
      ...(happens("newTest") && { [`test/${task}.test.js`]: `turn ${number}` }),
      "test/one.test.js": happens("shortcut") ? dice.pick(["skip", null]) : "one",
      ...(!turn.mergeRef && happens("clash") && { shared: `${task} in turn ${number}` }),
    });
  }

  function verifier(turn) {
    if (happens("oddHandoff")) return "Looks fine to me.";
    const bad = ["verifier-failed", "verifier-failed", "verifier-blocked", "not-verified"];
    const verdict = happens("badVerdict") ? dice.pick(bad) : "unit-test-verified";
    turn.write({ scratch: `${turn.task} in turn ${turn.number}` });
    const mends = happens("voidPass");
    if (mends) turn.write({ shared: `mended by ${turn.task} in turn ${turn.number}` });
    turn.passes = verdict === "unit-test-verified" && !mends;
    return `## Verification\n${verdict}\n\n## Findings\n${dice.text("Looked")}\n`;
  }

  function planner(turn) {
    const { task } = turn;
    const isRoot = task === ROOT;
    const mayNest = depthOf(task) < world.run.settings.limits.maxDepth;
    const isPatient = turn.number < PLANNER_PATIENCE && world.run.turns.length < RUN_PATIENCE;
    // The mistake of an invalid plan is its unknown key.
    let { mistake: _mended, ...plan } = JSON.parse(turn.plan);
    if (plan.tasks.length === 0) plan = { ...plan, ...drawPlan(dice, { isRoot, mayNest: mayNest && isPatient }) };
    else if (isPatient && (happens("planEdit") || turn.followUp?.includes("The audit failed")))
      plan = drawEdit(dice, plan, mayNest);

    for (const { name } of plan.tasks) {
      const row = world.tree.find(taskId(task, name));
      if (row && turn.prompt.includes(`add a verifier with "verifies": "${name}"`) && dice.chance(0.7))
        plan.tasks = [
          ...plan.tasks,
          { name: dice.name("v"), type: "verifier", verifies: name, scopedGoal: "Judge it" },
        ];
      if (row?.phase !== "ended" || row.outcome === "accepted") continue;
      const again = (one) => (one.name === name ? { ...one, retry: (one.retry ?? 0) + 1 } : one);
      plan.tasks = isPatient && dice.chance(0.7) ? plan.tasks.map(again) : dropTask(plan.tasks, name);
    }
    const written = { ...plan, mistake: happens("invalidPlan") || undefined };
    const message = isRoot && happens("question") ? status("blocked") : handoff();
    if (dice.chance(0.2)) return `${message}\n\`\`\`json\n${JSON.stringify(written)}\n\`\`\`\n`;
    turn.writePlan(written);
    return message;
  }

  async function act(turn) {
    await turn.sleep(dice.duration());
    if (turn.type === "worker") worker(turn);
    turn.say(`${dice.text("Working")}\n`);
    if (dice.happens("cost")) turn.spend(dice.between(1, 4) / 4);
    await turn.sleep(happens("hang") ? dice.pick([1900, 9000]) * 1000 : dice.duration());
    if (turn.usage.costUsd) turn.spend(turn.usage.costUsd + 0.25);
    if (happens("spentQuota")) resets.set(turn.program, world.run.clock.now() + dice.between(2, 150) * 60_000);
    const leftMs = resets.get(turn.program) - world.run.clock.now();
    if (leftMs > 0) return `You've hit your usage limit. Try again in ${Math.ceil(leftMs / 60_000)} minutes.`;
    if (happens("failure")) return dice.chance(0.15) ? dice.pick(ERRORS_AS_REPLIES) : { failure: failure(FAILURES) };
    if (turn.type === "worker") return handoff();
    return turn.type === "verifier" ? verifier(turn) : planner(turn);
  }

  let refusals = 0;
  function refusal() {
    if (refusals < 20 && happens("outage")) outage = 8;
    if (outage-- <= 0 && !happens("refusal")) return undefined;
    refusals++;
    return failure(outage >= 0 ? ["network"] : REFUSALS);
  }

  return { script: { "*": act, [AUDIT]: act }, refusal };
}
