// The frontmatter of a Markdown file. Agents' own parsers read it line by line, so much of it is not valid YAML.
import { parseDocument } from "yaml";
import { printable } from "../util/text.ts";

export interface Entry {
  /** As the file spells it. */
  key: string;
  line: number;
  /** Everything after the colon, up to the next key. */
  text: string;
}

export interface Markdown {
  /** Null if the file has no frontmatter. */
  entries: Entry[] | null;
  body: string;
}

export interface Fault {
  line: number;
  fault: string;
}

const KEY = /^["']?([A-Za-z_][\w-]*)["']?\s*[:：=](.*)$/s;
/** Passing over this line would leave a reviewer free to edit, so it counts wherever a slip has put it. */
const READONLY = /^\s*read[-_]?only\s*[:：=]\s*(true|yes)\s*$/i;
const LINES_OF_A_HEADER = 20;

export function splitFrontmatter(text: string): Markdown | Fault {
  if (text.includes("\0")) return { line: 1, fault: "this is not UTF-8 text; save the file as UTF-8" };
  const lines = text.split(/\r\n?|\n/);
  const open = lines.findIndex((line) => line.trim());
  if (lines[open]?.trim() !== "---") {
    const isStray = (line: string, index: number) =>
      READONLY.test(line) || (index === open && /^(name|description):/.test(line));
    const stray = lines.slice(0, open + LINES_OF_A_HEADER).findIndex(isStray);
    if (stray === -1) return { entries: null, body: lines.join("\n").trim() };
    return { line: stray + 1, fault: "this key is outside the frontmatter; the file's first line must be ---" };
  }
  const close = lines.findIndex((line, index) => index > open && line.trimEnd() === lines[open]?.trimEnd());
  if (close === -1) return { line: open + 1, fault: "the frontmatter never ends; close it with a line of ---" };

  const entries: Entry[] = [];
  let margin: number | undefined;
  for (let index = open + 1; index < close; index++) {
    const line = printable(lines[index] ?? "").replace(/[\u200b\ufeff]/g, "");
    const indent = line.length - line.trimStart().length;
    const [, key, rest = ""] = KEY.exec(line.trimStart()) ?? [];
    const last = entries.at(-1);
    const isAstray = READONLY.test(line) && /^\s*[^\s|>]/.test(last?.text.split("\n")[0] ?? "");
    if (key && (indent <= (margin ??= indent) || isAstray)) entries.push({ key, line: index + 1, text: rest });
    // YAML allows only spaces as indentation.
    else if (last) last.text += `\n${line.slice(0, indent).replace(/[^ ]/g, "  ")}${line.trimStart()}`;
    else if (!/^\s*(#|$)/.test(line)) return { line: index + 1, fault: 'a line such as "key: value" is expected' };
  }
  const body = lines.slice(close + 1).join("\n");
  return { entries, body: body.trim() };
}

/** Each entry is YAML by itself, so a fault in one spoils no other. Scalars stay text: a model may be called 4.10. */
export function yamlOf({ text }: Entry): { value: unknown } | { fault: string } {
  const document = parseDocument(`value: ${text.replace(/^[^\S\n]+/, "")}`, {
    schema: "failsafe",
    prettyErrors: false,
  });
  const [error] = document.errors;
  if (error) return { fault: error.message };
  try {
    return { value: (document.toJS() as { value: unknown }).value };
  } catch (thrown) {
    // An alias with no anchor, as in `*bold*`, fails only here.
    if (thrown instanceof ReferenceError) return { fault: thrown.message };
    throw thrown;
  }
}

/** An entry that holds prose. Unless it is quoted or a block, its colons, brackets and `#` are part of it. */
export function proseOf(entry: Entry): string {
  const yaml = /^\s*["'|>]/.test(entry.text) ? yamlOf(entry) : null;
  if (yaml && "value" in yaml && typeof yaml.value === "string") return yaml.value.trim();
  const lines = entry.text.split("\n").filter((line, index) => index === 0 || !line.startsWith("#"));
  return lines
    .map((line) => line.trim())
    .join(" ")
    .trim();
}
