// Whether one text may leave this machine.
import picomatch from "picomatch";
import { listSome } from "../../util/text.ts";
import type { Git } from "../git.ts";
import { isTelling, type Decrypted } from "./decrypted.ts";
import { readBlobs } from "./objects.ts";
import { shapesIn, type Found } from "./shapes.ts";

/** Never holds the secret itself. */
export interface Leak {
  /** Null for a commit's message. */
  path: string | null;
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
  /** Whether a value is published, or the user's to publish. */
  isHeld(value: string): Promise<boolean>;
}

const MAX_LEAKS_A_FILE = 5;

export const placesOf = (leaks: readonly Leak[]): string =>
  listSome([
    ...new Set(
      leaks.map(({ path, line, kind }) => `${path === null ? "a commit's message" : `${path}:${line}`} (${kind})`),
    ),
  ]);

/** UTF-16, read as UTF-8: a byte order mark that is no character, and a zero beside each plain letter. */
const isWide = (text: string) => text.startsWith("\uFFFD\uFFFD") && text.slice(2, 4).includes("\0");

export async function leaksIn(path: string | null, read: string, standard: Standard): Promise<Leak[]> {
  const text = isWide(read) ? read.replaceAll("\0", "") : read;
  const byLine = new Map<number, Leak>();
  for (const { value, ...about } of candidates(path, text, standard)) {
    const line = text.slice(0, Math.max(text.indexOf(value), 0)).split("\n").length;
    if (!byLine.has(line) && !(await standard.isHeld(value))) byLine.set(line, { path, line, ...about });
    if (byLine.size === MAX_LEAKS_A_FILE) break;
  }
  return [...byLine.values()];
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
}

/** Whether a file of one of `commits` has the value in plain text. */
export function heldBy(git: Git, commits: readonly string[]): Standard["isHeld"] {
  const known = new Map<string, boolean>();
  async function search(value: string): Promise<boolean> {
    // Git searches line by line, so it only narrows the files down.
    const [piece] = (value.match(/[ -~]{1,200}/g) ?? []).sort((a, b) => b.length - a.length);
    if (!piece) return false;
    const grep = ["grep", "--no-color", "--no-recurse-submodules", "-F", "-l", "-z", "-f", "-"];
    for (const commit of commits) {
      const names = await git.list([...grep, commit, "--"], { input: `${piece}\n`, allow: [1] });
      if (piece === value && names.length > 0) return true;
      for await (const { text } of readBlobs(
        git,
        names.filter((name) => !name.includes("\n")),
      ))
        if (text.includes(value)) return true;
    }
    return false;
  }
  return async (value) => {
    if (!known.has(value)) known.set(value, await search(value));
    return known.get(value) === true;
  };
}
