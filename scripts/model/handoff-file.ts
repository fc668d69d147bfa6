// The files under handoffs/, in the shapes that users of Cursor's plugin know.
import { fenced, keepEnd, oneLine } from "../util/text.ts";
import { ADVICE, failureModeOf, type Failure } from "./failure.ts";
import type { TaskState } from "./schemas/state.ts";
import type { Tree } from "./tree.ts";

function header(title: string, row: TaskState, fields: Record<string, string>): string {
  const all = { task: row.name, branch: row.branch, agentId: row.agentId, runId: row.runId, ...fields };
  const lines = Object.entries(all).map(([key, value]) => `${key}: ${value ?? "(none)"}`);
  return `<!-- orchestrate ${title}\n${lines.join("\n")}\n-->\n\n`;
}

export function handoffFile(row: TaskState, message: string, at: string): string {
  const body = message.trim() || "_(empty final message)_";
  return `${header("handoff", row, { resultStatus: "finished", finishedAt: at })}${body}\n`;
}

export const handoffBody = (file: string): string => file.replace(/^<!-- orchestrate [^]*?-->\s*/, "").trim();

/** A task may be called `build-failure`, so a sidecar gives way to a name that no task can have. */
export function sidecarName(tree: Tree, row: TaskState, kind: "failure" | "finished-no-handoff"): string {
  return tree.find(`${row.name}-${kind}`) ? `${row.name}_${kind}` : `${row.name}-${kind}`;
}

export function failureFile(
  row: TaskState,
  failure: Failure,
  turn: { at: string; lastActivityAt: string | null; lastTool: string | null },
) {
  const failureMode = failureModeOf(failure);
  const startedAt = row.turn?.startedAt ?? turn.at;
  return `${header("failure handoff", row, { failureMode, terminatedAt: turn.at })}# ${row.name} failure handoff

Status: error (the turn ended without a handoff)
Failure mode: ${failureMode}
Cloud agent: ${row.agent?.url ? row.agentId : "(none)"}
Started: ${startedAt}
Terminated: ${turn.at}
Duration: ${Date.parse(turn.at) - Date.parse(startedAt)}ms
Last activity: ${turn.lastActivityAt ?? "(none)"}
Last tool call: ${oneLine(turn.lastTool ?? "(none)")}
Branch: ${row.branch}
SDK error: ${oneLine(failure.detail, 500)}

## Suggested next steps
- ${failure.cure ?? ADVICE[failureMode]}
- Whatever it had done is saved on its branch, and a new attempt goes on from there.
`;
}

export function noHandoffFile(row: TaskState, message: string, at: string): string {
  return `${header("finished-no-handoff", row, { resultStatus: "finished", terminatedAt: at })}# ${row.name} finished without a handoff

Its last message gave no status or verdict, even after a reminder, so its work was not judged.

## Suggested next steps
- Look at its branch, then run it again by raising its \`retry\` number.

## Its last message
${fenced(keepEnd(message, 2000))}
`;
}
