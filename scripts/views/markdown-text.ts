// Puts people's and agents' text into Markdown. On GitHub it then makes no tag, image, heading or disguised link,
// pings nobody, and neither links nor closes an issue.
import MarkdownIt from "markdown-it";
import { fenced } from "../util/text.ts";

const CODE_SPAN = /((?<!`)`[^`\n]+`(?!`))/;
/** The first part of a mention, or of any of the ways to name an issue. */
const SUMMONS = /@(?=\w)|#(?=\d)|GH-(?=\d)|https?:(?=\/\/\S{1,300}\/(?:issues|pull)\/\d)/gi;
/** Blocks that GitHub draws or offers to commit, where others are only shown. */
const ACTIVE_BLOCKS = /^(mermaid|geojson|topojson|stl|math|suggestion)$/i;
/** A long line of brackets or stars takes seconds to parse. */
const MAX_LINE_CHARS = 5000;

/** For a place that is no Markdown, such as a title. A space of no width breaks each mention and each issue's name. */
export const defused = (text: string): string => text.replace(SUMMONS, "$&\u200b");

// GitHub takes a backslash after a web address for a part of it, so one could not be trusted to disarm a tag.
const escape = (text: string) =>
  defused(text)
    .replace(/[\\`*[\]>&~|$]|(?<![\p{L}\p{N}])_|_(?![\p{L}\p{N}])/gu, "\\$&")
    .replaceAll("<", "&lt;")
    .replaceAll("\u200b", "&#8203;");

/** It would take the backtick that opens the code too. */
const withCode = (before: string, code: string) =>
  /:\/\/|www\./i.test(before.split(/[ \n]/).at(-1) ?? "") ? `${before} ${code}` : before + code;

/** One line. Code between backticks stays code. */
export const inline = (text: string): string =>
  text
    .replace(/\s+/g, " ")
    .split(CODE_SPAN)
    .reduce((line, part, index) => (index % 2 === 1 ? withCode(line, part) : line + escape(part)), "")
    .replace(/^ ?((?:(?:[-+]|\d+[.)]) )*)(#|[-=+]+(?= ?$))/, "$1\\$2");

/** One line as code, whatever backticks it holds. */
export function codeSpan(text: string): string {
  const fence = "`".repeat(Math.max(0, ...(text.match(/`+/g) ?? []).map(({ length }) => length)) + 1);
  return fence.length > 1 ? `${fence} ${text} ${fence}` : fence + text + fence;
}

/** For a table, where a bar ends the cell even in code. */
export const cell = (text: string): string => inline(text).replace(/(?<!\\)\|/g, "\\|");

export const table = (heads: readonly string[], rows: readonly (readonly string[])[]): string =>
  [heads, heads.map(() => "---"), ...rows].map((cells) => `| ${cells.join(" | ")} |`).join("\n");

const parser = new MarkdownIt();
type Token = ReturnType<typeof parser.parse>[number];

interface Block {
  token: Token;
  children: Block[];
}

/**
 * Keeps the text's paragraphs, emphasis, lists, tables and code, and shows its headings in bold. It is parsed and
 * written anew, so whatever is not one of those comes out as plain text.
 */
export function prose(text: string): string {
  const lines = text.split("\n").map((line) => line.slice(0, MAX_LINE_CHARS));
  const open: Block[][] = [[]];
  for (const token of parser.parse(lines.join("\n"), {})) {
    const children: Block[] = [];
    if (token.nesting < 0) open.pop();
    else open.at(-1)?.push({ token, children });
    if (token.nesting > 0) open.push(children);
  }
  return writeBlocks(open[0] ?? []);
}

export const quoted = (text: string): string => quote(prose(text));

const quote = (markdown: string) => markdown.replace(/^(?=(.?))/gm, (_, first) => (first ? "> " : ">"));

const writeBlocks = (blocks: readonly Block[], gap = "\n\n"): string =>
  blocks.map(writeBlock).filter(Boolean).join(gap);

function writeBlock({ token, children }: Block): string {
  switch (token.type) {
    case "paragraph_open":
      // None of its lines may pass for the start of another block.
      return writeLine(children).replace(/^ *(\d*)([-+=:#]|(?<=\d)[.)](?= |$))/gm, "$1\\$2");
    case "heading_open":
      return writeLine(children, { isBold: true }).replace(/^.+$/s, (words) => `**${words.replaceAll("\n", " ")}**`);
    case "blockquote_open":
      return quote(writeBlocks(children));
    case "bullet_list_open":
    case "ordered_list_open":
      return children.map((item, index) => writeItem(item, token, index)).join("\n");
    case "table_open":
      return writeTable(children.flatMap((part) => part.children));
    case "fence":
    case "code_block":
      return fenced(token.content, /^\w[\w-]*$/.test(token.info) && !ACTIVE_BLOCKS.test(token.info) ? token.info : "");
    default:
      return "";
  }
}

function writeItem({ children }: Block, list: Token, index: number): string {
  const bullet = list.tag === "ol" ? `${(Number(list.attrGet("start") ?? 1) + index) % 1e9}. ` : "- ";
  const isTight = children.length === 2 && children[0]?.token.hidden && children[1]?.token.tag === "ul";
  return bullet + writeBlocks(children, isTight ? "\n" : "\n\n").replace(/\n(?=.)/g, `\n${" ".repeat(bullet.length)}`);
}

function writeTable([head, ...rows]: Block[]): string {
  const cells = ({ children }: Block) => children.map((one) => writeLine(one.children, { isCell: true }));
  const rule = ({ token }: Block) =>
    ({ "text-align:right": "--:", "text-align:center": ":-:" })[String(token.attrGet("style"))] ?? "---";
  if (!head) return "";
  return [cells(head), head.children.map(rule), ...rows.map(cells)].map((row) => `| ${row.join(" | ")} |`).join("\n");
}

const EMPHASIS: Record<string, string> = { strong: "**", em: "*", s: "~~" };

/** A link shows its address, and an image its description. */
function writeLine([block]: readonly Block[], { isCell = false, isBold = false } = {}): string {
  let line = "";
  // Escaped only once it is whole, since two pieces could make a mention between them.
  let plain = "";
  let address = "";
  const takePlain = () => {
    const taken = escape(plain.replace(/\s+/g, " "));
    plain = "";
    return taken;
  };
  for (const token of block?.token.children ?? []) {
    const { type, tag, content } = token;
    if (type === "text" || type === "image") plain += content;
    else if (type === "link_open") address = String(token.attrGet("href"));
    else if (type === "link_close") plain += plain.endsWith(address) ? "" : ` (${address})`;
    else if (type.endsWith("break")) line += `${takePlain()}\n`;
    else if (type === "code_inline")
      line = withCode(line + takePlain(), codeSpan(isCell ? content.replaceAll("|", "\\|") : content));
    else if (!isBold || tag !== "strong") line += takePlain() + (EMPHASIS[tag] ?? "");
  }
  return (line + takePlain()).trim();
}
