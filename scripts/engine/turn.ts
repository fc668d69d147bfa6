// One turn, from the recorded intent to the recorded answer.
import type { TurnContext, TurnResult } from "../backends/contract.ts";
import type { Event } from "../model/events.ts";
import { fencedPlan } from "../model/handoff.ts";
import { AUDIT } from "../model/names.ts";
import { isPlannerType } from "../model/schedule.ts";
import type { TaskState } from "../model/schemas/state.ts";
import { NO_USAGE, spendOf } from "../model/usage.ts";
import type { TranscriptLine, TurnLog } from "../store/turn-log.ts";
import { BOUNDS } from "../util/bounds.ts";
import { timestamp } from "../util/clock.ts";
import { errorMessage, GitError, isDiskFull, must } from "../util/errors.ts";
import { keepBothEnds } from "../util/text.ts";
import { diffToAudit } from "./audit.ts";
import { latestTurnLog, notify, observe, type EngineContext } from "./context.ts";
import { unmeteredPause } from "./limits.ts";
import { despiteLostCommits, rebuildLostCommits, withWorkHeld } from "./lost-commits.ts";
import { giveUp, stopRun } from "./outcomes.ts";
import { plannerAnswer } from "./planner-answer.ts";
import type { Slots } from "./slots.ts";
import { startingCommit } from "./starting-commit.ts";
import { reportSetAside, taskAnswer } from "./task-answer.ts";
import { turnFailure, withReplyRead, type LastSeen } from "./turn-failure.ts";
import { turnRequest } from "./turn-request.ts";
import { TurnTimers } from "./turn-timers.ts";
import { whyVoid } from "./void-pass.ts";

export interface TurnJob {
  row: TaskState;
  /** An earlier engine recorded this turn. */
  isInherited: boolean;
  signal: AbortSignal;
  slots: Slots;
  onActivity(line: TranscriptLine): void;
  onUsage(): void;
  /** False if the engine is leaving, and the turn must not start. */
  mayStart(): Promise<boolean>;
  /** For faults in callbacks, which no caller could catch. */
  onFault(error: unknown): void;
}

export async function takeTurn(run: EngineContext, job: TurnJob): Promise<void> {
  const { row, slots } = job;
  const task = row.name;
  const turn = must(row.turn, "turn");
  const ticket = slots.ticket();
  const hadStart = turn.start !== null;
  if (!hadStart && !(await chooseStart(run, row))) return;

  const log = latestTurnLog(run, row);
  const seen: LastSeen = { lastActivityAt: null, lastTool: null };
  const returned = await runOnBackend(run, { ...job, isInherited: job.isInherited && hadStart }, log, seen);
  const result = await withWorkHeld(run, row, withReplyRead(returned));
  const voidBecause = await whyVoid(run, row, result);
  const usageSoFar = run.liveUsage.get(task);
  run.liveUsage.delete(task);
  if (result.kind === "detached") return;

  const usage = spendOf(result.usage) === null && usageSoFar ? usageSoFar : result.usage;
  const resultStatus = ({ finished: "finished", failed: "error", interrupted: "cancelled" } as const)[result.kind];
  const ended: Event = { type: "turn_ended", task, resultStatus, commit: result.commit, usage };
  reportSetAside(run, row, result.setAside);
  for (const note of result.hooksOff ?? []) observe(run, "hook-off", note);
  // Where a backend cannot tell, the verifier has the benefit of the doubt.
  const mayHaveUsedTools = result.usedTools ?? turn.agentStartedAt !== null;
  if (row.agent?.type === "verifier" && mayHaveUsedTools) run.record.write({ type: "tools_used", task });
  const isRefused = result.kind === "failed" && result.failure.class === "capacity";
  if (!isRefused) slots.freed();
  // The task was cancelled, restarted or redirected meanwhile: its work is kept, and its answer counts for nothing.
  if (row.phase !== "turn") return run.record.write(ended, ...afterStoppedTurn(run, row, result, seen));

  if (result.kind === "interrupted") {
    const resumed = turn.agentStartedAt !== null;
    return run.record.write(ended, { type: "turn_requeued", task, note: "interrupted; its work is saved", resumed });
  }
  if (result.kind === "failed") {
    log.write("failure.txt", result.failure.detail);
    const mayQueue = isRefused && slots.refused(ticket, run.tree);
    return run.record.write(
      ended,
      ...turnFailure(run, row, result.failure, { ...seen, mayQueue, commit: result.commit }),
    );
  }
  const message = keepBothEnds(run.mask(result.message), BOUNDS.handoffChars);
  log.write("answer.md", message);
  // A plan's secrets must still work, so it is taken from the message as that was written.
  const plan = () => result.plan ?? fencedPlan(keepBothEnds(result.message, BOUNDS.handoffChars));
  const answer = isPlannerType(must(row.agent, "agent").type)
    ? plannerAnswer(run, row, message, plan())
    : taskAnswer(run, row, { message, setAside: result.setAside, whyVoid: voidBecause });
  // A stop in the answer, such as a question, must not be lost to this one.
  const pause = answer.some(({ type }) => type === "run_stopping") ? [] : unmeteredPause(run, row, usage);
  run.record.write(ended, ...answer, ...pause);
}

function afterStoppedTurn(run: EngineContext, row: TaskState, result: TurnResult, seen: LastSeen): Event[] {
  // Stopping a turn must not be a way past the guard on the agent's own settings.
  if (result.kind === "failed" && result.failure.class === "sandbox") {
    const { detail, cure = "" } = result.failure;
    return stopRun(run, { reason: "backend", message: run.mask(`${row.name}: ${detail}\n${cure}`.trim()) });
  }
  return row.phase === "ready" && seen.lastTool ? [{ type: "agent_briefed", task: row.name }] : [];
}

/** Chooses the commit that the turn starts from. False if the turn has ended instead. */
async function chooseStart(run: EngineContext, row: TaskState): Promise<boolean> {
  const start = row.phase === "turn" ? await despiteLostCommits(run, null, () => startingCommit(run, row)) : null;
  if (start && "commit" in start && row.phase === "turn") {
    run.record.write({ type: "turn_based", task: row.name, ...start });
    return true;
  }
  const ending = start && "refusal" in start && row.phase === "turn" ? giveUp(row, "error", start.refusal) : [];
  run.record.write(
    { type: "turn_ended", task: row.name, resultStatus: "error", commit: null, usage: NO_USAGE },
    ...ending,
  );
  return false;
}

async function runOnBackend(run: EngineContext, job: TurnJob, log: TurnLog, seen: LastSeen): Promise<TurnResult> {
  const { record, tree, backend, stuckAfterMs } = run;
  const { row } = job;
  const task = row.name;
  const turn = must(row.turn, "turn");
  const request = turnRequest(run, row, task === AUDIT ? await diffToAudit(run, row) : undefined);
  const { timeoutSec } = request;
  const guarded =
    <A extends unknown[]>(act: (...args: A) => void) =>
    (...args: A) => {
      try {
        if (row.turn === turn) act(...args);
      } catch (error) {
        job.onFault(error);
      }
    };

  const timeout = new AbortController();
  const timers = new TurnTimers({
    clock: record.clock,
    stuckAfterMs,
    onTimeout: () => timeout.abort("cancel"),
    onStuck: guarded(() => {
      const message = `${task}: stuck: no activity for ${Math.round(stuckAfterMs / 60_000)} minutes.`;
      record.write(
        { type: "turn_stuck", task, stuck: true },
        { type: "attention", message, about: { kind: "stuck", id: task } },
      );
    }),
  });
  const context: TurnContext = {
    signal: AbortSignal.any([job.signal, timeout.signal]),
    onStarted: guarded((facts) => {
      record.write({ type: "agent_started", task, ...facts });
      timers.start(Date.parse(must(turn.agentStartedAt, "start time")) + timeoutSec * 1000);
    }),
    onActivity: guarded((activity) => {
      timers.sawActivity();
      if (turn.stuck) record.write({ type: "turn_stuck", task, stuck: false });
      seen.lastActivityAt = timestamp(record.clock);
      seen.lastTool = activity.tool?.name ?? seen.lastTool;
      for (const line of log.record(activity)) job.onActivity(line);
    }),
    onUsage: guarded((usage) => {
      run.liveUsage.set(task, usage);
      job.onUsage();
    }),
    onNotice: guarded((message) => notify(run, message)),
    onWaiting: guarded((text) => {
      const why = text && run.mask(text);
      if (why !== (tree.state.waiting ?? null)) record.write({ type: "backend_waiting", why });
    }),
    idleAgents: () => [
      ...tree.rows.flatMap(({ name, agent, turn }) => (agent && !turn ? [{ task: name, agent }] : [])),
      ...tree.state.releases,
    ],
  };

  if (!job.isInherited) log.write("prompt.md", request.prompt);
  if (!job.isInherited && request.followUp) log.write("follow-up.md", request.followUp);
  record.sync();
  try {
    if (!job.isInherited && !(await job.mayStart())) return { kind: "detached" };
    const result = await (job.isInherited ? backend.attachTurn(request, context) : backend.startTurn(request, context));
    if (result.kind !== "interrupted" || !timeout.signal.aborted) return result;
    return {
      ...result,
      kind: "failed",
      failure: { class: "timeout", detail: `the turn ran past its limit of ${timeoutSec} s` },
    };
  } catch (error) {
    // The turn stays open, so `resume` finds its clone and saves the work.
    if (isDiskFull(error)) throw error;
    if (job.signal.reason === "detach") return { kind: "detached" };
    if (error instanceof GitError && (await run.commits.incomplete([request.start])).size > 0) {
      await rebuildLostCommits(run);
      return { kind: "interrupted", commit: null, usage: NO_USAGE };
    }
    run.log.error({ err: error, task }, "the backend threw");
    return { kind: "failed", failure: { class: "crash", detail: errorMessage(error) }, commit: null, usage: NO_USAGE };
  } finally {
    timers.stop();
    for (const line of log.flush()) job.onActivity(line);
  }
}
