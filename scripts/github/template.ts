// Fits a description into a repository's template for pull requests, and keeps it current without undoing people's edits.
import MarkdownIt from "markdown-it";

export interface Description {
  /** These two are written once, and are then the author's to edit. */
  what: string;
  why: string;
  /** These are the engine's, and follow the branch. */
  grade: string;
  ran: string;
  details: string;
}

const KEPT_CURRENT = ["grade", "ran", "details"] as const;

/** Each part's own heading, and the template's headings that ask for it. The first that fits a heading takes it. */
const PLACES = [
  ["ran", "What was run", /\b(test(s|ed|ing)?|verif\w+|validat\w+|QA)\b/i],
  ["what", "What", /\b(what|summary|descri\w+|overview|changes|solution)\b/i],
  ["why", "Why", /\b(why|motivation|context|background|purpose|problem|rationale)\b/i],
] as const;
const ASKS_FOR_TICKS = /\b(check ?list|(types?|kinds?) of|breaking)\b/i;

/** GitHub looks in these folders, in this order, and takes the name in any case. */
export const TEMPLATE_FOLDERS = [".github/", "", "docs/"];

export function templateAmong(paths: readonly string[]): string | undefined {
  const isIn = (folder: string) => (path: string) =>
    path.startsWith(folder) && /^pull_request_template(\.md|\.txt)?$/i.test(path.slice(folder.length));
  return TEMPLATE_FOLDERS.map((folder) => paths.find(isIn(folder))).find(Boolean);
}

/** A block of code could hold one of the marks. */
const unmarked = (text: string) => text.replace(/<!--(?= \/?orchestrate)/g, "<!-\u200b-");

const marked = (name: string, text: string) =>
  `<!-- orchestrate:${name} -->\n\n${unmarked(text)}\n\n<!-- /orchestrate:${name} -->`;

/** All of the template stays, and none of its boxes is ticked. What it has no heading for gets one. */
export function fillTemplate(template: string, description: Description): string {
  const lines = template.replace(/^\uFEFF/, "").split(/\r\n?|\n/);
  const tokens = new MarkdownIt({ html: true }).parse(lines.join("\n"), {});
  const textOf = (name: keyof Description) =>
    name === "what" || name === "why" ? unmarked(description[name]) : marked(name, description[name]);

  const headings = tokens.flatMap(({ type, level, map }, index) => {
    const title = tokens[index + 1]?.content ?? "";
    const isHeading = type === "heading_open" || (type === "paragraph_open" && /^\*\*[^*\n]+\*\*:?$/.test(title));
    return isHeading && level === 0 && map ? { title, start: map[0], end: map[1] } : [];
  });
  const placed = new Map<string, number>();
  for (const [index, { title, end }] of headings.entries()) {
    const [name] = PLACES.find(([part, , asks]) => !placed.has(part) && asks.test(title)) ?? [];
    if (!name || ASKS_FOR_TICKS.test(title)) continue;
    placed.set(name, index);
    lines[end - 1] += `\n\n${textOf(name)}\n`;
  }
  const own = (part: keyof Description) =>
    PLACES.flatMap(([name, heading]) =>
      name === part && !placed.has(name) && description[name] ? `## ${heading}\n\n${textOf(name)}` : [],
    );
  // Why follows what, wherever the template has put that.
  const what = placed.get("what");
  const cut = what === undefined ? 0 : (headings[what + 1]?.start ?? lines.length);
  const [before, after] = [lines.slice(0, cut), lines.slice(cut)].map((some) => some.join("\n").trim());
  const parts = [textOf("grade"), before, ...own("what"), ...own("why"), after, ...own("ran"), textOf("details")];
  return parts.filter(Boolean).join("\n\n");
}

/** `body` with the engine's parts replaced, as far as their marks are still there. */
export function refreshed(body: string, description: Description): string {
  return KEPT_CURRENT.reduce((text, name) => {
    const part = new RegExp(`<!-- orchestrate:${name} -->[^]*?<!-- /orchestrate:${name} -->`);
    return text.replace(part, () => marked(name, description[name]));
  }, body);
}
