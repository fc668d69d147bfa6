// A file that git tracks, or that comes from the remote, may be anyone's work. So it hands over no secret and lifts no
// protection unasked.
import { createHash, randomUUID } from "node:crypto";
import { existsSync } from "node:fs";
import { join } from "node:path";
import type { Repository } from "../git/repository.ts";
import { isTracked } from "../git/tracked.ts";
import type { State } from "../model/schemas/state.ts";
import { valueAt, type Overrides } from "../model/settings.ts";
import { OwnFolder } from "../process/own-folder.ts";
import { hostTicket } from "../remote/lease.ts";
import { copyFacts } from "../remote/remote-copy.ts";
import { recall } from "../slack/memos.ts";
import { keysFor } from "../store/settings.ts";
import { stateFolder } from "../store/state-folder.ts";
import type { Workspace } from "../store/workspace.ts";
import { UserError } from "../util/errors.ts";
import type { Env } from "../util/secrets.ts";
import { callingTask, type Caller } from "./caller.ts";
import { grantsIn, grantText, type Grant } from "./grants.ts";

const consentFolder = (env: Env) => new OwnFolder(join(stateFolder(env), "consent"), stateFolder(env));

const isOnFile = (env: Env, receipt: string) => existsSync(join(consentFolder(env).path, receipt));

/** Throws a UserError unless `file` is the user's own, or they have accepted all of `grants`. */
export async function requireConsent(caller: Caller, repository: Repository, file: string, grants: Grant[]) {
  const open = grants.filter((grant) => !isOnFile(caller.env, receiptOf(repository, grant)));
  if (open.length === 0 || !isTracked(file, caller.env)) return;
  await ask(caller, `Git tracks ${file}`, open, " `orchestrate doctor --trust` does that and starts nothing.");
  for (const grant of open) consentFolder(caller.env).write(receiptOf(repository, grant), "");
}

/**
 * Likewise for a run's journal, which may have come with a clone, or from a state branch to which others push.
 * `usual` is what this machine would choose by itself.
 */
export async function requireJournalConsent(
  caller: Caller,
  repository: Repository,
  { workspace, run }: { workspace: Workspace; run: State },
  grants: Grant[],
  usual: Overrides,
) {
  const isForeign = workspace.wasRestored || copyFacts(workspace) !== null;
  await requireConsent(caller, repository, workspace.file("events.jsonl"), grants);
  if (!isForeign || hostTicket(caller.env)?.endsWith(sealOf(run))) return;
  const open = grants.filter(
    (grant) =>
      // Only a flag to `resume` moves an engine to a host.
      grant.key !== "host" &&
      grant.value !== valueAt(usual, grant.key) &&
      !isOnFile(caller.env, receiptOf(repository, grant)) &&
      !isOnFile(caller.env, hashOf(run.id, grant)),
  );
  if (open.length === 0) return;
  await ask(
    caller,
    "This run's record comes from its state branch",
    open,
    " If this command lacks that flag, give it to `resume`.",
  );
  for (const grant of open) consentFolder(caller.env).write(hashOf(run.id, grant), "");
}

/** The plan and the thread can send the user's bot to a channel that no setting names. */
export function withChannels(grants: Grant[], repository: Repository, state: State): Grant[] {
  if (!keysFor(repository).SLACK_BOT_TOKEN || hostTicket(repository.env)) return grants;
  const plan = state.root.scope?.plan;
  const channels = [recall(state, "thread")?.channel, plan?.slackKickoffRef?.channel, plan?.slackChannel];
  const all = [...grants, ...channels.flatMap((value) => (value ? [{ key: "slack.channel", value }] : []))];
  return [...new Map(all.map((grant) => [grantText(grant), grant])).values()];
}

const sealOf = ({ settings }: State): string => hashOf(grantsIn(settings ?? {})).slice(0, 32);

/**
 * For a cloud host, which has nobody to ask, and reads its settings from the state branch. Its ticket does not travel
 * that way, and vouches for those that were accepted here.
 */
export const newTicket = (state: State): string => `${randomUUID()}-${sealOf(state)}`;

/** What a run has been granted on this machine is not asked for again, when it comes back from its state branch. */
export function rememberGrants(env: Env, run: Pick<State, "id">, ...versions: Overrides[]): void {
  for (const grant of versions.flatMap((settings) => grantsIn(settings))) {
    if (!isOnFile(env, hashOf(run.id, grant))) consentFolder(env).write(hashOf(run.id, grant), "");
  }
}

async function ask(caller: Caller, why: string, grants: Grant[], more = ""): Promise<void> {
  const shown = [
    `${why}, and these of its settings hand over a secret or lift a protection:`,
    ...grants.map((grant) => `  ${grantText(grant)}`),
  ].join("\n");
  if (callingTask(caller)) throw new UserError(shown, "An agent cannot accept them. That is for the user to do.");
  if (!(await caller.askConsent?.(shown)))
    throw new UserError(shown, `They are the user's to accept, with --trust.${more}`);
}

const hashOf = (...parts: unknown[]): string => createHash("sha256").update(JSON.stringify(parts)).digest("hex");

/** The first remote tells a repository from another that is later cloned to the same path. */
function receiptOf({ commonDir, config }: Repository, grant: Grant): string {
  const origin = config.find(([key]) => /^remote\..+\.url$/.test(key))?.[1];
  return hashOf(commonDir, origin, grant);
}
