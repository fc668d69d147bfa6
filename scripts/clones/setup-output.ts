// What `setup` made in a clone. Keeping it makes the next `setup` cheap or needless; keeping anything else could make
// a check pass that should fail. There may be a million such files, so each is remembered as one number.
import { hash } from "node:crypto";
import { lstatSync, type Stats } from "node:fs";
import { readdir } from "node:fs/promises";
import { join } from "node:path";
import type { Clone } from "../git/clone.ts";

/** A path within the clone, with one character for each byte, since a file's name need not be UTF-8. */
type RawPath = string;

interface OutputEntry {
  /** The commit whose `setup` last changed it. */
  commit: string;
  /** Sorted. One for each file and folder. */
  marks: Float64Array;
}

/** By untracked entry, such as `node_modules`. */
export type SetupOutput = ReadonlyMap<RawPath, OutputEntry>;

type Files = Pick<Clone, "folder" | "files" | "git">;

async function untrackedEntries({ git }: Files): Promise<RawPath[]> {
  let listing = "";
  await git.run(["ls-files", "-z", "--others", "--directory"], {
    onStdout: (stdout) => stdout.setEncoding("latin1").on("data", (chunk: string) => (listing += chunk)),
  });
  return listing.split(/\/?\0/).filter(Boolean);
}

const bytesOf = (path: RawPath) => Buffer.from(path, "latin1");

/** Links are not followed. `visit` says whether to go into a folder. */
async function walk(folder: string, entry: RawPath, visit: (path: RawPath, stats: Stats) => boolean) {
  const top = Buffer.from(`${folder}/`).toString("latin1");
  for (const waiting = [entry]; waiting.length > 0;) {
    const path = waiting.pop() ?? "";
    const whole = bytesOf(top + path);
    const stats = lstatSync(whole, { throwIfNoEntry: false });
    if (!stats || !visit(path, stats) || !stats.isDirectory()) continue;
    for (const name of await readdir(whole, "latin1")) waiting.push(`${path}/${name}`);
  }
}

const markOf = (path: RawPath, stats: Stats) => parseInt(hash("sha1", `${path}\0${stampFrom(stats)}`).slice(0, 13), 16);

function has(sorted: Float64Array, mark: number): boolean {
  let [low, high] = [0, sorted.length];
  while (low < high) {
    const middle = (low + high) >>> 1;
    if ((sorted[middle] ?? 0) < mark) low = middle + 1;
    else high = middle;
  }
  return sorted[low] === mark;
}

/** `kept` is what `setup` found there. */
export async function recordOutput(
  clone: Files,
  { commit, kept }: { commit: string; kept: SetupOutput },
): Promise<SetupOutput> {
  const output = new Map<RawPath, OutputEntry>();
  for (const entry of await untrackedEntries(clone)) {
    const found: number[] = [];
    await walk(clone.folder, entry, (path, stats) => {
      found.push(markOf(path, stats));
      return true;
    });
    const marks = Float64Array.from(found).sort();
    const before = kept.get(entry);
    const isUntouched = before?.marks.length === marks.length && before.marks.every((mark, at) => mark === marks[at]);
    output.set(entry, isUntouched ? before : { commit, marks });
  }
  return output;
}

/**
 * Deletes every untracked file that is not in `output`. An entry goes whole if anything of setup's in it was changed
 * afterwards. Returns those that are left.
 */
export async function pruneToOutput(clone: Files, output: SetupOutput): Promise<SetupOutput> {
  const kept = new Map<RawPath, OutputEntry>();
  for (const entry of await untrackedEntries(clone)) {
    const made = output.get(entry);
    const added: RawPath[] = [];
    let unchanged = 0;
    if (made)
      await walk(clone.folder, entry, (path, stats) => {
        const isKnown = has(made.marks, markOf(path, stats));
        if (isKnown) unchanged++;
        else added.push(path);
        return isKnown;
      });
    if (made?.marks.length === unchanged) kept.set(entry, made);
    for (const path of kept.has(entry) ? added : [entry]) await clone.files.removeTreeNamed(bytesOf(path));
  }
  return kept;
}

/** Tells whether a file has been touched, without reading it. */
export function stampOf(folder: string, path: string): string {
  try {
    const stats = lstatSync(join(folder, path));
    return stats.isDirectory() ? "folder" : `${stats.size} ${stats.mtimeMs} ${stats.ctimeMs}`;
  } catch {
    return "absent";
  }
}

/**
 * No program can set the change time back. But pnpm and uv give one file a name in every clone, and each new name
 * moves that time.
 */
const stampFrom = (stats: Stats) =>
  stats.isDirectory()
    ? `${stats.mode}`
    : `${stats.mode} ${stats.ino} ${stats.size} ${stats.mtimeMs} ${stats.nlink > 1 ? "" : stats.ctimeMs}`;
