// Reads what the turns left under logs/. Any of it may be missing, or still being written.
import { existsSync, statSync } from "node:fs";
import { join } from "node:path";
import type { TaskState } from "../model/schemas/state.ts";
import { localFileSystem } from "../store/file-system.ts";
import { readText } from "../store/files.ts";
import type { TranscriptLine } from "../store/turn-log.ts";
import type { Workspace } from "../store/workspace.ts";
import { toolDetail } from "./transcript.ts";

const ACTIVITY_BYTES = 64_000;

export const transcriptFile = (workspace: Workspace, task: string, turn: number): string =>
  join(workspace.turnFolder(task, turn), "transcript.jsonl");

/** The whole lines from byte `from` on, and the byte where they end. A negative `from` counts from the file's end. */
export function readTranscript(path: string, from = 0): { lines: TranscriptLine[]; bytes: number } {
  if (!existsSync(path)) return { lines: [], bytes: 0 };
  const wanted = from < 0 ? Math.max(statSync(path).size + from, 0) : from;
  const { buffer, size } = localFileSystem.readFrom(path, wanted);
  const end = buffer.lastIndexOf(10) + 1;
  return { lines: buffer.toString("utf8", 0, end).split("\n").flatMap(parseLine), bytes: Math.min(wanted, size) + end };
}

function parseLine(text: string): TranscriptLine[] {
  try {
    const line = JSON.parse(text) as TranscriptLine | null;
    return typeof line?.text === "string" ? [line] : [];
  } catch {
    // Half a line: reading began inside it, or its engine was killed while writing it.
    return [];
  }
}

/** The last thing that the task's agent said or did. */
export function latestActivity(workspace: Workspace, row: TaskState): string {
  const { lines } = readTranscript(transcriptFile(workspace, row.name, row.turns), -ACTIVITY_BYTES);
  const said = lines.map((line) => (line.tool ? `${line.tool.name} ${toolDetail(line)}` : line.text).trim());
  // A progress bar redraws its line after a carriage return.
  return (said.findLast(Boolean) ?? "").split(/[\r\n]/).at(-1) ?? "";
}

export type TaskFiles = ReturnType<typeof readTaskFiles>;

/** The latest turn comes first. Artifacts are paths inside the workspace. `fit` masks a text and cuts it to a length. */
export function readTaskFiles(workspace: Workspace, row: TaskState, fit: (text: string) => string) {
  const gateLogs: { turn: number; text: string }[] = [];
  const artifacts: string[] = [];
  let diff: string | null = null;
  for (let turn = row.turns; turn > 0; turn--) {
    const folder = workspace.turnFolder(row.name, turn);
    const log = readText(join(folder, "gates.log"));
    if (log) gateLogs.push({ turn, text: fit(log) });
    diff ??= readText(join(folder, "diff.patch"));
    for (const name of localFileSystem.list(join(folder, "artifacts")).slice(0, 50))
      artifacts.push(fit(join(folder, "artifacts", name).slice(workspace.path.length + 1)));
  }
  return { handoff: fit(workspace.readHandoff(row.name) ?? ""), gateLogs, diff: fit(diff ?? ""), artifacts };
}
