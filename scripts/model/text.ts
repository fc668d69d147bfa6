import { stripVTControlCharacters } from "node:util";

export function keepStart(text: string, maxChars: number): string {
  return text.length <= maxChars ? text : `${text.slice(0, maxChars).replace(/\p{Cs}$/u, "")}…`;
}

export function keepEnd(text: string, maxChars: number): string {
  return text.length <= maxChars ? text : `…${text.slice(-maxChars).replace(/^\p{Cs}/u, "")}`;
}

export function keepBothEnds(text: string, maxChars: number): string {
  if (text.length <= maxChars) return text;
  const half = Math.floor(maxChars / 2);
  return `${keepStart(text, half)}\n\n[${text.length - 2 * half} characters cut]\n\n${keepEnd(text, half)}`;
}

/** Drops whatever could move a terminal's cursor, change its state or reorder a line. */
export function printable(text: string): string {
  return stripVTControlCharacters(text).replace(/[^\P{Cc}\n\t]|[\u202a-\u202e\u2066-\u2069]/gu, "");
}

export function oneLine(text: string, maxChars = 200): string {
  const start = printable(text.trimStart().slice(0, maxChars * 20));
  return keepStart(start.replace(/\s+/g, " ").trim(), maxChars);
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
