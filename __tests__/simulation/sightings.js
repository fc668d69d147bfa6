// What the simulation must come across. One that never happens means that a draw has stopped reaching it.
const event =
  (type, fits = () => true) =>
  ({ history, tree }) =>
    history.filter((one) => one.type === type && fits(one, one.task && tree.row(one.task)));
const turn =
  (fits) =>
  ({ run }) =>
    run.turns.filter(fits);
const request =
  (type) =>
  ({ person }) =>
    [...person.requests.values()].filter((one) => one.request.type === type && one.reply?.ok);
const each = (values, entry) => Object.fromEntries(values.split(" ").map(entry));

/** Each gives its cases in a run that has ended. */
const FOUND_AFTERWARDS = {
  "a landing": event("result_moved"),
  "a landing of several tasks": event("result_moved", ({ tasks }) => tasks.length > 1),
  "a subplanner lands": event("task_accepted", ({ landed }, row) => landed && row.scope),
  "a draft lands with a later task": event("task_accepted", (_, row) => row.landed && row.spec.integrate === false),
  "a read-only task is accepted": event("task_accepted", (_, row) => row.spec.readonly),
  "a task starts from another's branch": event("turn_based", (_, row) => /^[wsv]\d/.test(row.spec.startingRef)),
  "a late verdict": event("verdict_given", (_, row) => row.late),
  "an audit passes": event("task_accepted", ({ task }) => task === "_audit"),
  "an audit fails the run": event("run_stopping", ({ stop }) => stop.message.startsWith("the audit failed")),
  "an audit is overtaken": event("task_ended", ({ task, note }) => task === "_audit" && note.includes("has changed")),
  "failed work waits for a new verdict": event("attention", ({ message }) => message.includes("needs a new verdict")),
  "a conflict is repaired": event("repair_started"),
  "a flaky check": event("attention", ({ message }) => message.startsWith("flaky")),
  "a check is as red as on the base": event("scope_closed", ({ evidence }) => evidence.some((one) => one.redOnBase)),
  "a check runs": ({ run }) => run.ran,
  ...each("baseline gates landing old-standard final without-change", (purpose) => [
    `a check runs: ${purpose}`,
    ({ run }) => run.ran.filter((one) => one.purpose === purpose),
  ]),
  "a check has its second try": event("step_started", ({ step }) => step.isRerun),
  "the tests gate sends a task back": event("landing_judged", ({ evidence }) =>
    evidence.some(({ gate, passed }) => gate === "tests" && !passed),
  ),
  ...each("proven guarded review unchecked", (grade) => [
    `a grade: ${grade}`,
    event("graded", ({ proof }) => proof?.grade === grade),
  ]),
  "a steer is answered": event("steers_answered"),
  "a steer stops a turn": event("task_redirected", (_, row) => row.type === "worker" && row.turns > 1),
  "a steer reaches a subplanner": event(
    "news_added",
    ({ news }, row) => news.kind === "steer" && row.parent && row.scope,
  ),
  "a reminder": event("reminded"),
  "a stuck agent": event("turn_stuck"),
  "a budget is spent": event("task_ended", ({ note }) => note.includes("budgetUsd of")),
  "a turn runs out of time": event("task_ended", ({ note }) => note.includes("ran past its limit")),
  "a planner crashes": event("planner_crashed"),
  "pruned work is fetched again": ({ run }) => run.agents.restored,
  "pruned work is done again": event("attention", ({ message }) => message.includes("git lost")),
  "a turn is attached again": turn(({ attached }) => attached > 0),
  "a turn outlives its engine and finishes": turn(
    (one) => one.attached > 0 && one.recorded?.resultStatus === "finished",
  ),
  "a quota is waited for": event("quota_awaited"),
  "a pause until a reset": event("run_stopping", ({ stop }) => stop.resetsAt),
  "a fallback takes a worker's turn": turn(({ program, type }) => program === "second" && type === "worker"),
  "the verifiers' agent takes a turn": turn(({ program }) => program === "judge"),
  "the retry model takes a turn": turn(({ model }) => model?.id === "large"),
  "a check gets its secret": ({ run }) => run.ran.filter(({ line }) => line.includes("--token")),
  ...each("restart redirect remove update ignore", (effect) => [
    `a plan's edit: ${effect}`,
    event("plan_changed", ({ edits }) => edits.some((edit) => edit.effect === effect)),
  ]),
  ...each("gates verifier landing one-sided invalid-plan not-done void audit", (reason) => [
    `sent back: ${reason}`,
    event("sent_back", ({ next }) => next.reason === reason),
  ]),
  ...each("rate-limit overload busy network capacity auth quota model timeout oom tool crash", (kind) => [
    `a turn fails: ${kind}`,
    turn(({ ending }) => ending.failure?.class === kind),
  ]),
  ...each("spawn respawn cancel kill steer approve andon_raise andon_clear", (type) => [
    `a request: ${type}`,
    request(type),
  ]),
  "a pause before a turn that would not fit": event("run_stopping", ({ stop }) => stop.message.includes("is expected")),
  "a pause for an agent that reports nothing": event("run_stopping", ({ stop }) => stop.message.includes("neither")),
  ...each("--max-agents --max-planner-turns --max-cost-usd", (flag) => [
    `a pause at ${flag}`,
    event("run_stopping", ({ stop }) => stop.flags?.startsWith(flag) && !/is expected|neither/.test(stop.message)),
  ]),
  ...each(
    "succeeded failed cancelled planner setup fail-fast backend question review andon decision interrupted",
    (reason) => [`a stop: ${reason}`, event("run_stopped", ({ stop }) => stop.reason === reason)],
  ),
};

/** The world tells of these as they happen. */
const TOLD = [
  "crashes",
  "power cuts",
  "a decision is torn",
  "a power cut takes events",
  "git gc takes an object",
  "a request waits with no engine alive",
  "a person edits a plan file",
  "Ctrl-C",
];

export const SIGHTINGS = [...TOLD, ...Object.keys(FOUND_AFTERWARDS)];

export const sightingsIn = (world) =>
  Object.entries(FOUND_AFTERWARDS).flatMap(([what, find]) => find(world).map(() => what));
