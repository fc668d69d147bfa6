// A run as the remote's state branch has it, and its copy in a folder.
import { hostname } from "node:os";
import { join } from "node:path";
import { listRefs, ownRefOf } from "../git/branches.ts";
import { readFile, readFiles } from "../git/file-tree.ts";
import { pusherFor, type Tips } from "../git/pusher.ts";
import type { Repository } from "../git/repository.ts";
import { isIdentity, sightOf } from "../process/identity.ts";
import { readText } from "../store/files.ts";
import type { Checkout } from "../store/settings.ts";
import { shortHash, stateFolder } from "../store/state-folder.ts";
import { Workspace } from "../store/workspace.ts";
import { UserError } from "../util/errors.ts";
import { expiryOf, holderOf, LEASE_FILE, parseLease, type Lease } from "./lease.ts";
import { isRecordFile, stateBranchOf } from "./state-branch.ts";

export interface RemoteRun {
  slug: string;
  /** The state branch's tip. */
  commit: string;
  /** All of the run's branches, whose commits are now in the repository. */
  tips: Tips;
  lease: Lease | null;
}

/** Null if the remote has no state branch of that name. Throws a GitError if the remote cannot be read. */
export async function fetchRun(repository: Repository, slug: string): Promise<RemoteRun | null> {
  return remoteRunIn(repository, slug, await pusherFor(repository).fetchAll(`orch/${slug}/`));
}

export async function remoteRunIn({ git }: Repository, slug: string, tips: Tips): Promise<RemoteRun | null> {
  const commit = tips.get(stateBranchOf(slug));
  return commit ? { slug, commit, tips, lease: parseLease(await readFile(git, commit, LEASE_FILE)) } : null;
}

/** The runs that have a state branch on the remote. */
export async function remoteSlugs(repository: Repository): Promise<string[]> {
  const branches = [...(await pusherFor(repository).list("orch/")).keys()];
  return branches.flatMap((branch) => /^orch\/([a-z0-9-]+)\/_state$/.exec(branch)?.[1] ?? []);
}

/** Where a run that lives elsewhere is copied to; see remote-copy.ts. */
export const remoteCopyOf = ({ root, env }: Checkout, slug: string): Workspace =>
  new Workspace(join(stateFolder(env), "mirrors", shortHash(root), slug));

export const notThisRun = ({ slug }: RemoteRun): UserError =>
  new UserError(`The remote's ${stateBranchOf(slug)} does not hold this run's record.`, "Check the run's name.");

export async function recordOf({ git }: Repository, run: RemoteRun): Promise<Map<string, string>> {
  const files = await readFiles(git, run.commit, isRecordFile);
  // Folders are named after the slug in the record, so it must not lead anywhere.
  const openings = [files.get("events.jsonl")?.split("\n", 1)[0], files.get("state.json")];
  if (openings.some((text) => (slugIn(text) ?? run.slug) !== run.slug)) throw notThisRun(run);
  return files;
}

function slugIn(json = "null"): unknown {
  try {
    return (JSON.parse(json) as { rootSlug?: unknown } | null)?.rootSlug;
  } catch {
    // Whoever reads the file reports its damage.
    return undefined;
  }
}

/** How the workspace's journal stands to the remote's. Both only ever grow, so this needs no memory of earlier syncs. */
export async function compareJournals(
  { git }: Repository,
  run: RemoteRun,
  workspace: Workspace,
): Promise<"same" | "ahead" | "superseded" | "unrelated"> {
  const theirs = (await readFile(git, run.commit, "events.jsonl")) ?? "";
  const ours = readText(workspace.file("events.jsonl")) ?? "";
  const firstLine = (text: string) => text.slice(0, text.indexOf("\n") + 1);
  if (!theirs || (ours && firstLine(ours) !== firstLine(theirs))) return "unrelated";
  if (ours === theirs) return "same";
  return ours.startsWith(theirs) ? "ahead" : "superseded";
}

/** The journal goes last, so that whoever finds an event there also finds the files that it speaks of. */
export function writeRecord(workspace: Workspace, files: ReadonlyMap<string, string>): void {
  const rank = (path: string) => ["events.jsonl", "state.json"].indexOf(path);
  const isRewound = !files.get("events.jsonl")?.startsWith(readText(workspace.file("events.jsonl")) ?? "");
  if (isRewound) workspace.folder.remove("state.json");
  for (const [path, text] of [...files].sort(([a], [b]) => rank(a) - rank(b))) {
    if (readText(workspace.file(path)) === text) continue;
    // The owner's edit of a plan goes where the user's link leads. What others have pushed must not.
    if (path === "plan.json") workspace.folder.write(path, text);
    else workspace.fs.write(workspace.file(path), text);
  }
}

/** Until when the lease's engine counts as alive. Where it can be seen there is no need to guess. */
export function aliveUntil(lease: Lease | null): number {
  if (!lease) return 0;
  const last = { host: lease.machine, at: Date.parse(lease.at) };
  const isDeadHere = last.host === hostname() && isIdentity(lease.process) && sightOf(lease.process, last) === "dead";
  return isDeadHere ? 0 : expiryOf(lease);
}

/** Null if no engine is at work on the run. */
export const liveHolderOf = ({ lease }: RemoteRun): string | null =>
  lease && aliveUntil(lease) > Date.now() ? holderOf(lease) : null;

/** The run as this repository's own state branch has it. */
export async function keptRun({ git }: Repository, slug: string): Promise<RemoteRun | null> {
  const ref = ownRefOf(stateBranchOf(slug));
  const commit = (await listRefs(git, ref)).get(ref);
  return commit ? { slug, commit, tips: new Map(), lease: null } : null;
}
