// Reads a handoff as agents really write it.
import MarkdownIt from "markdown-it";
import { keepStart } from "../util/text.ts";
import { splitCommitMessage } from "./commit-message.ts";
import type { Claim, Verdict } from "./schemas/state.ts";

export interface Handoff {
  claim: Claim;
  andon: string | null;
  prNumber: number | null;
}

interface Section {
  title: string;
  /** Its prose, line by line, without markup or code blocks. */
  lines: string[];
  source: string;
  /** That of its heading, or `LABEL_LEVEL` for a line such as `Status: success`. */
  level: number;
}

// Each from best to worst.
const STATUSES = ["success", "partial", "blocked"] as const;
const ROOT_STATUSES = ["success", "answered", "partial", "blocked"] as const;
const VERDICTS = [
  "live-ui-verified",
  "unit-test-verified",
  "type-check-only",
  "not-verified",
  "verifier-blocked",
  "verifier-failed",
] as const;
const PLAIN_VERDICTS = { pass: "type-check-only", fail: "verifier-failed", inconclusive: "verifier-blocked" } as const;

const LABEL = /^(status|verification|verdict|branch|measurements|findings|andon)\s*(?:(?:[:：=–—]|\s-)\s*(.*))?$/i;
const VALUE_TITLES = new Set(["status", "verification", "verdict", "branch"]);
/** Below every heading level. */
const LABEL_LEVEL = 7;
const MAX_EXCERPT_CHARS = 3000;
const MAX_LINE_CHARS = 1000;

const markdown = new MarkdownIt({ html: true });
type Token = ReturnType<typeof markdown.parse>[number];

export function parseHandoff(message: string, { isRoot = false } = {}): Handoff {
  const proposed = splitCommitMessage(message);
  const sections = sectionsOf(proposed.rest);
  const titled = (title: RegExp) => sections.filter((section) => title.test(section.title));
  const source = (title: RegExp) => {
    const texts = titled(title).map((section) => section.source);
    return keepStart(texts.filter(saysSomething).join("\n\n"), MAX_EXCERPT_CHARS);
  };

  const status = valueOf(titled(/^status$/), isRoot ? ROOT_STATUSES : STATUSES);
  const plain = valueOf(titled(/^verdict$/), ["pass", "inconclusive", "fail"] as const);
  const stated = valueOf(titled(/^(verification|verdict)$/), VERDICTS);
  const inWords = plain && PLAIN_VERDICTS[plain];
  const verification: Verdict | null =
    plain === "pass" ? (stated ?? inWords) : (VERDICTS.findLast((one) => one === stated || one === inWords) ?? null);
  const claim: Claim = {
    status,
    verification,
    measurements: titled(/^measurements?$/).flatMap(({ lines }) => lines.flatMap(measurementIn)),
    noBranch: titled(/^branch$/).some(({ lines }) => /^\(?no branch\b/i.test(lines[0] ?? "")),
    summary: source(/^(what (i|my subtree) did|summary|answer|question)/),
    findings: source(/^(findings|other findings|execution)/),
    risks: source(/^(risks|not verified|unverified|notes|concerns)/),
    ...(proposed.message && { commitMessage: proposed.message }),
  };
  const andon = source(/^andon$/);
  const pullRequest =
    /(?:github\.com|review\.cursor\.com\/github)\/[\w.-]{1,100}\/[\w.-]{1,100}\/pull\/(\d{1,9})/.exec(message) ??
    /^#?(\d{1,9})$/.exec(titled(/^(pr|pull request)$/)[0]?.lines[0] ?? "");
  return {
    claim,
    andon: andon && !NO_ANDON.test(andon.split("\n")[0] ?? "") ? andon : null,
    prNumber: Number(pullRequest?.[1]) || null,
  };
}

/** A handoff for a reader: without its branch, its reply to a steer, and the headings under which it says nothing. */
export function gistOf(message: string): string {
  const lines = splitCommitMessage(message).rest.split(/\r\n?|\n/);
  const tokens = tokensOf(lines.join("\n"));
  const headings = tokens.flatMap(({ type, level, markup, map }, index) =>
    type === "heading_open" && level === 0 && markup.startsWith("#") && map
      ? { line: map[0], depth: markup.length, title: tokens[index + 1]?.content ?? "" }
      : [],
  );
  const dropped = new Set<number>();
  // From the end, so that a heading is empty too if all of those under it are.
  headings.toReversed().forEach(({ line, depth, title }, fromEnd) => {
    const end = headings.slice(headings.length - fromEnd).find((next) => next.depth <= depth)?.line ?? lines.length;
    const body = lines.slice(line + 1, end).filter((_text, at) => !dropped.has(line + 1 + at));
    const isEmpty = !saysSomething(body.join("\n").trim()) && !/[:：]\s*\S/.test(title);
    const isBranch = /^branch$/i.test(title) && body.filter((text) => text.trim()).length === 1;
    const isReply = /^reply$/i.test(title) && end < lines.length;
    if (isEmpty || isBranch || isReply) for (let at = line; at < end; at++) dropped.add(at);
  });
  const kept = lines.filter((_text, at) => !dropped.has(at));
  return kept.join("\n").trim();
}

/** What a message says to a person who spoke to its agent: under Reply, or else its summary, or all but its plan. */
export function replyIn(message: string): string {
  const reply = sectionsOf(message).find(({ title }) => title === "reply")?.source;
  const text = reply || parseHandoff(message).claim.summary || message;
  const lines = text.split("\n");
  const plan = markdown.parse(text, {}).findLast(({ type, content }) => type === "fence" && isPlan(content))?.map;
  if (plan) lines.splice(plan[0], plan[1] - plan[0]);
  return keepStart(lines.join("\n").trim(), MAX_EXCERPT_CHARS);
}

/** The last fenced block that looks like a plan. It need not be valid: its errors go back to the planner. */
export function fencedPlan(message: string): string | null {
  const blocks = markdown.parse(message, {}).filter((token) => token.type === "fence");
  for (const { info, content } of blocks.reverse()) {
    const isJson = /^(json[c5]?)?$/i.test(info.trim().split(/\s/)[0] ?? "") && /^\s*(\{|\/[/*])/.test(content);
    const plan = isJson ? (isPlan(content) ? content : null) : isWrapper(info) && fencedPlan(content);
    if (plan) return plan;
  }
  return null;
}

/** Planners also quote turbo.json, deno.json and tasks.json, which have `tasks` of their own. */
const isPlan = (json: string) =>
  /\btasks["']?\s*:\s*\[/.test(json) &&
  /scopedGoal|["'](goal|worker|subplanner|verifier)["']|^\s*\{\s*"tasks"\s*:\s*\[\s*\]\s*\}/.test(json);

/** An agent that fills in every heading writes such things under Andon. "No tests can run" is a real reason. */
const NO_ANDON =
  /^[\s*_`(>-]*(none( raised| needed| required)?|no|n\/a|nothing( to (report|raise|flag))?|not (raised|needed|pulled|required|applicable|triggered)|no (andon|need|reason|issues?|concerns?)\b.*)[*_`)]*\s*($|[.,;:(–—-])/i;

const isWrapper = (info: string) => /^(markdown|md|text|)$/i.test(info.trim());

const saysSomething = (text: string) =>
  !/^[\s*_`(<>-]*(none|no|n\/a|nothing|not (raised|needed|pulled))?[\s*_`).>-]*$/i.test(text.slice(0, 200));

/** A value is at the start of its line, and a long line of brackets or stars takes seconds to parse. */
function tokensOf(text: string): Token[] {
  return markdown.parse(
    text
      .split("\n")
      .map((line) => line.slice(0, MAX_LINE_CHARS))
      .join("\n"),
    {},
  );
}

function sectionsOf(message: string): Section[] {
  const text = message.replace(/^\uFEFF/, "").replace(/\r\n?/g, "\n");
  const tokens = tokensOf(text);
  const sections = split(tokens, text.split("\n"));
  if (sections.some(({ title }) => VALUE_TITLES.has(title))) return sections;

  // A fence that is most of the message, or is announced as the handoff, wraps it. Any other quotes something.
  const wrapper = tokens.find((token) => token.type === "fence" && token.level === 0 && isWrapper(token.info));
  if (!wrapper?.map) return sections;
  const lines = text.split("\n");
  const lastFence = lines.findLastIndex((line) => line.trim() === wrapper.markup);
  // Agents nest code blocks in the wrapper without lengthening its fence, so it runs to the last one.
  const inner = lines.slice(wrapper.map[0] + 1, lastFence > wrapper.map[0] ? lastFence : undefined).join("\n");
  const outsideChars = text.trim().length - inner.length - 2 * wrapper.markup.length - wrapper.info.length;
  const intro = lines.slice(0, wrapper.map[0]).join(" ");
  const isQuote = /\b(template|example|format|e\.g|such as|like this|log|said)\b/i.test(intro);
  const isHandoff = outsideChars <= Math.max(inner.length, 2) || /\bhand-?off\b/i.test(intro);
  return isHandoff && !isQuote ? split(tokensOf(inner), inner.split("\n")) : sections;
}

function split(tokens: Token[], sourceLines: string[]): Section[] {
  const found: (Omit<Section, "source"> & { from: number; heading: number; rest: string })[] = [];
  const open = (title: string, rest: string, heading: number, from: number, level: number) =>
    found.push({ title: title.toLowerCase(), lines: rest ? [rest] : [], rest, heading, from, level });
  let quoteDepth = 0;

  tokens.forEach((token, index) => {
    if (token.type.startsWith("blockquote")) quoteDepth += token.nesting;
    const current = found.at(-1);
    // A value alone in a code block is still the value; a heading in one is not a heading.
    if (token.type === "fence" && current?.lines.length === 0) {
      const lines = token.content.trim().split("\n");
      if (lines.length === 1 || current.title.startsWith("measurement")) current.lines.push(...lines);
    }
    if (token.type !== "inline") return;
    const [first = 0, end = first + 1] = tokens[index - 1]?.map ?? token.map ?? [];
    const opener = tokens[index - 1];
    const isHeading = opener?.type === "heading_open" && quoteDepth === 0;
    const lines = plainLines(token);
    lines.forEach((line, offset) => {
      const words = line.replace(/^[^\p{L}]+/u, "");
      const label = quoteDepth === 0 ? LABEL.exec(words) : null;
      const within = found.at(-1);
      const awaitsValue = within && VALUE_TITLES.has(within.title) && within.lines.length === 0;
      // Text above a `---` rule parses as a heading, though it is the value of the real heading above it.
      const isTitle = isHeading && !(awaitsValue && !opener.markup.startsWith("#"));
      // Under a heading of prose, "Status: 200" in a list is part of that prose.
      const isProse =
        within && within.level < LABEL_LEVEL && !VALUE_TITLES.has(within.title) && token.level > 1 && within.level > 1;
      const level = isTitle ? Number(opener.tag.slice(1)) : LABEL_LEVEL;
      const after = isTitle ? end : first + offset + 1;
      if (label && (isTitle || !isProse)) open(label[1] ?? "", label[2] ?? "", first + offset, after, level);
      else if (isTitle && offset === 0) open(words.replace(/[\s:]+$/, ""), "", first, after, level);
      else if (line) within?.lines.push(line);
    });
  });

  return found.map(({ title, lines, rest, from, level }, index) => {
    let next = index + 1;
    const isPart = (at: number) => (found[at]?.level ?? 0) > level && !VALUE_TITLES.has(found[at]?.title ?? "");
    while (isPart(next)) next++;
    const body = sourceLines.slice(from, found[next]?.heading);
    return { title, lines, source: [rest, ...body].join("\n").trim(), level };
  });
}

function plainLines(inline: Token): string[] {
  let text = "";
  let struck = 0;
  for (const { type, content, nesting } of inline.children ?? []) {
    if (type === "s_open" || type === "s_close") struck += nesting;
    if (type.endsWith("break")) text += "\n";
    else if (struck === 0 && type !== "html_inline") text += content;
  }
  // Models like to write a hyphen as U+2011.
  return text.split("\n").map((line) => line.replace(/[\u2010\u2011]/g, "-").trim());
}

/** The value under the highest heading that has one. Where such headings disagree, the worst counts. */
function valueOf<T extends string>(sections: Section[], choices: readonly T[]): T | null {
  for (let level = 1; level <= LABEL_LEVEL; level++) {
    const values = sections.filter((section) => section.level === level).map(({ lines }) => choiceIn(lines, choices));
    const worst = choices.findLast((choice) => values.includes(choice));
    if (worst) return worst;
  }
  return null;
}

function choiceIn<T extends string>(lines: string[], choices: readonly T[]): T | null {
  const pattern = `(${choices.map((choice) => choice.replaceAll("-", "[-_ ]")).join("|")})(?![\\p{L}\\d]|-\\p{L})`;
  const startOf = (line = "") => new RegExp(`^[^\\p{L}\\d]*${pattern}(.*)`, "iu").exec(line);
  const ticked = lines.filter((line) => /^\[x\]/i.test(line)).map((line) => line.slice(3));
  const [first, second] = ticked.length > 0 ? ticked : lines;
  const [, value, remark = ""] = startOf(first) ?? [];
  if (!value || first?.startsWith("[ ]")) return null;
  // The template's list of choices, echoed on one line or one to a line, is no answer.
  if (new RegExp(`^(?:[\\s|/,]|\\bor\\b)+${pattern}(?:$|\\s*(?:[|/,>)\\]]|or\\b))`, "iu").test(remark)) return null;
  const [, other, otherRemark = ""] = startOf(second) ?? [];
  if (other && other.toLowerCase() !== value.toLowerCase() && !/^\s+\p{L}/u.test(otherRemark)) return null;
  return choices.find((choice) => choice === value.toLowerCase().replace(/[_ ]/g, "-")) ?? null;
}

/** `<name>: <before> <op> <after>`, or just `<name>: <value>`. */
function measurementIn(line: string): Claim["measurements"] {
  const text = line.replace(/^[-*]\s+/, "");
  const operator = [/→|->/, /\s<=\s/, /\s>=\s/, /\s==\s/, /\s<\s/, /\s>\s/].map((op) => op.exec(text)).find(Boolean);
  const colon = text.lastIndexOf(":", operator?.index);
  if (colon < 1) return [];
  const after = text.slice(operator ? operator.index + operator[0].length : colon + 1).trim();
  return after ? [{ name: text.slice(0, colon).trim(), after }] : [];
}
