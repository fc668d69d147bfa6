// Which pull requests a run calls for, and what it remembers of them.
import { ROOT } from "./names.ts";
import type { State, TaskState } from "./schemas/state.ts";
import { isAccepted } from "./tree.ts";

export interface PullRequestMemo {
  /** Null if none could be opened; `url` is then the page on which a person can open it. */
  number: number | null;
  url: string;
  commit: string;
  /** By default, the task's own. */
  branch?: string;
}

export const pullRequestMemoOf = (task: string): string => `pr:${task}`;

export const pullRequestOf = (state: State, row: TaskState): PullRequestMemo | undefined =>
  state.memos[pullRequestMemoOf(row.name)] as PullRequestMemo | undefined;

export function callsForPullRequest(state: State, row: TaskState, settings: { pr?: boolean }): boolean {
  // A run that ships has its pull request from the ship branch.
  const ships = !!state.settings?.ship || !!state.shipped?.isPushed;
  if (row.parent === null)
    return !!settings.pr && !ships && state.status === "succeeded" && row.commit !== state.base.commit;
  return !!row.spec.openPR && isAccepted(row) && row.type !== "verifier" && row.changes?.files !== 0;
}

export const pullRequestsOf = (state: State): ({ task: string } & PullRequestMemo)[] =>
  [...state.tasks, state.root].flatMap((row) => {
    const memo = pullRequestOf(state, row);
    return memo ? [{ task: row.name, ...memo }] : [];
  });

export const pullRequestLine = ({ task, number, url }: { task: string } & PullRequestMemo): string =>
  `${number === null ? "To open a pull request" : "Pull request"} for ${task === ROOT ? "the result" : task}: ${url}`;
