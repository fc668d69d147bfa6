import type { TurnResult } from "../backends/contract.ts";
import type { Event } from "../model/events.ts";
import {
  ADVICE,
  failureInReply,
  failureModeOf,
  isAccountFault,
  isPassingFault,
  type Failure,
} from "../model/failure.ts";
import { firstReset, newOutage, outageOf, programsFor } from "../model/line-up.ts";
import { withResetTime } from "../model/reset-time.ts";
import { isPlannerType } from "../model/schedule.ts";
import type { TaskState } from "../model/schemas/state.ts";
import { timestamp } from "../util/clock.ts";
import { oneLineWithEnd } from "../util/text.ts";
import type { EngineContext } from "./context.ts";
import { failureFile, sidecarName } from "./handoff-file.ts";
import { lineUpOf, pauseFor, programOf } from "./outages.ts";
import { endInError, outputOf, stopRun } from "./outcomes.ts";
import { modelFor } from "./turn-request.ts";

export interface LastSeen {
  lastActivityAt: string | null;
  lastTool: string | null;
}

const MAX_RETRIES = 5;
/** Agents have retried by themselves for minutes before they report a fault. */
const RETRIES_BEFORE_FALLBACK = 1;

/** Of JavaScript, Java and Python. In one line, these would crowd out the error itself. */
const STACK_FRAME = /^[ \t]+(at |File ").*/gm;

const CURES: Partial<Record<Failure["class"], string>> = {
  "rate-limit": "Wait for the limit to lift, or lower --max-parallel.",
  overload: "Wait until the model is less busy, or choose another.",
  busy: "Close the agent's other sessions, or lower --max-parallel.",
  network: "Check the network.",
  capacity: "Archive some of the account's other agents, or raise its plan.",
  auth: "Sign the agent in again, or set a valid key.",
  quota: "Add credit, wait for the quota to renew, or name another agent with --fallback-agent.",
  model: "Choose another with --model, --worker-model, --verifier-model or --retry-model.",
};

/** A turn whose reply is a vendor's error has failed, on any backend. */
export function withReplyRead(result: TurnResult): TurnResult {
  const failure = result.kind === "finished" && failureInReply(result.message);
  return failure ? { ...result, kind: "failed", failure } : result;
}

export function turnFailure(
  run: EngineContext,
  row: TaskState,
  raw: Failure,
  facts: LastSeen & { mayQueue: boolean; commit: string | null },
): Event[] {
  // A service that refuses an account lets no work be done. So words that follow work are tested with another turn,
  // and a task whose every turn works and then prints them has only crashed.
  const hasWorked = facts.lastTool !== null || (facts.commit !== null && facts.commit !== row.turn?.start);
  const isDoubted = raw.mayBeQuoted && hasWorked && isAccountFault(raw);
  const isQuoted = isDoubted && row.retries >= MAX_RETRIES;
  const detail = run.mask(raw.detail);
  const failure: Failure = isQuoted ? { class: "crash", detail } : { ...raw, detail };
  const { clock } = run.record;
  const task = row.name;
  const cause = `${failure.class}: ${oneLineWithEnd(failure.detail.replace(STACK_FRAME, ""), 400)}`;
  const again = { type: "turn_requeued", task, note: cause, resumed: row.turn?.agentStartedAt !== null } as const;
  const message = `${task}: ${cause}\n${failure.cure ?? CURES[failure.class]}`;
  // Every other turn would fail in the same way, so the run stops once and no task is blamed.
  const pause = (): Event[] => [again, ...stopRun(run, { reason: "backend", message })];

  if (isDoubted && !isQuoted) return [{ ...again, notBefore: timestamp(clock) }];
  // A try that never reached the model says nothing about a spent quota, and must not end the wait for it.
  const spent = run.tree.state.outages?.find(({ program }) => program === programOf(run, row));
  if (spent?.resetsAt && !hasWorked && (failure.class === "network" || failure.class === "overload"))
    return serviceFault(
      run,
      row,
      { class: "quota", detail, resetsAt: spent.resetsAt },
      { again, message: spent.message },
    );
  if (isPassingFault(failure) || failure.class === "quota" || failure.class === "auth")
    return serviceFault(run, row, failure, { again, message });
  if (failure.class === "capacity") return facts.mayQueue ? [again] : pause();
  if (failure.class === "sandbox") return pause();
  // Only its planner can mend a model that the task names.
  if (failure.class === "model" && modelFor(run, row)?.source !== "task") return pause();

  run.workspace.fs.write(
    run.workspace.handoffFile(sidecarName(run.tree, row, "failure")),
    failureFile(row, failure, { ...facts, at: timestamp(clock) }),
    { flush: true },
  );
  if (row.agent && isPlannerType(row.agent.type) && row.scope?.crashes === 0)
    return [{ type: "planner_crashed", task }, again];
  const failureMode = failureModeOf(failure);
  const advice =
    failure.cure ?? (failure.class === "model" ? "Give the task another model, or none." : ADVICE[failureMode]);
  const { output } = outputOf(failure.detail);
  const details = { failureMode, ...(output && { output: `${failure.class}: ${output}\n(${advice})` }) };
  return endInError(run, row, `${cause} (${advice})`, details);
}

/** The turn is put back for a short wait, or its agent program is out for a while; outages.ts sees to the rest. */
function serviceFault(
  run: EngineContext,
  row: TaskState,
  failure: Failure,
  { again, message }: { again: Extract<Event, { type: "turn_requeued" }>; message: string },
): Event[] {
  const { state } = run.tree;
  const { clock } = run.record;
  const program = programOf(run, row);
  const others = programsFor(run.tree, row, lineUpOf(run)).filter((one) => one !== program);
  const hasStandIn = others.some((one) => !outageOf(state, one));
  // A locked database is this machine's doing, and no reason to go to another vendor.
  const retries = hasStandIn && failure.class !== "busy" ? RETRIES_BEFORE_FALLBACK : MAX_RETRIES;
  if (isPassingFault(failure) && row.retries < retries) {
    const backoffMs = run.backoffMs * 2 ** row.retries * (1 + clock.random() / 4);
    return [{ ...again, notBefore: timestamp(clock, Math.max(failure.retryAfterMs ?? 0, backoffMs)) }];
  }

  const { resetsAt } = withResetTime(failure, clock.now());
  const outage = newOutage(
    state,
    { program, kind: failure.class, message, ...(resetsAt && { resetsAt }) },
    clock.now(),
  );
  // Turns that ran side by side each report the same outage.
  const known = outageOf(state, program);
  const out: Event[] = known && (known.resetsAt || !resetsAt) ? [] : [{ type: "agent_out", outage }];
  const outages = [known ?? outage, ...others.flatMap((one) => outageOf(state, one) ?? [])];
  if (resetsAt || others.length === 0) return [again, ...out];
  // Agents that each take long to fail would pass the turn to and fro for ever.
  const isHopeless = row.retries >= MAX_RETRIES + others.length && !(run.settings.waitForQuota && firstReset(outages));
  if (isHopeless) return [again, ...out, ...stopRun(run, pauseFor(outages))];
  return [{ ...again, notBefore: timestamp(clock) }, ...out];
}
