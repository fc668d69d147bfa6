import { setTimeout as sleep } from "node:timers/promises";
import { awaitedQuota } from "../model/line-up.ts";
import { loadRun, unlessDamaged } from "../store/load.ts";
import { liveOwner, ownerFile } from "../store/lock.ts";
import type { Workspace } from "../store/workspace.ts";
import { EXIT, UserError } from "../util/errors.ts";
import type { Caller } from "./caller.ts";
import { sendRequest } from "./requests.ts";

/** Has an engine that is waiting for a quota pause its run, so that `resume` can try now, or with other agents. */
export async function endQuotaWait(caller: Caller, workspace: Workspace): Promise<void> {
  const engine = liveOwner(ownerFile(workspace));
  if (engine?.kind !== "engine" || !unlessDamaged(() => awaitedQuota(loadRun(workspace).tree.state))) return;
  caller.onNotice((await sendRequest(caller, workspace, { type: "stop_waiting" })).message);
  while (liveOwner(ownerFile(workspace))?.since === engine.since) {
    if (caller.signal?.aborted)
      throw new UserError("Interrupted.", "The run is pausing. `orchestrate resume` carries it on.", EXIT.interrupted);
    await sleep(100);
  }
}
