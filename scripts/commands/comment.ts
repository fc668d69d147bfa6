// A comment is queued in the run's record and sent by whoever owns the run, so an agent needs no Slack token.
import { randomUUID } from "node:crypto";
import { copyFileSync, existsSync, mkdirSync, realpathSync, rmSync, statSync } from "node:fs";
import { basename, join, relative, sep } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type { Tree } from "../model/tree.ts";
import { findTask } from "../runs/read.ts";
import { requestOrFail } from "../runs/requests.ts";
import { MAX_COMMENT_CHARS, objectionsTo } from "../slack/comment-rules.ts";
import { memo, outgoingMessages, recall, uploadFolder, type OutgoingMessage } from "../slack/memos.ts";
import { catchUp, loadRun } from "../store/load.ts";
import { liveOwner, ownerFile } from "../store/lock.ts";
import { checkoutRoot, type Workspace } from "../store/workspace.ts";
import { EXIT, UserError } from "../util/errors.ts";
import { print, printJson, say } from "./output.ts";
import type { CommentFlags } from "./program/slack.ts";
import { callerWorkspace, callingTask } from "./wiring/caller.ts";

const MAX_UPLOAD_BYTES = 50_000_000;
const POST_WITHIN_MS = 15_000;
const UPLOAD_WITHIN_MS = 120_000;

const refuse = (cause: string, next: string) => new UserError(cause, next, EXIT.failed);

export async function comment(words: string[], flags: CommentFlags): Promise<void> {
  const workspace = await callerWorkspace(flags);
  const { tree } = loadRun(workspace);
  if (flags.task !== undefined) await findTask(tree, workspace, flags.task);
  requireThread(tree, flags.threadTs);
  const source = flags.file === undefined ? null : uploadable(flags.file, workspace);
  const body = words.length === 1 && words[0] === "-" ? await readStdin() : words.join(" ");
  const letter = letterFor([flags.comment, body].filter(Boolean).join("\n").trim(), flags);

  const isSame = ({ text, sender, required, file }: OutgoingMessage) =>
    required && !file && text === letter.text && sender === letter.sender;
  const queued = letter.required && !source ? outgoingMessages(tree.state).find(isSame) : undefined;
  const id = queued?.id ?? randomUUID().slice(0, 8);
  const copies = workspace.file(uploadFolder(id));
  if (source && letter.file) {
    // The caller's clone may be reset before Slack takes the file.
    mkdirSync(copies, { recursive: true });
    copyFileSync(source, join(copies, letter.file));
  }
  if (!queued) await requestOrFail(workspace, memo(`letter.${id}`, letter));
  const isLive = liveOwner(ownerFile(workspace))?.kind === "engine";
  const left = await outcomeOf(workspace, id, {
    isLive,
    withinMs: source && !letter.required ? UPLOAD_WITHIN_MS : POST_WITHIN_MS,
  });

  if (left && (left.isAbandoned || !left.required)) {
    await requestOrFail(workspace, memo(`letter.${id}`, null));
    rmSync(copies, { recursive: true, force: true });
    const next = left.required
      ? "Change it, and send it again."
      : "With --criticality required it would wait until it can be.";
    throw refuse(`The comment was not posted: ${left.error}`, next);
  }
  const thread = recall(loadRun(workspace).tree.state, "thread");
  const destination = `slack:${thread?.channel}:${thread?.ts ?? "pending"}`;
  if (left) say(`Not posted yet: ${left.error}`);
  if (flags.json) printJson({ status: left ? "queued" : source ? "uploaded" : "posted", destination });
  else if (left) print(`queued required comment on ${destination}`);
  else print(source ? `uploaded ${letter.file} to ${destination}` : `posted comment on ${destination}`);
}

function requireThread({ state }: Tree, threadTs: string | undefined): void {
  const thread = recall(state, "thread");
  if (!thread) {
    throw refuse(
      `${state.rootSlug} has no Slack thread.`,
      callingTask() ? "Say it in your handoff instead." : "Set SLACK_BOT_TOKEN, and resume it with --slack-channel.",
    );
  }
  if (threadTs !== undefined && threadTs !== thread.ts)
    throw refuse(
      `--thread-ts ${threadTs} is not this run's thread.`,
      "Leave it out: comments go only to the run's own thread.",
    );
}

function letterFor(given: string, flags: CommentFlags): OutgoingMessage {
  const file = flags.file === undefined ? undefined : basename(flags.file);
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
    sender: flags.sender || callingTask() || "agent",
    required: flags.criticality === "required",
    ...(file && { file }),
    ...(flags.agentId && { agentId: flags.agentId }),
  };
}

/** Stops once it is clear that the text is too long. */
async function readStdin(): Promise<string> {
  let text = "";
  for await (const chunk of process.stdin.setEncoding("utf8")) {
    text += chunk as string;
    if (text.length > MAX_COMMENT_CHARS * 2) break;
  }
  return text;
}

/** The file's real path, so that no link leads out of the places that may be shared. */
function uploadable(file: string, workspace: Workspace): string {
  const stats = statSync(file, { throwIfNoEntry: false });
  if (!stats?.isFile()) throw refuse(`--file ${file} is not a file.`, "Name a regular file.");
  const path = realpathSync(file);
  const clone = checkoutRoot(process.cwd());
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

/** The letter and why it is still there, or null once it is posted. */
async function outcomeOf(
  workspace: Workspace,
  id: string,
  wait: { isLive: boolean; withinMs: number },
): Promise<OutgoingMessage | null> {
  const hasCourier = wait.isLive || (await (await import("./wiring/visit-slack.ts")).visitSlack(workspace));
  const { tree } = loadRun(workspace);
  for (const deadline = Date.now() + (wait.isLive ? wait.withinMs : 0); ; await sleep(50)) {
    catchUp(workspace, tree);
    const letter = recall(tree.state, `letter.${id}`);
    if (!letter || letter.error) return letter ?? null;
    if (!hasCourier) return { ...letter, error: "the run has no engine, and SLACK_BOT_TOKEN is not set here." };
    if (Date.now() >= deadline) return { ...letter, error: "Slack has not taken it in time." };
  }
}
