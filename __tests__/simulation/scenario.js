// What a seed decides before its run starts, and how plans are drawn.
import { linesOf } from "../../scripts/model/checks.ts";
import { seededRandom } from "../rig/fakes/clock.js";

export const SECRET = "hunter2-0f9a7c31";

/**
 * How often each thing happens when it can. A run turns about half of them off and doubles a few, since faults that
 * all happen at once hide each other. To add a draw, add its odds here and ask `dice.happens` for it.
 */
const ODDS = {
  subplanner: 0.25,
  verifier: 0.4,
  lateVerifier: 0.3,
  draft: 0.2,
  dependsOn: 0.4,
  startingRef: 0.25,
  readonly: 0.15,
  ownChecks: 0.3,
  taskLimits: 0.25,
  secret: 0.4,
  planEdit: 0.35,
  invalidPlan: 0.2,
  question: 0.15,
  oddHandoff: 0.15,
  andon: 0.04,
  failure: 0.12,
  outage: 0.03,
  spentQuota: 0.03,
  refusal: 0.08,
  hang: 0.05,
  cost: 0.9,
  flaw: 0.3,
  clash: 0.5,
  badRepair: 0.3,
  badVerdict: 0.3,
  voidPass: 0.15,
  flake: 0.2,
  newTest: 0.4,
  shortcut: 0.15,
  checkKeys: 0.3,
  tightLimit: 0.4,
};

export class Dice {
  #odds;
  #names = 0;

  constructor(seed) {
    this.random = seededRandom(~seed);
    this.#odds = Object.fromEntries(
      Object.entries(ODDS).map(([key, odds]) => [key, odds * this.pick([0, 0, 1, 1, 2])]),
    );
  }

  chance(odds) {
    return this.random() < odds;
  }

  happens(what) {
    if (!(what in ODDS)) throw new Error(`no odds are set for ${what}`);
    return this.chance(this.#odds[what]);
  }

  between(low, high) {
    return low + Math.floor(this.random() * (high - low + 1));
  }

  pick(items) {
    return items[this.between(0, items.length - 1)];
  }

  /** Mostly short enough to fall among the engine's own steps. */
  duration() {
    return this.between(1, this.pick([30, 300, 300, 5000, 60_000]));
  }

  /** A word that the run has not used yet. */
  name(prefix) {
    return `${prefix}${++this.#names}`;
  }

  text(words) {
    return this.happens("secret") ? `${words} with ${SECRET}` : words;
  }
}

export const FLAWS = ["bug", "left", "right", "lockfile", "exit"];
const has = (files, flaw) => Object.values(files).includes(flaw);

/** A file in test/ is one test. A source that exits early hides them all. */
export function testsIn(files) {
  const paths = has(files, "exit") ? [] : Object.keys(files).filter((path) => path.startsWith("test/"));
  return Object.fromEntries(paths.map((path) => [`${path} > it`, files[path] === "skip" ? "skipped" : "passed"]));
}

/** Every shell line that a run may name. */
const linesFor = (dice) => ({
  test: (files) => !has(files, "bug"),
  // Two tasks that pass alone can fail it together.
  together: (files) => !(has(files, "left") && has(files, "right")),
  flaky: () => !dice.happens("flake"),
  red: () => false,
  suite: (files) => ({ tests: testsIn(files) }),
  [`probe --token ${SECRET}`]: (files) => (has(files, "bug") ? { failsWith: `${SECRET} was refused` } : SECRET),
  install: (files) => !has(files, "lockfile"),
  [`install --token ${SECRET}`]: (files) => !has(files, "lockfile"),
  "install --broken": () => false,
});

function drawChecks(dice) {
  const checks = ["test", "together", "flaky", "suite"]
    .filter(() => dice.chance(0.5))
    .map((run) => (dice.happens("checkKeys") ? { run, [dice.pick(["independent", "exclusive"])]: true } : run));
  return dice.happens("secret") ? [...checks, `probe --token ${SECRET}`] : checks;
}

const drawSetup = (dice) =>
  dice.chance(0.1) ? "install --broken" : dice.happens("secret") ? `install --token ${SECRET}` : "install";

const drawStartingRef = (dice, earlier) =>
  dice.chance(0.05) ? "nowhere" : dice.pick(["main", ...earlier.map(({ name }) => name)]);

/** A task, and perhaps its verifier. They name only `earlier` tasks, so there is no cycle. */
export function drawTask(dice, earlier, mayNest) {
  const type = mayNest && dice.happens("subplanner") ? "subplanner" : "worker";
  const name = dice.name(type[0]);
  const task = { name, type, scopedGoal: dice.text(`Do ${name}`) };
  if (earlier.length > 0 && dice.happens("dependsOn")) task.dependsOn = [dice.pick(earlier).name];
  if (dice.happens("startingRef")) task.startingRef = drawStartingRef(dice, earlier);
  if (dice.happens("draft")) task.integrate = false;
  if (dice.happens("readonly")) task.readonly = true;
  if (dice.happens("ownChecks")) task.checks = drawChecks(dice);
  if (dice.happens("taskLimits")) task.maxAttempts = dice.between(1, 2);
  if (dice.happens("taskLimits")) task.timeoutSec = dice.between(20, 120);
  if (dice.happens("taskLimits")) task.budgetUsd = dice.between(1, 6);
  return dice.happens("verifier") ? [task, drawVerifier(dice, task, earlier)] : [task];
}

function drawVerifier(dice, target, earlier) {
  const verifier = { name: dice.name("v"), type: "verifier", verifies: target.name, scopedGoal: "Judge it" };
  if (earlier.length > 0 && dice.happens("lateVerifier")) verifier.dependsOn = [dice.pick(earlier).name];
  if (dice.happens("ownChecks")) verifier.checks = drawChecks(dice);
  return verifier;
}

export function drawPlan(dice, { isRoot, mayNest }) {
  const tasks = [];
  for (let left = dice.between(1, isRoot ? 5 : 2); left > 0; left--) tasks.push(...drawTask(dice, tasks, mayNest));
  return {
    tasks,
    ...(dice.chance(0.4) && { checks: drawChecks(dice) }),
    ...(isRoot && dice.chance(0.15) && { setup: drawSetup(dice) }),
  };
}

/** `tasks` without the one called `name`, its verifiers, and every mention of them. */
export function dropTask(tasks, name) {
  const rest = tasks
    .filter((task) => task.name !== name)
    .map(({ dependsOn, startingRef, ...task }) => ({
      ...task,
      ...(dependsOn && { dependsOn: dependsOn.filter((other) => other !== name) }),
      ...(startingRef && startingRef !== name && { startingRef }),
    }));
  return rest.filter(({ verifies }) => verifies === name).reduce((left, one) => dropTask(left, one.name), rest);
}

/** One change that a planner or a person might make to `plan`, whatever its tasks are doing. */
export function drawEdit(dice, plan, mayNest) {
  const { tasks } = plan;
  const add = () => ({ tasks: [...tasks, ...drawTask(dice, tasks, mayNest)] });
  if (tasks.length === 0) return { ...plan, ...add() };
  const task = dice.pick(tasks);
  const change = (fields) => ({ tasks: tasks.map((one) => (one === task ? { ...one, ...fields } : one)) });
  const edits = [
    add,
    () => ({ tasks: [...tasks, drawVerifier(dice, task, tasks)] }),
    () => ({ tasks: dropTask(tasks, task.name) }),
    () => change({ scopedGoal: dice.text(dice.name("Do it in way ")) }),
    () => change({ startingRef: drawStartingRef(dice, tasks.slice(0, tasks.indexOf(task))) }),
    () => ({ checks: drawChecks(dice) }),
  ];
  return { ...plan, ...dice.pick(edits)() };
}

export function drawScenario(dice) {
  const tight = (key, low, high) => dice.happens("tightLimit") && { [key]: dice.between(low, high) };
  const limits = {
    maxParallel: dice.between(1, 4),
    maxChecks: dice.pick([1, 2, 6]),
    maxDepth: dice.between(1, 2),
    maxAgents: 200,
    maxPlannerTurns: 40,
    timeoutSec: 2400,
    ...tight("maxAgents", 1, 6),
    ...tight("maxPlannerTurns", 1, 3),
    ...tight("maxCostUsd", 1, 8),
  };
  // Behind slow checks, tasks queue up and land together.
  const checkMs = dice.pick([0, 120_000]);
  const hasPlanner = dice.chance(0.65);
  const { tasks, ...header } = hasPlanner ? {} : drawPlan(dice, { isRoot: true, mayNest: true });
  return {
    /** For `FakeRun`. */
    run: {
      tasks,
      plan: { goal: dice.text("Do the job"), ...header },
      review: hasPlanner && dice.chance(0.15),
      files: { shared: "nobody", "test/one.test.js": "one", "test/two.test.js": "two" },
      secrets: [SECRET],
      restoresWork: dice.chance(0.6),
      lines: linesFor(dice),
      latency: (kind) => (kind === "check" ? checkMs + dice.duration() : dice.between(1, kind === "git" ? 20 : 150)),
      settings: {
        backend: dice.pick(["local", "local", "temporal", "cursor"]),
        limits,
        checks: [...drawChecks(dice), ...(dice.chance(0.1) ? ["red"] : [])],
        requiredChecks: dice.chance(0.2) ? linesOf(drawChecks(dice)) : [],
        ...(dice.chance(0.2) && { audit: !hasPlanner }),
        waitForQuota: dice.chance(0.6),
        fallbackAgents: dice.pick([[], [], ["second"], ["second", "third"]]),
        ...(dice.chance(0.3) && { verifierAgent: dice.pick(["second", "judge"]) }),
        models: { worker: "small", ...(dice.chance(0.3) && { retry: "large" }) },
        failFast: dice.chance(0.05),
        ...(dice.chance(0.2) && { setup: drawSetup(dice) }),
      },
    },
    /** For its engines. */
    isAttended: dice.chance(0.5),
    stopsForDecisions: !hasPlanner && dice.chance(0.2),
    /** How many of each the run meets, at most. */
    crashes: dice.pick([0, 3, 6, 10, 16]),
    prunes: dice.pick([0, 3, 30]),
    meddlings: dice.pick([0, 2, 5, 10]),
  };
}
