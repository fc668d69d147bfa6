import { expect, test } from "@jest/globals";
import fc from "fast-check";
import MarkdownIt from "markdown-it";
import { closingMessage } from "../../scripts/slack/closing.ts";
import { contentOf, writerFor } from "../../scripts/slack/text.ts";
import { createMask } from "../../scripts/util/secrets.ts";
import { reportMarkdown } from "../../scripts/views/report-markdown.ts";
import { statusData, statusText } from "../../scripts/views/status.ts";
import { summaryData, summaryText } from "../../scripts/views/summary.ts";
import { treeText } from "../../scripts/views/tables.ts";
import { terminalFrame } from "../../scripts/views/terminal-frame.ts";
import { savedPage } from "../../scripts/views/web/page.ts";
import { FakeRun } from "../rig/fakes/fake-run.js";
import { fakeSuite, manifest } from "../rig/fakes/suite.js";
import { MadeUpRun } from "../rig/made-up-run.js";
import { task } from "../rig/scratch.js";

const FACTS = { message: null, workspacePath: "/w", runName: "job", repositoryPath: null, resultRef: "result" };
const STOPPED = { workspacePath: "/w", isLive: false, hasRun: true };
const FILES = { "package.json": manifest("jest"), "test/a.test.js": "one: src=1", src: "1" };
const LINES = { "npm test": fakeSuite, true: () => true, false: () => false };

test.each([
  ["no check", {}, {}, /^Grade: unchecked\. No check was set\. .*--check/],
  ["a plan's `true`", {}, { checks: ["true"] }, /^Grade: unchecked\. The plan's checks pass, but none ran a test/],
  ["a check as red as on the base", { checks: ["false"] }, {}, /^Grade: unchecked\..*`false` failed, as on the base/],
  ["a failed final check", { requiredChecks: ["false"] }, {}, /^Grade: unchecked\. The final checks failed.*`false`/],
  ["a task's own tests alone", {}, { checks: ["npm test"] }, /^Grade: guarded\./],
  ["the user's tests", { checks: ["npm test"] }, {}, /^Grade: guarded\..*Read the diff/],
])("with %s, the summary and its JSON say what stands behind the result", async (_what, settings, spec, grade) => {
  const script = { a: (turn) => turn.write({ src: "1 2" }) };
  const run = new FakeRun({ tasks: [task({ name: "a", ...spec })], files: FILES, lines: LINES, script, settings });
  await run.run();
  const text = summaryText(run.tree, FACTS);
  expect(text.split("\n", 7).find((line) => line.startsWith("Grade"))).toMatch(grade);
  const { proof, unchecked } = summaryData(run.tree, FACTS);
  expect(proof).toEqual(run.tree.state.proof);
  expect([unchecked, text.includes("unchecked")]).toEqual(Array(2).fill(proof.grade === "unchecked"));
});

function graded(proof, reason) {
  const run = new MadeUpRun(["a"]);
  run.work(0, 1, "a");
  run.at(1, { type: "result_moved", task: "_root", commit: "b".repeat(40), tasks: ["a"] });
  if (proof !== undefined) run.at(1, { type: "graded", proof: proof && { findings: [], notes: [], ...proof } });
  run.stop(1, reason);
  return run;
}

function summariesOf({ tree, source }) {
  const context = { tree, write: writerFor(createMask()), hasButtons: false };
  return {
    terminal: summaryText(tree, FACTS).trimStart(),
    status: statusText(tree, STOPPED),
    frame: terminalFrame(source.view(), { columns: 200, rows: 24, hasColor: false }),
    report: reportMarkdown(source.report()),
    cutReport: reportMarkdown(source.report(), { maxChars: 4000 }),
    slack: contentOf(closingMessage(context, "word ".repeat(2000))).text,
  };
}

test("a run with no grade, or from an earlier release, is given none", async () => {
  for (const run of [graded(null), graded(undefined)]) {
    expect(Object.values(summariesOf(run)).join() + (await savedPage(run.source))).not.toMatch(/Grade:|unchecked/);
    expect([summaryData(run.tree, FACTS).proof, statusData(run.tree, STOPPED).proof]).toEqual([null, null]);
  }
});

test("a run that failed does not read as ready to merge, though its checks pass", () => {
  for (const text of Object.values(summariesOf(graded({ grade: "proven" }, "failed"))))
    expect(text).toMatch(/Grade: proven.*The run has not succeeded/);
});

test("of 300 findings, every summary has the grade and a rare kind's file right after the next step", () => {
  const long = (index) => `${"deep/".repeat(200)}file-${index}.js`;
  const stub = (_, index) => ({
    kind: "stub",
    task: "a",
    files: [long(index)],
    detail: `adds a stub\n${"x ".repeat(9000)}`,
  });
  const rare = { kind: "ci-changed", task: "a", files: [".ci/run"], detail: "changes CI: .ci/run" };
  const run = graded({ grade: "review", findings: [...Array.from({ length: 299 }, stub), rare] });
  run.tree.root.phase = "ended";
  const all = summariesOf(run);
  for (const text of Object.values(all))
    expect(text.split("\n", 10).join("\n")).toMatch(/Grade: review.*300 findings[^]*file-0\.js`?, `?\.ci\/run/);
  expect(all.terminal).toContain("\n- a: changes CI (.ci/run)\n  git diff aaaaaaaaaaaa bbbbbbbbbbbb -- :/.ci/run\n");
  expect(all.terminal).toContain("- and 290 more");
  expect(all.report).toContain("- and 100 more");
  expect(all.terminal.length).toBeLessThan(4500);
  expect(all.slack).toMatch(/\n\*To .*:\* `[^]*\n```\n\*Checks:.*\n> word/);
});

test("a name of a file or a test stays text in every summary", async () => {
  const pieces = [
    "<b>",
    "<!channel>",
    "[a](http://e)",
    "`",
    "```",
    "*x*",
    "\\",
    "\n",
    "\r",
    "# ",
    "\u001B[2J",
    "\u202e",
    " ",
  ];
  const tags = (html) => html.match(/<(?!\/|code>)[!\w]+/g);
  const shape = async (name) => {
    const detail = `skips a test: ${name.replace(/\s/g, " ")}\nIt said ${name}`;
    const remark = { task: "a", files: [`f${name}`], detail };
    const run = graded({
      grade: "review",
      findings: [{ kind: "test-lost", ...remark }],
      notes: [{ kind: "flaky", ...remark }],
    });
    const { terminal, status, report, slack } = summariesOf(run);
    expect(terminal + status + report + slack).not.toMatch(/[^\P{Cc}\n]|\u202e/u);
    expect(slack).toMatch(/\n```\n[^`<>]*\n```\n/);
    return [
      terminal.split("\n").length,
      tags(new MarkdownIt({ html: true }).render(report)),
      tags(await savedPage(run.source)),
    ];
  };
  const expected = await shape("plain");
  const names = fc.array(fc.constantFrom(...pieces), { maxLength: 8 });
  await fc.assert(
    fc.asyncProperty(names, async (parts) => expect(await shape(parts.join(""))).toEqual(expected)),
    { seed: 18, numRuns: 60 },
  );
});

const step = (id, task, purpose, more) => ({
  type: "step_started",
  step: { id, task, purpose, run: "npm test", isSetup: false, isRerun: false, failed: [], ...more },
});

test("status and tree say what runs and what waits for it, and nothing once the engine is gone", () => {
  const run = new MadeUpRun(["a", "b", "c", "d"]);
  run.tree.state.settings = { limits: { maxChecks: 2 } };
  const after = (seconds) => Date.parse(run.tree.state.createdAt) + seconds * 1000;
  const lines = (seconds) =>
    statusText(run.tree, { ...STOPPED, isLive: true }, after(seconds)).match(/(?<=^now: ).*/gm);
  run.at(0, step(1, "_root", "baseline", { run: "npm ci", isSetup: true }), { type: "landing_queued", task: "a" });
  expect(lines(75)).toEqual(["setup on the base, 1m 15s: `npm ci`", "a: waits for the baseline"]);

  run.at(
    80,
    { type: "step_ended", id: 1 },
    { type: "landing_queued", task: "b" },
    { type: "gates_started", task: "c" },
  );
  run.at(80, step(2, "b", "landing", { failed: [{ run: "lint" }] }), step(3, "b", "old-standard", { isRerun: true }));
  run.start(85, "d");
  expect(lines(90)).toEqual([
    "b: check on the merge, 10s: `npm test`; failed so far: `lint` · check with the old tests, 10s, second try: `npm test`",
    "a: in the queue with b: check on the merge, 10s: `npm test`; failed so far: `lint`",
    "c: waits for a check slot (2 in use)",
    "d: preparing its clone, 5s",
  ]);
  expect(treeText(run.tree, { now: after(90), isLive: true })).toMatch(/─ c .*\n│ {2}now: waits for a check slot/);

  expect(statusText(run.tree, STOPPED) + treeText(run.tree, { now: after(90), isLive: false })).not.toContain("now:");
  expect(statusData(run.tree, STOPPED).steps).toEqual([]);
  expect(run.source.view().tasks[2].activity).toBe("stopped until the run is resumed");
});

test("each moment of a run counts for one part of its time, and a dead engine's step for none", () => {
  const run = new MadeUpRun(["a"]);
  run.start(0, "a");
  run.at(10, { type: "agent_started", task: "a", agentId: "a", runId: "1", url: null, session: null });
  run.at(20, step(1, "_root", "baseline"));
  run.finish(40, "a");
  run.at(50, { type: "step_ended", id: 1 }, step(2, "a", "landing", { isSetup: true }));
  run.at(55, { type: "step_ended", id: 2 }, step(3, "a", "landing"));
  run.at(80, { type: "attention", message: "the last that this engine wrote" });
  run.at(900, { type: "run_resumed" });
  run.at(920, { type: "graded", proof: null });
  run.stop(920);
  const view = run.source.report();
  expect(view.time.map(({ part, ms, percent }) => [part, ms, percent])).toEqual([
    ["agents", 30_000, 30],
    ["setup", 15_000, 15],
    ["checks", 35_000, 35],
    ["waiting", 20_000, 20],
  ]);
  expect(view.elapsedMs).toBe(100_000);
  expect(reportMarkdown(view)).toContain("25s on merges, 10s on the base. 20s more ran beside agents.");
});
