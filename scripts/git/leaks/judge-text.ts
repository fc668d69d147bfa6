// Whether one text may leave this machine.
import picomatch from "picomatch";
import { passwordsIn } from "../../util/secret-sources.ts";
import { MASKED } from "../../util/secrets.ts";
import { listSome } from "../../util/text.ts";
import { readObjects } from "../blobs.ts";
import type { Git } from "../git.ts";
import { filesIn } from "../history.ts";
import { isTelling, type Decrypted } from "./decrypted.ts";
import { shapesIn, type Found } from "./shapes.ts";
import { textOf } from "./unpack.ts";

/** Never holds the secret itself, unless that is in `path`. */
export interface Leak {
  /** Null for a commit's message. */
  path: string | null;
  /** Set if the secret is in the file's name, which is then to be shown like this. */
  maskedPath?: string;
  line: number;
  /** A `secret-like` one was found by its shape alone, so it may be made up. */
  sort: "secret" | "secret-like" | "decrypted" | "large-file";
  kind: string;
  /** The encrypted file whose text it is. */
  source?: string;
}

export interface Standard {
  values: readonly string[];
  /** Globs of the files in which a shape does not count. Null if no shape counts anywhere. */
  allowed: readonly string[] | null;
  decrypted: readonly Decrypted[];
  /** Whether a value was there before, and so is not this text's to give away. */
  isHeld(value: string): Promise<boolean>;
}

const MAX_LEAKS_A_FILE = 5;
/** How much of a file is searched at once, and how much of that again with the next part: more than any secret's length. */
const WINDOW_CHARS = 8_000_000;
const OVERLAP_CHARS = 64_000;

function placeOf({ path, maskedPath, line, kind }: Leak): string {
  if (maskedPath) return `the name of ${maskedPath} (${kind})`;
  return `${path === null ? "a commit's message" : `${path}:${line}`} (${kind})`;
}

export const placesOf = (leaks: readonly Leak[]): string => listSome([...new Set(leaks.map(placeOf))]);

/** UTF-16, read as UTF-8: a byte order mark that is no character, and a zero beside each plain letter. */
const isWide = (text: string) => text.startsWith("\uFFFD\uFFFD") && text.slice(2, 4).includes("\0");

const lineBreaksIn = (text: string) => text.split("\n").length - 1;

async function* windowsOf(content: string | AsyncIterable<Buffer>) {
  let [text, firstLine] = ["", 1];
  let dropsZeros: boolean | undefined;
  for await (const piece of typeof content === "string" ? [content] : textOf(content)) {
    dropsZeros ??= isWide(piece);
    text += dropsZeros ? piece.replaceAll("\0", "") : piece;
    if (text.length < WINDOW_CHARS) continue;
    yield { text, firstLine };
    firstLine += lineBreaksIn(text.slice(0, -OVERLAP_CHARS));
    text = text.slice(-OVERLAP_CHARS);
  }
  yield { text, firstLine };
}

/** In a file's name, or else in its content. */
export async function leaksIn(
  path: string | null,
  content: string | AsyncIterable<Buffer>,
  standard: Standard,
): Promise<Leak[]> {
  const inName = path === null ? null : await leakInName(path, standard);
  if (inName) return [inName];
  const byLine = new Map<number, Leak>();
  for await (const { text, firstLine } of windowsOf(content)) {
    for (const { value, ...about } of candidates(path, text, standard)) {
      const line = firstLine + lineBreaksIn(text.slice(0, Math.max(text.indexOf(value), 0)));
      if (!byLine.has(line) && !(await standard.isHeld(value))) byLine.set(line, { path, line, ...about });
      if (byLine.size === MAX_LEAKS_A_FILE) return [...byLine.values()];
    }
  }
  return [...byLine.values()];
}

/** All that would count in that content, whether or not it is held. */
export async function valuesIn(
  path: string,
  content: string | AsyncIterable<Buffer>,
  standard: Standard,
): Promise<string[]> {
  const values = new Set<string>();
  for await (const { text } of windowsOf(content))
    for (const { value } of candidates(path, text, standard)) values.add(value);
  return [...values];
}

/** Of a file or a branch. An encrypted file may well list such names, so its text does not count. */
export async function leakInName(path: string, standard: Standard): Promise<Leak | null> {
  const found = [...candidates(path, path, { ...standard, decrypted: [] })];
  const maskedPath = found.reduce((shown, { value }) => shown.replaceAll(value, MASKED), path);
  for (const { value, ...about } of found)
    if (!(await standard.isHeld(value))) return { path, maskedPath, line: 1, ...about };
  return null;
}

function* candidates(
  path: string | null,
  text: string,
  { values, allowed, decrypted }: Standard,
): Generator<Found & Pick<Leak, "source" | "sort">> {
  for (const { path: source, text: whole, parts } of decrypted) {
    const found = whole === text && /\w/.test(text) ? [whole] : parts.filter((part) => text.includes(part));
    for (const value of found) yield { value, sort: "decrypted", kind: `decrypted text of ${source}`, source };
  }
  for (const value of values)
    if (isTelling(value) && text.includes(value)) yield { value, sort: "secret", kind: "one of the run's own secrets" };
  if (allowed === null) return;
  if (path !== null && allowed.some((glob) => glob && picomatch.isMatch(path, [glob, `${glob}/**`], { dot: true })))
    return;
  for (const found of shapesIn(path ?? "", text)) yield { ...found, sort: "secret-like" };
  for (const value of passwordsIn(path ?? "", text)) yield { value, sort: "secret-like", kind: "password or key" };
}

/** Whether one of some commits has the value in plain text, in a file or its name. They are asked for only if needed. */
export function heldBy(git: Git, commitsOf: () => Promise<readonly string[]>): Standard["isHeld"] {
  const known = new Map<string, boolean>();
  let commits: readonly string[] | undefined;
  async function search(value: string): Promise<boolean> {
    // Git searches line by line, so it only narrows the files down.
    const [piece] = (value.match(/[ -~]{1,200}/g) ?? []).sort((a, b) => b.length - a.length);
    if (!piece) return false;
    const grep = ["grep", "--no-color", "--no-recurse-submodules", "-F", "-l", "-z", "-f", "-"];
    for (const commit of (commits ??= await commitsOf())) {
      const names = await git.list([...grep, commit, "--"], { input: `${piece}\n`, allow: [1] });
      if (piece === value && names.length > 0) return true;
      if ((await readObjects(git, names)).some((blob) => blob?.text.includes(value))) return true;
      if ((await filesIn(git, commit)).some((path) => path.includes(value))) return true;
    }
    return false;
  }
  return async (value) => {
    if (!known.has(value)) known.set(value, await search(value));
    return known.get(value) === true;
  };
}
