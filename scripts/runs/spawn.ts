// Adds a task to the root plan.
import { applyEdits, modify } from "jsonc-parser";
import { ROOT } from "../model/names.ts";
import { parsePlan } from "../model/plan.ts";
import { canMove, whyNotAccepted } from "../model/schedule.ts";
import type { Task } from "../model/schemas/plan.ts";
import { awaitsPerson } from "../model/tree.ts";
import { readText, saveEdited } from "../store/files.ts";
import { loadRun } from "../store/load.ts";
import type { Workspace } from "../store/workspace.ts";
import { BOUNDS } from "../util/bounds.ts";
import { EXIT, UserError } from "../util/errors.ts";
import { jsonIn, withoutPosition } from "../util/json-document.ts";
import { howToGoOn } from "../views/next-step.ts";
import { nextStepOf } from "../views/run-facts.ts";
import { resumeInBackground } from "./background.ts";
import { nameOf, type Caller } from "./caller.ts";
import { runToChange } from "./choose.ts";
import { tailRun } from "./read.ts";
import { sendRequest } from "./requests.ts";
import { whenItStarts } from "./steering.ts";

/** With `waits`, resolves when the task has ended, to its handoff if it has one. */
export async function spawnTask(
  caller: Caller,
  run: string | undefined,
  task: Task,
  waits = false,
): Promise<string | null | void> {
  const { workspace, tree } = await runToChange(caller, run);
  if (!workspace.hasRun) {
    const start = howToGoOn(nextStepOf({ workspace, tree }, caller.cwd));
    if (waits)
      throw new UserError("The plan has not run yet, so there is no agent to wait for.", `Leave out --wait. ${start}`);
    addToFile(workspace, task);
    return caller.onNotice(`added ${task.name}. ${start}`);
  }

  const reply = await sendRequest(caller, workspace, { type: "spawn", task, by: nameOf(caller) });
  if (!waits) return caller.onNotice(`${reply.message}. ${whenItStarts(caller, workspace, reply)}`);
  // Going on would approve a plan, or pass over a question, in the person's place.
  if (awaitsPerson(loadRun(workspace).tree.state.stop)) {
    throw new UserError(
      `${reply.message}, but the run waits for you.`,
      whenItStarts(caller, workspace, reply),
      EXIT.paused,
    );
  }
  if (!reply.isLive) await resumeInBackground(caller, workspace);
  return handoffOnceEnded(caller, workspace, task.name);
}

/** Keeps the file's comments and layout. */
function addToFile(workspace: Workspace, task: Task): void {
  const file = workspace.planFile(ROOT);
  const before = readText(file, BOUNDS.planBytes) ?? "";
  const text = applyEdits(
    before,
    modify(jsonIn(before).json, ["tasks", -1], task, { formattingOptions: { insertSpaces: true, tabSize: 2 } }),
  );
  const parsed = parsePlan(text, "plan.json with the new task", { scope: ROOT, maxDepth: Infinity });
  if (!parsed.ok)
    throw new UserError(parsed.errors.map(withoutPosition).join("\n"), "Nothing was changed.", EXIT.failed);
  saveEdited(file, text);
}

async function handoffOnceEnded(caller: Caller, workspace: Workspace, id: string): Promise<string | null> {
  const { tree } = loadRun(workspace);
  const row = tree.row(id);
  for await (const { isLive } of tailRun(caller, { workspace, tree })) {
    // An engine with nothing else to do is about to leave, and the caller's next command may need its lock.
    const isLeaving = tree.state.planner === "caller" && !tree.children(ROOT).some((other) => canMove(tree, other));
    if (!isLive || (!isLeaving && (row.phase === "ended" || row.phase === "judged"))) break;
  }
  if (row.phase !== "ended" && row.phase !== "judged") {
    const { stop, status } = tree.state;
    throw new UserError(
      `The run stopped, and ${id} ${whyNotAccepted(tree, row)}. ${stop?.message ?? "Its engine is gone."}`,
      howToGoOn(nextStepOf({ workspace, tree }, caller.cwd)),
      status === "paused" ? EXIT.paused : EXIT.failed,
    );
  }
  caller.onNotice(
    `agent=${row.agentId} run=${row.runId}\n${id} ${row.outcome === "accepted" ? "is accepted" : whyNotAccepted(tree, row)}`,
  );
  return readText(workspace.handoffFile(id));
}
