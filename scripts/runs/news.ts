// What `wait` has not yet told this machine's user of a run.
import type { State } from "../model/schemas/state.ts";
import type { Tree } from "../model/tree.ts";
import { OwnFolder } from "../process/own-folder.ts";
import { recall } from "../slack/memos.ts";
import { readText } from "../store/files.ts";
import { readJournal } from "../store/journal.ts";
import { maskOfRun } from "../store/settings.ts";
import { makeStateFolder, shortHash, stateFolder } from "../store/state-folder.ts";
import type { Workspace } from "../store/workspace.ts";
import type { Env } from "../util/secrets.ts";
import { newsLines } from "../views/news.ts";

/** It holds the number of the last event told. It is outside the workspace, which may be a copy, or another user's. */
export const bookmarkOf = (env: Env, { id }: Pick<State, "id">): string => `${stateFolder(env)}/waits/${shortHash(id)}`;

/** Each piece of news is given once. `slackUrl` is given every time. */
export function takeNews(env: Env, workspace: Workspace, tree: Tree): { news: string[]; slackUrl?: string } {
  const { state } = tree;
  const bookmark = bookmarkOf(env, state);
  const { events } = readJournal(workspace.file("events.jsonl"));
  const untold = events.slice(Number(readText(bookmark)) || 0, state.journal.seq);
  const slackUrl = recall(state, "thread")?.url;
  const news = newsLines(tree, untold, slackUrl ?? null).map(maskOfRun(workspace, tree, env));
  try {
    new OwnFolder(makeStateFolder(env)).write(bookmark, String(state.journal.seq));
  } catch {
    // From a sandbox that may write nothing, the same news is told again.
  }
  return { news, ...(slackUrl && { slackUrl }) };
}
