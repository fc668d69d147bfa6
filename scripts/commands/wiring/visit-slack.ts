// Brings the thread of a run that has no engine up to date, if this process has the token.
import { applyRequest } from "../../engine/requests.ts";
import { openRepository } from "../../git/repository.ts";
import { ROOT } from "../../model/names.ts";
import type { Request } from "../../model/requests.ts";
import { keysFor } from "../../runs/settings.ts";
import { slackOptions } from "../../runs/slack.ts";
import { recall } from "../../slack/memos.ts";
import type { Purpose } from "../../slack/session.ts";
import { loadRun, replayJournal } from "../../store/load.ts";
import { ownerFile, takeLock } from "../../store/lock.ts";
import { RunRecord } from "../../store/record.ts";
import { maskFor, readSavedSettings } from "../../store/settings.ts";
import type { Workspace } from "../../store/workspace.ts";

/** False if nobody will send what is queued: there is no engine, and no token here. */
export async function visitSlack(workspace: Workspace, purpose: Exclude<Purpose, "run"> = "visit"): Promise<boolean> {
  const settings = readSavedSettings(workspace);
  const before = loadRun(workspace).tree;
  if (!settings || !recall(before.state, "thread")) return false;
  const repository = await openRepository(settings.repo ?? workspace.path);
  const secrets = { keys: keysFor(repository.root), mask: maskFor(repository.root, settings) };
  const options = slackOptions({ repository, workspace, settings, ...secrets, run: before.scope(ROOT) });
  if (!options) return false;
  const { Session } = await import("../../slack/session.ts");

  const lock = await takeLock(ownerFile(workspace), "request");
  if ("owner" in lock) return true;
  try {
    const tree = replayJournal(workspace);
    if (!tree) return false;
    const record = new RunRecord(workspace, tree, secrets.mask);
    const desk = { record, tree, workspace, settings, mask: secrets.mask, roles: new Map(), catalog: null };
    const session = new Session(options, { tree, request: (request: Request) => applyRequest(desk, request) }, purpose);
    record.on("event", (event) => session.onEvent(event));
    try {
      await session.start();
    } finally {
      await session.stop();
      record.close();
    }
    return true;
  } finally {
    lock.release();
  }
}
