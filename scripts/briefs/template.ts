import { readFileSync } from "node:fs";
import Mustache from "mustache";

const files = new Map<string, string>();

/** A file of this package, such as `references/planner.md`. */
export function packageText(path: string): string {
  const text = files.get(path) ?? readFileSync(new URL(`../../${path}`, import.meta.url), "utf8");
  files.set(path, text);
  return text;
}

/** Fills in prompts/<name>.md. Values go in as they are, and are never read as templates themselves. */
export function render(name: string, view: object): string {
  const template = (partial: string) => packageText(`prompts/${partial}.md`);
  return `${Mustache.render(template(name), view, template, { escape: String }).trim()}\n`;
}
