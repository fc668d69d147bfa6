// Follows a run from another process, by reading its journal.
import { setTimeout as sleep } from "node:timers/promises";
import type { Recorded } from "../model/events.ts";
import { reduce } from "../model/reduce.ts";
import type { Tree } from "../model/tree.ts";
import { readJournal } from "./journal.ts";
import { liveOwner, ownerFile } from "./lock.ts";
import type { Workspace } from "./workspace.ts";

// Polled, because nothing in the workspace changes when its engine dies.
const POLL_MS = 100;

/** Keeps `tree` current for as long as the caller iterates. Each step gives the new events, which may be none. */
export async function* follow(
  workspace: Workspace,
  tree: Tree,
): AsyncGenerator<{ events: Recorded[]; isLive: boolean }> {
  for (;;) {
    // Asked first, so that the events read are all those of an engine found to be gone.
    const isLive = liveOwner(ownerFile(workspace)) !== null;
    const { events, bytes } = readJournal(workspace.file("events.jsonl"), tree.state.journal.bytes);
    for (const event of events) reduce(tree, event);
    tree.state.journal.bytes = bytes;
    yield { events, isLive };
    await sleep(POLL_MS);
  }
}
