// What a person does to a run, whether or not an engine is at work on it. Each returns what to tell them.
import { basename } from "node:path";
import { isFollowed } from "../model/follow.ts";
import { killTargets } from "../model/requests.ts";
import { exitCodeOf } from "../model/run-rules.ts";
import { hasLooseTurn, isAndonRaised, isFinished, stateWord } from "../model/tree.ts";
import { loadRun, tailJournal } from "../store/load.ts";
import { hasEngine } from "../store/lock.ts";
import { maskFor } from "../store/settings.ts";
import { shortHash } from "../store/state-folder.ts";
import { checkoutRoot, findTask, listWorkspaces, type Workspace } from "../store/workspace.ts";
import { EXIT, UserError } from "../util/errors.ts";
import { oneLine } from "../util/text.ts";
import { actionLine, howToGoOn, needsPerson, nextStepLines, type NextStep } from "../views/next-step.ts";
import { nextStepOf } from "../views/run-facts.ts";
import { joinPresent } from "../views/tables.ts";
import { resumeInBackground } from "./background.ts";
import { callingTask, checkoutOf, nameOf, type Caller } from "./caller.ts";
import { runToChange } from "./choose.ts";
import { openRun, type RunHandle } from "./handle.ts";
import { visitSlack } from "./offline-requests.ts";
import { requireText, sendRequest, type Answered } from "./requests.ts";

const nextStepNow = ({ cwd }: Caller, workspace: Workspace): NextStep =>
  nextStepOf({ workspace, tree: loadRun(workspace).tree }, cwd);

/** An engine that took the request may be paused, or on its way out. */
export function whenItStarts({ cwd }: Caller, workspace: Workspace, { isLive }: { isLive: boolean }): string {
  const { tree } = loadRun(workspace);
  const next = nextStepOf({ workspace, tree }, cwd, { isLive: isLive && !tree.state.stop });
  const [action] = next.actions;
  if (!action || !needsPerson(next) || next.kind === "stuck") return "It starts as soon as it can.";
  return `It cannot start yet. ${next.why}\n${actionLine(action)}`;
}

function requirePerson(caller: Caller, rule: string, instead: string): void {
  const task = callingTask(caller);
  if (task) throw new UserError(`${rule}, and this is the agent of ${task}.`, instead, EXIT.failed);
}

export async function steerRun(
  caller: Caller,
  run: string | undefined,
  text: string,
  { task, wait }: { task?: string; wait?: boolean },
): Promise<string> {
  requireText(text, "message");
  requirePerson(caller, "A steer counts as the user's own word", "Say it in your handoff, which your planner reads.");
  if (run === undefined && listWorkspaces(checkoutRoot(caller.cwd)).some(({ path }) => basename(path) === text))
    throw new UserError(
      `${text} is the name of a run, and no message follows it.`,
      `Add one: orchestrate steer ${text} "<your words>"`,
    );
  const { workspace } = await runToChange(caller, run);
  const reply = await sendRequest(caller, workspace, {
    type: "steer",
    text,
    by: nameOf(caller),
    ...(task !== undefined && { task }),
  });
  const { tree } = loadRun(workspace);
  const { stop } = tree.state;
  const isLive = reply.isLive || hasEngine(workspace);
  if (!isLive && (!stop || stop.reason === "interrupted")) {
    await resumeInBackground(caller, workspace);
    const next = nextStepNow(caller, workspace);
    caller.onNotice(["The run goes on in the background.", ...nextStepLines(next)].join("\n"));
  } else if ((stop && tree.root.phase !== "ended") || isAndonRaised(tree.state)) {
    const next = nextStepOf({ workspace, tree }, caller.cwd);
    caller.onNotice(["The run has stopped, so you are heard only once it goes on.", ...nextStepLines(next)].join("\n"));
  }
  if (!wait) return reply.message;
  caller.onNotice(`${reply.message}; waiting for the answer`);
  return answerTo(caller, await openRun(caller, workspace.path), reply.steer);
}

async function answerTo({ cwd, signal }: Caller, handle: RunHandle, id: number | undefined): Promise<string> {
  const steer = () => handle.tree.state.steers?.at((id ?? 0) - 1);
  const isAnswered = () => typeof steer()?.answer === "string";
  if (!isAnswered()) for await (const _event of handle.events({ signal })) if (isAnswered()) break;
  const answer = steer()?.answer;
  if (answer) return answer;
  const { stop } = handle.tree.state;
  const cause = isAnswered() ? "The agent gave no answer." : `The run stopped before an answer came. ${stop?.message}`;
  const code = isAnswered() || !stop ? EXIT.failed : exitCodeOf(stop) || EXIT.failed;
  throw new UserError(`${cause.trim()}\nYour words are kept.`, howToGoOn(nextStepOf(handle, cwd)), code);
}

export async function respawnTask(caller: Caller, run: string, task: string, cascade: boolean): Promise<string> {
  const { workspace } = await runToChange(caller, run);
  const reply = await sendRequest(caller, workspace, { type: "respawn", task, cascade, by: nameOf(caller) });
  return `${reply.message}\n${whenItStarts(caller, workspace, reply)}`;
}

export async function cancelTask(caller: Caller, run: string, task: string): Promise<string> {
  const { workspace } = await runToChange(caller, run);
  const reply = await sendRequest(caller, workspace, { type: "cancel", task, by: nameOf(caller) });
  return onceStopped(caller, workspace, reply);
}

export async function killTasks(
  caller: Caller,
  run: string | undefined,
  task: string | undefined,
  options: { cascade: boolean; yes?: boolean },
): Promise<string> {
  const { workspace, tree } = await runToChange(caller, run);
  const request = {
    type: "kill" as const,
    cascade: options.cascade,
    by: nameOf(caller),
    ...(task !== undefined && { task }),
  };
  const targets = killTargets(tree, request).map((row) => `  ${row.name} (${stateWord(row)})`);
  if (task === undefined && isFollowed(tree.state)) targets.push("  the following of its pull request");
  if (task === undefined && !isFinished(tree.state)) targets.unshift(`  the run ${tree.state.rootSlug}`);
  if (!options.yes) {
    if (task !== undefined) await findTask(tree, workspace, task);
    if (targets.length === 0) return "nothing to kill";
    throw new UserError(`This would stop:\n${targets.join("\n")}`, "Add -y to do it.", EXIT.failed);
  }
  return onceStopped(caller, workspace, await sendRequest(caller, workspace, request));
}

/** The engine answers as soon as the change is recorded, but whoever stops a task expects its agent to be gone. */
async function onceStopped(
  caller: Caller,
  workspace: Workspace,
  { message, hasLeftAgents }: Answered,
): Promise<string> {
  await visitSlack(caller, workspace);
  if (hasLeftAgents) throw new UserError(message, "Its agents may still be at work, and spending.", EXIT.failed);
  const { tree } = loadRun(workspace);
  for await (const { isLive } of tailJournal(workspace, tree)) {
    const isLeaving = tree.state.stop?.reason === "cancelled";
    if (!isLive || (!isLeaving && !tree.rows.some(hasLooseTurn))) break;
  }
  return message;
}

/** For the commands that people and agents both use. */
export interface Speaker {
  /** By default an agent's own run, else the only one that has not finished. */
  workspace?: string;
  sender?: string;
  agentId?: string;
}

export const speakersWorkspace = async (caller: Caller, { workspace }: Speaker): Promise<Workspace> =>
  (await runToChange(caller, workspace ?? (caller.env.ORCHESTRATE_WORKSPACE || undefined))).workspace;

function senderOf(caller: Caller, { sender, agentId }: Speaker): string {
  const name = sender || nameOf(caller);
  return oneLine(agentId ? `${name} (${agentId})` : name);
}

export async function raiseAndon(caller: Caller, options: Speaker & { reason: string }): Promise<string> {
  if (!options.reason.trim()) throw new UserError("--reason is empty.", "Say what a person should look at.");
  const by = senderOf(caller, options);
  const workspace = await speakersWorkspace(caller, options);
  const { reason } = options;
  // The id makes a repeated command count once.
  const cord = `command:${shortHash(`${by}\n${maskFor(checkoutOf(caller), null)(reason)}`)}`;
  const { message, isLive } = await sendRequest(caller, workspace, { type: "andon_raise", cord, by, reason });
  if (!isLive) await visitSlack(caller, workspace);
  const next = !callingTask(caller) && howToGoOn(nextStepNow(caller, workspace));
  return joinPresent("\n", [`${message}. No new turn starts until a person clears it.`, next]);
}

export async function clearAndon(caller: Caller, options: Speaker & { note?: string }): Promise<string> {
  const instead = "Say in your handoff why it could be cleared. A person decides.";
  requirePerson(caller, "An agent may raise Andon but not clear it", instead);
  const workspace = await speakersWorkspace(caller, options);
  const request = { type: "andon_clear", by: senderOf(caller, options), note: options.note ?? "" } as const;
  const { message, isLive } = await sendRequest(caller, workspace, request);
  if (!isLive) await visitSlack(caller, workspace, "visit-after-clear");
  const next = nextStepNow(caller, workspace);
  return joinPresent("\n", [`${message}.`, needsPerson(next) && howToGoOn(next)]);
}
