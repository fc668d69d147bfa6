// A run whose events a test writes itself, at times of its choosing, to a real journal.
import { appendFileSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { replay } from "../../scripts/model/reduce.ts";
import { createMask } from "../../scripts/util/secrets.ts";
import { NO_USAGE } from "../../scripts/model/usage.ts";
import { Workspace } from "../../scripts/store/workspace.ts";
import { RunSource } from "../../scripts/views/run-source.ts";
import { onCleanup, task } from "./scratch.js";

const START = Date.parse("2026-01-05T10:00:00Z");
const COMMIT = "a".repeat(40);

export class MadeUpRun {
  #seq = 0;

  constructor(tasks, { goal = "Do the job" } = {}) {
    this.workspace = new Workspace(mkdtempSync(join(tmpdir(), "orchestrate-view-")));
    onCleanup(() => rmSync(this.workspace.path, { recursive: true }));
    this.workspace.create();
    const base = { ref: "main", commit: COMMIT, head: COMMIT };
    const run = { id: "id", rootSlug: "job", base, planner: "caller", calledRole: null, context: "", review: false };
    this.at(0, { type: "run_created", version: 1, ...run, plan: { goal, tasks: [] }, commit: COMMIT });
    this.plan(0, "_root", tasks);
    this.source = new RunSource({ workspace: this.workspace, tree: this.tree, mask: createMask() });
  }

  at(second, ...events) {
    const at = new Date(START + second * 1000).toISOString();
    const recorded = events.map((event) => ({ seq: ++this.#seq, at, ...event }));
    this.tree = replay(recorded, this.tree);
    appendFileSync(this.workspace.file("events.jsonl"), recorded.map((one) => `${JSON.stringify(one)}\n`).join(""));
  }

  plan(second, planner, given) {
    const tasks = given.map(task);
    const edits = tasks.map(({ name }) => ({ name, effect: "add", late: false }));
    this.at(second, {
      type: "plan_changed",
      task: planner,
      by: "planner",
      plan: { goal: this.tree.state.goal, tasks },
      edits,
    });
  }

  start(second, task, agentType = "worker") {
    this.at(
      second,
      { type: "turn_started", task, agentType },
      { type: "turn_based", task, commit: COMMIT, startingRef: "main" },
    );
  }

  finish(second, task, { summary = "Did it.", usage = NO_USAGE } = {}) {
    const claim = {
      status: "success",
      verification: null,
      measurements: [],
      noBranch: false,
      summary,
      findings: "",
      risks: "",
    };
    this.at(
      second,
      { type: "turn_ended", task, resultStatus: "finished", commit: COMMIT, usage },
      { type: "handed_off", task, claim, handoffPath: `handoffs/${task}.md`, prNumber: null },
    );
  }

  /** One turn that is accepted as it ends. */
  work(from, to, task, handoff) {
    this.start(from, task);
    this.finish(to, task, handoff);
    this.at(to, { type: "task_accepted", task, landed: true });
  }

  stop(second, reason = "succeeded") {
    this.at(second, { type: "run_stopped", stop: { reason, message: "" } });
  }
}

export const numbered = (count) => Array.from({ length: count }, (_, index) => `task-${index}`);
