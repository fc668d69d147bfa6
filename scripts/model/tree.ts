import { must } from "./errors.ts";
import { ROOT, taskId } from "./names.ts";
import type { Row, Scope, State, Verdict } from "./schemas/state.ts";

/** The state with its rows indexed. The root planner is a row too, though not one of `state.tasks`. */
export class Tree {
  readonly state: State;
  readonly #rows = new Map<string, Row>();
  readonly #children = new Map<string, Row[]>();
  #verifiers: Map<string, Row[]> | null = null;

  constructor(state: State) {
    this.state = state;
    for (const row of [state.root, ...state.tasks]) this.#index(row);
  }

  get root(): Row {
    return this.state.root;
  }

  get rows(): Row[] {
    return [this.state.root, ...this.state.tasks];
  }

  add(row: Row): void {
    this.state.tasks.push(row);
    this.#index(row);
  }

  /** Call after a row's spec has changed. */
  reindex(): void {
    this.#verifiers = null;
  }

  find(id: string): Row | undefined {
    return this.#rows.get(id);
  }

  row(id: string): Row {
    return must(this.#rows.get(id), `task ${id}`);
  }

  scope(id: string): Scope {
    return must(this.row(id).scope, `scope ${id}`);
  }

  parent(row: Row): Row {
    return this.row(row.parent ?? ROOT);
  }

  children(id: string): readonly Row[] {
    return this.#children.get(id) ?? [];
  }

  /** Depth first, so each planner stands right before its tasks. */
  descendants(id: string): Row[] {
    return this.children(id).flatMap((child) => [child, ...this.descendants(child.name)]);
  }

  /** From the root down to the row itself. */
  lineage(row: Row): Row[] {
    return row.parent === null ? [row] : [...this.lineage(this.parent(row)), row];
  }

  target(verifier: Row): Row | undefined {
    const { verifies } = verifier.spec;
    return verifies === undefined ? undefined : this.find(taskId(verifier.parent ?? ROOT, verifies));
  }

  /** Also those that are late or were removed from the plan. */
  verifiers(id: string): readonly Row[] {
    if (!this.#verifiers) {
      this.#verifiers = new Map();
      for (const row of this.state.tasks) {
        const target = this.target(row);
        if (target) append(this.#verifiers, target.name, row);
      }
    }
    return this.#verifiers.get(id) ?? [];
  }

  #index(row: Row): void {
    this.#rows.set(row.name, row);
    if (row.parent !== null) append(this.#children, row.parent, row);
    this.#verifiers = null;
  }
}

function append(lists: Map<string, Row[]>, key: string, row: Row): void {
  const list = lists.get(key);
  if (list) list.push(row);
  else lists.set(key, [row]);
}

export const isAccepted = (row: Row | undefined): boolean => row?.outcome === "accepted";

export const isRestartable = (row: Row): boolean =>
  (row.phase === "ended" || row.phase === "judged") && !isAccepted(row);

/** Removed from the plan without having been accepted. */
export const isDropped = (row: Row): boolean => !row.listed && !isAccepted(row);

export const isPassing = (verdict: Verdict | null | undefined): boolean =>
  verdict === "live-ui-verified" || verdict === "unit-test-verified" || verdict === "type-check-only";

export const isAndonRaised = (state: State): boolean => (state.andon?.cords.length ?? 0) > 0;

export const isFinished = ({ stop, status }: State): boolean =>
  status !== "running" && (stop?.reason === "succeeded" || stop?.reason === "failed" || stop?.reason === "cancelled");

/** One word for where a task stands. */
export function stateWord(row: Row): string {
  if (row.phase === "ended") return row.outcome ?? row.status;
  if (row.phase === "turn") return row.turn?.stuck ? "stuck" : "running";
  return row.phase === "ready" ? "queued" : row.phase;
}
