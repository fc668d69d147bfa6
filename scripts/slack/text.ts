// Turns anyone's text into Slack text that pings nobody, hides no link and holds no secret.
import type { types } from "@slack/bolt";
import type { Mask } from "../util/secrets.ts";
import { keepStart, printable } from "../util/text.ts";

export interface Message {
  text: string;
  buttons?: types.Button[];
  /** Whom Slack shows as the author. */
  username?: string;
}

/** The most that one section holds. */
const MAX_CHARS = 3000;

function escape(text: string, maxChars: number): string {
  const escaped = text
    .replaceAll("&", "&amp;")
    .replaceAll("<", "&lt;")
    .replaceAll(">", "&gt;")
    // An upload's caption has no switch that turns bare mentions off.
    .replace(/@(?=here|channel|everyone)/gi, "@\u200b");
  return keepStart(escaped, maxChars).replace(/&\w*…$/, "…");
}

/** Secrets are masked before the cut, since half of one would no longer be recognised. */
export function writerFor(mask: Mask) {
  const clean = (text: string) => mask(printable(text)).trim();
  return {
    line: (text: string, maxChars = 300) => escape(clean(text).replace(/\s+/g, " "), maxChars),
    lines: (text: string, maxChars: number) => escape(clean(text), maxChars),
    /** Set off, so that it cannot pass for the engine's own words. */
    quote: (text: string, maxChars: number) =>
      escape(clean(text).replace(/\n\s*\n/g, "\n"), maxChars)
        .split("\n")
        .map((line, index) => (index < 40 ? `> ${line}` : index === 40 ? "> …" : ""))
        .filter(Boolean)
        .join("\n"),
    /** Slack has no way to escape `*`, `_` or `~` but a block of code, which a backtick could end. */
    block: (text: string, maxChars: number) => `\`\`\`\n${escape(clean(text).replaceAll("`", "'"), maxChars)}\n\`\`\``,
    username: (text: string) => keepStart(clean(text).replace(/[\s<>]+/g, " "), 79),
  };
}

export type Writer = ReturnType<typeof writerFor>;

export const joinLines = (...lines: (string | false | null | undefined)[]): string => lines.filter(Boolean).join("\n");

export const linkTo = (url: string | null | undefined, label: string): string =>
  url && /^https?:\/\/[^\s<>|]{1,400}$/.test(url) ? `<${escape(url, MAX_CHARS)}|${label}>` : "";

export const mention = (userId: string | null | undefined): string => (userId ? `<@${userId}> ` : "");

/** What a person typed, from the form in which Slack delivers it. */
export function fromSlack(text: string): string {
  return text
    .replace(/<(https?:[^<>|]*)(?:\|([^<>]*))?>/g, (_all, url: string, label?: string) =>
      label && !url.includes(label) ? `${label} (${url})` : url,
    )
    .replaceAll("&lt;", "<")
    .replaceAll("&gt;", ">")
    .replaceAll("&amp;", "&")
    .trim();
}

/** The arguments that a post and an edit share. */
export function contentOf({ text: whole, buttons = [] }: Message) {
  const text = keepStart(whole, MAX_CHARS - 1).replace(/(&\w*|<[^>]*)…$/, "…");
  const blocks: types.KnownBlock[] = [{ type: "section", text: { type: "mrkdwn", text, verbatim: true } }];
  if (buttons.length > 0) blocks.push({ type: "actions", elements: buttons });
  return { text, blocks, parse: "none" as const };
}
