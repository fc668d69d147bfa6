import { rmSync, writeFileSync } from "node:fs";
import { stripVTControlCharacters } from "node:util";
import { expect, test } from "@jest/globals";
import fc from "fast-check";
import MarkdownIt from "markdown-it";
import stringWidth from "string-width";
import { createMask } from "../../scripts/util/secrets.ts";
import { reportMarkdown } from "../../scripts/views/report-markdown.ts";
import { terminalFrame } from "../../scripts/views/terminal-frame.ts";
import { inspection } from "../../scripts/views/transcript.ts";
import { savedPage } from "../../scripts/views/web/page.ts";
import { MadeUpRun, numbered } from "../rig/made-up-run.js";

test("the critical path follows what a task waited for, and not the queue for a slot", () => {
  const run = new MadeUpRun(["long", "short", { name: "after", dependsOn: ["long", "short"] }, "queued"]);
  run.start(0, "long");
  run.work(0, 10, "short");
  run.finish(30, "long");
  run.at(30, { type: "gates_started", task: "long" });
  run.at(35, { type: "gates_judged", task: "long", evidence: [], changes: null });
  run.at(35, { type: "task_accepted", task: "long", landed: true });
  run.start(35, "after");
  run.start(40, "queued");
  run.finish(55, "after");
  run.finish(60, "queued");
  run.stop(60);

  expect(run.source.report().speed).toEqual({
    serialMs: 85_000,
    speedUp: 85 / 60,
    peakAgents: 2,
    criticalMs: 55_000,
    criticalPath: [
      { task: "long", ms: 35_000 },
      { task: "after", ms: 20_000 },
    ],
  });
});

test("the clock stands still while a run is paused, and while its engine is dead", () => {
  const run = new MadeUpRun(["a", "b"]);
  run.work(0, 10, "a");
  run.stop(10, "limit");
  run.at(500, { type: "attention", message: "a note" });
  run.at(1000, { type: "run_resumed" });
  run.start(1005, "b");
  expect(run.source.view()).toMatchObject({ status: "stopped", elapsedMs: 15_000 });

  run.at(9000, { type: "run_resumed" });
  run.finish(9005, "b");
  run.stop(9005);
  const view = run.source.view();
  expect(view.elapsedMs).toBe(20_000);
  expect(view.tasks[2].steps).toEqual([{ kind: "working", startMs: 15_000, endMs: 20_000, failed: false }]);
});

test("a cancelled subplanner ends the steps of its subtree", () => {
  const run = new MadeUpRun([{ name: "sub", type: "subplanner" }]);
  run.start(0, "sub", "subplanner");
  run.finish(1, "sub");
  run.plan(1, "sub", ["x"]);
  run.start(1, "sub.x");
  run.finish(2, "sub.x");
  run.at(2, { type: "gates_started", task: "sub.x" });
  run.at(5, { type: "task_ended", task: "sub", ending: "cancelled", note: "by the user" });
  run.stop(50, "failed");
  expect(run.source.view().tasks[2]).toMatchObject({ id: "sub.x", depth: 2, state: "cancelled", elapsedMs: 4000 });
});

test("a workspace with no journal and no logs is drawn from its rows", async () => {
  const run = new MadeUpRun(["a", "b", "never"]);
  run.work(100, 130, "a");
  run.work(130, 140, "b");
  rmSync(run.workspace.file("events.jsonl"));
  rmSync(run.workspace.file("logs"), { recursive: true });

  const view = run.source.report();
  expect(view.tasks.map(({ elapsedMs }) => elapsedMs)).toEqual([null, 30_000, 10_000, null]);
  expect(view).toMatchObject({ elapsedMs: 40_000, decisions: [] });
  expect(reportMarkdown(view)).toMatch(/├ b +·+█+ +10s/);
  expect(reportMarkdown(view)).not.toMatch(/summary|Decisions|Critical path/);
  expect(await savedPage(run.source)).toContain("--from:30000;--to:40000");
});

function largeRun(count) {
  const run = new MadeUpRun(numbered(count), { goal: "迁移 🚀 ".repeat(40) });
  const usage = { costUsd: 0.25, inputTokens: 10, outputTokens: 5 };
  for (const [index, name] of numbered(count - 10).entries()) run.work(index, index + 1, name, { usage });
  run.start(count, `task-${count - 2}`);
  run.at(count, { type: "task_ended", task: `task-${count - 4}`, ending: "error", note: "坏了 \u001B[2J".repeat(30) });
  run.at(count, { type: "andon_raised", cord: { id: "cord", by: "user", reason: "wrong\nschema" } });
  run.at(count, { type: "attention", message: "look at\u0007 this" });
  return run;
}

test("a frame of 500 tasks fits any window, and keeps what needs a look", () => {
  const view = largeRun(500).source.view();
  const size = { columns: fc.integer({ min: 2, max: 200 }), rows: fc.integer({ min: 2, max: 60 }) };
  fc.assert(
    fc.property(fc.record(size), (screen) => {
      const plain = terminalFrame(view, { ...screen, hasColor: false });
      const lines = plain.split("\n");
      expect(lines.length).toBeLessThan(screen.rows);
      expect(Math.max(...lines.map((line) => stringWidth(line)))).toBeLessThan(screen.columns);
      expect(plain).not.toMatch(/[^\P{Cc}\n]/u);
      expect(stripVTControlCharacters(terminalFrame(view, { ...screen, hasColor: true }))).toBe(plain);
    }),
    { seed: 8, numRuns: 60 },
  );

  const frame = terminalFrame(view, { columns: 100, rows: 24, hasColor: false });
  expect(frame).toMatch(
    /Next: Its engine is gone.*\nTo go on: orchestrate andon clear[^]*! look at this\n█+░+ {2}490\/500 accepted.*\$122\.50/,
  );
  expect(frame).toMatch(/✓ task-489 +accepted +1\.0s +\$0\.25\n.*✗ task-496 +error.*坏了.*\n.*○ task-498 +stopped/);
  expect(frame).toMatch(/… 485 more: 477 accepted, 8 pending$/);
});

test("a report is cut to any length, and keeps its outcome and its troubled tasks", () => {
  const view = largeRun(1000).source.report();
  const whole = reportMarkdown(view);
  expect(whole.match(/^\| \*\*task-/gm)).toHaveLength(1000);
  expect(whole).toContain("| workers | $247.50 | 9900 in / 4950 out |");
  for (const maxChars of [65_536, 8000, 1500, 10]) {
    const cut = reportMarkdown(view, { maxChars });
    expect(cut.length).toBeLessThanOrEqual(maxChars);
    expect((cut.match(/^```/gm) ?? []).length % 2).toBe(0);
  }
  expect(reportMarkdown(view, { maxChars: 8000 })).toMatch(
    /^# job[^]*\*\*task-996\*\*[^]*more tasks left out[^]*Cut to fit/,
  );
});

test("no text of an agent's makes a tag, link, image, section or cell of the report", () => {
  const pieces = [
    "<script>",
    "[a](http://e)",
    "![a](b)",
    "`",
    "```",
    "|",
    "\\",
    "\n",
    "\r",
    "# ",
    "## h",
    "<!--",
    "---",
    "@team",
    " ",
    "x",
    "    ",
  ];
  const html = (view) => new MarkdownIt({ html: true }).render(reportMarkdown(view));
  const run = new MadeUpRun(["a"]);
  run.work(0, 1, "a");
  const shape = (text) => {
    writeFileSync(run.workspace.handoffFile("_root"), `It says:\n${text}`);
    Object.assign(run.tree.row("a").claim, { summary: text });
    run.tree.state.goal = `Go ${text}`;
    run.tree.state.attention = [{ at: "", message: text }];
    const page = html(run.source.report());
    expect(page).toContain("<h2>Decisions</h2>");
    expect(page).not.toMatch(/<script|<a |<img|<!--/);
    // Only the last cell of the task's row is empty, so nothing was pushed into it.
    expect(page).toMatch(/<td>success.*<\/td>\n<td><\/td>\n<\/tr>\n<\/tbody>/);
    return page.match(/<(h\d|td|hr)>/g);
  };
  const expected = shape("plain");
  fc.assert(
    fc.property(fc.array(fc.constantFrom(...pieces), { maxLength: 14 }), (parts) => {
      expect(shape(parts.join(""))).toEqual(expected);
    }),
    { seed: 8, numRuns: 300 },
  );
});

test("an inspection counts each tool call once, and redacts and cuts the last one's payload", () => {
  const { tree } = new MadeUpRun(["a"]);
  const now = Date.parse("2026-01-05T10:10:00Z");
  const call = (minute, tool) => ({ at: `2026-01-05T10:0${minute}:00Z`, kind: "tool", text: "", tool });
  const args = { command: "curl", headers: [{ Authorization: "Bearer abc", "api-key": "abc" }] };
  const lines = [
    { kind: "thinking", text: "Hm." },
    { kind: "text", text: "x".repeat(600) },
    call(0, { id: "1", name: "read", status: "completed" }),
    call(8, { id: "2", name: "shell", status: "running", args }),
    call(9, { id: "2", name: "shell", status: "completed", result: "y".repeat(2000) }),
    { kind: "text", text: "end" },
  ];
  expect(
    inspection(tree, { ...tree.row("a"), agentId: "bc-1", runId: "run-1" }, lines, {
      now,
      drainedMs: 7,
      mask: createMask(),
    }),
  ).toMatchObject({
    task: "a",
    agentId: "bc-1",
    runId: "run-1",
    drainedMs: 7,
    streamed_messages: [`${"x".repeat(600)}end`],
    tool_calls_total: 2,
    tool_calls_last_5min: 1,
    last_assistant_text_snippet: `${"x".repeat(497)}end`,
    last_tool_call: {
      type: "tool_call",
      name: "shell",
      status: "completed",
      call_id: "2",
      payload_keys: ["args", "result"],
      payload_snippet: `{"args":{"command":"curl","headers":[{"Authorization":"[redacted]","api-key":"[redacted]"}]},"result":"${"y".repeat(499)}}`,
      truncated: true,
    },
  });
});
