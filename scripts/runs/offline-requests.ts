// What a caller does in the engine's place, for a run that has none.
import { completeSettings } from "../backends/registry.ts";
import type { RecordContext } from "../engine/context.ts";
import { applyRequest, drainInbox } from "../engine/requests.ts";
import { openRepository, type Repository } from "../git/repository.ts";
import { ROOT } from "../model/names.ts";
import { hasLooseTurn, type Tree } from "../model/tree.ts";
import { loadRoles } from "../roles/load.ts";
import { recall } from "../slack/memos.ts";
import type { Purpose } from "../slack/session.ts";
import type { Inbox } from "../store/inbox.ts";
import { isPluginWorkspace, loadRun, replayJournal } from "../store/load.ts";
import { ownerFile, takeLock } from "../store/lock.ts";
import { repositoryPathOf } from "../store/settings.ts";
import type { Workspace } from "../store/workspace.ts";
import { errorMessage, UserError } from "../util/errors.ts";
import { shellWord } from "../util/text.ts";
import type { Caller } from "./caller.ts";
import { openRecord, savedSettings } from "./records.ts";
import { requireSavedConsent } from "./settings.ts";
import { slackOptionsOfRun } from "./slack.ts";

/** For a run whose lock is held. Closes the record after `use`. */
async function withRecord(
  repository: Repository,
  workspace: Workspace,
  tree: Tree,
  use: (run: RecordContext) => unknown,
): Promise<void> {
  const { roles } = await loadRoles(repository);
  const run = { ...(await openRecord(repository, workspace, { tree })), roles };
  try {
    await use(run);
  } finally {
    run.record.close();
  }
}

/** For a run whose lock is held. Resolves to false if an agent that should have stopped may still be at work. */
export async function answerRequests(caller: Caller, workspace: Workspace, inbox: Inbox): Promise<boolean> {
  const tree = isPluginWorkspace(workspace)
    ? await (await import("./cursor-plugin/takeover.ts")).takeOverAtRest(caller, workspace)
    : replayJournal(workspace);
  if (!tree) {
    const next = `Carry it on with \`orchestrate run ${shellWord(workspace.path)}\` first.`;
    throw new UserError(`${workspace.path} has no events.jsonl.`, next);
  }
  const repository = await openRepository(repositoryPathOf(workspace), caller.env);
  await withRecord(repository, workspace, tree, (run) => drainInbox(run, inbox));

  const { releases, status, stop } = tree.state;
  const hasLooseAgents = releases.length > 0 || tree.rows.some(hasLooseTurn);
  if (!hasLooseAgents && !(status === "running" && stop?.reason === "cancelled")) return true;
  try {
    await stopAgents(caller, repository, workspace, tree);
    return true;
  } catch (error) {
    caller.onNotice(
      `The change is recorded, but the stopped tasks' agents could not be reached: ${errorMessage(error)}\nMend that, and run this command again to end them.`,
    );
    return !tree.rows.some(hasLooseTurn);
  }
}

/** A cloud agent would otherwise go on spending, and a dead engine's local one go on running, until the next `resume`. */
async function stopAgents(caller: Caller, repository: Repository, workspace: Workspace, tree: Tree): Promise<void> {
  const settings = savedSettings(repository, workspace, tree) ?? completeSettings({}).settings;
  await requireSavedConsent(caller, repository, { saved: settings, run: tree.state, workspace });
  const { launch } = await import("./lifecycle.ts");
  const run = await launch(caller, { async take() {}, release() {} }, async () => ({
    repository,
    workspace,
    settings,
    run: { ...tree.state, plan: tree.scope(ROOT).plan },
    place: "here",
    notices: null,
    onlyTidies: true,
    admit: async () => ({ tree }),
  }));
  await run.stopped;
}

/** Brings the Slack thread up to date. False if nobody will send what is queued: there is no engine, and no token here. */
export async function visitSlack(
  caller: Caller,
  workspace: Workspace,
  purpose: Exclude<Purpose, "run"> = "visit",
): Promise<boolean> {
  const before = loadRun(workspace).tree;
  if (!recall(before.state, "thread")) return false;
  const repository = await openRepository(repositoryPathOf(workspace), caller.env);
  const options = await slackOptionsOfRun(caller, repository, workspace, before);
  if (!options) return false;
  const { Session } = await import("../slack/session.ts");

  const lock = await takeLock(ownerFile(workspace), "request");
  if ("owner" in lock) return true;
  try {
    const tree = replayJournal(workspace);
    if (!tree) return false;
    await withRecord(repository, workspace, tree, async (run) => {
      const session = new Session(options, { tree, request: (request) => applyRequest(run, request) }, purpose);
      run.record.on("event", (event) => session.onEvent(event));
      await session.start().finally(() => session.stop());
    });
    return true;
  } finally {
    lock.release();
  }
}
