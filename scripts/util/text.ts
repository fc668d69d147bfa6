import { stripVTControlCharacters } from "node:util";

// Cuts fall between words where they can, since no mask would know half a secret. Compact JSON has no
// spaces, so there they fall at a quotation mark.
const MAX_WORD_CHARS = 300;
const BROKEN_LAST_WORD = /(?<=[^!-~])[!-~]+(?=[!-~]$)|(?<=")[!#-~]+(?=[!#-~]$)/;
const BROKEN_FIRST_WORD = /(?<=^[!-~])[!-~]+(?=[^!-~].)|(?<=^[!#-~])[!#-~]+(?=".)/s;

/** The first `chars` of `text`, less a word or a character that this would break. */
export function startOf(text: string, chars: number): string {
  const reach = Math.min(MAX_WORD_CHARS, chars);
  const broken = BROKEN_LAST_WORD.exec(text.slice(chars - reach, chars + 1).padEnd(reach + 1))?.[0] ?? "";
  return text.slice(0, chars - broken.length).replace(/\p{Cs}$/u, "");
}

/** The last `chars` of `text`, less a word or a character that this would break. */
export function endOf(text: string, chars: number): string {
  const from = text.length - chars;
  if (from <= 0) return text;
  const broken = BROKEN_FIRST_WORD.exec(text.slice(from - 1, from + MAX_WORD_CHARS))?.[0] ?? "";
  return text.slice(from + broken.length).replace(/^\p{Cs}/u, "");
}

export function keepStart(text: string, maxChars: number): string {
  return text.length <= maxChars ? text : `${startOf(text, maxChars)}…`;
}

export function keepEnd(text: string, maxChars: number): string {
  return text.length <= maxChars ? text : `…${endOf(text, maxChars)}`;
}

export function withMiddleCut(start: string, end: string, wholeChars: number): string {
  return `${start}\n\n[${wholeChars - start.length - end.length} characters cut]\n\n${end}`;
}

export function keepBothEnds(text: string, maxChars: number): string {
  if (text.length <= maxChars) return text;
  const half = Math.floor(maxChars / 2);
  return withMiddleCut(startOf(text, half), endOf(text, half), text.length);
}

/** Drops whatever could move a terminal's cursor, change its state or reorder a line. */
export function printable(text: string): string {
  return stripVTControlCharacters(text).replace(/[^\P{Cc}\n\t]|[\u202a-\u202e\u2066-\u2069]/gu, "");
}

export function oneLine(text: string, maxChars = 200): string {
  const start = printable(text.trimStart().slice(0, maxChars * 20));
  return keepStart(start.replace(/\s+/g, " ").trim(), maxChars);
}

/** For a program's output, whose cause is as a rule at its end. */
export function oneLineWithEnd(text: string, maxChars: number): string {
  const line = printable(text).replace(/\s+/g, " ").trim();
  if (line.length <= maxChars) return line;
  return `${keepStart(line, Math.floor(maxChars / 4))} ${endOf(line, Math.floor(maxChars * 0.75)).trimStart()}`;
}

/** A Markdown code block that nothing in `text` can close. */
export function fenced(text: string, language = ""): string {
  const longest = (text.match(/`+/g) ?? []).reduce((most, run) => Math.max(most, run.length), 2);
  const fence = "`".repeat(longest + 1);
  return `${fence}${language}\n${text.trimEnd()}\n${fence}`;
}

export function plural(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? "" : "s"}`;
}

export function listSome(items: readonly string[], most = 20): string {
  const more = items.length > most ? ` and ${items.length - most} more` : "";
  return items.slice(0, most).join(", ") + more;
}

/** One word of a command that a person will paste into a shell. */
export function shellWord(word: string): string {
  return /^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;
}
