// Follows a workspace for as long as a page is open, through whatever runs it holds in that time.
import { open } from "node:fs/promises";
import { catchUp } from "../store/load.ts";
import type { Workspace } from "../store/workspace.ts";
import type { RunSource } from "../views/run-source.ts";
import type { Caller } from "./caller.ts";
import { isLiveOrCaughtUp, noticeDeadEngine, openSource } from "./read.ts";

/** Enough of a journal's first line to hold the time at which its run was created. */
const START_BYTES = 100;

/** Each call gives the run as it then stands, and rejects while there is none. */
export function currentSource(caller: Caller, workspace: Workspace): () => Promise<RunSource> {
  let known: { source: RunSource; start: string } | undefined;
  let wasLive = true;
  return async () => {
    const start = await journalStart(workspace);
    // A plan's preview has no journal, and after `clean` a new run of the same name has another.
    if (!start || known?.start !== start || !catchUp(workspace, known.source.tree))
      known = { source: await openSource({ ...caller, onNotice: () => {} }, workspace.path), start };
    const isLive = isLiveOrCaughtUp({ workspace, tree: known.source.tree });
    // The page does not wait for Slack.
    if (wasLive && !isLive) void noticeDeadEngine(caller, known.source);
    wasLive = isLive;
    return known.source;
  };
}

async function journalStart(workspace: Workspace): Promise<string> {
  const file = await open(workspace.file("events.jsonl")).catch(() => null);
  if (!file) return "";
  const { buffer, bytesRead } = await file
    .read(Buffer.alloc(START_BYTES), 0, START_BYTES, 0)
    .finally(() => file.close());
  return buffer.toString("latin1", 0, bytesRead);
}
