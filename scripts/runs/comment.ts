// A comment is queued in the run's record and sent by whoever owns the run, so an agent needs no Slack token.
import { randomUUID } from "node:crypto";
import { existsSync, realpathSync, statSync } from "node:fs";
import { basename, join, relative, resolve, sep } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type { Tree } from "../model/tree.ts";
import { objectionsTo } from "../slack/comment-rules.ts";
import { memo, outgoingMessages, recall, uploadFolder, type OutgoingMessage } from "../slack/memos.ts";
import { catchUp, loadRun } from "../store/load.ts";
import { hasEngine } from "../store/lock.ts";
import { checkoutRoot, findTask, type Workspace } from "../store/workspace.ts";
import { EXIT, UserError } from "../util/errors.ts";
import { callingTask, nameOf, type Caller } from "./caller.ts";
import { visitSlack } from "./offline-requests.ts";
import { sendRequest } from "./requests.ts";
import { speakersWorkspace, type Speaker } from "./steering.ts";

const MAX_UPLOAD_BYTES = 50_000_000;
const POST_WITHIN_MS = 15_000;
const UPLOAD_WITHIN_MS = 120_000;

const refuse = (cause: string, next: string) => new UserError(cause, next, EXIT.failed);

export interface CommentOptions extends Speaker {
  task?: string;
  threadTs?: string;
  criticality: "best_effort" | "required";
  /** A file to upload, and its caption. */
  file?: string;
  comment?: string;
}

export async function postComment(caller: Caller, body: string, options: CommentOptions) {
  const workspace = await speakersWorkspace(caller, options);
  const { tree } = loadRun(workspace);
  if (options.task !== undefined) await findTask(tree, workspace, options.task);
  requireThread(caller, tree, options.threadTs);
  const source = options.file === undefined ? null : uploadable(caller, options.file, workspace);
  const message = messageFor(caller, [options.comment, body].filter(Boolean).join("\n").trim(), options);

  const isSame = ({ text, sender, required, file }: OutgoingMessage) =>
    required && !file && text === message.text && sender === message.sender;
  const queued = message.required && !source ? outgoingMessages(tree.state).find(isSame) : undefined;
  const id = queued?.id ?? randomUUID().slice(0, 8);
  const copies = workspace.file(uploadFolder(id));
  if (source && message.file) {
    // The caller's clone may be reset before Slack takes the file.
    workspace.folder.copyIn(source, join(copies, message.file));
  }
  if (!queued) await sendRequest(caller, workspace, memo(`letter.${id}`, message));
  const isLive = hasEngine(workspace);
  const left = await outcomeOf(caller, workspace, id, {
    isLive,
    withinMs: source && !message.required ? UPLOAD_WITHIN_MS : POST_WITHIN_MS,
  });

  if (left && (left.isAbandoned || !left.required)) {
    await sendRequest(caller, workspace, memo(`letter.${id}`, null));
    workspace.folder.remove(copies);
    const next = left.required
      ? "Change it, and send it again."
      : "With --criticality required it would wait until it can be.";
    throw refuse(`The comment was not posted: ${left.error}`, next);
  }
  const thread = recall(loadRun(workspace).tree.state, "thread");
  const destination = `slack:${thread?.channel}:${thread?.ts ?? "pending"}`;
  if (left) caller.onNotice(`Not posted yet: ${left.error}`);
  return { status: left ? "queued" : source ? "uploaded" : "posted", destination };
}

function requireThread(caller: Caller, { state }: Tree, threadTs: string | undefined): void {
  const thread = recall(state, "thread");
  if (!thread) {
    throw refuse(
      `${state.rootSlug} has no Slack thread.`,
      callingTask(caller)
        ? "Say it in your handoff instead."
        : "Set SLACK_BOT_TOKEN, and resume it with --slack-channel.",
    );
  }
  if (threadTs !== undefined && threadTs !== thread.ts)
    throw refuse(
      `--thread-ts ${threadTs} is not this run's thread.`,
      "Leave it out: comments go only to the run's own thread.",
    );
}

function messageFor(caller: Caller, given: string, options: CommentOptions): OutgoingMessage {
  const file = options.file === undefined ? undefined : basename(options.file);
  const text = given || (file ? `attached ${file}` : "");
  if (!text) throw refuse("The comment is empty.", "Give its text, - to read it from stdin, or --file.");
  const objections = objectionsTo(given);
  if (objections.length > 0) {
    throw refuse(
      `comment body refused: ${objections.join(", ")}`,
      "Write a few plain lines. Put a commit in backticks, and attach a log with --file.",
    );
  }
  return {
    text,
    sender: options.sender || callingTask(caller) || (options.agentId ? "agent" : nameOf(caller)),
    required: options.criticality === "required",
    ...(file && { file }),
    ...(options.agentId && { agentId: options.agentId }),
  };
}

/** The file's real path, so that no link leads out of the places that may be shared. */
export function uploadable({ cwd }: Caller, file: string, workspace: Pick<Workspace, "path">): string {
  const stats = statSync(resolve(cwd, file), { throwIfNoEntry: false });
  if (!stats?.isFile()) throw refuse(`--file ${file} is not a file.`, "Name a regular file.");
  const path = realpathSync(resolve(cwd, file));
  const clone = checkoutRoot(cwd);
  const isInside = (folder: string) =>
    !relative(realpathSync(folder), path)
      .split(sep)
      .some((name) => name === ".." || name === ".git");
  if (!isInside(workspace.path) && !(existsSync(join(clone, ".git")) && isInside(clone)))
    throw refuse(
      `--file ${file} is outside the run's workspace and your clone.`,
      "Only files from those two are uploaded.",
    );
  if (stats.size === 0 || stats.size > MAX_UPLOAD_BYTES)
    throw refuse(`--file ${file} has ${stats.size} bytes.`, `Give a file of 1 byte to ${MAX_UPLOAD_BYTES / 1e6} MB.`);
  return path;
}

/** The message and why it is still there, or null once it is posted. */
async function outcomeOf(
  caller: Caller,
  workspace: Workspace,
  id: string,
  wait: { isLive: boolean; withinMs: number },
): Promise<OutgoingMessage | null> {
  const hasCourier = wait.isLive || (await visitSlack(caller, workspace));
  const { tree } = loadRun(workspace);
  for (const deadline = Date.now() + (wait.isLive ? wait.withinMs : 0); ; await sleep(50)) {
    catchUp(workspace, tree);
    const message = recall(tree.state, `letter.${id}`);
    if (!message || message.error) return message ?? null;
    if (!hasCourier) return { ...message, error: "the run has no engine, and SLACK_BOT_TOKEN is not set here." };
    if (Date.now() >= deadline) return { ...message, error: "Slack has not taken it in time." };
  }
}
