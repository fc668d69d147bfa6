// Manifests come in any state. One that does not parse, or has a value of another type, simply says nothing.

export function parsed(parse: (text: string) => unknown, text: string): unknown {
  try {
    return parse(text);
  } catch {
    return undefined;
  }
}

const isTable = (value: unknown): value is Record<string, unknown> => typeof value === "object" && value !== null;

export const at = (document: unknown, ...keys: string[]): unknown =>
  keys.reduce((value, key) => (isTable(value) && Object.hasOwn(value, key) ? value[key] : undefined), document);

export const entriesOf = (value: unknown): [string, unknown][] => (isTable(value) ? Object.entries(value) : []);

/** A string, or the strings of a list. */
export const stringsOf = (value: unknown): string[] => [value].flat().filter((one) => typeof one === "string");

/** A table of shell lines, by name. */
export const scriptsIn = (table: unknown): Map<string, string> =>
  new Map(entriesOf(table).map(([name, lines]) => [name, stringsOf(lines).join("\n")]));
