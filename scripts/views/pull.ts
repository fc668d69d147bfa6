// What `pull` prints.
import { pullRequestLine, type PullRequestMemo } from "../model/pull-requests.ts";
import type { Changes } from "../model/schemas/state.ts";
import { listSome, oneLine, plural } from "../util/text.ts";
import { actionLine, mergeAction } from "./next-step.ts";
import { columns, diffstat, joinPresent } from "./tables.ts";

export interface PulledTask {
  name: string;
  outcome: string;
  /** Null until the task has started. */
  branch: string | null;
  commit: string | null;
  landed: boolean | null;
  changes: Pick<Changes, "files" | "added" | "deleted"> | null;
}

/** The base as it stands today. */
export interface BaseView {
  ref: string;
  commit: string;
  commitsSince: number;
  isMerged: boolean;
  conflicts: string[];
}

export interface PullView {
  rootSlug: string;
  status: string;
  tasks: PulledTask[];
  result: { branch: string; commit: string } | null;
  base: BaseView | null;
  pullRequests: ({ task: string } & PullRequestMemo)[];
  mergeCommand: string | null;
}

export function pullText({ rootSlug, status, tasks, result, base, pullRequests, mergeCommand }: PullView): string {
  const rows = tasks.map((task) => [oneLine(task.name), task.outcome, oneLine(task.branch ?? "-"), changesOf(task)]);
  const lines = [
    result && `Result: ${result.branch} at ${result.commit.slice(0, 10)}`,
    base && `Base: ${baseLine(base)}`,
    ...pullRequests.map(pullRequestLine),
    mergeCommand && actionLine(mergeAction(status, mergeCommand)),
  ];
  return joinPresent("\n\n", [
    `orchestrate[${rootSlug}]: ${status === "unknown" ? "it has no state branch, so the outcomes are not known" : status}`,
    rows.length > 0 && columns([["TASK", "OUTCOME", "BRANCH", "CHANGES"], ...rows]),
    joinPresent("\n", lines),
  ]);
}

const changesOf = (task: PulledTask): string =>
  diffstat(task) + (task.changes?.files && task.outcome === "accepted" && task.landed === false ? ", not landed" : "");

function baseLine({ ref, commitsSince, isMerged, conflicts }: BaseView): string {
  const moved = `${oneLine(ref)} has ${commitsSince === 0 ? "not moved" : `moved by ${plural(commitsSince, "commit")}`}`;
  if (isMerged) return `${moved}, and holds all of the result`;
  const paths = conflicts.map((path) => oneLine(path));
  return `${moved}, and the result ${conflicts.length === 0 ? "merges cleanly" : `conflicts with it in ${listSome(paths, 10)}`}`;
}
