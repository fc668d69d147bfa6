// Makes a run that another engine pushed this process's own: its workspace first, and then its state branch.
import { existsSync } from "node:fs";
import { BranchWriter, listRefs, ownRefOf } from "../git/branches.ts";
import { commitFiles, missingCommits } from "../git/file-tree.ts";
import { advance } from "../git/history.ts";
import { pusherFor } from "../git/pusher.ts";
import type { Repository } from "../git/repository.ts";
import type { State } from "../model/schemas/state.ts";
import type { Tree } from "../model/tree.ts";
import { LOCAL_FILE, saveLocalFacts } from "../store/local-facts.ts";
import { restored, settingsOfFormat1 } from "../store/migrate.ts";
import { keysFor, openVault } from "../store/settings.ts";
import type { Workspace } from "../store/workspace.ts";
import { EXIT, GitError, UserError } from "../util/errors.ts";
import { listSome } from "../util/text.ts";
import { lacksSecrets } from "../util/vault.ts";
import { hostAgentOf } from "./inbox.ts";
import { holderOf, hostTicket, isHosted, LEASE_FILE, leaseOf, type EngineIdentity } from "./lease.ts";
import {
  aliveUntil,
  compareJournals,
  fetchRun,
  notThisRun,
  recordOf,
  writeRecord,
  type RemoteRun,
} from "./remote-run.ts";
import { stateBranchOf } from "./state-branch.ts";

export interface Claimant {
  repository: Repository;
  workspace: Workspace;
  takesOver: boolean;
  onNotice: (message: string) => void;
}

const hostAgents = () => import("../backends/cursor/host-agent.ts");

/** A live host pushes every few seconds, and so may win the first tries. */
const MAX_CLAIMS = 10;

/** The remote's side of a run that has a workspace here. Null if it has none, or if the run can do without. */
export async function remoteSideOf({ repository }: Claimant, state: State): Promise<RemoteRun | null> {
  try {
    const remote = await fetchRun(repository, state.rootSlug);
    return remote?.lease?.run === state.id ? remote : null;
  } catch (error) {
    if (!(error instanceof GitError)) throw error;
    if (!isHosted(state)) return null;
    throw new UserError(error.message, "A hosted run goes on only through its remote. Try again.", EXIT.paused);
  }
}

/** Throws unless the run is free to take. The workspace is then as the remote has it, unless it knows more. */
export async function catchUpWithRemote(claimant: Claimant, remote: RemoteRun): Promise<void> {
  const { repository, workspace } = claimant;
  const ours = await compareJournals(repository, remote, workspace);
  if (ours === "unrelated") throw notThisRun(remote);
  // Otherwise the lease was written from this workspace, whose lock the caller holds.
  if (ours === "superseded" || remote.lease?.machine === null || hostTicket(repository.env))
    await requireFree(claimant, remote);
  if (ours === "superseded") await restore(claimant, remote);
}

export async function requireFree({ repository, takesOver }: Claimant, remote: RemoteRun): Promise<void> {
  const { lease, slug } = remote;
  if (hostTicket(repository.env)) {
    if (lease?.engine === hostTicket(repository.env)) return;
    throw new UserError(`${slug} is no longer this host's to run.`, "Nothing more is needed here.");
  }
  if (!lease || takesOver || aliveUntil(lease) <= Date.now()) return;
  const host = await hostAgentOf(repository, remote);
  if (host && (await (await hostAgents()).hostEnding(keysFor(repository), host)) !== null) return;
  throw new UserError(
    `${slug} is being run by ${holderOf(lease)}${host ? ` (${host.url})` : ""}, last heard from at ${lease.at}.`,
    `Follow it with \`orchestrate wait ${slug}\`, or take it with \`orchestrate resume ${slug} --take-over\`.`,
  );
}

export async function restore({ repository, workspace, onNotice }: Claimant, remote: RemoteRun): Promise<void> {
  const files = await recordOf(repository, remote);
  // What an engine did here after it had lost the run, and any edit of the plan, is set aside.
  const aside = workspace.file("logs", "superseded", String(Date.now()));
  for (const name of ["events.jsonl", "plan.json", "plans", "handoffs"]) {
    if (existsSync(workspace.file(name))) workspace.folder.copyIn(workspace.file(name), `${aside}/${name}`);
  }
  workspace.create();
  workspace.markRestored();
  // Format 1 kept the settings here alone, and the workspace's own still have their secrets.
  const own = settingsOfFormat1(workspace);
  const pushed: unknown = JSON.parse(files.get("settings.json") ?? "null");
  saveLocalFacts(workspace, {});
  if (own && pushed) files.set("settings.json", JSON.stringify(restored(pushed, own)));
  writeRecord(workspace, files);
  const vault = openVault(workspace, repository, null);
  if ([...files].some(([path, text]) => path.startsWith("plan") && lacksSecrets(vault.opened(text))))
    onNotice(
      `A plan held a secret, which the state branch does not. Without ${LOCAL_FILE}, agents read a placeholder in its place.`,
    );
}

/** Refuses a restored run whose work is not here. */
export async function requireCommits({ repository }: Claimant, tree: Tree): Promise<void> {
  const rows = tree.rows.filter(({ commit }) => commit !== null);
  const missing = await missingCommits(
    repository.git,
    rows.map(({ commit }) => commit ?? ""),
  );
  const lacking = rows.filter(({ commit }) => missing.has(commit ?? "")).map(({ branch }) => branch);
  if (lacking.length === 0) return;
  throw new UserError(
    `The remote lacks the run's commits for ${listSome(lacking, 5)}.`,
    "Their push was refused, or they were deleted since. Push them from the clone that ran them.",
  );
}

/** Puts this process's lease on the state branch. Of two engines that try at once, git lets one through. */
export async function claim(claimant: Claimant, engine: EngineIdentity, state: State, seen: RemoteRun): Promise<void> {
  const { repository } = claimant;
  const { git } = repository;
  const branch = stateBranchOf(seen.slug);
  for (let tries = 1, remote = seen; ; tries++) {
    const files = new Map([[LEASE_FILE, `${JSON.stringify(leaseOf(engine, state, "running"), null, 2)}\n`]]);
    const message = `orch: ${seen.slug} has a new engine`;
    const commit = await commitFiles(repository, { parent: remote.commit, files, isWhole: false, message });
    const result = await pusherFor(repository).push(branch, commit);
    const now = result.ok || result.kind === "unreachable" ? null : await remoteSideOf(claimant, state);
    if (now && now.commit !== remote.commit && tries < MAX_CLAIMS) {
      await requireFree(claimant, now);
      await catchUpWithRemote(claimant, (remote = now));
      continue;
    }
    if (!result.ok && isHosted(state)) {
      const cause = `${branch} could not be pushed: ${result.reason}`;
      throw new UserError(cause, "Only an engine that can push it may run a hosted run.", EXIT.paused);
    }
    const own = (await listRefs(git, ownRefOf(branch))).get(ownRefOf(branch)) ?? null;
    await new BranchWriter(git).write(new Map([[branch, await advance(git, own, commit)]]));
    if (remote.lease?.engine !== hostTicket(repository.env)) await dismissFormerHost(claimant, remote);
    return;
  }
}

/** It would stop by itself at its next push, but until it is archived it may count against the account's limit. */
async function dismissFormerHost({ repository, onNotice }: Claimant, remote: RemoteRun): Promise<void> {
  const host = await hostAgentOf(repository, remote);
  if (!host) return;
  if (!(await (await hostAgents()).dismissHost(keysFor(repository), host)))
    onNotice(
      `The run's former host could not be stopped. It can start nothing more, and you can end it at ${host.url}.`,
    );
}
