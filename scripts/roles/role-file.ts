// Reads a role from its Markdown file.
import { basename, extname } from "node:path";
import type { Role, RoleSkill } from "../model/role.ts";
import type { Parsed } from "../util/json-document.ts";
import { oneLine, shellWord } from "../util/text.ts";
import { proseOf, splitFrontmatter, yamlOf, type Entry } from "./frontmatter.ts";

/** A value that its key cannot take. */
class BadValue extends Error {}

const isMap = (value: unknown): value is Record<string, unknown> =>
  typeof value === "object" && value !== null && !Array.isArray(value);

/** Each key's reader, by its letters alone: a `read_only` that was passed over would leave a reviewer free to edit. */
const READERS = new Map<string, (entry: Entry, role: Role) => Partial<Role>>([
  ["name", (entry, role) => ({ name: textOf(valueOf(entry)) || role.name })],
  ["description", (entry) => ({ description: proseOf(entry) })],
  ["model", (entry) => ({ model: modelOf(valueOf(entry)) })],
  ["readonly", (entry) => ({ readonly: flagOf(valueOf(entry)) })],
  ["collaborateswith", (entry) => ({ collaboratesWith: itemsOf(valueOf(entry)).map(({ name }) => name) })],
  ["usesskills", skillsOf],
  ["skills", skillsOf],
]);

/** The role's skills have no paths yet. */
export function parseRole(text: string, file: string): Parsed<Role> {
  const markdown = splitFrontmatter(text);
  if ("fault" in markdown) return { ok: false, errors: [`${file}:${markdown.line}: ${markdown.fault}`] };
  if (!markdown.body && !markdown.entries?.length) return { ok: false, errors: [`${file}:1: the file is empty`] };

  const role: Role = {
    name: basename(file, extname(file)).normalize(),
    description: "",
    prompt: markdown.body,
    model: "inherit",
    readonly: false,
    collaboratesWith: [],
    skills: [],
    source: file,
  };
  const errors: string[] = [];
  const seen = new Set<string>();
  for (const entry of markdown.entries ?? []) {
    const key = entry.key.toLowerCase().replace(/[-_]/g, "");
    const read = READERS.get(key);
    if (!read) continue;
    try {
      if (seen.has(key)) throw new BadValue("it is given twice; keep one");
      seen.add(key);
      Object.assign(role, read(entry, role));
    } catch (error) {
      if (!(error instanceof BadValue)) throw error;
      errors.push(`${file}:${entry.line}: ${entry.key}: ${error.message}`);
    }
  }
  return errors.length > 0 ? { ok: false, errors } : { ok: true, value: role };
}

function valueOf(entry: Entry): unknown {
  const yaml = yamlOf(entry);
  if ("fault" in yaml) throw new BadValue(`this is not valid YAML (${oneLine(yaml.fault)})`);
  return yaml.value;
}

function textOf(value: unknown): string {
  if (typeof value === "string") return /^(null|~)$/.test(value) ? "" : value.trim().normalize();
  if (value === undefined || value === null) return "";
  throw new BadValue(`must be text, not ${oneLine(JSON.stringify(value), 60)}`);
}

function modelOf(value: unknown): string {
  const model = textOf(value) || "inherit";
  return /^(inherit|fast)$/i.test(model) ? model.toLowerCase() : model;
}

function flagOf(value: unknown): boolean {
  const word = textOf(value);
  if (/^(true|yes|on|1)$/i.test(word)) return true;
  if (/^(false|no|off|0|)$/i.test(word)) return false;
  throw new BadValue(`must be true or false, not "${oneLine(word, 60)}"`);
}

type Item = { name: string; details: Record<string, unknown> };

/** Names with commas between, a list, `{ name, ... }`, or a map from each name to its details. */
function itemsOf(value: unknown): Item[] {
  if (Array.isArray(value)) return value.flatMap(itemsOf);
  if (!isMap(value)) {
    const names = textOf(value).split(/[,，、\n]/);
    return names.flatMap((name) => (name.trim() ? [{ name: name.trim(), details: {} }] : []));
  }
  const name = textOf(value.name ?? value.skill ?? value.agent);
  if (name) return [{ name, details: value }];
  if ("script" in value || "arguments" in value) throw new BadValue('an entry has no "name"');
  return Object.entries(value).map(([key, details]) => ({ name: key, details: isMap(details) ? details : {} }));
}

function skillsOf(entry: Entry, role: Role): Partial<Role> {
  const skills = itemsOf(valueOf(entry)).map(({ name, details }): RoleSkill => {
    const [script, args] = [textOf(details.script), argumentsOf(details.arguments ?? details.args)];
    return { name, path: null, ...(script && { script }), ...(args && { arguments: args }) };
  });
  return { skills: [...role.skills, ...skills] };
}

/** A list of words becomes a command line. Anything with more structure is shown to the agent as JSON. */
function argumentsOf(value: unknown): string {
  if (Array.isArray(value) && value.every((word) => typeof word === "string")) return value.map(shellWord).join(" ");
  return typeof value === "object" && value !== null ? JSON.stringify(value) : textOf(value);
}
