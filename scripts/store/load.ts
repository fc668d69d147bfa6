// Reads a run without changing a byte of it.
import { statSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import type { Recorded, RunCreated } from "../model/events.ts";
import { replay } from "../model/reduce.ts";
import type { State } from "../model/schemas/state.ts";
import { Tree } from "../model/tree.ts";
import { errorMessage, must, UserError } from "../util/errors.ts";
import { plural, shellWord } from "../util/text.ts";
import { readText } from "./files.ts";
import { damagedJournal, readJournal } from "./journal.ts";
import { hasOwner } from "./lock.ts";
import { mendedEvent, withSettings } from "./migrate.ts";
import type { Workspace } from "./workspace.ts";

const VERSION = 2;

export interface Loaded {
  tree: Tree;
  /** Something that the reader should be told, though the run could be read. */
  warning?: string;
}

/** It has a state.json that is not ours, and no journal. Whether the plugin really wrote it, its parser will tell. */
export function isPluginWorkspace(workspace: Workspace): boolean {
  if (hasJournal(workspace)) return false;
  const text = readText(workspace.file("state.json"));
  return text !== null && treeOf(text, workspace) === null;
}

const hasJournal = (workspace: Workspace) =>
  !!statSync(workspace.file("events.jsonl"), { throwIfNoEntry: false })?.size;

/** An engine makes its journal a moment before it writes the first line. */
export const hasRecord = (workspace: Workspace): boolean =>
  hasJournal(workspace) || workspace.fs.exists(workspace.file("state.json"));

/** A run of ours: the snapshot plus the events after it. */
export function loadRun(workspace: Workspace): Loaded {
  const file = workspace.file("state.json");
  const text = readText(file);
  const snapshot = text === null ? null : treeOf(text, workspace);
  // Where git tracks state.json, a checkout has it without the journal.
  if (snapshot && !hasJournal(workspace)) return { tree: withSettings(workspace, snapshot) };
  // A snapshot of format 1 was masked by itself, and may differ from its journal.
  if (snapshot?.state.version === VERSION && catchUp(workspace, snapshot)) return { tree: snapshot };
  const tree = replayJournal(workspace);
  if (!tree) {
    const run = `\`orchestrate run ${shellWord(workspace.path)}\``;
    if (text === null)
      throw new UserError(`${workspace.path} has a plan that has not run yet.`, `Start it with ${run}.`);
    if (snapshot) throw damagedJournal(workspace.file("events.jsonl"), "at line 1");
    throw new UserError(
      `${file} is damaged or was written by Cursor's plugin, and there is no events.jsonl to rebuild it from.`,
      `Carry on the plugin's workspace with ${run}. Restore one of ours from the run's _state branch.`,
    );
  }
  const lost = (snapshot?.state.journal.seq ?? 0) - tree.state.journal.seq;
  if (lost > 0)
    return {
      tree,
      warning: `events.jsonl has lost its last ${plural(lost, "event")}. \`orchestrate resume\` mends it from the run's copy under .git, if there is one.`,
    };
  if (text === null || snapshot) return { tree };
  return {
    tree,
    warning: `${file} is damaged, so the run was read from events.jsonl. The next \`resume\` rewrites it.`,
  };
}

/** The run from its journal alone, or null if that is empty. */
export function replayJournal(workspace: Workspace): Tree | null {
  const { events, bytes } = readJournal(workspace.file("events.jsonl"), 0, workspace.fs);
  const [first] = events;
  if (!first) return null;
  if (first.type === "run_created") requireKnownVersion(first.version, workspace);
  let tree: Tree | null = null;
  for (const [index, event] of events.entries()) {
    try {
      tree = applyStored(tree, event);
    } catch (error) {
      const cause = errorMessage(error).replace("internal error: ", "");
      throw damagedJournal(
        workspace.file("events.jsonl"),
        `at line ${index + 1}, which does not follow from those before it (${cause})`,
      );
    }
  }
  must(tree, "run").state.journal.bytes = bytes;
  return tree && withSettings(workspace, tree);
}

const applyStored = (tree: Tree | null, event: Recorded): Tree | null =>
  replay([tree?.state.version === 1 ? mendedEvent(tree, event) : event], tree);

/** Applies the events written since `tree` was read. False if the journal is not the one that it came from. */
export function catchUp(workspace: Workspace, tree: Tree): boolean {
  const { journal } = tree.state;
  try {
    const { events, bytes } = readJournal(workspace.file("events.jsonl"), journal.bytes);
    if (bytes < journal.bytes || (events[0] && events[0].seq !== journal.seq + 1)) return false;
    for (const event of events) applyStored(tree, event);
    journal.bytes = bytes;
    return true;
  } catch {
    // The caller reads the journal from its start, which either works or reports the fault in its true place.
    return false;
  }
}

function treeOf(text: string, workspace: Workspace): Tree | null {
  let state: State;
  try {
    state = JSON.parse(text) as State;
    if (state.version <= VERSION) return state.root.scope && state.journal.seq > 0 ? new Tree(state) : null;
  } catch {
    return null;
  }
  requireKnownVersion(state.version, workspace);
  return null;
}

function requireKnownVersion(version: unknown, workspace: Workspace): void {
  if (typeof version !== "number" || version <= VERSION) return;
  throw new UserError(
    `${workspace.path} was written by a newer orchestrate (format ${version}).`,
    "Upgrade orchestrate to open it.",
  );
}

// Polled, because nothing in the workspace changes when its engine dies.
const POLL_MS = 100;

/** Keeps `tree` current for as long as the caller iterates. Each step gives the new events, which may be none. */
export async function* tailJournal(
  workspace: Workspace,
  tree: Tree,
): AsyncGenerator<{ events: Recorded[]; isLive: boolean }> {
  for (;;) {
    // Asked first, so that the events read are all those of an engine found to be gone.
    const isLive = hasOwner(workspace);
    const { events, bytes } = readJournal(workspace.file("events.jsonl"), tree.state.journal.bytes);
    for (const event of events) applyStored(tree, event);
    tree.state.journal.bytes = bytes;
    yield { events, isLive };
    await sleep(POLL_MS);
  }
}

/** For a look at other runs, whose damage is no reason to refuse what was asked. */
export function unlessDamaged<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch (error) {
    if (error instanceof UserError) return undefined;
    throw error;
  }
}

/** The run as it was asked for. Null if its journal is missing or damaged. */
export function creationOf(workspace: Workspace): RunCreated | null {
  const [first] = unlessDamaged(() => readJournal(workspace.file("events.jsonl")).events) ?? [];
  return first?.type === "run_created" ? first : null;
}
