// Turns anyone's text into Slack text that pings nobody, hides no link and holds no secret.
import type { types } from "@slack/bolt";
import type { Mask } from "../util/secrets.ts";
import { keepStart, printable } from "../util/text.ts";
import { slackMarkup, spelledOut } from "./markdown.ts";

export interface Message {
  text: string;
  /** Further sections, which Slack may fold away. */
  more?: string[];
  buttons?: types.Button[];
  /** Whom Slack shows as the author. */
  username?: string;
}

/** The most that one section holds. */
export const MAX_CHARS = 3000;
const MAX_QUOTED_LINES = 40;
const FENCE = "```";

function escape(text: string, maxChars: number): string {
  const escaped = text
    .replaceAll("&", "&amp;")
    .replaceAll("<", "&lt;")
    .replaceAll(">", "&gt;")
    // An upload's caption has no switch that turns bare mentions off.
    .replace(/@(?=here|channel|everyone)/gi, "@\u200b");
  return keepStart(escaped, maxChars).replace(/&\w*…$/, "…");
}

/** Slack cannot quote a block of code, so that goes without `prefix`. Only a line of its own opens or closes one. */
function laidOut(text: string, prefix: string): string {
  const all = text.split("\n").filter((line) => line.trim());
  let isCode = false;
  const lines = all.slice(0, MAX_QUOTED_LINES).map((line) => {
    if (line.trim() !== FENCE) return (isCode ? "" : prefix) + line.replace(/`{3,}/g, "'''");
    isCode = !isCode;
    return FENCE;
  });
  return joinLines(...lines, isCode && FENCE, all.length > MAX_QUOTED_LINES && `${prefix}…`);
}

/** Secrets are masked before the cut, since half of one would no longer be recognised. */
export function writerFor(mask: Mask) {
  const clean = (text: string) => mask(printable(text)).trim();
  const marked = (text: string, maxChars: number, prefix: string) =>
    laidOut(escape(clean(slackMarkup(keepStart(clean(text), 2 * maxChars))), maxChars), prefix);
  return {
    line: (text: string, maxChars = 300) => escape(clean(text).replace(/\s+/g, " "), maxChars),
    /** Markdown, as one line. */
    prose: (text: string, maxChars: number) => marked(text, maxChars, "").replaceAll(FENCE, "").replace(/\s+/g, " "),
    markdown: (text: string, maxChars: number) => marked(text, maxChars, ""),
    /** Markdown that is set off, so that it cannot pass for the engine's own words. */
    quote: (text: string, maxChars: number) => marked(text, maxChars, "> "),
    /** Slack has no way to escape `*`, `_` or `~` but a block of code, which a backtick could end. */
    block: (text: string, maxChars: number) => `\`\`\`\n${escape(clean(text).replaceAll("`", "'"), maxChars)}\n\`\`\``,
    username: (text: string) => keepStart(clean(text).replace(/[\s<>]+/g, " "), 79),
  };
}

export type Writer = ReturnType<typeof writerFor>;

export const joinLines = (...lines: (string | false | null | undefined)[]): string => lines.filter(Boolean).join("\n");

export const dotted = (...parts: (string | false | null | undefined)[]): string => parts.filter(Boolean).join(" · ");

/** With no label, it shows its address. */
export const linkTo = (url: string | null | undefined, label?: string): string =>
  url && /^https?:\/\/[^\s<>|]{1,400}$/.test(url) ? `<${escape(url, MAX_CHARS)}${label ? `|${label}` : ""}>` : "";

export const mention = (userId: string | null | undefined): string => (userId ? `<@${userId}> ` : "");

/** Each reader sees it in their own time zone. */
export const localTime = (ms: number): string =>
  `<!date^${Math.floor(ms / 1000)}^{date_short_pretty} {time}|${new Date(ms).toISOString().slice(0, 16).replace("T", " ")} UTC>`;

/** The record names a member with their id, since anyone can take any name. A reader needs only the name. */
export const withoutIds = (text: string): string => text.replace(/ \([UW][A-Z\d]{4,}\)/g, "");

/** What a person typed, from the form in which Slack delivers it. */
export function fromSlack(text: string): string {
  return text
    .replace(/<((?:https?|mailto):[^<>|]*)\|?([^<>]*)>/g, (_all, url: string, label: string) => spelledOut(url, label))
    .replace(/<([@#])(\w+)\|?([^<>]*)>/g, (_all, sign: string, id: string, name: string) => sign + (name || id))
    .replaceAll("&lt;", "<")
    .replaceAll("&gt;", ">")
    .replaceAll("&amp;", "&")
    .trim();
}

const fitted = (text: string) => keepStart(text, MAX_CHARS - 1).replace(/(&\w*|<[^>]*)…$/, "…");

/** The arguments that a post and an edit share. `text` is what a notification shows. */
export function contentOf({ text, more = [], buttons = [] }: Message) {
  const sections = [text, ...more].filter(Boolean);
  const blocks: types.KnownBlock[] = sections.map((section, index) => ({
    type: "section",
    text: { type: "mrkdwn", text: fitted(section), verbatim: true },
    ...(index === 0 && { expand: true }),
  }));
  if (buttons.length > 0) blocks.push({ type: "actions", elements: buttons });
  return { text: fitted(sections.join("\n")), blocks, parse: "none" as const };
}
