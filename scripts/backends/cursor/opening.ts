// Gets a turn its one run: the one that was sent for it already, or else a new one.
import type { Run } from "@cursor/sdk";
import type { TurnContext } from "../contract.ts";
import type { AgentQuota } from "./agent-quota.ts";
import { pause } from "./calls.ts";
import { failureOf, hasCode, isPassing, outOfReach } from "./errors.ts";
import type { Service } from "./service.ts";

export interface Opening {
  agentId: string;
  /** The newest run that is known to belong to an earlier turn. */
  earlierRunId: string | null;
  /** This turn's prompt may have gone out before, so a newer run than that is its own. */
  maybeSent: boolean;
  /** The prompt changes the agent's course, so a run that it is busy with is stopped, and not waited for. */
  interrupts: boolean;
  /** Pushes what the agent needs. */
  prepare(): Promise<void>;
  create(): Promise<Run>;
  followUp(): Promise<Run>;
}

/** A new agent's first run may take a moment to be listed. */
const MAX_CONFLICTS = 6;

/** Null if the signal came before anything was sent. */
export async function obtainRun(
  { service, quota }: { service: Service; quota: AgentQuota },
  opening: Opening,
  context: TurnContext,
): Promise<Run | null> {
  const { agentId } = opening;
  const { signal } = context;
  let { earlierRunId, maybeSent } = opening;
  let mayExist = earlierRunId !== null || maybeSent;
  let isPrepared = false;

  /** The run that this turn was given already, if any. */
  async function look(): Promise<Run | null> {
    const newest = mayExist ? await service.newestRun(agentId) : null;
    if (newest && newest.id !== earlierRunId && maybeSent) return newest;
    // Any other run is not this turn's: a person may have written to the agent on Cursor's site.
    earlierRunId = newest?.id ?? null;
    return null;
  }

  async function attempt(): Promise<Run | null> {
    const found = await look();
    if (found || signal.aborted) return found;
    if (!isPrepared) await opening.prepare();
    isPrepared = true;
    if (signal.aborted) return null;
    try {
      return await (earlierRunId ? followUp() : opening.create());
    } catch (error) {
      // Only a refusal proves that the prompt did not arrive.
      if (["network", "overload"].includes(failureOf(error).class)) maybeSent = mayExist = true;
      throw error;
    }
  }

  const followUp = () =>
    opening.followUp().catch(async (error: unknown) => {
      if (!hasCode(error, "agent_archived")) throw error;
      await service.unarchive(agentId);
      return opening.followUp();
    });

  /** A turn is not given up while an agent may be at work on it. */
  async function lookUntilSure(): Promise<Run | null> {
    for (let tries = 0; signal.reason !== "detach"; tries++) {
      try {
        return await service.retrying(look, signal.aborted ? undefined : signal);
      } catch (error) {
        if (!isPassing(error) || signal.aborted) throw error;
        context.onNotice(outOfReach(error));
        await pause(Math.max(service.growingMs(tries), failureOf(error).retryAfterMs ?? 0), signal);
      }
    }
    return null;
  }

  for (let conflicts = 0, waits = 0; ;) {
    const freed = quota.freed;
    try {
      return await service.retrying(attempt, signal);
    } catch (error) {
      if (hasCode(error, "agent_id_conflict") && conflicts < MAX_CONFLICTS) {
        if (conflicts++ > 0) await pause(service.growingMs(conflicts), signal);
        mayExist = true;
      } else if (hasCode(error, "agent_busy")) {
        if (opening.interrupts && earlierRunId) await service.cancel(agentId, earlierRunId);
        else if (waits === 0)
          context.onActivity({ kind: "status", text: "The agent is busy with another run; waiting.\n" });
        await pause(service.growingMs(waits++), signal);
      } else if (failureOf(error).class === "capacity") {
        await quota.makeRoom(context.idleAgents().flatMap(({ agent }) => agent.id ?? []));
        if (quota.freed === freed) throw error;
      } else {
        const found = maybeSent && isPassing(error) ? await lookUntilSure() : null;
        if (found || (signal.aborted && isPassing(error))) return found;
        throw error;
      }
    }
  }
}
