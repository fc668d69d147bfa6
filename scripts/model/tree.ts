import { must } from "../util/errors.ts";
import { AUDIT, ROOT, taskId } from "./names.ts";
import type { Evidence, Scope, State, TaskState, Verdict } from "./schemas/state.ts";

/** The state with its rows indexed. The root planner and the audit are rows too, though not among `state.tasks`. */
export class Tree {
  readonly state: State;
  /** The engine's own merge tasks, oldest first. */
  readonly merges: TaskState[] = [];
  readonly #rows = new Map<string, TaskState>();
  readonly #children = new Map<string, TaskState[]>();
  #verifiers: Map<string, TaskState[]> | null = null;

  constructor(state: State) {
    this.state = state;
    for (const row of this.rows) this.#index(row);
  }

  get root(): TaskState {
    return this.state.root;
  }

  get rows(): TaskState[] {
    const { root, tasks, audit } = this.state;
    return audit ? [root, ...tasks, audit] : [root, ...tasks];
  }

  add(row: TaskState): void {
    if (row.name === AUDIT) this.state.audit = row;
    else this.state.tasks.push(row);
    this.#index(row);
  }

  /** Call after a row's spec has changed. */
  reindex(): void {
    this.#verifiers = null;
  }

  find(id: string): TaskState | undefined {
    return this.#rows.get(id);
  }

  row(id: string): TaskState {
    return must(this.#rows.get(id), `task ${id}`);
  }

  scope(id: string): Scope {
    return must(this.row(id).scope, `scope ${id}`);
  }

  parent(row: TaskState): TaskState {
    return this.row(row.parent ?? ROOT);
  }

  children(id: string): readonly TaskState[] {
    return this.#children.get(id) ?? [];
  }

  /** Depth first, so each planner stands right before its tasks. */
  descendants(id: string): TaskState[] {
    return this.children(id).flatMap((child) => [child, ...this.descendants(child.name)]);
  }

  /** From the root down to the row itself. */
  lineage(row: TaskState): TaskState[] {
    return row.parent === null ? [row] : [...this.lineage(this.parent(row)), row];
  }

  target(verifier: TaskState): TaskState | undefined {
    const { verifies } = verifier.spec;
    return verifies === undefined ? undefined : this.find(taskId(verifier.parent ?? ROOT, verifies));
  }

  /** Also those that are late or were removed from the plan. */
  verifiers(id: string): readonly TaskState[] {
    if (!this.#verifiers) {
      this.#verifiers = new Map();
      for (const row of this.state.tasks) {
        const target = this.target(row);
        if (target) append(this.#verifiers, target.name, row);
      }
    }
    return this.#verifiers.get(id) ?? [];
  }

  #index(row: TaskState): void {
    this.#rows.set(row.name, row);
    if (row.merge) this.merges.push(row);
    if (row.parent !== null && row.name !== AUDIT) append(this.#children, row.parent, row);
    this.#verifiers = null;
  }
}

function append(lists: Map<string, TaskState[]>, key: string, row: TaskState): void {
  const list = lists.get(key);
  if (list) list.push(row);
  else lists.set(key, [row]);
}

export const isPlanning = (row: TaskState): boolean =>
  !!ownScope(row) && !row.repair && ["ready", "turn", "waiting", "closing"].includes(row.phase);

/** A subplanner that was made a worker keeps its scope only as the record of its old tasks. */
export const ownScope = ({ type, scope }: TaskState): TaskState["scope"] => (type === "subplanner" ? scope : null);

export const isAccepted = (row: TaskState | undefined): boolean => row?.outcome === "accepted";

/** Its work is in the root's result. */
export const isInResult = (tree: Tree, row: TaskState): boolean =>
  tree.lineage(row).every((one) => one.landed || one === tree.root);

export const isRestartable = (row: TaskState): boolean =>
  (row.phase === "ended" || row.phase === "judged") && !isAccepted(row);

/** Removed from the plan without having been accepted. */
export const isDropped = (row: TaskState): boolean => !row.listed && !isAccepted(row);

export const isPassing = (verdict: Verdict | null | undefined): boolean =>
  verdict === "live-ui-verified" || verdict === "unit-test-verified" || verdict === "type-check-only";

/** A failure that the base does not excuse. */
export const isFault = ({ passed, redOnBase }: Evidence): boolean => !passed && !redOnBase;

export const isAndonRaised = (state: State): boolean => (state.andon?.cords.length ?? 0) > 0;

/** Whoever pulls the cord in Slack gives the reason afterwards, if at all. */
export const cordWords = (by: string | undefined, reason: string | undefined): string =>
  reason ? `${by}: ${reason}` : `${by}, with no reason given`;

export const andonWords = ({ andon }: State): string =>
  `Andon is raised by ${cordWords(andon?.raisedBy, andon?.reason)}`;

export const isFinished = ({ stop, status }: State): boolean =>
  status !== "running" && (stop?.reason === "succeeded" || stop?.reason === "failed" || stop?.reason === "cancelled");

/** The run has paused on a question or a review. */
export const awaitsPerson = (stop: State["stop"]): boolean => stop?.reason === "question" || stop?.reason === "review";

/** What was shipped, unless the result has moved on since. */
export const shippedNow = ({ shipped, result }: State) => (shipped?.result === result.commit ? shipped : undefined);

/** The task has been stopped, and its agent's turn has yet to end. */
export const hasLooseTurn = ({ turn, phase }: TaskState): boolean => !!turn && phase !== "turn";

/** One word for where a task stands. */
export function stateWord(row: TaskState): string {
  if (row.phase === "ended") return row.outcome ?? row.status;
  if (row.phase === "turn") return row.turn?.stuck ? "stuck" : "running";
  return row.phase === "ready" ? "queued" : row.phase;
}
