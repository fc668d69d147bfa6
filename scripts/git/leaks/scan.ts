// Looks for secrets in commits: in each one's message, and in each file that it adds or changes.
import { join } from "node:path";
import { must } from "../../util/errors.ts";
import { MASKED, type Mask } from "../../util/secrets.ts";
import { lfsStorageOf, type Repository } from "../repository.ts";
import { withoutDecrypted } from "./decrypted.ts";
import { encryptionOf, isEncrypted } from "./encrypted.ts";
import { heldBy, leaksIn, placesOf, type Leak, type Standard } from "./judge-text.ts";
import { newFiles, rangeOf, readBlobs, readStart, type Range } from "./objects.ts";
import { shapesIn } from "./shapes.ts";

export interface Scanned extends Range {
  /** By commit. */
  leaks: Map<string, Leak[]>;
}

export interface ScanOptions {
  /** Commits that need no look, besides those that the remote had when it was last fetched. */
  known: readonly string[];
  /** Globs, besides the repository's own. */
  allowed?: readonly string[] | undefined;
  onlyDecrypted?: boolean;
}

export async function scan(repository: Repository, tips: readonly string[], options: ScanOptions): Promise<Scanned> {
  const { git, remote, pushRules } = repository;
  const fetched = remote ? [`--remotes=${remote.name}`, "--glob=refs/orchestrate/_remote"] : [];
  const range = await rangeOf(git, tips, [...options.known, ...fetched]);
  const leaks = new Map<string, Leak[]>();
  const commits = [...range.parents.keys()].filter((commit) => !pushRules.cleared.has(commit));
  if (commits.length === 0) return { ...range, leaks };

  const base = pushRules.base ? [pushRules.base] : [];
  const decrypted = new Map<string, Standard["decrypted"][number]>();
  for (const commit of [...base, ...range.boundary, ...range.parents.keys()])
    for (const file of (await encryptionOf(repository, commit)).files)
      decrypted.set(file.text, decrypted.get(file.text) ?? file);
  const standard: Standard = {
    values: options.onlyDecrypted ? null : pushRules.values,
    allowed: [...pushRules.allowed, ...(options.allowed ?? [])],
    decrypted: [...decrypted.values()],
    isHeld: heldBy(git, [...new Set([...base, ...range.boundary])]),
  };

  /** By the attributes of the commit or of a parent. A file that is older than those stays in plain text. */
  async function wasToBeEncrypted(commit: string, path: string): Promise<boolean> {
    const own = await encryptionOf(repository, commit);
    const before = await Promise.all((range.parents.get(commit) ?? []).map((one) => encryptionOf(repository, one)));
    return [own, ...before].some(({ paths }) => paths.has(path)) && !before.some(({ plain }) => plain.has(path));
  }

  const objects = [
    ...commits.map((commit) => ({ commit, path: null, blob: commit })),
    ...(await newFiles(git, commits)),
  ];
  const places = objects.values();
  for await (const [, stored] of readBlobs(
    git,
    objects.map(({ blob }) => blob),
  )) {
    const { commit, path } = must(places.next().value, "object");
    if (path !== null && isEncrypted(stored)) continue;
    const text = (await lfsContentOf(repository, stored)) || stored;
    const found = await leaksIn(path, text, standard);
    if (path !== null && text && (await wasToBeEncrypted(commit, path)) && !(await standard.isHeld(text)))
      found.push({ path, line: 1, kind: "plain text in a file that git-crypt is to encrypt" });
    if (found.length > 0) leaks.set(commit, [...(leaks.get(commit) ?? []), ...found]);
  }
  if (!options.onlyDecrypted) for (const commit of commits) if (!leaks.has(commit)) pushRules.cleared.add(commit);
  return { ...range, leaks };
}

/** What would be uploaded for a pointer. */
async function lfsContentOf(repository: Repository, text: string): Promise<string> {
  const id = /^version \S+\noid sha256:([0-9a-f]{64})\nsize \d+\n$/.exec(text)?.[1];
  return id ? readStart(join(lfsStorageOf(repository), "objects", id.slice(0, 2), id.slice(2, 4), id)) : "";
}

/** Why a branch may not be pushed, for each of `tips` that has a leak in it or behind it. */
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
  return new Map(
    [...tips].flatMap(([branch, commit]) => (reasons.has(commit) ? [[branch, `${reasons.get(commit)}`]] : [])),
  );
}

function reasonFor(commit: string, leaks: readonly Leak[]): string {
  const allow = leaks.every(({ isAllowable }) => isAllowable)
    ? " If it is made up, run `orchestrate resume --push --allow-secrets <file>`."
    : "";
  return `withheld, since commit ${commit.slice(0, 10)} holds a secret at ${placesOf(leaks)}. Take it out of a copy of the branch, history included, and push that yourself.${allow}`;
}

/** For what a program says after work on `commits`. It hides what would have the state branch withheld. */
export async function maskAfter(repository: Repository, commits: readonly string[]): Promise<Mask> {
  const { base } = repository.pushRules;
  const read = [...commits, ...(base ? [base] : [])].map((commit) => encryptionOf(repository, commit));
  const files = (await Promise.all(read)).flatMap((one) => one.files);
  return (text) =>
    shapesIn("", text).reduce((rest, { value }) => rest.replaceAll(value, MASKED), withoutDecrypted(text, files));
}
