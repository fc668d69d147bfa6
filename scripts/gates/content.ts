// What no commit may hold, whatever its task was.
import { posix } from "node:path";
import type { CommitStore } from "../git/commit-store.ts";
import { isDeleted, type FileChange } from "../git/history.ts";
import type { Leak } from "../git/leaks/judge-text.ts";
import { banMatcher } from "../model/path-rules.ts";
import { listSome } from "../util/text.ts";
import { seenIn, type Gate, type GateInput, type Seen } from "./gate.ts";
import { signalsIn } from "./signals.ts";
import { isTestFile } from "./standard/places.ts";

export const contentGate: Gate = {
  name: "content",
  async inspect(input) {
    const { own, commits, settings } = input;
    if (own.files.length === 0) return null;
    const paths = own.files.map(({ path }) => path);
    const isProtected = banMatcher(settings.protect ?? []);
    const seen = [
      ...seenIn(
        "protected",
        "no task may change what the config's `protect` names; put back",
        paths.filter(isProtected),
      ),
      ...(await dependencyFolders(input)),
    ];
    // Such a folder is too much to read, and is none of the task's writing.
    if (seen.some(({ kind }) => kind === "dependency-folder")) return seen;
    return [
      ...seen,
      ...(await signalsIn(commits, own.files)),
      ...leaksSeen(await commits.leaksIn(own.before, own.merged, own.files)),
      ...(await outsideLinks(commits, own.files)),
      ...(await clashesOf(commits, own.before, own.files)),
    ];
  },
};

const LEAKS = {
  secret: "take out the run's secrets, and read them from the environment",
  decrypted: "the text of an encrypted file may stand only in a path that .gitattributes encrypts",
  "large-file": "take out each file over 50 MB, or track it with Git LFS",
  "secret-like": "something looks like a secret",
} as const;

function leaksSeen(leaks: readonly Leak[]): Seen[] {
  return (Object.keys(LEAKS) as Leak["sort"][]).flatMap((kind) => {
    const some = leaks.filter(({ sort }) => sort === kind);
    const places = listSome(some.map((leak) => `${leak.path}:${leak.line} (${leak.kind})`));
    const files = [...new Set(some.flatMap(({ path }) => path ?? []))].slice(0, 50);
    return some.length > 0 ? [{ kind, files, detail: `${LEAKS[kind]}: ${places}` }] : [];
  });
}

/** The first group is the folder. `vendor` and a virtual environment are known by what their tools put in them. */
const DEPENDENCIES = [
  /^((?:.*?\/)??(?:node_modules|bower_components|jspm_packages|\.pnpm-store|__pypackages__|\.[tn]ox))\//,
  /^(.+?)\/(?:pyvenv\.cfg$|[Ll]ib(?:64)?\/(?:python[\d.]+\/)?site-packages\/)/,
  /^((?:.*?\/)??vendor)\/(?:modules\.txt$|autoload\.php$|bundle\/|[^/]+\/\.cargo-checksum\.json$)/,
  /^((?:.*?\/)??Pods)\/Manifest\.lock$/,
];
/** Up to this size, one among the tests is a fixture. */
const MAX_FIXTURE_FILES = 50;

async function dependencyFolders({ own, commits, row }: GateInput): Promise<Seen[]> {
  const added = own.files.filter(({ was }) => was === null).map(({ path }) => path);
  const found = new Set(added.flatMap((path) => DEPENDENCIES.map((rule) => rule.exec(path)?.[1]).find(Boolean) ?? []));
  if (found.size === 0) return [];
  const tracked = await pathsIn(commits, own.before);
  const folders = [...found].filter((folder) => {
    const isInside = (path: string) => `${path}/`.startsWith(`${folder}/`);
    const isFixture = isTestFile(`${posix.dirname(folder)}/file`) && added.filter(isInside).length <= MAX_FIXTURE_FILES;
    return !tracked.some(isInside) && !isFixture && !row.spec.pathsAllowed?.some(isInside);
  });
  return seenIn(
    "dependency-folder",
    "installed dependencies are committed; run `git rm -r --cached` on these, and ignore them",
    folders,
  );
}

async function outsideLinks(commits: CommitStore, files: readonly FileChange[]): Promise<Seen[]> {
  const links = files.filter(({ mode }) => mode === "120000");
  const blobs = await commits.readObjects(links.map(({ object }) => object));
  const targets = new Map(links.map(({ path }, index) => [path, blobs[index]?.text ?? ""]));
  const moved = new Set(files.filter(isDeleted).map(({ was }) => was));
  const outside = links.filter(
    ({ path, object }) => leaves(path, targets) && !(moved.has(object) && targets.get(path)?.startsWith("/")),
  );
  return seenIn(
    "outside-link",
    "a link leads out of the repository; remove it, or point it at a tracked file",
    outside.map(({ path }) => path),
  );
}

/** Follows the link as the system would, through the others. Git's own folder is no part of the repository. */
function leaves(link: string, targets: ReadonlyMap<string, string>): boolean {
  const [here, ahead]: [string[], string[]] = [[], link.split("/")];
  for (let hops = 0; ahead.length > 0 && hops < 40;) {
    const part = ahead.shift();
    if (part === ".." && here.pop() === undefined) return true;
    if (!part || part === "." || part === "..") continue;
    const target = targets.get([...here, part].join("/"));
    if (target === undefined) here.push(part);
    else if (/^(\/|[A-Za-z]:[\\/])/.test(target)) return true;
    else hops += Math.sign(ahead.unshift(...target.split("/")));
  }
  return here[0] === ".git";
}

/** The paths that `to` adds, and that a file system which ignores case cannot tell from another of its paths. */
export async function caseClashes(commits: CommitStore, { from, to }: { from: string; to: string }): Promise<Seen[]> {
  return clashesOf(commits, from, await commits.changedFiles(from, to), to);
}

async function clashesOf(
  commits: CommitStore,
  from: string,
  files: readonly FileChange[],
  to?: string,
): Promise<Seen[]> {
  const added = files.filter(({ was }) => was === null).map(({ path }) => path);
  if (added.length === 0 && !listingsOf(commits).has(from)) return [];
  const deleted = new Set(files.filter(isDeleted).map(({ path }) => path));
  const kept = (await pathsIn(commits, from)).filter((path) => !deleted.has(path));
  if (to) void remember(commits, to, Promise.resolve([...kept, ...added]));
  if (added.length === 0) return [];

  const fold = (path: string) => path.normalize().toLowerCase();
  const spellings = new Map<string, string>();
  const known = new Set<string>();
  /** Notes the file and its folders, and gives the topmost that is new and has another spelling. */
  function note(path: string): [string, string] | undefined {
    if (path === "." || known.has(path)) return undefined;
    known.add(path);
    const above = note(posix.dirname(path));
    const other = spellings.get(fold(path));
    if (other === undefined) spellings.set(fold(path), path);
    return above ?? (other === undefined ? undefined : [path, other]);
  }
  // Of a folder that gains nothing, only the name matters.
  const growing = new Set(added.map((path) => posix.dirname(path)));
  for (const folder of growing) growing.add(posix.dirname(folder));
  for (const path of kept) {
    const folder = path.slice(0, Math.max(path.lastIndexOf("/"), 0)) || ".";
    note(growing.has(folder) ? path : folder);
  }
  const clashes = added.map(note).filter((clash) => clash !== undefined);
  if (clashes.length === 0) return [];
  const pairs = listSome(clashes.map((pair) => pair.join(" and ")));
  const detail = `these differ only by case, so macOS and Windows cannot hold both; use the one that exists, or another name: ${pairs}`;
  return [{ kind: "case-clash", files: clashes.map(([path]) => path).slice(0, 50), detail }];
}

const MAX_LISTINGS = 32;

// Each landing's paths follow from those of the one before, so a run lists a tree about once.
const listings = new WeakMap<CommitStore, Map<string, Promise<string[]>>>();

function listingsOf(commits: CommitStore): Map<string, Promise<string[]>> {
  const known = listings.get(commits) ?? new Map<string, Promise<string[]>>();
  listings.set(commits, known);
  return known;
}

function remember(commits: CommitStore, commit: string, paths: Promise<string[]>): Promise<string[]> {
  const known = listingsOf(commits);
  known.set(commit, paths);
  paths.catch(() => known.delete(commit));
  if (known.size > MAX_LISTINGS) known.delete(`${known.keys().next().value}`);
  return paths;
}

const pathsIn = (commits: CommitStore, commit: string) =>
  listingsOf(commits).get(commit) ?? remember(commits, commit, commits.filesIn(commit));
