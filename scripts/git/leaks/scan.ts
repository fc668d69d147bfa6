// Looks for secrets and huge files in commits: in each one's message, and in each file that it adds or changes.
import { join } from "node:path";
import { must } from "../../util/errors.ts";
import { MASKED, type Mask } from "../../util/secrets.ts";
import { MAX_TEXT_BYTES, readObjects, streamObject, type Blob } from "../blobs.ts";
import { plainFilesIn } from "../file-tree.ts";
import type { FileChange } from "../history.ts";
import { lfsStorageOf, type Repository } from "../repository.ts";
import { decryptedMask } from "./decrypted.ts";
import { encryptionOf, isEncrypted } from "./encrypted.ts";
import { heldBy, leakInName, leaksIn, placesOf, valuesIn, type Leak, type Standard } from "./judge-text.ts";
import {
  eachObject,
  newFiles,
  publishedPartOf,
  rangeOf,
  seenOnRemote,
  streamFile,
  type NewFile,
  type Range,
} from "./objects.ts";
import { shapesIn } from "./shapes.ts";
import { isArchive } from "./unpack.ts";

export interface Scanned extends Range {
  /** By commit. */
  leaks: Map<string, Leak[]>;
}

export interface ScanOptions {
  /** Commits that need no look. Unless it `isWork`, they count as published. */
  known: readonly string[];
  /** Globs, besides the repository's own. Null if no shape counts, as in a run that pushes nothing. */
  allowed?: readonly string[] | null | undefined;
  /** It is a task's work, which may not hold a huge file either. */
  isWork?: boolean;
  /** An agent has pushed it, so agents' branches are no part of what the remote had, which needs no look. */
  isPushed?: boolean;
}

const MAX_FILE_BYTES = 50 * 2 ** 20;

export async function scan(repository: Repository, tips: readonly string[], options: ScanOptions): Promise<Scanned> {
  const { git, remote, pushRules } = repository;
  const fetched =
    remote && options.isPushed
      ? ["--exclude=*/orch/*", "--exclude=*/cursor/*", `--remotes=${remote.name}`]
      : seenOnRemote(repository);
  const range = await rangeOf(git, tips, [...options.known, ...fetched]);
  const commits = [...range.parents.keys()].filter((commit) => !pushRules.cleared.has(commit));
  if (commits.length === 0) return { ...range, leaks: new Map() };
  return {
    ...range,
    leaks: await scanCommits(repository, range, commits, (await newFiles(git, commits)).files, options),
  };
}

/** Most turns make one clean commit, which takes one start fewer to show. False means only that `scan` must say. */
export async function isOneCleanCommit(repository: Repository, commit: string, options: ScanOptions): Promise<boolean> {
  const { files, parents } = await newFiles(repository.git, [commit]);
  const boundary = parents.get(commit);
  if (!boundary?.every((parent) => options.known.includes(parent))) return false;
  return (await scanCommits(repository, { parents, boundary }, [commit], files, options)).size === 0;
}

async function scanCommits(
  repository: Repository,
  range: Range,
  commits: readonly string[],
  files: readonly NewFile[],
  options: ScanOptions,
) {
  const messages = commits.map((commit) => ({ commit, path: null, blob: commit }));
  const leaks = await leaksByCommit(repository, range, [...messages, ...files], options);
  if (options.allowed !== null)
    for (const commit of commits) if (!leaks.has(commit)) repository.pushRules.cleared.add(commit);
  return leaks;
}

/** The same rules, for the files that turn `before` into the tree `after`. */
export async function scanChange(
  repository: Repository,
  before: string,
  after: string,
  changed: readonly FileChange[],
): Promise<Leak[]> {
  const files = changed
    .filter(({ mode }) => /^1[02]0/.test(mode))
    .map(({ path, object }) => ({ commit: after, path, blob: object }));
  const range = { parents: new Map([[after, [before]]]), boundary: [before] };
  return (await leaksByCommit(repository, range, files, { known: [], isWork: true })).get(after) ?? [];
}

async function leaksByCommit(
  repository: Repository,
  range: Range,
  objects: readonly { commit: string; path: string | null; blob: string }[],
  { allowed = [], isWork, known }: ScanOptions,
): Promise<Map<string, Leak[]>> {
  const { git, pushRules } = repository;
  const earlier = [...new Set([...(pushRules.base ? [pushRules.base] : []), ...range.boundary])];
  const decrypted = new Map<string, Standard["decrypted"][number]>();
  for (const commit of [...earlier, ...range.parents.keys()])
    for (const file of (await encryptionOf(repository, commit)).files)
      decrypted.set(file.text, decrypted.get(file.text) ?? file);
  // A task is not to blame for what it began with. If the remote lacks that commit, its own scan holds the push back.
  const heldCommits = async () => [
    ...new Set([...range.boundary, ...(await publishedBase(repository, isWork ? [] : known))]),
  ];
  const standard: Standard = {
    values: pushRules.values,
    allowed: allowed && [...pushRules.allowed, ...allowed],
    decrypted: [...decrypted.values()],
    isHeld: heldBy(git, heldCommits),
  };

  /** Git cannot search an archive or an LFS file, so the file's own earlier form is read: by its name, or else moved. */
  function standardFor(path: string, blob: string): Standard {
    let held: Promise<string[]> | undefined;
    async function read(): Promise<string[]> {
      const files = await Promise.all((await heldCommits()).map((commit) => plainFilesIn(git, commit)));
      const ids = [...new Set(files.flat().flatMap((one) => (one.id === blob || one.path === path ? one.id : [])))];
      const forms = await readObjects(git, ids);
      const values = ids.map((id, at) => valuesIn(path, contentOf(repository, id, must(forms[at], "file")), standard));
      return (await Promise.all(values)).flat();
    }
    return {
      ...standard,
      isHeld: async (value) => (await standard.isHeld(value)) || (await (held ??= read())).includes(value),
    };
  }

  /** By the attributes of the commit or of a parent. A file that is older than those stays in plain text. */
  async function wasToBeEncrypted(commit: string, path: string): Promise<boolean> {
    const own = await encryptionOf(repository, commit);
    const before = await Promise.all((range.parents.get(commit) ?? []).map((one) => encryptionOf(repository, one)));
    return [own, ...before].some(({ paths }) => paths.has(path)) && !before.some(({ plain }) => plain.has(path));
  }

  /** A huge file that the repository has already may be edited or moved. */
  async function wasHuge(path: string, blob: string): Promise<boolean> {
    const listings = await Promise.all(earlier.map((commit) => git.list(["ls-tree", "-r", "-l", "-z", commit])));
    return listings.flat().some((entry) => {
      const [, id, size, name] = /^\d+ blob (\w+) +(\d+)\t(.*)$/s.exec(entry) ?? [];
      return Number(size) > MAX_FILE_BYTES && (id === blob || name === path);
    });
  }

  const leaks = new Map<string, Leak[]>();
  const places = objects.values();
  for await (const { size, text } of eachObject(
    git,
    objects.map(({ blob }) => blob),
  )) {
    const { commit, path, blob } = must(places.next().value, "object");
    const found: Leak[] = [];
    if (isWork && path !== null && size > MAX_FILE_BYTES && !(await wasHuge(path, blob))) {
      found.push({ path, line: 1, sort: "large-file", kind: `${Math.ceil(size / 2 ** 20)} MB` });
    } else if (path === null || !isEncrypted(text)) {
      const content = path === null ? text : contentOf(repository, blob, { size, text });
      const isPlain = path === null || typeof content === "string";
      found.push(...(await leaksIn(path, content, isPlain ? standard : standardFor(path, blob))));
      if (path !== null && text && (await wasToBeEncrypted(commit, path)) && !(await standard.isHeld(text)))
        found.push({ path, line: 1, sort: "decrypted", kind: "plain text in a file that git-crypt is to encrypt" });
    }
    if (found.length > 0) leaks.set(commit, [...(leaks.get(commit) ?? []), ...found]);
  }
  return leaks;
}

const publishedBase = async (repository: Repository, onRemote: readonly string[]): Promise<string[]> =>
  repository.pushRules.base ? publishedPartOf(repository, repository.pushRules.base, onRemote) : [];

const contentOf = (repository: Repository, id: string, { size, text }: Blob): string | AsyncIterable<Buffer> =>
  size > MAX_TEXT_BYTES || isArchive(text)
    ? streamObject(repository.git, id)
    : (lfsContentOf(repository, text) ?? text);

/** What would be uploaded for a pointer. */
function lfsContentOf(repository: Repository, text: string): AsyncIterable<Buffer> | null {
  const id = /^version \S+\noid sha256:([0-9a-f]{64})\nsize \d+\n$/.exec(text)?.[1];
  return id ? streamFile(join(lfsStorageOf(repository), "objects", id.slice(0, 2), id.slice(2, 4), id)) : null;
}

/** Why a branch may not be pushed, for each of `tips` that has a leak in its name or its history. */
export async function withheldReasons(
  repository: Repository,
  tips: ReadonlyMap<string, string>,
  known: readonly string[],
): Promise<Map<string, string>> {
  const { parents, leaks } = await scan(repository, [...tips.values()], { known });
  const reasons = new Map<string, string>();
  for (const [commit, ofCommit] of parents) {
    const own = leaks.get(commit);
    const reason = ofCommit.map((parent) => reasons.get(parent)).find(Boolean) ?? (own && reasonFor(commit, own));
    if (reason) reasons.set(commit, reason);
  }
  const { git, pushRules } = repository;
  const forNames = { ...pushRules, decrypted: [], isHeld: heldBy(git, () => publishedBase(repository, known)) };
  const withheld = new Map<string, string>();
  for (const [branch, commit] of tips) {
    const inName = await leakInName(branch, forNames);
    const reason = inName
      ? `withheld, since its name holds a secret (${inName.kind}). Push its work yourself, under another name.`
      : reasons.get(commit);
    if (reason) withheld.set(branch, reason);
  }
  return withheld;
}

/** Whether --allow-secrets could let them all through. */
export const mayBeMadeUp = (leaks: readonly Leak[]): boolean =>
  leaks.every(({ sort, path }) => sort === "secret-like" && path !== null);

function reasonFor(commit: string, leaks: readonly Leak[]): string {
  const allow = mayBeMadeUp(leaks) ? " If it is made up, give `resume` or `ship` --allow-secrets <file>." : "";
  return `withheld, since commit ${commit.slice(0, 10)} holds a secret at ${placesOf(leaks)}. Take it out of a copy of the branch, history included, and push that yourself.${allow}`;
}

/** For what a program says after work on `commits`. It hides what would have the state branch withheld. */
export async function maskAfter(repository: Repository, commits: readonly string[]): Promise<Mask> {
  const { base } = repository.pushRules;
  const read = [...commits, ...(base ? [base] : [])].map((commit) => encryptionOf(repository, commit));
  const maskDecrypted = decryptedMask((await Promise.all(read)).flatMap((one) => one.files));
  return (text) => shapesIn("", text).reduce((rest, { value }) => rest.replaceAll(value, MASKED), maskDecrypted(text));
}
