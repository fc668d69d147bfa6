// JSON as people write it, checked against a schema, with every problem traced to its line and column.
import { Ajv, type AnySchemaObject, type ErrorObject } from "ajv";
import { createScanner, parseTree, printParseErrorCode, type JSONPath, type Node, type ParseError } from "jsonc-parser";
import { asMeant, formsOf, isOfForm, lettersOf, mayBeSeveral, type Schema } from "./as-meant.ts";
import { suggest } from "./suggest.ts";
import { oneLine, printable } from "./text.ts";

export interface Problem {
  path: JSONPath;
  message: string;
  /** Point at the key, not at its value. */
  atKey?: boolean;
}

export type Parsed<T> = { ok: true; value: T } | { ok: false; errors: string[] };

export interface DocumentRules {
  file: string;
  schema: object;
  /** Rules that a schema cannot state. They also run on a value that failed the schema. */
  check?: (value: unknown) => Problem[];
  /** Advice for keys that are known to be wrong. */
  keyHints?: ReadonlyMap<string, string>;
}

const MAX_ERRORS_SHOWN = 200;
const MAX_NESTING = 50;

const SYNTAX: Record<string, string> = {
  InvalidSymbol: "this is not JSON; put keys and text in straight double quotes",
  PropertyNameExpected: "a key in double quotes is expected",
  ValueExpected: "a value is expected",
  ColonExpected: "a colon is missing",
  CommaExpected: "a comma is missing before this",
  CloseBraceExpected: "a closing } is missing",
  CloseBracketExpected: "a closing ] is missing",
  EndOfFileExpected: "there is text after the end of the JSON",
  UnexpectedEndOfString: "this text does not end on its line; write a line break as \\n",
  InvalidEscapeCharacter: "this text has a bad escape; write a backslash as \\\\",
  InvalidCharacter: "this text holds a control character; write a tab as \\t",
};

const PATTERNS: Record<string, string> = {
  "^[a-z0-9-]+$": "may hold only lowercase letters, digits and hyphens",
  "\\S": "must not be blank",
};

const TYPES: Record<string, string> = {
  array: "a list in [ ]",
  object: "an object in { }",
  string: "text in double quotes",
  integer: "a whole number",
  number: "a number",
  boolean: "true or false",
};

let ajv: Ajv | undefined;

export function parseDocument<T>(text: string, rules: DocumentRules): Parsed<T> {
  const fail = (found: { offset: number; message: string }[]) => ({
    ok: false as const,
    errors: locate(text, rules.file, found),
  });
  if (text.includes("\0")) return fail([{ offset: 0, message: "this is not UTF-8 text; save the file as UTF-8" }]);
  if (!text.trim()) return fail([{ offset: 0, message: "the file is empty" }]);

  const { json, rivalAt } = jsonIn(text);
  if (rivalAt !== undefined) return fail([{ offset: rivalAt, message: "this is a second JSON document; keep one" }]);

  const syntaxErrors: ParseError[] = [];
  const slips: { offset: number; message: string }[] = [];
  let tree: Node | undefined;
  let value: unknown;
  try {
    tree = parseTree(json, syntaxErrors, { allowTrailingComma: true });
    if (tree && syntaxErrors.length === 0) value = asMeant(toValue(tree, slips, 0), rules.schema);
  } catch (error) {
    if (!(error instanceof RangeError)) throw error;
    return fail([{ offset: 0, message: `lists and objects nest more than ${MAX_NESTING} deep` }]);
  }
  if (!tree || syntaxErrors.length > 0) return fail(describeSyntax(text, syntaxErrors));

  ajv ??= new Ajv({ allErrors: true, verbose: true, validateSchema: false });
  const validate = ajv.compile(rules.schema);
  const schemaErrors = validate(value) ? [] : causesAmong(validate.errors ?? []);
  const problems = [
    ...schemaErrors.map((error, index) => describeSchemaError(error, rules, index < MAX_ERRORS_SHOWN)),
    ...(rules.check?.(value) ?? []),
  ];
  if (problems.length + slips.length === 0) return { ok: true, value: value as T };
  const placed = problems.map((problem) => ({
    offset: offsetOf(tree, problem),
    message: problem.path.length > 0 ? `${showPath(problem.path)}: ${problem.message}` : problem.message,
  }));
  return fail([...slips, ...placed]);
}

function opensObject(text: string): boolean {
  const scanner = createScanner(text, true);
  scanner.scan();
  return text[scanner.getTokenOffset()] === "{";
}

const FENCED = /^([ \t]*([`~])\2{2,}[ \t]*(\w*))([^]*?)(?:(?<!\2)\2{3,}[ \t]*$|(?![^]))/gm;

/**
 * The text, in which a Markdown fence around the JSON and any prose are blanked, so that every offset stays.
 * `rivalAt` is where a second document starts.
 */
export function jsonIn(text: string): { json: string; rivalAt?: number | undefined } {
  if (opensObject(text)) return { json: text };
  const blank = (part: string) => part.replace(/[^\r\n]/g, " ");
  const blocks = [...text.matchAll(FENCED)].flatMap(({ index, 1: opening = "", 3: language = "", 4: body = "" }) =>
    /^(json[c5]?|js|javascript|)$/i.test(language) && opensObject(body) ? [{ at: index + opening.length, body }] : [],
  );
  const [first, second] = blocks;
  if (!first) return { json: text };
  const { at, body } = first;
  const unfenced = /^\{/m.exec(text.replace(FENCED, blank))?.index;
  const rivalAt = second ? text.indexOf("{", second.at) : unfenced;
  return { json: blank(text.slice(0, at)) + body + blank(text.slice(at + body.length)), rivalAt };
}

/** A value that fails a union fails each member. Only the errors of the member that was meant say why. */
function causesAmong(errors: ErrorObject[]): ErrorObject[] {
  const causes: ErrorObject[] = [];
  for (const error of errors) {
    if (error.keyword !== "anyOf") {
      // An `if` only sums up the errors of its branch.
      if (error.keyword !== "if") causes.push(error);
      continue;
    }
    // The members' errors come just before the union's own.
    const isOfMember = ({ schemaPath, instancePath }: ErrorObject) =>
      schemaPath.startsWith(`${error.schemaPath}/`) && `${instancePath}/`.startsWith(`${error.instancePath}/`);
    const ofMembers = causes.splice(causes.findLastIndex((one) => !isOfMember(one)) + 1);
    const [fewest = [error]] = (error.schema as Schema[])
      .flatMap((member, index) =>
        formsOf(member).some((form) => isOfForm(error.data, form))
          ? [ofMembers.filter(({ schemaPath }) => schemaPath.startsWith(`${error.schemaPath}/${index}/`))]
          : [],
      )
      .sort((a, b) => a.length - b.length);
    for (const one of fewest) causes.push(one);
  }
  return causes;
}

function showPath(path: JSONPath): string {
  return path
    .map((part, index) => (typeof part === "number" ? `[${part}]` : `${index ? "." : ""}${oneLine(part, 60)}`))
    .join("");
}

// The parser's own conversion lets `__proto__` replace a prototype, and lets a repeated key pass.
function toValue(node: Node, slips: { offset: number; message: string }[], depth: number): unknown {
  if (depth > MAX_NESTING) throw new RangeError("too deep");
  if (node.type === "array") return (node.children ?? []).map((child) => toValue(child, slips, depth + 1));
  if (node.type === "string" && String(node.value).includes("\0")) {
    slips.push({ offset: node.offset, message: "this text holds \\u0000, which no command can take; remove it" });
  }
  if (node.type !== "object") return node.value;
  const entries = new Map<string, unknown>();
  for (const { children: [key, value] = [] } of node.children ?? []) {
    if (!key || !value) continue;
    const name = String(key.value);
    if (entries.has(name)) slips.push({ offset: key.offset, message: `"${name}" is given twice; keep one` });
    entries.set(name, toValue(value, slips, depth + 1));
  }
  return Object.fromEntries(entries);
}

// One slip makes the parser report several errors on its line; the first is the cause.
function describeSyntax(text: string, errors: ParseError[]) {
  let lineEnd = -1;
  return errors.flatMap(({ error, offset }) => {
    if (offset <= lineEnd) return [];
    lineEnd = text.includes("\n", offset) ? text.indexOf("\n", offset) : text.length;
    const code = printParseErrorCode(error);
    const odd = /^[^\x20-\x7e]/.exec(text.slice(offset, offset + 1))?.[0].charCodeAt(0);
    const found =
      code === "InvalidSymbol" && odd ? ` (found U+${odd.toString(16).toUpperCase().padStart(4, "0")})` : "";
    return [{ offset, message: (SYNTAX[code] ?? `this is not valid JSON (${code})`) + found }];
  });
}

function describeSchemaError(error: ErrorObject, rules: DocumentRules, withAdvice: boolean): Problem {
  const path = error.instancePath
    .split("/")
    .slice(1)
    .map((part) => (/^\d+$/.test(part) ? Number(part) : part.replaceAll("~1", "/").replaceAll("~0", "~")));
  const params = error.params as Record<string, string>;
  const found = () => oneLine(JSON.stringify(error.data), 60);
  switch (error.keyword) {
    case "additionalProperties": {
      const key = String(params.additionalProperty);
      const advice = rules.keyHints?.get(key) ?? (withAdvice ? adviseOnKey(key, error.parentSchema) : "");
      return { path: [...path, key], atKey: true, message: `unknown key. ${advice}` };
    }
    case "required":
      return { path, message: `"${params.missingProperty}" is missing` };
    case "enum":
      return {
        path,
        message: `${found()} is not allowed. ${suggest(String(error.data), (error.schema as unknown[]).map(String))}`,
      };
    case "anyOf":
    case "type": {
      const forms = formsOf(error.parentSchema as Schema);
      const { data } = error;
      if (typeof data === "string" && forms.some((form) => form.type === "array" && mayBeSeveral(data, form)))
        return { path, message: `${found()} may be one item or several; write a list, as in ["a", "b"]` };
      const names = forms.flatMap(
        (form) => form.enum?.map((one) => JSON.stringify(one)) ?? TYPES[String(form.type)] ?? form.type,
      );
      return { path, message: `must be ${names.join(" or ")}, not ${found()}` };
    }
    case "pattern":
      return { path, message: `${found()} ${PATTERNS[String(params.pattern)] ?? error.message}` };
    case "minLength":
      return { path, message: "must not be empty" };
    default:
      return { path, message: error.message ?? "is invalid" };
  }
}

function adviseOnKey(key: string, schema: AnySchemaObject | undefined): string {
  const valid = (schema?.properties ?? {}) as Record<string, AnySchemaObject>;
  const homes = Object.keys(valid).filter((name) => Object.hasOwn(valid[name]?.properties ?? {}, key));
  return homes.length === 1 ? `Move it inside "${homes[0]}".` : suggest(key, Object.keys(valid));
}

/** For a text that the reader has never seen, in which a line and column would point at nothing. */
export const withoutPosition = (error: string): string => error.replace(/:\d+:\d+:/, ":");

/** As far along the path as the text goes. It may spell a key otherwise, or have a list's one item in the list's place. */
function offsetOf(tree: Node, { path, atKey }: Problem): number {
  let node = tree;
  for (const part of path) {
    const spelt = (isIt: (key: string) => boolean) =>
      node.children?.find(({ children }) => isIt(String(children?.[0]?.value)))?.children?.[1];
    const inner =
      node.type === "array"
        ? node.children?.[Number(part)]
        : (spelt((key) => key === String(part)) ?? spelt((key) => lettersOf(key) === lettersOf(String(part))));
    if (!inner) break;
    node = inner;
  }
  return atKey && node.parent ? node.parent.offset : node.offset;
}

function locate(text: string, file: string, found: { offset: number; message: string }[]): string[] {
  const shown = found.slice(0, MAX_ERRORS_SHOWN).sort((a, b) => a.offset - b.offset);
  let line = 1;
  let lineStart = 0;
  const lines = shown.map(({ offset, message }) => {
    for (let end = text.indexOf("\n", lineStart); end !== -1 && end < offset; end = text.indexOf("\n", lineStart)) {
      line++;
      lineStart = end + 1;
    }
    return `${file}:${line}:${offset - lineStart + 1}: ${printable(message).replace(/[\n\t]/g, " ")}`;
  });
  return found.length > shown.length ? [...lines, `${file}: ${found.length - shown.length} more errors`] : lines;
}
