import type { Step } from "../checks/checker.ts";
import type { CommitStore } from "../git/commit-store.ts";
import type { Evidence, TaskState } from "../model/schemas/state.ts";
import type { Tree } from "../model/tree.ts";
import type { OwnChanges } from "./own-changes.ts";

export interface GateInput {
  tree: Tree;
  row: TaskState;
  commit: string;
  /** What the commit is judged against: its scope's result, or the branch that a read-only task studied. */
  result: string;
  own: OwnChanges;
  readonly: boolean;
  /** The `copy` files, which often hold secrets. */
  copy: readonly string[];
  commits: CommitStore;
}

/** A gate observes, and the engine acts on its evidence. It reads git, runs commands, or does both. */
export interface Gate {
  /** Runs beside every other gate's `inspect`. Null if the gate does not apply. */
  inspect?(input: GateInput): Promise<Evidence | null>;
  /** Run in order in one clone, once every `inspect` has passed. A verifier is held to these alone. */
  steps?(input: Pick<GateInput, "row">): Step[];
}

/** A pass, if there are no faults. */
export function evidenceOf(gate: Evidence["gate"], faults: readonly string[]): Evidence {
  return { gate, name: gate, passed: faults.length === 0, detail: faults.join("\n") };
}
