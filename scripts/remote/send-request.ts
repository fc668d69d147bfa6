// Hands a request to an engine on another machine, through the _inbox branch, and reads its answer from the state branch.
import { setTimeout as sleep } from "node:timers/promises";
import { openRepository } from "../git/repository.ts";
import type { Delivered, Reply, Request } from "../model/requests.ts";
import { isFinished } from "../model/tree.ts";
import { loadRun } from "../store/load.ts";
import { hasOwner } from "../store/lock.ts";
import { maskFor } from "../store/settings.ts";
import { EXIT, GitError, UserError } from "../util/errors.ts";
import type { Env } from "../util/secrets.ts";
import { postRequest, replyMemoOf } from "./inbox.ts";
import { holderOf, isHosted } from "./lease.ts";
import type { CopyFacts } from "./remote-copy.ts";
import { remoteCopyOf } from "./remote-run.ts";

const POLL_MS = 200;
const ANSWER_WITHIN_MS = 120_000;

/** The copy must come from `readRun`, which keeps it current. */
export async function sendRemotely(
  facts: CopyFacts & { howToGoOn(): string },
  env: Env,
  request: Request,
): Promise<Delivered> {
  const { root, slug, lease } = facts;
  const copy = remoteCopyOf({ root, env }, slug);
  const isLive = () => hasOwner(copy);
  const { state } = loadRun(copy).tree;
  if (!isHosted(state)) {
    throw new UserError(
      `${slug} is not hosted, so it takes requests only where it runs${lease ? `: it was last run by ${holderOf(lease)}` : ""}.`,
      `Run this there, or bring the run here with \`orchestrate resume ${slug}\`.`,
      EXIT.failed,
    );
  }
  const isOver = state.planner === "agent" && state.status === "succeeded";
  const mayRevive = !isOver && (request.type === "respawn" || request.type === "spawn");
  if (isFinished(state) && !mayRevive) {
    const message = `The run has ended as ${state.status}. \`orchestrate kickoff --from ${slug} "<goal>"\` follows it up.`;
    return {
      ok: request.type === "kill",
      message: request.type === "kill" ? "nothing to kill" : message,
      isLive: false,
    };
  }

  const id = await postRequest(await openRepository(root, env), slug, request, maskFor({ root, env }, null)).catch(
    (error: unknown) => {
      throw error instanceof GitError
        ? new UserError(error.message, "Nothing was sent. Try again.", EXIT.failed)
        : error;
    },
  );
  for (const deadline = Date.now() + ANSWER_WITHIN_MS; Date.now() < deadline; await sleep(POLL_MS)) {
    // Asked first, so that an engine found to be gone has given all its answers.
    const wasLive = isLive();
    const reply = loadRun(copy).tree.state.memos[replyMemoOf(id)] as Reply | undefined;
    if (reply) return { ...reply, isLive: true };
    if (!wasLive) break;
  }
  const stopsAgents = request.type === "kill" || request.type === "cancel";
  throw new UserError(
    `The request is queued, but ${isLive() ? "the run's engine has not answered for two minutes" : `no engine is at work on ${slug}`}. The next one applies it before it starts a turn.`,
    facts.howToGoOn() + (stopsAgents ? "\n`orchestrate kill-tree` stops its agents now." : ""),
    EXIT.paused,
  );
}
