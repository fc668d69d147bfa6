// Puts people's and agents' text into Markdown, so that it makes no tag, link, image, heading or mention there.
import { fenced } from "../util/text.ts";

const CODE_SPAN = /((?<!`)`[^`\n]+`(?!`))/;
const CODE_BLOCK = /^```[\w-]*\n([^]*?)\n```$/m;

const escape = (text: string) =>
  text.replace(/[\\`*[\]<>&~|$]|(?<![\p{L}\p{N}])_|_(?![\p{L}\p{N}])/gu, "\\$&").replace(/@(?=\w)/g, "@&#8203;");

/** One line. Code between backticks stays code. */
export const inline = (text: string): string =>
  text
    .replace(/\s+/g, " ")
    .split(CODE_SPAN)
    .map((part, index) => (index % 2 === 1 ? part : escape(part)))
    .join("")
    .replace(/^ ?(#|[-=+]+(?= ?$))/, "\\$1");

/** One line as code, whatever backticks it holds. */
export function codeSpan(text: string): string {
  const fence = "`".repeat(Math.max(0, ...(text.match(/`+/g) ?? []).map(({ length }) => length)) + 1);
  return fence.length > 1 ? `${fence} ${text} ${fence}` : fence + text + fence;
}

/** For a table, where a bar ends the cell even in code. */
export const cell = (text: string): string => inline(text).replace(/(?<!\\)\|/g, "\\|");

export const table = (heads: readonly string[], rows: readonly (readonly string[])[]): string =>
  [heads, heads.map(() => "---"), ...rows].map((cells) => `| ${cells.join(" | ")} |`).join("\n");

/** A quotation that keeps the text's paragraphs, lists and code, and shows its headings in bold. */
export function quoted(text: string): string {
  const prose = (line: string) => {
    const [, heading] = /^#{1,6} +(\S.*)/.exec(line) ?? [];
    if (heading) return `\n**${inline(heading.trim())}**\n`;
    return inline(line.trim().replace(/^\* /, "- "));
  };
  return text
    .split(CODE_BLOCK)
    .map((part, index) => (index % 2 === 1 ? fenced(part) : part.split("\n").map(prose).join("\n").trim()))
    .join("\n\n")
    .replace(/\n{3,}/g, "\n\n")
    .trim()
    .replace(/^/gm, "> ")
    .replace(/ +$/gm, "");
}
