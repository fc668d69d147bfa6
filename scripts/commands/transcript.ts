// `tail` and `inspect`. They read the transcript that the engine keeps, so they work alike on every backend.
import { existsSync } from "node:fs";
import type { TaskState } from "../model/schemas/state.ts";
import { stateWord } from "../model/tree.ts";
import { copyFacts } from "../remote/remote-copy.ts";
import { openSource, tailRun } from "../runs/read.ts";
import type { TranscriptLine } from "../store/turn-log.ts";
import { findTask } from "../store/workspace.ts";
import { EXIT, UserError } from "../util/errors.ts";
import { stringifyMasked } from "../util/secrets.ts";
import { plural, printable, shellWord } from "../util/text.ts";
import { howToGoOn } from "../views/next-step.ts";
import { nextStepOf, runFacts } from "../views/run-facts.ts";
import type { RunSource } from "../views/run-source.ts";
import { inspection, marker } from "../views/transcript.ts";
import { readTranscript, transcriptFile } from "../views/turn-files.ts";
import { caller, printJson, say } from "./output.ts";

interface OpenTurn {
  source: RunSource;
  row: TaskState;
  number: number;
  /** The turn is in progress, and another machine's engine is recording it. */
  isElsewhere: boolean;
}

export async function tail(
  run: string,
  id: string,
  flags: { onlyText?: boolean; turn?: number; json?: boolean },
): Promise<void> {
  const turn = await openTurn(run, id, flags.turn);
  if (turn.isElsewhere) throw noTranscript(run, turn.row);
  const { mask } = turn.source;
  let isRead = true;
  process.stdout.once("error", () => (isRead = false));
  let isMidLine = false;
  const write = (text: string) => {
    process.stdout.write(text);
    isMidLine = text ? !text.endsWith("\n") : isMidLine;
  };
  let lastKind: TranscriptLine["kind"] | undefined;
  for await (const lines of transcriptOf(turn)) {
    for (const line of lines) {
      const isText = line.kind === "text" || line.kind === "thinking";
      if (isMidLine && line.kind !== lastKind) write("\n");
      lastKind = line.kind;
      if (flags.onlyText && !isText) continue;
      if (flags.json) write(`${stringifyMasked(line, mask)}\n`);
      else if (isText) write(printable(mask(line.text)));
      else if (line.tool || line.text.trim()) say(marker(line, mask));
    }
    if (!isRead) return;
  }
  if (isMidLine) write("\n");
}

export async function inspect(run: string, id: string, flags: { timeoutSec: number }): Promise<void> {
  const turn = await openTurn(run, id);
  const startedAt = Date.now();
  const batches: TranscriptLine[][] = [];
  for await (const lines of turn.isElsewhere ? [] : transcriptOf(turn)) {
    batches.push(lines);
    if (Date.now() - startedAt >= flags.timeoutSec * 1000) break;
  }
  const now = Date.now();
  const { workspace, tree, mask } = turn.source;
  const { isLive } = runFacts(workspace, tree);
  const facts = { now, isLive, isElsewhere: turn.isElsewhere, drainedMs: now - startedAt, mask };
  printJson(inspection(tree, turn.row, batches.flat(), facts));
}

async function openTurn(run: string, id: string, asked?: number): Promise<OpenTurn> {
  const source = await openSource(caller, run);
  const { workspace, tree } = source;
  const row = await findTask(tree, workspace, id);
  const number = asked ?? row.turns;
  const refuse = (cause: string, next: string) => new UserError(`${id} ${cause}.`, next, EXIT.failed);
  if (row.turns === 0 && row.agentId === null)
    throw refuse(`has had no turn yet; it is ${stateWord(row)}`, "`orchestrate watch` shows when it starts.");
  if (number > row.turns) throw refuse(`has had only ${plural(row.turns, "turn")}`, "Leave out --turn for the latest.");
  if (!existsSync(workspace.turnFolder(row.name, number)) && row.turn?.number !== number) throw noTranscript(run, row);
  return { source, row, number, isElsewhere: copyFacts(workspace) !== null };
}

function noTranscript(run: string, { name, agent, turn }: TaskState): UserError {
  const command = turn
    ? `watch ${shellWord(run)}\` follows the run`
    : `handoff ${shellWord(run)} ${name}\` prints its final message`;
  return new UserError(
    `${name} has no transcript here: transcripts stay under logs/ on the machine whose engine takes the turn.`,
    agent?.url ? `Its agent is at ${agent.url}` : `\`orchestrate ${command}.`,
    EXIT.failed,
  );
}

/** From its first line until the turn ends. A step may hold no lines. */
async function* transcriptOf({ source, row, number }: OpenTurn): AsyncGenerator<TranscriptLine[]> {
  const { workspace } = source;
  let from = 0;
  for await (const { isLive } of tailRun(caller, source)) {
    // Read after the journal, so that a turn seen to have ended is read whole.
    const { lines, bytes } = readTranscript(transcriptFile(workspace, row.name, number), from);
    from = bytes;
    yield lines;
    if (row.turn?.number !== number) return;
    if (isLive) continue;
    const next = howToGoOn(nextStepOf(source, caller.cwd, { isLive }));
    return say(`The turn has not ended, but no engine here is recording it.\n${next}`);
  }
}
