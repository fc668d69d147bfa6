// An agent's Markdown in Slack's markup. What comes out is not yet escaped, and has no link that hides its address.
import MarkdownIt from "markdown-it";
import slackify from "slackify-markdown";

/** The converter drops what looks like HTML, and escapes only some of the rest. So it is shown neither. */
const [ANGLE, AMPERSAND] = ["\uE000", "\uE001"];

const parser = new MarkdownIt();

export function slackMarkup(markdown: string): string {
  const hidden = tablesAsLists(markdown)
    .replaceAll("<", ANGLE)
    .replace(/&(?=#?\w+;)/g, AMPERSAND);
  let converted = hidden;
  try {
    converted = slackify(hidden);
  } catch {
    // It throws on an address with a lone `%`. The text is then shown as it was written.
  }
  return converted
    .replace(/<([^|<>]*)\|?([^<>]*)>/g, (_link, url: string, label: string) => spelledOut(url, label))
    .replaceAll("&gt;", ">")
    .replaceAll("&amp;", "&")
    .replace(/\uE000|%EE%80%80/g, "<")
    .replace(/\uE001|%EE%80%81/g, "&")
    .replace(/^( *(?:•|\d+\.)) +/gm, "$1 ")
    .trim();
}

export function spelledOut(url: string, label: string): string {
  if (url === `mailto:${label}`) return label;
  return label && !url.includes(label) ? `${label} (${url})` : url;
}

/** Slack's markup has no tables, and columns of spaces fall apart on a phone. */
function tablesAsLists(markdown: string): string {
  const lines = markdown.split("\n");
  const tokens = parser.parse(markdown, {});
  for (const [start, { type, map }] of [...tokens.entries()].reverse()) {
    if (type !== "table_open" || !map) continue;
    const rows: string[][] = [];
    for (const token of tokens.slice(start)) {
      if (token.type === "table_close") break;
      if (token.type === "tr_open") rows.push([]);
      if (token.type === "inline") rows.at(-1)?.push(token.content);
    }
    const [heads = [], ...body] = rows;
    const labelled = (cell: string, column: number) => (cell ? (heads[column] ? `${heads[column]}: ` : "") + cell : []);
    const items = body.map((cells) => `- ${cells.flatMap(labelled).join(" · ")}`);
    lines.splice(map[0], map[1] - map[0], "", ...items, "");
  }
  return lines.join("\n");
}
