// The commit message that an agent proposes in its handoff.
import { printable, startOf } from "../util/text.ts";

/** Names the run in each commit that it ships. */
export const RUN_TRAILER = "Orchestrate-Run";

const HEADING = /^(?:#{1,6}[ \t]+[*_]*|\*\*)(?:proposed )?commit message\b[*_: \t]*(.*)$|^commit message:[ \t]*(.*)$/i;
const NEXT_HEADING = /^(?:#{1,6}[ \t]+\S|\*\*[^*]+\*\*:?\s*$|---+\s*$|(?:```+|~~~+)\s*$)/;
const NO_MESSAGE = /^(?:<.*>|[(*_]*(?:none|n\/a|nothing|no (?:commit|changes?))\b[^:]*)$/i;
const MAX_CHARS = 4000;

/** `rest` is the handoff less that section, whose lines may look like a handoff's own: `status: show the cost`. */
export function splitCommitMessage(handoff: string): { message: string | null; rest: string } {
  const lines = handoff.split(/\r\n?|\n/);
  const at = lines.findLastIndex((line) => HEADING.test(line));
  if (at < 0) return { message: null, rest: handoff };
  const [, afterHeading, afterLabel] = HEADING.exec(lines[at] ?? "") ?? [];
  const inline = (afterHeading ?? afterLabel ?? "").replace(/^\(.*\)$/, "");
  const after = (from: number, isEnd: (line: string) => boolean) => {
    const end = lines.findIndex((line, index) => index > from && isEnd(line));
    return end < 0 ? lines.length : end;
  };
  const first = after(at, (line) => line.trim() !== "");
  const fence = !inline && /^(```+|~~~+)/.exec(lines[first] ?? "")?.[1];
  const end = fence ? after(first, (line) => line.trim() === fence) : after(at, (line) => NEXT_HEADING.test(line));
  const body = fence ? lines.slice(first + 1, end) : [inline, ...lines.slice(at + 1, end)];
  const rest = [...lines.slice(0, at), ...lines.slice(fence ? end + 1 : end)].join("\n").trimEnd();
  const message = plainMessage(body.join("\n"));
  return { message: message && !NO_MESSAGE.test(message) ? message : null, rest };
}

/** As git would store it: a subject, a blank line and a body, with none of the marks that agents put around them. */
function plainMessage(text: string): string {
  const lines = printable(startOf(text, MAX_CHARS)).trim().split("\n");
  const indent = Math.min(...text.split("\n").flatMap((line) => (line.trim() ? line.search(/\S/) : [])));
  const isQuoted = lines.every((line) => line.startsWith(">"));
  const [subject = "", ...body] = lines.map((line) => line.replace(isQuoted ? /^> ?/ : RegExp(`^ {0,${indent}}`), ""));
  const bare = subject.trim().replace(/^(`|\*\*|")((?:(?!\1).)+)\1$/, "$2");
  return `${bare}\n\n${body.map((line) => line.trimEnd()).join("\n")}`.replace(/\n{3,}/g, "\n\n").trim();
}

/** Only the user can vouch for a commit, or keep CI from running on it. */
export const withoutClaims = (message: string): string =>
  message
    .replace(/^(?:(?:signed-off|reviewed|acked|tested|approved)-by|orchestrate-run|skip-checks)\s*:.*\n?/gim, "")
    .replace(/ ?\[(?:(?:skip|no)[ -](?:ci|actions)|(?:ci|actions)[ -]skip)\]/gi, "")
    .trim();
