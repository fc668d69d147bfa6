// Reads what the turns left under logs/. Any of it may be missing, or still being written.
import { closeSync, existsSync, fstatSync, openSync, readdirSync, readSync } from "node:fs";
import { join } from "node:path";
import type { TaskState } from "../model/schemas/state.ts";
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
  const descriptor = openSync(path, "r");
  const { size } = fstatSync(descriptor);
  const start = from < 0 ? Math.max(size + from, 0) : Math.min(from, size);
  const buffer = Buffer.alloc(size - start);
  readSync(descriptor, buffer, 0, buffer.length, start);
  closeSync(descriptor);
  const end = buffer.lastIndexOf(10) + 1;
  return { lines: buffer.toString("utf8", 0, end).split("\n").flatMap(parseLine), bytes: start + end };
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

/** The last thing that the row's agent said or did. */
export function latestActivity(workspace: Workspace, row: TaskState): string {
  const { lines } = readTranscript(transcriptFile(workspace, row.name, row.turns), -ACTIVITY_BYTES);
  const said =
    lines.map((line) => (line.tool ? `${line.tool.name} ${toolDetail(line)}` : line.text).trim()).findLast(Boolean) ??
    "";
  // A progress bar redraws its line after a carriage return.
  return said.split(/[\r\n]/).at(-1) ?? "";
}

export interface TaskFiles {
  handoff: string;
  /** Of each turn that reached the gates, the latest first. */
  gateLogs: { turn: number; text: string }[];
  diff: string;
  /** Paths inside the workspace. */
  artifacts: string[];
}

/** `fit` masks a text and cuts it to a length. */
export function readTaskFiles(workspace: Workspace, row: TaskState, fit: (text: string) => string): TaskFiles {
  const files: TaskFiles = {
    handoff: fit(workspace.readHandoff(row.name) ?? ""),
    gateLogs: [],
    diff: "",
    artifacts: [],
  };
  let diff: string | null = null;
  for (let turn = row.turns; turn > 0; turn--) {
    const folder = workspace.turnFolder(row.name, turn);
    const log = readText(join(folder, "gates.log"));
    if (log) files.gateLogs.push({ turn, text: fit(log) });
    diff ??= readText(join(folder, "diff.patch"));
    const artifacts = join(folder, "artifacts");
    for (const name of existsSync(artifacts) ? readdirSync(artifacts).slice(0, 50) : [])
      files.artifacts.push(fit(join(artifacts, name).slice(workspace.path.length + 1)));
  }
  return { ...files, diff: fit(diff ?? "") };
}
