// What `tail` and `inspect` make of a turn's transcript.
import prettyMs from "pretty-ms";
import type { TaskState } from "../model/schemas/state.ts";
import { stateWord, type Tree } from "../model/tree.ts";
import type { TranscriptLine } from "../store/turn-log.ts";
import { stringifyMasked, type Mask } from "../util/secrets.ts";
import { oneLine, printable } from "../util/text.ts";
import { engineWork, type Moment } from "./steps.ts";

const RECENT_MS = 5 * 60_000;
const SNIPPET_CHARS = 500;
const PAYLOAD_CHARS = 1000;
const SENSITIVE_KEY = /token|secret|password|api[-_]?key|authorization/i;

type Tool = NonNullable<TranscriptLine["tool"]>;

/** What a call is about: its title if the agent gave one, else its first argument in words, such as a path or a command. */
export function toolDetail({ text, tool }: TranscriptLine): string {
  const isTitled = text !== "" && text !== tool?.name;
  const args = typeof tool?.args === "object" ? Object.entries(tool.args ?? {}) : [];
  const [, first = ""] = args.find(([key, value]) => typeof value === "string" && !SENSITIVE_KEY.test(key)) ?? [];
  return (isTitled ? text : String(first)).replace(/\s+/g, " ");
}

/** The line that stands for a tool call or for what the agent's program reported. */
export function marker(line: TranscriptLine, mask: Mask): string {
  const { kind, text, tool } = line;
  if (kind !== "tool") return mask(text).trimEnd().replace(/^/gm, "[status] ");
  return oneLine(mask(`[tool ${tool?.name ?? ""} ${tool?.status ?? ""}] ${toolDetail(line)}`), 300);
}

interface InspectionFacts extends Moment {
  isElsewhere: boolean;
  drainedMs: number;
  mask: Mask;
}

/** Where the task stands, which is all that there is to say while its agent is silent. */
function standing(tree: Tree, row: TaskState, lines: readonly TranscriptLine[], facts: InspectionFacts): string {
  const since = (at: string) => prettyMs(Math.max(facts.now - Date.parse(at), 1000), { secondsDecimalDigits: 0 });
  const work = engineWork(tree, row, facts);
  if (work || !row.turn?.agentStartedAt) return `${row.name} is ${stateWord(row)}${work && `: ${work}`}.`;
  const began = `${row.name} began its turn ${row.turn.number} ${since(row.turn.agentStartedAt)} ago`;
  if (!facts.isLive) return `${began}, but the run's engine is gone.`;
  if (facts.isElsewhere) return `${began}. Its transcript is on the machine of the run's engine.`;
  const last = lines.at(-1);
  return last
    ? `${began}, and was last heard from ${since(last.at)} ago.`
    : `${began}, and has said nothing yet. Some agents speak only at the end.`;
}

export function inspection(tree: Tree, row: TaskState, lines: readonly TranscriptLine[], facts: InspectionFacts) {
  const text = facts.mask(printable(lines.flatMap((line) => (line.kind === "text" ? line.text : [])).join("")));
  // A call is reported when it starts and again when it ends.
  const calls = new Map<string, { at: string; tool: Tool }>();
  for (const { at, tool } of lines) {
    if (!tool) continue;
    const earlier = calls.get(tool.id);
    calls.delete(tool.id);
    calls.set(tool.id, { at, tool: { ...earlier?.tool, ...tool } });
  }
  const all = [...calls.values()];
  const last = all.at(-1);
  return {
    task: row.name,
    summary: facts.mask(standing(tree, row, lines, facts)),
    url: row.agent?.url ?? null,
    agentId: row.agentId,
    runId: row.runId,
    drainedMs: facts.drainedMs,
    streamed_messages: text ? [text] : [],
    tool_calls_total: all.length,
    tool_calls_last_5min: all.filter(({ at }) => facts.now - Date.parse(at) <= RECENT_MS).length,
    last_assistant_text_snippet: text.slice(-SNIPPET_CHARS).replace(/^\p{Cs}/u, ""),
    last_tool_call: last ? describeCall(last.tool, facts.mask) : null,
  };
}

function describeCall({ id, name, status, args, result }: Tool, mask: Mask) {
  let truncated = false;
  const cut = (text: string, maxChars: number) => {
    truncated ||= text.length > maxChars;
    return text.slice(0, maxChars).replace(/\p{Cs}$/u, "");
  };
  const redacted = (value: unknown): unknown =>
    JSON.parse(JSON.stringify(value, (key, item: unknown) => (SENSITIVE_KEY.test(key) ? "[redacted]" : item)));
  const parts = Object.entries({ args, result }).filter(([, value]) => value !== undefined);
  const shown = (value: unknown) => cut(mask(stringifyMasked(redacted(value), mask)), SNIPPET_CHARS);
  const fields = parts.map(([key, value]) => `"${key}":${shown(value)}`);
  const snippet = cut(`{${fields.join(",")}}`, PAYLOAD_CHARS);
  return {
    type: "tool_call",
    name,
    status,
    call_id: id,
    payload_keys: parts.map(([key]) => key),
    payload_snippet: snippet,
    truncated,
  };
}
