// What a command does in the engine's place, while it holds the lock of a run that has none.
import { say } from "../commands/output.ts";
import { restoreMaskedText } from "../engine/plan-files.ts";
import { drainInbox } from "../engine/requests.ts";
import { ROOT } from "../model/names.ts";
import { withDefaults, type Settings } from "../model/settings.ts";
import type { Tree } from "../model/tree.ts";
import { loadRoles } from "../roles/load.ts";
import type { Inbox } from "../store/inbox.ts";
import { isPluginWorkspace, replayJournal } from "../store/load.ts";
import { RunRecord } from "../store/record.ts";
import { maskFor, readSavedSettings } from "../store/settings.ts";
import { checkoutRoot, type Workspace } from "../store/workspace.ts";
import { errorMessage, UserError } from "../util/errors.ts";
import { shellWord } from "../util/text.ts";

export async function answerRequests(workspace: Workspace, inbox: Inbox): Promise<void> {
  const tree = isPluginWorkspace(workspace)
    ? await (await import("./cursor-plugin/takeover.ts")).takeOverAtRest(workspace)
    : replayJournal(workspace);
  if (!tree) {
    throw new UserError(
      `${workspace.path} has no events.jsonl.`,
      `Carry it on with \`orchestrate run ${shellWord(workspace.path)}\` first.`,
    );
  }
  const settings = readSavedSettings(workspace) ?? withDefaults({}, "local");
  const root = settings.repo ?? checkoutRoot(workspace.path);
  const mask = maskFor(root, settings);
  const record = new RunRecord(workspace, tree, mask);
  try {
    const desk = { record, tree, workspace, settings, mask, roles: (await loadRoles(root)).roles, catalog: null };
    for (const row of tree.rows) if (row.scope) restoreMaskedText(desk, row.name);
    drainInbox(desk, inbox);
  } finally {
    record.close();
  }

  const hasLooseAgents =
    tree.state.releases.length > 0 || tree.rows.some(({ turn, phase }) => turn && phase !== "turn");
  if (!hasLooseAgents && !(tree.state.status === "running" && tree.state.stop?.reason === "cancelled")) return;
  await stopAgents(workspace, tree, settings, root).catch((error: unknown) => {
    say(
      `The change is recorded, but the stopped tasks' agents could not be reached: ${errorMessage(error)}\nMend that, and run this command again to end them.`,
    );
  });
}

/** A cloud agent would otherwise go on spending, and a dead engine's local one go on running, until the next `resume`. */
async function stopAgents(workspace: Workspace, tree: Tree, settings: Settings, root: string): Promise<void> {
  const [{ openRepository }, { prepareSite }, { drive }] = await Promise.all([
    import("../git/repository.ts"),
    import("./environment.ts"),
    import("./drive.ts"),
  ]);
  const run = { ...tree.state, plan: tree.scope(ROOT).plan };
  const site = await prepareSite({ repository: await openRepository(root), workspace, settings, run });
  await drive(site, new RunRecord(workspace, tree, site.mask), { onlyTidies: true });
}
