// A workspace is ignored by git, so `git clean -x` deletes it. The run outlives that.
import { existsSync } from "node:fs";
import { listRefs, ownRefOf } from "../git/branches.ts";
import type { Repository } from "../git/repository.ts";
import { formatPlan } from "../model/plan.ts";
import { recordOf, type RemoteRun } from "../remote/remote-run.ts";
import { stateBranchOf } from "../remote/state-branch.ts";
import { writeWhole } from "../store/files.ts";
import type { RunRecord } from "../store/record.ts";
import { saveSettings } from "../store/settings.ts";
import { EXIT, UserError } from "../util/errors.ts";
import type { RunIdentity } from "./environment.ts";

/** The run as this repository's own state branch has it. */
export async function keptRun({ git }: Repository, slug: string): Promise<RemoteRun | null> {
  const ref = ownRefOf(stateBranchOf(slug));
  const commit = (await listRefs(git, ref)).get(ref);
  return commit ? { slug, commit, tips: new Map(), lease: null } : null;
}

/** For an engine that has stopped because its workspace is gone. It knows more than the state branch. Returns what to tell the user. */
export async function putBack({ repository, workspace, settings }: RunIdentity, record: RunRecord): Promise<UserError> {
  const { rows, state } = record.tree;
  if (!existsSync(repository.commonDir))
    return new UserError(
      `${repository.root} was moved or deleted during the run.`,
      "If it was moved, `orchestrate resume` there carries the run on.",
      EXIT.paused,
    );

  const kept = await keptRun(repository, state.rootSlug);
  const files = kept ? [...(await recordOf(repository, kept))] : [];
  workspace.create();
  for (const [path, text] of files.filter(([name]) => /^(handoffs\/|attention)/.test(name)))
    if (!existsSync(workspace.file(path))) writeWhole(workspace.file(path), text);
  // An older plan file would count as a person's edit.
  for (const { name, scope } of rows) if (scope) writeWhole(workspace.planFile(name), formatPlan(scope.plan));
  saveSettings(workspace, settings);
  record.putBack();
  return new UserError(
    `${workspace.path} was deleted during the run. It has been put back, less its logs and the latest handoffs.`,
    `\`orchestrate resume ${state.rootSlug}\` carries the run on; \`orchestrate kill ${state.rootSlug} -y\` ends it.`,
    EXIT.paused,
  );
}
