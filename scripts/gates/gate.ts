import type { CheckResult } from "../checks/result.ts";
import type { RunnableCheck } from "../checks/try-check.ts";
import type { CommitStore } from "../git/commit-store.ts";
import type { Observation } from "../model/schemas/proof.ts";
import type { Evidence, TaskState } from "../model/schemas/state.ts";
import type { Settings } from "../model/settings.ts";
import type { Tree } from "../model/tree.ts";
import { listSome } from "../util/text.ts";
import type { OwnChanges } from "./own-changes.ts";

export interface GateInput {
  tree: Tree;
  row: TaskState;
  commit: string;
  /** What the commit is judged against: its scope's result, or the branch that a read-only task studied. */
  result: string;
  own: OwnChanges;
  readonly: boolean;
  settings: Settings;
  commits: CommitStore;
}

/** What a gate reports. proof/policy.ts decides what follows. */
export type Seen = Omit<Observation, "task">;

/** A command, and what its result shows. */
export interface GateStep {
  check: RunnableCheck;
  judge(result: CheckResult): Evidence;
}

/** A gate only observes. It reads git, runs commands, or does both. */
export interface Gate {
  /** Gates with one name share one piece of evidence. */
  name: Evidence["gate"];
  /** Runs beside every other gate's `inspect`. Null if the gate does not apply. */
  inspect?(input: GateInput): Promise<Seen[] | null>;
  /** Run in order in one clone, once every `inspect` has passed. A verifier is held to these alone. */
  steps?(input: Pick<GateInput, "row">): GateStep[];
}

/** One observation that names the files after `what`, or none if there are no files. */
export function seenIn(kind: Seen["kind"], what: string, files: readonly string[]): Seen[] {
  return files.length > 0 ? [{ kind, files: files.slice(0, 50), detail: `${what}: ${listSome([...files], 40)}` }] : [];
}
