// Reads a value as its writer meant it, by its JSON Schema. Whatever could mean two things is left as it is, for the
// schema to refuse.

export interface Schema {
  type?: string | string[];
  enum?: unknown[];
  nullable?: boolean;
  pattern?: string;
  items?: Schema;
  properties?: Record<string, Schema>;
  patternProperties?: Record<string, Schema>;
  required?: string[];
  anyOf?: Schema[];
  oneOf?: Schema[];
  then?: Schema;
  else?: Schema;
}

/** `depends_on`, `DependsOn` and `dependsOn` are one word. */
export const lettersOf = (word: string): string => word.toLowerCase().replace(/[\s_-]/g, "");

const FLAGS = new Map(Object.entries({ true: true, yes: true, false: false, no: false }));

const typeOf = (value: unknown): string => (value === null ? "null" : Array.isArray(value) ? "array" : typeof value);

/** The forms that a schema allows, with its unions undone. */
export function formsOf(schema: Schema): Schema[] {
  const members = schema.anyOf ?? schema.oneOf ?? (schema.then && schema.else && [schema.then, schema.else]);
  if (members) return members.flatMap(formsOf);
  if (schema.nullable) return [{ ...schema, nullable: false }, { type: "null" }];
  return Array.isArray(schema.type) ? schema.type.map((type) => ({ ...schema, type })) : [schema];
}

/** Whether the value is of the form's kind. It may still break the form's other rules. */
export function isOfForm(value: unknown, form: Schema): boolean {
  if (form.enum) return form.enum.includes(value);
  return !form.type || typeOf(value) === (form.type === "integer" ? "number" : form.type);
}

export function asMeant(value: unknown, schema: Schema): unknown {
  const forms = formsOf(schema);
  const [form, rival] = forms.filter((one) => isOfForm(value, one));
  if (!form) {
    const readings = typeof value === "string" ? forms.flatMap((one) => readingsOf(value, one)) : [];
    return readings.length === 1 ? readings[0] : value;
  }
  if (rival) return value;
  if (Array.isArray(value)) return value.map((item) => asMeant(item, form.items ?? {}));
  return typeOf(value) === "object" ? objectAsMeant(value as object, form) : value;
}

function readingsOf(text: string, form: Schema): unknown[] {
  const flag = FLAGS.get(text.trim().toLowerCase());
  if (form.enum)
    return form.enum.filter((one) => (typeof one === "string" ? lettersOf(one) === lettersOf(text) : one === flag));
  if (form.type === "boolean") return flag === undefined ? [] : [flag];
  if (form.type === "number" || form.type === "integer") return /^\s*-?\d+(\.\d+)?\s*$/.test(text) ? [+text] : [];
  if (form.type !== "array" || !text.trim() || mayBeSeveral(text, form)) return [];
  const item = asMeant(text, form.items ?? {});
  return formsOf(form.items ?? {}).some((one) => isOfForm(item, one)) ? [[item]] : [];
}

/** Whether a text in the place of a list looks like a list itself. As one item, `a, b` would forbid neither path. */
export function mayBeSeveral(text: string, list: Schema): boolean {
  if (/^\s*\[\s*(["'][^]*)?\]\s*$/.test(text)) return true;
  // The commas of a glob such as `*.{js,ts}` part nothing.
  const plain = text.replace(/\{[^{}]*\}/g, "x").trim();
  const parts = plain.split(/[,;\n]/).map((part) => part.trim());
  if (parts.length > 1 && parts.every((part) => !/\s/.test(part))) return true;
  // Items with a pattern are names, which cannot hold a space, or shell lines, whose words may well be paths.
  const words = formsOf(list.items ?? {}).some(({ pattern }) => pattern) ? [] : plain.split(/\s+/);
  return words.length > 1 && words.every((word) => /[/*]|\.\w|^[A-Z]+_\w+$/.test(word));
}

function objectAsMeant(object: object, { properties = {}, patternProperties = {}, required = [] }: Schema): object {
  const taken = new Set(Object.keys(object));
  const entries = Object.entries(object).flatMap(([written, value]: [string, unknown]) => {
    const key = Object.hasOwn(properties, written)
      ? written
      : Object.keys(properties).find((one) => !taken.has(one) && lettersOf(one) === lettersOf(written));
    if (key === undefined) {
      const [, schema = {}] = Object.entries(patternProperties).find(([one]) => new RegExp(one).test(written)) ?? [];
      return [[written, asMeant(value, schema)] as const];
    }
    taken.add(key);
    const schema = properties[key] ?? {};
    const isAbsent = value === null && !required.includes(key) && !formsOf(schema).some((one) => isOfForm(null, one));
    return isAbsent ? [] : [[key, asMeant(value, schema)] as const];
  });
  return Object.fromEntries(entries);
}
