// An engine that is killed cannot tell its Slack thread, so the first command to find it gone does.
import { openRepository } from "../git/repository.ts";
import { LOST_MEMO } from "../remote/lease.ts";
import { copyFacts } from "../remote/remote-copy.ts";
import { GONE_FILE, recall } from "../slack/memos.ts";
import { readJson } from "../store/files.ts";
import { loadRun } from "../store/load.ts";
import { hasOwner } from "../store/lock.ts";
import { repositoryPathOf } from "../store/settings.ts";
import type { Workspace } from "../store/workspace.ts";
import { errorMessage } from "../util/errors.ts";
import type { Caller } from "./caller.ts";
import { freshest } from "./read-remote.ts";
import { isShared } from "./settings.ts";
import { slackOptionsOfRun } from "./slack.ts";

/** While Slack is down, not every `status` should wait for it. */
const TRY_AGAIN_AFTER_MS = 5 * 60_000;

/** For a run whose last engine began to listen to Slack and never stopped, or whose follower is gone. Never rejects. */
export async function tellThreadEngineIsGone(caller: Caller, workspace: Workspace): Promise<void> {
  try {
    const { tree } = loadRun(workspace);
    const { settings, rootSlug, memos } = tree.state;
    const engine = recall(tree.state, "listener") ?? tree.state.journal.seq;
    const copy = copyFacts(workspace);
    // An engine pushes its state for the last time before it leaves the thread.
    if (!settings || memos[LOST_MEMO] || (copy && copy.lease?.phase !== "running")) return;
    const file = workspace.file(GONE_FILE);
    const last = readJson<{ engine: number; isSaid: boolean; at: number }>(file);
    if (last && last.engine === engine && (last.isSaid || Date.now() - last.at < TRY_AGAIN_AFTER_MS)) return;

    const options = await slackOptionsOfRun(
      caller,
      await openRepository(repositoryPathOf(workspace), caller.env),
      workspace,
      tree,
    );
    if (!options) return;
    const hasMoved = !copy && isShared(settings) && !!(await freshest(caller, workspace, rootSlug));
    const isStillGone = () => !hasOwner(workspace);
    const isSaid = hasMoved || (await (await import("../slack/gone.ts")).showEngineGone(options, tree, isStillGone));
    workspace.folder.write(file, JSON.stringify({ engine, isSaid, at: Date.now() }));
  } catch (error) {
    caller.onNotice(`Slack: the thread could not be told that the engine is gone: ${errorMessage(error)}`);
  }
}
