import type { Logger } from "pino";
import type { Backend, Capabilities } from "../backends/contract.ts";
import type { CheckResult } from "../checks/result.ts";
import type { CheckRunner } from "../checks/runner.ts";
import type { BranchWriter } from "../git/branches.ts";
import type { CommitStore } from "../git/commit-store.ts";
import type { ModelCatalog } from "../model/plan-rules.ts";
import type { Roles } from "../model/role.ts";
import type { Observation } from "../model/schemas/proof.ts";
import type { Attention, TaskState, Usage } from "../model/schemas/state.ts";
import type { Settings } from "../model/settings.ts";
import type { Tree } from "../model/tree.ts";
import type { RunRecord } from "../store/record.ts";
import { TurnLog } from "../store/turn-log.ts";
import type { Workspace } from "../store/workspace.ts";
import type { Mask } from "../util/secrets.ts";

/** What it takes to change a run's record. A command that applies one request needs no more. */
export interface RecordContext {
  record: RunRecord;
  tree: Tree;
  workspace: Workspace;
  settings: Settings;
  roles: Roles;
  catalog: ModelCatalog | null;
  mask: Mask;
  /** No agent can write to the workspace. */
  isSandboxed?: boolean;
}

/** What it takes to run its tasks. With `record.clock` and `workspace.fs`, this is all that the engine knows of the world. */
export interface EngineContext extends RecordContext {
  commits: CommitStore;
  branches: Pick<BranchWriter, "write" | "hold">;
  backend: Backend;
  capabilities: Capabilities;
  checks: CheckRunner;
  /** Why a check may fail here though it passes for the user, in whole sentences. */
  likelyCauses(result: CheckResult): Promise<string[]>;
  /** Set if the run may publish only its own work: why a task may not start from this commit of the user's. */
  whyPrivate?: (commit: string) => Promise<string | null>;
  log: Pick<Logger, "debug" | "warn" | "error">;
  /** How long an agent may be silent before it is called stuck. */
  stuckAfterMs: number;
  /** The wait after a first passing fault, which doubles with each one more. */
  backoffMs: number;
  /** What the turns in progress have used so far, by task. */
  liveUsage: Map<string, Usage>;
}

/** Says a thing once in a run, however often it comes up. */
export function notify({ record, tree, mask }: RecordContext, text: string, about?: Attention["about"]): void {
  const message = mask(text);
  if (!tree.state.attention.some((entry) => entry.message === message))
    record.write({ type: "attention", message, ...(about && { about }) });
}

/** Like `notify`, for something that is also among the findings or notes of the run's proof. */
export function observe(run: RecordContext, kind: Observation["kind"], text: string, files: string[] = []): void {
  const detail = run.mask(text);
  if (run.tree.state.observations?.some((one) => one.detail === detail)) return;
  run.record.write(
    { type: "observed", observation: { kind, task: null, files: files.slice(0, 50), detail } },
    { type: "attention", message: detail },
  );
}

export const latestTurnLog = (run: RecordContext, row: TaskState): TurnLog =>
  new TurnLog(run.workspace.turnFolder(row.name, row.turns), run.mask, run.workspace.fs, run.record.clock);

/** The base under its own name, so that `git diff main...` works in a clone as it does for the user. */
export function baseBranch({ state }: { state: Pick<Tree["state"], "base"> }): Record<string, string> {
  const { ref, head } = state.base;
  const isPlainName =
    /^\w[\w-]*([./]\w[\w-]*)*$/.test(ref) && !/^(HEAD$|orch(\/|$)|check(\/|$)|[0-9a-f]{7,}$)|\.lock(\/|$)/.test(ref);
  return isPlainName ? { [ref]: head } : {};
}
