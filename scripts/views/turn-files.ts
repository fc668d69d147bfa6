// Reads what the turns left under logs/. Any of it may be missing, or still being written.
import { existsSync, statSync } from "node:fs";
import { join } from "node:path";
import type { TaskState } from "../model/schemas/state.ts";
import { localFileSystem } from "../store/file-system.ts";
import { readText } from "../store/files.ts";
import type { TranscriptLine } from "../store/turn-log.ts";
import type { Workspace } from "../store/workspace.ts";
import { keepEnd } from "../util/text.ts";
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

const lastLines = (workspace: Workspace, task: string, turn: number): TranscriptLine[] =>
  readTranscript(transcriptFile(workspace, task, turn), -ACTIVITY_BYTES).lines;

/** The last thing that the task's agent said or did. */
export function latestActivity(workspace: Workspace, row: TaskState): string {
  const lines = lastLines(workspace, row.name, row.turns);
  const said = lines.map((line) => (line.tool ? `${line.tool.name} ${toolDetail(line)}` : line.text).trim());
  // A progress bar redraws its line after a carriage return.
  return (said.findLast(Boolean) ?? "").split(/[\r\n]/).at(-1) ?? "";
}

export interface TurnFiles {
  number: number;
  message: string;
  /** Of a turn that ended with no message, as in a crash. */
  lastOutput: string;
  gateLog: string;
  patch: string;
  /** Paths inside the workspace. */
  artifacts: string[];
}

export interface TaskFiles {
  handoff: string;
  /** The latest first. One that has left nothing yet is not among them. */
  turns: TurnFiles[];
  earlierTurns: number;
}

const MAX_TURNS = 10;
const LAST_OUTPUT_CHARS = 6000;

/** `unjudged` is the diff of work that never came to the gates. `fit` masks a text and cuts it to a length. */
export function readTaskFiles(
  workspace: Workspace,
  row: TaskState,
  unjudged: string,
  fit: (text: string) => string,
): TaskFiles {
  const earlierTurns = Math.max(row.turns - MAX_TURNS, 0);
  const turns: TurnFiles[] = [];
  for (let number = row.turns; number > earlierTurns; number--) {
    const folder = workspace.turnFolder(row.name, number);
    const read = (name: string) => readText(join(folder, name)) ?? "";
    const message = read("answer.md");
    const isCutShort = !message && row.turn?.number !== number;
    const lines = isCutShort ? lastLines(workspace, row.name, number) : [];
    const said = lines.map((line) => (line.tool ? `${line.tool.name} ${toolDetail(line)}\n` : line.text)).join("");
    const files = {
      message: fit(message),
      lastOutput: fit(keepEnd(said.trim(), LAST_OUTPUT_CHARS)),
      gateLog: fit(read("gates.log")),
      patch: fit(read("diff.patch") || (number === row.turns ? unjudged : "")),
      artifacts: localFileSystem
        .list(join(folder, "artifacts"))
        .slice(0, 50)
        .map((name) => fit(join(folder, "artifacts", name).slice(workspace.path.length + 1))),
    };
    if (Object.values(files).some(({ length }) => length > 0)) turns.push({ number, ...files });
  }
  return { handoff: fit(workspace.readHandoff(row.name) ?? ""), turns, earlierTurns };
}
