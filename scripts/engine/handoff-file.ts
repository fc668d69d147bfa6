// The files under handoffs/, in the shapes that users of Cursor's plugin know.
import { ADVICE, failureModeOf, type Failure } from "../model/failure.ts";
import type { Claim, TaskState } from "../model/schemas/state.ts";
import type { Tree } from "../model/tree.ts";
import { BOUNDS } from "../util/bounds.ts";
import { fenced, keepBothEnds, keepEnd, oneLine, oneLineWithEnd } from "../util/text.ts";

function header(title: string, row: TaskState, fields: Record<string, string>): string {
  const all = { task: row.name, branch: row.branch, agentId: row.agentId, runId: row.runId, ...fields };
  const lines = Object.entries(all).map(([key, value]) => `${key}: ${value ?? "(none)"}`);
  return `<!-- orchestrate ${title}\n${lines.join("\n")}\n-->\n\n`;
}

export function handoffFile(row: TaskState, message: string, at: string): string {
  const body = message.trim() || "_(empty final message)_";
  return `${header("handoff", row, { resultStatus: "finished", finishedAt: at })}${body}\n`;
}

const EARLIER = "\n\n---\n\nEarlier in this task; where they differ, the text above holds:\n\n";
const MAX_REPAIRS = 4;
const MAX_REPAIR_CHARS = 4000;

/** A repair's message on top of the handoff so far. The first, which tells of the work, stays; old repairs give way. */
export function withRepair(handoff: string, message: string): string {
  const latest = message.trim();
  const earlier = handoff.split(EARLIER).filter((part) => !latest.includes(part));
  const first = earlier.pop();
  if (first === undefined) return latest;
  const repairs = earlier.slice(0, MAX_REPAIRS).map((part) => keepBothEnds(part, MAX_REPAIR_CHARS));
  // With room for the rules between them, and the notes of what was cut.
  const room = BOUNDS.handoffChars - (MAX_REPAIRS + 1) * MAX_REPAIR_CHARS;
  const top = keepBothEnds(latest, Math.max(room / 2, room - first.length));
  return [top, ...repairs, keepBothEnds(first, room - top.length)].filter(Boolean).join(EARLIER);
}

/** The same for what the two claim. */
export function claimWithRepair(earlier: Claim, latest: Claim): Claim {
  const both = (before: string, now: string) =>
    now.includes(before) ? now : keepBothEnds([before, now].filter(Boolean).join("\n\nThen: "), MAX_REPAIR_CHARS);
  const restated = new Set(latest.measurements.map(({ name }) => name));
  return {
    ...earlier,
    ...latest,
    verification: latest.verification ?? earlier.verification,
    measurements: [...earlier.measurements.filter(({ name }) => !restated.has(name)), ...latest.measurements],
    summary: both(earlier.summary, latest.summary),
    findings: both(earlier.findings, latest.findings),
    risks: both(earlier.risks, latest.risks),
  };
}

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
SDK error: ${oneLineWithEnd(failure.detail, 500)}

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
