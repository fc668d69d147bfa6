import type { TurnResult } from "../backends/contract.ts";
import type { Event } from "../model/events.ts";
import { ADVICE, failureInReply, failureModeOf, type Failure } from "../model/failure.ts";
import { failureFile, sidecarName } from "../model/handoff-file.ts";
import { isPlannerType } from "../model/schedule.ts";
import type { TaskState } from "../model/schemas/state.ts";
import { timestamp } from "../util/clock.ts";
import { oneLine } from "../util/text.ts";
import type { EngineContext } from "./context.ts";
import { endInError, stopRun } from "./outcomes.ts";

export interface LastSeen {
  lastActivityAt: string | null;
  lastTool: string | null;
}

const MAX_RETRIES = 5;

const CURES: Partial<Record<Failure["class"], string>> = {
  "rate-limit": "Wait for the limit to lift, or lower --max-parallel.",
  overload: "Wait until the model is less busy, or choose another.",
  busy: "Close the agent's other sessions, or lower --max-parallel.",
  network: "Check the network.",
  capacity: "Archive some of the account's other agents, or raise its plan.",
  auth: "Sign the agent in again, or set a valid key.",
  quota: "Add credit, or wait for the quota to renew.",
  model: "Choose another with --model, --worker-model or --verifier-model.",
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
  facts: LastSeen & { mayQueue: boolean },
): Event[] {
  const failure = { ...raw, detail: run.mask(raw.detail) };
  const { clock } = run.record;
  const task = row.name;
  const cause = `${failure.class}: ${oneLine(failure.detail, 400)}`;
  const again = { type: "turn_requeued", task, note: cause, resumed: row.turn?.agentStartedAt !== null } as const;
  // Every other turn would fail in the same way, so the run stops once and no task is blamed.
  const pause = (): Event[] => [
    again,
    ...stopRun(run, { reason: "backend", message: `${task}: ${cause}\n${failure.cure ?? CURES[failure.class]}` }),
  ];

  switch (failure.class) {
    case "rate-limit":
    case "overload":
    case "busy":
    case "network": {
      if (row.retries >= MAX_RETRIES) return pause();
      const backoffMs = run.backoffMs * 2 ** row.retries * (1 + clock.random() / 4);
      return [{ ...again, notBefore: timestamp(clock, Math.max(failure.retryAfterMs ?? 0, backoffMs)) }];
    }
    case "capacity":
      return facts.mayQueue ? [again] : pause();
    case "auth":
    case "quota":
    case "sandbox":
      return pause();
    case "model":
      if (!row.spec.model) return pause();
      break;
    default:
  }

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
  return endInError(run, row, `${cause} (${advice})`, failureMode);
}
