// The only way in which the page gets its HTML. Whatever is not already Markup is escaped.
import MarkdownIt from "markdown-it";

export class Markup {
  readonly text: string;

  constructor(text: string) {
    this.text = text;
  }
}

type Part = Markup | string | number | false | null | undefined | readonly Part[];

// Raw HTML is off by default. An image would be loaded from wherever an agent pointed it.
const renderer = new MarkdownIt({ breaks: true }).disable(["image"]);
renderer.validateLink = (url) => /^https?:\/\//i.test(url);

function textOf(part: Part): string {
  if (part instanceof Markup) return part.text;
  if (part === false || part === null || part === undefined) return "";
  return typeof part === "object" ? part.map(textOf).join("") : renderer.utils.escapeHtml(String(part));
}

/** Attribute values must stand between double quotes. */
export const markup = (strings: TemplateStringsArray, ...parts: Part[]): Markup =>
  new Markup(strings.map((string, index) => string.replace(/\n\s*/g, "\n") + textOf(parts[index])).join(""));

export const markdown = (text: string): Markup => markup`<div class="prose">${new Markup(renderer.render(text))}</div>`;

/** A line in which only backticks mean anything. */
export const withCode = (text: string): Part =>
  text.split(/`([^`]+)`/).map((part, index) => (index % 2 === 1 ? markup`<code>${part}</code>` : part));

export const folded = (title: string, body: Markup, isOpen = false): Markup =>
  markup`<details ${isOpen && "open"}><summary>${title}</summary>${body}</details>`;

/** A program's output, which the keyboard can scroll. */
export const output = (text: string): Markup => markup`<pre class="output" tabindex="0">${text}</pre>`;

/** The page's script turns it into the reader's own zone. */
export const time = (at: string, isDated = false): Markup =>
  markup`<time datetime="${at}" ${isDated && "data-dated"}>${at.slice(isDated ? 0 : 11, 19).replace("T", " ")} UTC</time>`;
