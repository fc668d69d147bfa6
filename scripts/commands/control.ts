// The commands that change a run, whether or not an engine is at work on it.
import { killTargets } from "../model/requests.ts";
import { isAndonRaised, isFinished, stateWord, type Tree } from "../model/tree.ts";
import { readPersonText } from "../runs/follow-up.ts";
import { readRun } from "../runs/read.ts";
import { requestOrFail } from "../runs/requests.ts";
import { loadRun, tailJournal } from "../store/load.ts";
import { liveOwner, ownerFile } from "../store/lock.ts";
import type { Workspace } from "../store/workspace.ts";
import { EXIT, UserError } from "../util/errors.ts";
import { suggest } from "../util/suggest.ts";
import { shellWord } from "../util/text.ts";
import { print, say } from "./output.ts";
import { resumeInBackground } from "./wiring/in-background.ts";
import { visitSlack } from "./wiring/visit-slack.ts";

const person = (): string => process.env.ORCHESTRATE_TASK || process.env.USER || "operator";

export function howToGoOn(workspace: Workspace, { state }: Tree): string {
  return `orchestrate ${state.planner === "caller" ? "run" : "resume"} ${shellWord(workspace.path)}`;
}

/** An engine that took the request may be paused, or on its way out. */
export function whenItStarts(workspace: Workspace, { isLive }: { isLive: boolean }): string {
  const { tree } = loadRun(workspace);
  const { stop } = tree.state;
  if (stop?.reason === "question") return "It starts once you answer the planner's question with `orchestrate steer`.";
  if (stop?.reason === "review") return `It starts once you approve the plan: ${howToGoOn(workspace, tree)}`;
  const held = isAndonRaised(tree.state) ? "Andon holds it until `orchestrate andon clear`." : "";
  if (isLive && !stop) return held || "It starts as soon as it can.";
  return `${held} To start it: ${howToGoOn(workspace, tree)}`.trimStart();
}

export async function steer(run: string, argument: string, flags: { task?: string }): Promise<void> {
  const text = await readPersonText(argument, "message");
  const { workspace } = await readRun(run);
  const reply = await requestOrFail(workspace, { type: "steer", text, by: person(), ...flags });
  print(reply.message);
  const { tree } = loadRun(workspace);
  const { stop } = tree.state;
  const hasEngine = reply.isLive || liveOwner(ownerFile(workspace))?.kind === "engine";
  if (!hasEngine && (!stop || stop.reason === "interrupted")) {
    await resumeInBackground(workspace);
    say(`The run goes on in the background. \`orchestrate wait ${shellWord(run)}\` gives its answer.`);
  } else if (stop && tree.root.phase !== "ended") {
    say(`The run has paused: ${stop.message}\nThe planner hears you after: ${howToGoOn(workspace, tree)}`);
  }
}

export async function respawn(run: string, task: string, flags: { cascade?: boolean }): Promise<void> {
  const { workspace } = await readRun(run);
  const reply = await requestOrFail(workspace, { type: "respawn", task, cascade: flags.cascade ?? false });
  print(`${reply.message}\n${whenItStarts(workspace, reply)}`);
}

export async function cancel(run: string, task: string): Promise<void> {
  const { workspace } = await readRun(run);
  const reply = await requestOrFail(workspace, { type: "cancel", task, by: person() });
  await untilStopped(workspace);
  print(reply.message);
}

export async function kill(
  run: string | undefined,
  task: string | undefined,
  flags: { cascade: boolean; yes?: boolean },
): Promise<void> {
  const { workspace, tree } = await readRun(run);
  const request = { type: "kill" as const, cascade: flags.cascade, by: person(), ...(task !== undefined && { task }) };
  const targets = killTargets(tree, request).map((row) => `  ${row.name} (${stateWord(row)})`);
  if (task === undefined && !isFinished(tree.state)) targets.unshift(`  the run ${tree.state.rootSlug}`);
  // A misspelt name exits 0, as in Cursor's plugin, while the task that was meant runs on.
  const warnOfName = (now: Tree) => {
    if (task === undefined || now.find(task)) return;
    const names = now.state.tasks.map(({ name }) => name);
    say(`No task is called "${task}". ${suggest(task, names)}`);
  };
  if (!flags.yes) {
    warnOfName(tree);
    if (targets.length === 0) return print("nothing to kill");
    throw new UserError(`This would stop:\n${targets.join("\n")}`, "Add -y to do it.", EXIT.failed);
  }
  const reply = await requestOrFail(workspace, request);
  warnOfName(loadRun(workspace).tree);
  await untilStopped(workspace);
  print(reply.message);
}

/** The engine answers as soon as the change is recorded, but whoever stops a task expects its agent to be gone. */
async function untilStopped(workspace: Workspace): Promise<void> {
  await visitSlack(workspace);
  const { tree } = loadRun(workspace);
  for await (const { isLive } of tailJournal(workspace, tree)) {
    const isLeaving = tree.state.stop?.reason === "cancelled";
    if (!isLive || (!isLeaving && !tree.rows.some(({ turn, phase }) => turn && phase !== "turn"))) return;
  }
}
