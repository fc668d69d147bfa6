// Moves a series of changes onto another commit, on objects alone. Nothing here decides what is shipped: where the end of
// a series is known, that has been through the gates, and only the way there is made up.
import { overlay } from "../../checks/overlay.ts";
import { MAX_TEXT_BYTES } from "../../git/blobs.ts";
import type { CommitStore } from "../../git/commit-store.ts";
import type { Stored } from "../../git/file-tree.ts";
import type { Git } from "../../git/git.ts";
import { must } from "../../util/errors.ts";
import { mergeLines } from "./line-merge.ts";

export interface Objects {
  git: Git;
  commits: CommitStore;
}

/** What turns the files of one commit into those of another. */
export interface Change {
  from: string;
  to: string;
}

const MAX_PATCH_BYTES = 500_000;

export async function haveSameFiles({ git }: Objects, a: string, b: string): Promise<boolean> {
  return a === b || new Set((await git.text(["rev-parse", `${a}^{tree}`, `${b}^{tree}`])).split("\n")).size === 1;
}

/** As `git cherry-pick`. The files in `conflicts` hold markers. */
export async function pick(objects: Objects, onto: string, { from, to }: Change) {
  const { commits } = objects;
  if (await haveSameFiles(objects, onto, from)) return { commit: to, conflicts: [] as string[] };
  // Git finds the common commit by itself, so both sides are made children of `from`.
  const childOf = (commit: string) => commits.commitTree(`${commit}^{tree}`, [from], "One side");
  const { tree, conflicts } = await commits.mergeTrees(await childOf(onto), await childOf(to));
  return { commit: await commits.commitTree(tree, [onto], "A change, moved"), conflicts };
}

/** The same, with conflicts settled line by line. A file that is `stuck` even so stays as `onto` has it. */
export async function pickByLines(objects: Objects, onto: string, change: Change) {
  const { commits } = objects;
  const { commit, conflicts } = await pick(objects, onto, change);
  if (conflicts.length === 0) return { commit, conflicts, stuck: [] };
  const settled = new Map<string, Stored>();
  for (const path of conflicts) {
    const file = await mergeFile(objects, path, onto, change);
    if (file) settled.set(path, file);
  }
  const stuck = conflicts.filter((path) => !settled.has(path));
  const whole = await commits.withFiles(await overlay(commits, commit, onto, stuck), settled, "A change, moved");
  return { commit: whole, conflicts, stuck };
}

async function mergeFile({ git, commits }: Objects, path: string, onto: string, { from, to }: Change) {
  const names = [from, onto, to].map((commit) => `${commit}:${path}`);
  const blobs = await commits.readObjects(names);
  const texts = blobs.flatMap((blob) => (blob && blob.size <= MAX_TEXT_BYTES ? blob.text : []));
  if (texts.length < 3 || texts.some((text) => text.includes("\0") || text.includes("\uFFFD"))) return null;
  const side = async (at: number) => ({
    text: must(texts[at], "text"),
    patch: await git.text(["diff", "-U0", "--text", "--no-ext-diff", "--no-textconv", `${names[0]}`, `${names[at]}`]),
  });
  const merged = mergeLines(must(texts[0], "text"), await side(1), await side(2));
  if (merged === null) return null;
  const object = await git.text(["hash-object", "-w", "--no-filters", "--stdin"], { input: merged });
  const entry = await git.text(["--literal-pathspecs", "ls-tree", "--full-tree", to, "--", path]);
  return { object, mode: entry.slice(0, 6) };
}

/**
 * `changes`, one on the other, from `onto` to the files of `end`. Whatever else it takes to get there is a repair, and
 * each of its files goes into the change that it mends.
 */
export async function fold<T extends Change>(objects: Objects, onto: string, changes: T[], end: string): Promise<T[]> {
  const { commits } = objects;
  const chain = (tips: string[]) =>
    changes.map((change, at) => ({ ...change, from: tips[at - 1] ?? onto, to: must(tips[at], "commit") }));
  const tips: string[] = [];
  const mended = new Map<string, number>();
  const note = (paths: string[], at: number) => paths.forEach((path) => mended.has(path) || mended.set(path, at));
  for (const [at, change] of changes.entries()) {
    const { commit, conflicts } = await pickByLines(objects, tips.at(-1) ?? onto, change);
    tips.push(commit);
    note(conflicts, at);
  }
  const unrepaired = tips.at(-1) ?? onto;
  const repaired = (await commits.changedFiles(unrepaired, end)).map(({ path }) => path);
  if (repaired.length === 0 || changes.length === 0) return chain(tips);

  // The repaired files as they would be before each later change.
  const undone = [end];
  for (const [at, { from, to }] of [...changes.entries()].slice(1).reverse()) {
    const { commit, stuck } = await pickByLines(objects, must(undone[0], "commit"), { from: to, to: from });
    undone.unshift(commit);
    note(stuck, at);
  }
  const unplaced = repaired.filter((path) => !mended.has(path));
  for (const [path, at] of await likeliestMended(objects, changes, { from: unrepaired, to: end }, unplaced))
    mended.set(path, at);
  for (const [at, tip] of tips.entries()) {
    const due = repaired.filter((path) => must(mended.get(path), "place") <= at);
    if (due.length > 0) tips[at] = await overlay(commits, tip, must(undone[at], "commit"), due);
  }
  return chain(tips.with(-1, end));
}

/**
 * `changes` on top of `onto`, or null if they conflict with it. It may have the first few already, in commits of its
 * own, and to git the later ones then conflict with those.
 */
export async function moveSeries<T extends Change>(objects: Objects, onto: string, changes: T[]): Promise<T[] | null> {
  const [first, last] = [changes[0], changes.at(-1)];
  if (!first || !last) return [];
  const moveFrom = async (at: number) => {
    const moved = await pick(objects, onto, { from: must(changes[at], "change").from, to: last.to });
    return moved.conflicts.length > 0 ? null : fold(objects, onto, changes.slice(at), moved.commit);
  };
  const whole = await moveFrom(0);
  if (whole) return whole;
  for (const [at, { from }] of [...changes.entries()].slice(1).reverse()) {
    const { commit, conflicts } = await pick(objects, onto, { from: first.from, to: from });
    if (conflicts.length === 0 && (await haveSameFiles(objects, commit, onto))) return moveFrom(at);
  }
  return null;
}

/**
 * For a repair that conflicts with no change, such as of a new caller of a function that a task has renamed. It goes to
 * a change that touches the file, if one does, and among several to the one that has most of the words that it edits.
 */
async function likeliestMended({ git, commits }: Objects, changes: Change[], repair: Change, paths: string[]) {
  const wordsIn = (patch: string, sign: RegExp) =>
    new Set(
      patch
        .match(sign)
        ?.join("\n")
        .match(/\w{3,}/g),
    );
  const known = [];
  for (const { from, to } of paths.length > 0 ? changes : []) {
    const words = wordsIn(await commits.patchBetween(from, to, MAX_PATCH_BYTES), /^[+-](?![+-]{2} ).*/gm);
    known.push({ words, files: new Set((await commits.changedFiles(from, to)).map(({ path }) => path)) });
  }
  const places = new Map<string, number>();
  for (const path of paths) {
    const args = ["--literal-pathspecs", "diff-tree", "-p", "-U0", repair.from, repair.to, "--", path];
    const patch = await git.text(args, { maxBytes: MAX_PATCH_BYTES });
    const [gone, come] = [wordsIn(patch, /^-(?!-- ).*/gm), wordsIn(patch, /^\+(?!\+\+ ).*/gm)];
    const edited = [...gone, ...come].filter((word) => gone.has(word) !== come.has(word));
    const scores = known.map(
      ({ words, files }) => edited.filter((word) => words.has(word)).length + (files.has(path) ? edited.length + 1 : 0),
    );
    places.set(path, scores.lastIndexOf(Math.max(...scores)));
  }
  return places;
}
