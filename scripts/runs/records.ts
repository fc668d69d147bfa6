// Opens a run's record for its owner.
import { realpathSync } from "node:fs";
import { isDeepStrictEqual } from "node:util";
import { completeSettings } from "../backends/registry.ts";
import type { RecordContext } from "../engine/context.ts";
import { personOf } from "../git/person.ts";
import type { Repository } from "../git/repository.ts";
import type { Event, RunCreated } from "../model/events.ts";
import type { Settings } from "../model/settings.ts";
import type { Tree } from "../model/tree.ts";
import { saveLocalFacts } from "../store/local-facts.ts";
import { upgradeOf } from "../store/migrate.ts";
import { RunRecord } from "../store/record.ts";
import { openVault } from "../store/settings.ts";
import { withSpare } from "../store/spare.ts";
import { checkoutRoot, type Workspace } from "../store/workspace.ts";

/** A journal to go on with, or the first event of a new one. `events` are written at once. */
export type Journal = ({ tree: Tree } | { created: RunCreated }) & {
  events?: (tree: Tree) => Event[];
  /** By placeholder, the secrets that a new run takes over from another. */
  secrets?: Record<string, string> | undefined;
};

/** For a run whose lock is held. `settings`, if given, are in force from here on. */
export async function openRecord(
  repository: Repository,
  given: Workspace,
  journal: Journal,
  settings?: Settings,
): Promise<RecordContext> {
  const { rootSlug } = "tree" in journal ? journal.tree.state : journal.created;
  const workspace = withSpare(given, repository, rootSlug);
  workspace.create();
  const isInside = checkoutRoot(realpathSync(workspace.path)) === repository.root;
  const { publicValues } = repository;
  const { secrets } = journal;
  const repo = isInside ? undefined : repository.root;
  saveLocalFacts(workspace, { repo, ...(publicValues && { publicValues }), ...(secrets && { secrets }) });
  const vault = openVault(workspace, repository, settings ?? ("tree" in journal ? journal.tree.state.settings : null));
  const first = (tree: Tree): Event[] => [
    ...(settings && !isDeepStrictEqual(vault.sealed(settings), tree.state.settings)
      ? [{ type: "settings_changed", settings } as const]
      : []),
    ...(journal.events?.(tree) ?? []),
  ];
  const record =
    "tree" in journal
      ? new RunRecord(workspace, journal.tree, vault)
      : RunRecord.create(workspace, { ...journal.created, startedBy: personOf(repository) }, vault, first);
  const { tree } = record;
  if (tree.state.version === 1) record.write(await upgradeOf(workspace, tree));
  if ("tree" in journal) record.write(...first(tree));
  // For people to read. Nothing reads it back.
  if (tree.state.settings)
    workspace.fs.write(workspace.file("settings.json"), `${JSON.stringify(tree.state.settings, null, 2)}\n`);
  const inForce = tree.state.settings ?? completeSettings({}).settings;
  return { record, tree, workspace, mask: vault.mask, settings: inForce, roles: new Map(), catalog: null };
}

/** The run's settings with their secrets, as far as those are here. */
export const savedSettings = (repository: Repository, workspace: Workspace, { state }: Tree): Settings | null =>
  openVault(workspace, repository, null).opened(state.settings);
