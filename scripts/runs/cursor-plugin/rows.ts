// Where each task of Cursor's plugin enters a task's life here. Its handoffs were never checked, so they are claims.
import { agentUrl } from "../../backends/cursor/identity.ts";
import { parseHandoff } from "../../model/handoff.ts";
import { branchOf } from "../../model/names.ts";
import type { Claim, TaskState } from "../../model/schemas/state.ts";
import { newScope } from "../../model/task-state.ts";
import { isPassing, type Tree } from "../../model/tree.ts";
import { oneLine } from "../../util/text.ts";
import type { PluginRow } from "./state.ts";

/** What git and the workspace say of one of the plugin's rows. */
export interface Found {
  old: PluginRow;
  /** Its handoff, if the file is there. */
  claim: Claim | null;
  /** The tip of its branch. For a running task that has pushed nothing, the commit that it started from. */
  commit: string | null;
  /** Its work is in the base already. */
  isMerged: boolean;
}

export interface Takeover {
  /** The tasks as `openingTree` made them. */
  tree: Tree;
  found: ReadonlyMap<string, Found>;
  /** What the backend needs to follow a run of the plugin's. Null if the plugin's agents are on another backend. */
  sessionFor: ((runId: string) => string) | null;
}

type Fields = Partial<TaskState>;

export const isAttachable = ({ status, agentId, runId }: PluginRow): boolean =>
  status === "running" && !!agentId && !!runId;

/** The plugin puts a worker called merge-<slice> on the branch <slice>. */
const plannedBranch = (slug: string, { name, type }: PluginRow): string =>
  branchOf(slug, type === "worker" ? name.replace(/^merge-(?=.)/, "") : name);

/** The branches that may hold a row's work, the likeliest first. The plugin stores whatever an agent wrote as one. */
export function branchesOf(slug: string, row: PluginRow, others: ReadonlySet<string>): string[] {
  const planned = plannedBranch(slug, row);
  const quoted = [...row.branch.matchAll(/`([^`\s]+)`/g)].map(([, name = ""]) => name);
  const slashed = (row.branch.match(/[\w.@+/-]+/g) ?? []).filter((word) => word.includes("/"));
  const named = [...quoted, ...slashed]
    .map((name) => name.replace(/^(refs\/heads|origin)\/|\.$/g, ""))
    // Prose also names where the work started from.
    .filter((name) => name !== row.startingRef && !others.has(name));
  const exact = /^[\w.@+/-]+$/.test(row.branch) ? [row.branch] : [];
  return [...new Set([...exact, ...named.filter((name) => name === planned), ...named, planned])];
}

export function importedFields(takeover: Takeover, row: TaskState, found: Found, isPlanned: boolean): Fields {
  const { name: _name, type: _type, branch: _branch, dependsOn: _dependsOn, ...history } = found.old;
  const hasBegun = history.status === "running" || history.status === "handed-off";
  const turns = hasBegun || history.agentId ? 1 : 0;
  return {
    ...history,
    ...(history.status === "pending" && found.commit === null && { startingRef: row.startingRef }),
    commit: found.commit,
    claim: found.claim,
    listed: isPlanned,
    turns,
    agents: turns,
    ...(hasBegun && { attemptsLeft: row.attemptsLeft - 1 }),
    // If its branch is sent back, a planner of ours takes over from the plugin's.
    ...(hasBegun && row.type === "subplanner" && { scope: newScope({ goal: row.spec.scopedGoal, tasks: [] }) }),
    ...standingOf(takeover, row, found, isPlanned),
  };
}

function standingOf(takeover: Takeover, row: TaskState, found: Found, isPlanned: boolean): Fields {
  const { status } = found.old;
  if (status === "pending") return isPlanned ? {} : { phase: "ended", status: "pruned", note: "not in the plan" };
  if (status !== "running" && status !== "handed-off") return { phase: "ended" };
  if (row.type !== "verifier") return status === "running" ? running(takeover, row, found) : work(takeover, found);

  const target = takeover.tree.target(row);
  if (!target) return blocked("the task that it verified is in neither the plan nor the state");
  const ofTarget = takeover.found.get(target.name);
  const late = row.late || !isPlanned || !!ofTarget?.isMerged;
  const commit = found.commit ?? ofTarget?.commit ?? takeover.tree.state.base.commit;
  const standing = status === "running" ? running(takeover, row, found) : verdict(found, ofTarget, late);
  return { late, commit, ...standing };
}

const blocked = (note: string): Fields => ({ phase: "ended", status: "handed-off", outcome: "blocked", note });

const failed = (note: string): Fields => ({ phase: "ended", status: "error", failureMode: "unknown", note });

function work({ tree }: Takeover, { old, claim, commit, isMerged }: Found): Fields {
  if (isMerged)
    return { phase: "ended", outcome: "accepted", landed: true, note: "its branch was in the base already" };
  if (claim?.status === "partial" || claim?.status === "blocked")
    return blocked(oneLine(`handed off ${claim.status}. ${claim.risks || claim.summary}`, 300));
  if (commit === null && !claim?.noBranch) {
    return blocked(
      `its branch "${oneLine(old.branch, 100)}" is gone. If its work was merged, remove the task from the plan; if not, respawn it`,
    );
  }
  return { phase: "gates", status: "running", commit: commit ?? tree.state.base.commit, note: null };
}

function verdict({ old, claim }: Found, target: Found | undefined, late: boolean): Fields {
  // The plugin stores a verdict on the target's row, in place of the target's own report.
  const verification = claim ? claim.verification : (target?.old.verification ?? null);
  if (verification === null) return blocked("gave no verdict");
  const isStale = Date.parse(target?.old.finishedAt ?? "") > Date.parse(old.finishedAt ?? "");
  if (isStale) return { phase: "pending", status: "pending", note: "its target ran again after this verdict" };
  const given = { verification, claim: { ...(claim ?? parseHandoff("").claim), verification } };
  if (late) return { ...given, phase: "gates", status: "running" };
  if (!isPassing(verification) && verification !== "verifier-failed")
    return { ...given, ...blocked(`its verdict is ${verification}`) };
  return { ...given, phase: "judged", judged: { commit: target?.commit ?? "", digest: null } };
}

function running({ tree, sessionFor }: Takeover, row: TaskState, { old, commit }: Found): Fields {
  const { agentId: id = null, runId = null } = old;
  if (!id || !runId) return failed("it was running, but the plugin had not saved its agent's ids");
  if (!sessionFor) return failed(`its cloud agent was left alone. Stop it at ${agentUrl(id)}, then respawn the task`);
  // A subplanner of the plugin runs its own subtree and hands off one branch, as a worker does.
  const type = row.type === "verifier" ? "verifier" : "worker";
  const { rootSlug, base, createdAt } = tree.state;
  const planned = plannedBranch(rootSlug, old);
  const start = commit ?? base.commit;
  return {
    phase: "turn",
    commit: start,
    // The agent was told to push there.
    ...(!tree.rows.some(({ branch }) => branch === planned) && { branch: planned }),
    next: { reason: "start", detail: "" },
    agent: { number: 1, type, id, url: agentUrl(id), session: sessionFor(runId), briefed: false },
    turn: { number: 1, startedAt: old.startedAt ?? createdAt, agentStartedAt: null, start, runId, stuck: false },
  };
}
