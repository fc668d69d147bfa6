// Hands a request to the run's engine, or applies it here when there is none.
import { setTimeout as sleep } from "node:timers/promises";
import type { Delivered, Request } from "../model/requests.ts";
import { copyFacts } from "../remote/remote-copy.ts";
import { Inbox } from "../store/inbox.ts";
import { loadRun } from "../store/load.ts";
import { liveOwner, ownerFile, tryLock } from "../store/lock.ts";
import { requireRoom } from "../store/own-files.ts";
import type { Workspace } from "../store/workspace.ts";
import { BOUNDS } from "../util/bounds.ts";
import { EXIT, UserError } from "../util/errors.ts";
import { howToGoOn } from "../views/next-step.ts";
import { nextStepOf } from "../views/run-facts.ts";
import type { Caller } from "./caller.ts";
import { readRun } from "./read.ts";

const POLL_MS = 20;
const ANSWER_WITHIN_MS = 120_000;

/** `hasLeftAgents` says that some which should have stopped could not be reached. */
export type Answered = Delivered & { hasLeftAgents?: boolean };

/** A refusal becomes an error with exit code 1. */
export async function sendRequest(caller: Caller, workspace: Workspace, request: Request): Promise<Answered> {
  const reply = await deliver(caller, workspace, request);
  if (!reply.ok) throw new UserError(reply.message, "Nothing was changed.", EXIT.failed);
  return reply;
}

async function deliver(caller: Caller, workspace: Workspace, request: Request): Promise<Answered> {
  if (!workspace.hasRun) {
    const next = howToGoOn(nextStepOf(await readRun(caller, workspace.path), caller.cwd));
    throw new UserError(`${workspace.path} has not run yet, so edit its plan.json instead.`, next);
  }
  const copy = copyFacts(workspace);
  if (copy) {
    const run = { ...copy, howToGoOn: () => howToGoOn(nextStepOf({ workspace, ...loadRun(workspace) }, caller.cwd)) };
    return (await import("../remote/send-request.ts")).sendRemotely(run, caller.env, request);
  }
  requireRoom(workspace.path);
  const inbox = new Inbox(workspace);
  const id = inbox.post(request);
  let hasLeftAgents = false;
  for (const deadline = Date.now() + ANSWER_WITHIN_MS; Date.now() < deadline; await sleep(POLL_MS)) {
    const owner = liveOwner(ownerFile(workspace));
    const reply = inbox.takeReply(id);
    if (reply) return { ...reply, isLive: owner?.kind === "engine", hasLeftAgents };
    const lock = owner ? { owner } : await tryLock(ownerFile(workspace), "request");
    if ("owner" in lock) continue;
    try {
      hasLeftAgents = !(await (await import("./offline-requests.ts")).answerRequests(caller, workspace, inbox));
    } catch (error) {
      inbox.withdraw(id);
      throw error;
    } finally {
      lock.release();
    }
  }
  throw new UserError(
    "The run's engine has not answered for two minutes.",
    "The request stays queued for it. See whether its process is suspended.",
    EXIT.failed,
  );
}

export function requireText(text: string, what: "goal" | "message"): void {
  if (!text.trim())
    throw new UserError(`The ${what} is empty.`, 'Say what you want done, in quotes: "Add CSV export".');
  if (Buffer.byteLength(text) <= BOUNDS.contextBytes) return;
  const next = `Commit the long text to the repository, and name its file in the ${what}.`;
  throw new UserError(`The ${what} is over the limit of 0.2 MB.`, next);
}
