import { applyEdits, modify } from "jsonc-parser";
import schema from "../../schemas/plan.schema.json" with { type: "json" };
import { ROOT } from "../model/names.ts";
import { parsePlan } from "../model/plan.ts";
import { canMove, whyNotAccepted } from "../model/schedule.ts";
import type { Task } from "../model/schemas/plan.ts";
import { readRun } from "../runs/read.ts";
import { requestOrFail } from "../runs/requests.ts";
import { readText, writeDurably } from "../store/files.ts";
import { loadRun, tailJournal } from "../store/load.ts";
import type { Workspace } from "../store/workspace.ts";
import { BOUNDS } from "../util/bounds.ts";
import { EXIT, UserError } from "../util/errors.ts";
import { parseDocument, withoutPosition } from "../util/json-document.ts";
import { howToGoOn, whenItStarts } from "./control.ts";
import { print, say } from "./output.ts";
import { resumeInBackground } from "./wiring/in-background.ts";

export interface SpawnFlags extends Pick<
  Task,
  "pathsAllowed" | "pathsForbidden" | "acceptance" | "dependsOn" | "startingRef" | "model"
> {
  file?: string;
  name?: string;
  type?: "worker" | "subplanner";
  goal?: string;
  check?: string[];
  wait?: boolean;
}

export async function spawn(run: string | undefined, flags: SpawnFlags): Promise<void> {
  const task = taskOf(flags);
  const { workspace, tree } = await readRun(run);
  const goOn = howToGoOn(workspace, tree);
  if (!workspace.hasRun) {
    if (flags.wait)
      throw new UserError(
        "The plan has not run yet, so there is no agent to wait for.",
        `Leave out --wait, then: ${goOn}`,
      );
    addToFile(workspace, task);
    return say(`added ${task.name}. To start the plan: ${goOn}`);
  }

  const reply = await requestOrFail(workspace, { type: "spawn", task });
  if (!flags.wait) return say(`${reply.message}. ${whenItStarts(workspace, reply)}`);
  // Going on would approve a plan, or pass over a question, in the person's place.
  if (["review", "question"].includes(loadRun(workspace).tree.state.stop?.reason ?? "")) {
    throw new UserError(`${reply.message}, but the run waits for you.`, whenItStarts(workspace, reply), EXIT.paused);
  }
  if (!reply.isLive) await resumeInBackground(workspace);
  await printWhenEnded(workspace, task.name, goOn);
}

function taskOf(flags: SpawnFlags): Task {
  const { file, name, type = "worker", goal, check, wait: _wait, ...rest } = flags;
  if (file === undefined && (name === undefined || goal === undefined)) {
    throw new UserError("A task needs --name and --goal.", "Give both, or the whole task with --file <task.json>.");
  }
  const text = file === undefined ? JSON.stringify({ name, type, scopedGoal: goal }) : readText(file, BOUNDS.planBytes);
  if (text === null)
    throw new UserError(`${file} does not exist.`, "Give the path of a JSON file that holds one task.");
  const parsed = parseDocument<Task>(text, { file: file ?? "", schema: schema.properties.tasks.items });
  if (parsed.ok) return { ...parsed.value, ...rest, ...(check && { checks: check }) };
  if (file !== undefined)
    throw new UserError(parsed.errors.join("\n"), "Mend the file, and run this command again.", EXIT.failed);
  const causes = parsed.errors.map((error) => error.replace(/^[:\d]+ /, "--").replace("scopedGoal", "goal"));
  throw new UserError(causes.join("\n"), "Mend the flag, and run this command again.");
}

/** Keeps the file's comments and layout. */
function addToFile(workspace: Workspace, task: Task): void {
  const file = workspace.planFile(ROOT);
  const before = readText(file) ?? "";
  const text = applyEdits(
    before,
    modify(before, ["tasks", -1], task, { formattingOptions: { insertSpaces: true, tabSize: 2 } }),
  );
  const parsed = parsePlan(text, "plan.json with the new task", { scope: ROOT, maxDepth: Infinity });
  if (!parsed.ok)
    throw new UserError(parsed.errors.map(withoutPosition).join("\n"), "Nothing was changed.", EXIT.failed);
  writeDurably(file, text);
}

async function printWhenEnded(workspace: Workspace, id: string, goOn: string): Promise<void> {
  const { tree } = loadRun(workspace);
  const row = tree.row(id);
  for await (const { isLive } of tailJournal(workspace, tree)) {
    // An engine with nothing else to do is about to leave, and the caller's next command may need its lock.
    const isLeaving = tree.state.planner === "caller" && !tree.children(ROOT).some((other) => canMove(tree, other));
    if (!isLive || (!isLeaving && (row.phase === "ended" || row.phase === "judged"))) break;
  }
  if (row.phase !== "ended" && row.phase !== "judged") {
    const { stop, status } = tree.state;
    throw new UserError(
      `The run stopped, and ${id} ${whyNotAccepted(tree, row)}. ${stop?.message ?? "Its engine is gone."}`,
      `To go on: ${goOn}`,
      status === "paused" ? EXIT.paused : EXIT.failed,
    );
  }
  say(
    `agent=${row.agentId} run=${row.runId}\n${id} ${row.outcome === "accepted" ? "is accepted" : whyNotAccepted(tree, row)}`,
  );
  const handoff = readText(workspace.handoffFile(id));
  if (handoff) print(handoff);
}
