// What each view says that a run needs, and what it leaves out once that has been seen to.
import { expect, test } from "@jest/globals";
import { openAttention } from "../../scripts/views/attention.ts";
import { actionLines, nextStep } from "../../scripts/views/next-step.ts";
import { progressLine } from "../../scripts/views/progress.ts";
import { reportMarkdown } from "../../scripts/views/report-markdown.ts";
import { reportView } from "../../scripts/views/report-view.ts";
import { statusData, statusText } from "../../scripts/views/status.ts";
import { summaryText } from "../../scripts/views/summary.ts";
import { treeText } from "../../scripts/views/tables.ts";
import { terminalFrame } from "../../scripts/views/terminal-frame.ts";
import { overview } from "../../scripts/views/web/overview.ts";
import { History } from "../../scripts/views/history.ts";
import { FakeRun } from "../rig/fakes/fake-run.js";
import { MadeUpRun } from "../rig/made-up-run.js";
import { task } from "../rig/scratch.js";
import { blocked, success } from "../rig/scripted-agent.js";

const FACTS = { workspacePath: "/w", hasRun: true, isLive: true, resultRef: "orch/job/_result" };

/** The text of every view. */
function viewsOf(run, more = {}) {
  const { tree } = run;
  const facts = { ...FACTS, isLive: tree.state.status === "running", ...more };
  const history = run.events ? new History(tree) : null;
  for (const event of run.events?.() ?? []) history.add(event);
  const view = reportView({ ...facts, tree, history, mask: String, now: Date.now(), activityOf: () => "" }, null);
  return {
    status: statusText(tree, facts),
    ...(tree.state.stop && { summary: summaryText(tree, facts) }),
    frame: terminalFrame(view, { columns: 300, rows: 40, hasColor: false }),
    report: reportMarkdown(view),
    page: overview(view)
      .text.replace(/<\/?span>/g, "")
      .replace(/&(amp|lt|gt|quot);/g, (_, name) => ({ amp: "&", lt: "<", gt: ">", quot: '"' })[name]),
  };
}

const stops = (reason, more) => ({ type: "run_stopped", stop: { reason, message: "Why it stopped.", ...more } });
const cord = { type: "andon_raised", cord: { id: "c", by: "user", reason: "wrong schema" } };
const moved = { type: "result_moved", task: "_root", commit: "b".repeat(40), tasks: [] };
const failed = { type: "task_ended", task: "a", ending: "blocked", note: "no key" };
const turn = { type: "turn_started", task: "a", agentType: "worker" };
const lag = { type: "branches_lag", branches: [{ branch: "orch/job/_result", ref: "refs/orchestrate/job/_result" }] };
const CLEAR = "orchestrate andon clear --workspace job";

test.each([
  ["has not run", [], { hasRun: false }, "start", "orchestrate run job"],
  ["has lost its engine", [], { isLive: false }, "resume", "orchestrate resume job"],
  ["has lost its engine under Andon", [cord], { isLive: false }, "resume", `${CLEAR} && orchestrate resume job`],
  ["is under Andon", [cord], {}, "andon", CLEAR],
  ["has a stuck agent", [turn, { type: "turn_stuck", task: "a", stuck: true }], {}, "stuck", "orchestrate tail job a"],
  ["has no runner", [], { waiting: "No runner is polling." }, "held", "orchestrate wait job"],
  ["asks", [stops("question")], {}, "answer", 'orchestrate steer job "<your answer>"'],
  ["waits for a review", [stops("review")], {}, "approve", "orchestrate resume job"],
  [
    "is at a limit",
    [stops("limit", { flags: "--max-agents 9" })],
    {},
    "resume",
    "orchestrate resume job --max-agents 9",
  ],
  [
    "lost its engine at a limit",
    [{ ...stops("limit", { flags: "--max-agents 9" }), type: "run_stopping" }],
    { isLive: false },
    "resume",
    "orchestrate resume job --max-agents 9",
  ],
  [
    "has a failed task",
    [failed, stops("failed")],
    {},
    "retry",
    "orchestrate respawn job a --cascade && orchestrate run job",
  ],
  ["has succeeded", [moved, stops("succeeded")], {}, "merge", "git merge orch/job/_result"],
  [
    "has its result checked out",
    [moved, lag, stops("succeeded")],
    { resultRef: undefined },
    "merge",
    "git merge refs/orchestrate/job/_result",
  ],
  ["was killed with work done", [moved, stops("cancelled")], {}, "done", "git merge orch/job/_result"],
])("every view of a run that %s gives its command before the tasks", (_what, events, facts, kind, command) => {
  const run = new MadeUpRun(["a"]);
  run.at(1, ...events);
  const next = nextStep(run.tree, { ...FACTS, ...facts });
  expect([next.kind, next.actions.at(kind === "merge" ? -1 : 0).command]).toEqual([kind, command]);
  for (const text of Object.values(viewsOf(run, facts)))
    expect(text.split(/Tasks|tasks: |\nresult: |\d accepted ·/)[0]).toContain(command);
});

test.each(
  "succeeded failed cancelled planner setup fail-fast limit backend question review andon decision checkpoint interrupted".split(
    " ",
  ),
)("a run of a planner's that stopped as %s has a sentence and a command", (reason) => {
  const run = new MadeUpRun(["a"]);
  run.tree.state.planner = "agent";
  run.at(1, moved, failed, stops(reason));
  const next = nextStep(run.tree, { isLive: false });
  expect(next.why).toMatch(/^[A-Z].*\.$/);
  expect(actionLines(next)[0]).toMatch(/^To [^:]+: (orchestrate (resume|steer|ship|kickoff --from) job|git merge)/);
  expect(actionLines(next).join()).not.toMatch(/plan\.json|orchestrate run/);
});

test("the cost pause's limit lets all that is left finish", async () => {
  const spends = (turn) => (turn.spend(5), turn.write({ [turn.task]: "x" }));
  const tasks = "a b c d e f g h".split(" ").map(task);
  const run = new FakeRun({ tasks, script: { "*": spends }, settings: { limits: { maxCostUsd: 1 } } });
  expect(await run.run()).toBe("limit");
  const [, limit] = /--max-cost-usd (\d+)$/.exec(nextStep(run.tree, { isLive: false }).actions[0].command);
  run.settings = { limits: { maxCostUsd: Number(limit) } };
  expect(await run.run()).toBe("succeeded");
});

test("an answered question, a cleared cord and a mended task leave Attention, and a notice stays", async () => {
  const script = {
    _root(turn) {
      if (turn.number === 1) return blocked("Tabs or spaces?");
      turn.writePlan({ tasks: [task({ name: "a", retry: turn.number > 2 ? 1 : 0 })] });
    },
    a: (turn) => (turn.number === 1 ? blocked("It lacks a key.") : turn.write({ a: "a" })),
  };
  const run = new FakeRun({ script });
  const open = () => openAttention(run.tree).map(({ message }) => message);
  expect(await run.run()).toBe("question");
  run.post({ type: "andon_raise", cord: "c", by: "user", reason: "wrong schema" });
  run.post({ type: "attention", message: "A push was refused." });
  await run.answerRequests();
  expect(open()).toHaveLength(3);

  run.post({ type: "andon_clear", by: "user", note: "" });
  run.post({ type: "steer", by: "user", text: "Tabs" });
  await run.answerRequests();
  expect(await run.run()).toBe("succeeded");
  expect(run.tree.state.attention).toHaveLength(4);
  expect(open()).toEqual(["A push was refused."]);
  expect(statusData(run.tree, FACTS).attention).toHaveLength(1);
  for (const text of Object.values(viewsOf(run))) {
    expect(text).toContain("A push was refused.");
    expect(text.split("Decisions")[0].split("The engine checked")[0]).not.toMatch(
      /has a question|wrong schema|lacks a key/,
    );
  }
});

test("a steer holds the run until it is answered, and then every view has its answer", async () => {
  const script = {
    _root(turn) {
      if (turn.number === 1) return blocked("Which?");
      turn.writePlan({ tasks: [task("a")] });
      return success(turn.number === 2 ? "The docs stay as they are." : "Done.");
    },
  };
  const run = new FakeRun({ script });
  await run.run();
  run.post({ type: "steer", by: "user", text: "Leave the docs alone" });
  await run.answerRequests();
  for (const text of Object.values(viewsOf(run)))
    expect(text).toMatch(/waits for the planner to answer user: “Leave the docs alone”/);

  await run.run();
  const { frame: _frame, ...views } = viewsOf(run);
  for (const text of Object.values(views))
    expect(text).toMatch(/user\W* told the planner[^]*Leave the docs alone[^]*The docs stay as they are/);
  const [answered] = run.events("steers_answered");
  expect(progressLine(run, answered)).toMatch(/planner: answers: .*The docs stay/);
});

test("a fault that several tasks share is given once, with its cause", async () => {
  const detail = `exit code 1: ${"a line of noise\n".repeat(100)}Error: ENOSPC on the cache`;
  const run = new FakeRun({
    tasks: ["a", "b", "c"].map(task),
    script: { "*": () => ({ failure: { class: "crash", detail } }) },
  });
  expect(await run.run()).toBe("failed");
  const { report, summary, status } = viewsOf(run);
  for (const text of [report, summary]) {
    expect(text.match(/exit code 1/g)).toHaveLength(1);
    expect(text).toMatch(/a, b, c: ended in error:\n[^]*\n *Error: ENOSPC on the cache/);
  }
  expect(status).toMatch(/a, b, c: ended in error: .*ENOSPC on the cache/);
});

test("a failed final check shows its output, and the gates and verdicts have plain words", () => {
  const run = new MadeUpRun(["a", { name: "v", verifies: "a" }]);
  run.work(0, 1, "a");
  run.at(
    2,
    {
      type: "gates_judged",
      task: "a",
      evidence: [{ gate: "whole", name: "whole", passed: true, detail: "" }],
      changes: null,
    },
    { type: "verdict_given", task: "v", verdict: "live-ui-verified", target: "a" },
    {
      type: "scope_closed",
      task: "_root",
      evidence: [{ gate: "final", name: "make", passed: false, detail: "exited 2\nno rule for x" }],
    },
    stops("failed"),
  );
  const { status, summary, report, page } = viewsOf(run);
  for (const text of [summary, report, page]) expect(text).toMatch(/What failed[^]*exited 2[^]*no rule for x/);
  for (const text of [status, summary, report, page, treeText(run.tree, FACTS)]) {
    expect(text).toContain("verified by running it");
    expect(text).not.toMatch(/live-ui|\bwhole\b/);
  }
  expect(report).toContain("no conflict marker");
  expect(statusData(run.tree, FACTS).verdicts).toEqual({ a: "live-ui-verified" });
});

test("only a task whose agent is at work counts as running, and none once the engine is gone", () => {
  const run = new MadeUpRun(["at-work", "in-setup", "in-gates"]);
  for (const id of ["at-work", "in-setup", "in-gates"]) run.start(0, id);
  const started = { type: "agent_started", task: "at-work", agentId: "1", runId: "1", url: null, session: null };
  run.at(1, started);
  run.finish(2, "in-gates");
  run.at(2, { type: "gates_started", task: "in-gates" });
  const live = viewsOf(run);
  expect(live.status.match(/\d+ (running|preparing)/g)).toEqual(["1 preparing", "1 running"]);
  expect(live.frame).toMatch(/in-setup +preparing/);
  run.tree.state.settings = { backend: "local", setup: "npm ci" };
  expect([{ ...turn, task: "in-setup" }, started].map((event) => progressLine(run, event).split("] ")[1])).toEqual([
    "in-setup: preparing its clone",
    "at-work: working",
  ]);

  run.tree.state.settings = null;
  const dead = { ...viewsOf(run, { isLive: false }), tree: treeText(run.tree, { isLive: false }) };
  for (const text of Object.values(dead)) expect(text).not.toMatch(/\brunning\b/);
});

test("in a pull request each finding's file links to its diff, and no merge command shows", () => {
  const run = new MadeUpRun(["a"]);
  const findings = [{ kind: "ci-changed", task: "a", files: ["README.md"], detail: "changes CI" }];
  run.at(1, moved, { type: "graded", proof: { grade: "review", findings, notes: [] } }, stops("succeeded"));
  const body = reportMarkdown(run.source.report(), { compareUrl: "https://example.com/compare/a...b" });
  expect(body).toContain(
    "[`README.md`](https://example.com/compare/a...b#diff-b335630551682c19a781afebcf4d07bf978fb1f8ac04c6bf87428ed5106870f5)",
  );
  expect(body).not.toContain("git merge");
});

test("an invalid plan file is under Attention until it is mended", async () => {
  const run = new FakeRun({
    tasks: [task("a")],
    script: { a: (turn) => (turn.number === 1 ? blocked("No.") : turn.write({ a: "a" })) },
  });
  const write = (text) => run.workspace.fs.write(run.workspace.planFile("_root"), text);
  const open = () =>
    openAttention(run.tree)
      .map(({ message }) => message)
      .join();
  await run.run();
  write("{");
  await run.run();
  expect(open()).toContain("is invalid");
  write(JSON.stringify({ goal: "Do the job", tasks: [task({ name: "a", retry: 1 })] }));
  expect([await run.run(), open()]).toEqual(["succeeded", ""]);
});

test("what a passing audit warns of is in the summary, the report and the page", async () => {
  const run = new FakeRun({
    tasks: [task("a")],
    settings: { audit: true },
    script: { _audit: () => "## Verification\nlive-ui-verified\n## Notes\nIt says a hour.\n" },
  });
  expect(await run.run()).toBe("succeeded");
  const { summary, report, page } = viewsOf(run);
  for (const text of [summary, report, page]) expect(text).toContain("It says a hour.");
});

test("a solo worker's question is no failure", async () => {
  const run = new FakeRun({ solo: true, script: { solo: () => blocked("Which database?") } });
  expect(await run.run()).toBe("question");
  const { summary, report, page, status } = viewsOf(run);
  expect(summary + report + page + status).not.toMatch(/What failed|^failed:/m);
});
