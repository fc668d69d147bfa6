// What the journal knows and the state forgets: when each step ran, what it waited for, and what was decided.
import type { Recorded } from "../model/events.ts";
import { AUDIT, ROOT, taskId } from "../model/names.ts";
import { startingTask } from "../model/schedule.ts";
import { isFault, type Tree } from "../model/tree.ts";
import { describeEvent, turnKindOf } from "./progress.ts";
import { TimeSplit } from "./time-split.ts";
import { verdictWords } from "./words.ts";

export type StepKind = "planning" | "working" | "verifying" | "gates" | "landing";

/** Times are on the run's clock, which stands still while the run is stopped. */
export interface Step {
  kind: StepKind;
  startMs: number;
  /** Null while it goes on. */
  endMs: number | null;
  /** For a turn: when its clone was ready, and its agent began. */
  agentMs?: number;
  failed: boolean;
}

/** A handoff that did not hold. */
interface Setback {
  claimed: string;
  found: string;
  /** The evidence that its agent was given. */
  output: string;
}

/** The longest line of steps, each waiting for the one before, that ends in a step of `task`. */
interface Chain {
  task: string;
  totalMs: number;
  before: Chain | undefined;
}

interface TaskHistory {
  steps: Step[];
  setbacks: Setback[];
  claimed: string;
  chain: Chain | undefined;
}

export const isTurn = ({ kind }: Pick<Step, "kind">): boolean => kind !== "gates" && kind !== "landing";

const longest = (chains: (Chain | undefined)[]) =>
  chains.reduce((best, chain) => (chain && chain.totalMs >= (best?.totalMs ?? 0) ? chain : best), undefined);

export class History {
  readonly decisions: { at: string; text: string }[] = [];
  readonly time = new TimeSplit();
  readonly #tree: Tree;
  readonly #tasks = new Map<string, TaskHistory>();
  readonly #open = new Map<string, Step>();
  #clockMs = 0;
  /** When the latest event happened; null while the run is stopped. */
  #tickedAt: number | null = null;

  /** The tree must hold each event by the time that it is added here. It may be further on. */
  constructor(tree: Tree) {
    this.#tree = tree;
  }

  /** At the latest event or, given the time, now. */
  clockMs(now?: number): number {
    return this.#clockMs + (now === undefined || this.#tickedAt === null ? 0 : Math.max(now - this.#tickedAt, 0));
  }

  steps(task: string): readonly Step[] {
    return this.#tasks.get(task)?.steps ?? [];
  }

  setbacks(task: string): readonly Setback[] {
    return this.#tasks.get(task)?.setbacks ?? [];
  }

  /** No number of agents would have made the run shorter than this. */
  criticalPath(): { task: string; ms: number }[] {
    const path: { task: string; ms: number }[] = [];
    for (let link = longest([...this.#tasks.values()].map(({ chain }) => chain)); link; link = link.before) {
      const ms = link.totalMs - (link.before?.totalMs ?? 0);
      const later = path.at(-1);
      if (later?.task === link.task) later.ms += ms;
      else path.push({ task: link.task, ms });
    }
    return path.reverse();
  }

  add(event: Recorded): void {
    const at = Date.parse(event.at);
    // An engine that was killed recorded no stop, so the time before a resume never counts.
    const starts = event.type === "run_created" || event.type === "run_resumed";
    if (!starts) this.#clockMs = this.clockMs(at);
    if (starts || this.#tickedAt !== null) this.#tickedAt = event.type === "run_stopped" ? null : at;
    this.time.add(event, this.#clockMs);

    const text = this.#describe(event);
    // A steer resumes a run, and so does the engine that then starts.
    if (text && text !== this.decisions.at(-1)?.text) this.decisions.push({ at: event.at, text });
    if ("task" in event) this.#addStep(event);
  }

  #describe(event: Recorded): string | null {
    if (event.type === "turn_started" || event.type === "agent_started") return null;
    // A report gives a fault in full once, where it says what failed, so here the cause is left out.
    if (event.type === "attention" && (event.about?.kind === "stop" || event.about?.kind === "ending")) return null;
    if (event.type === "task_ended" && event.ending !== "cancelled" && event.task !== ROOT)
      return `${event.task}: ${event.ending === "error" ? "ended in error" : event.ending}`;
    if (event.type === "sent_back")
      return `${event.task === ROOT ? "planner" : event.task}: sent back (${event.next.reason})`;
    if (event.type === "turn_requeued") return `${event.task === ROOT ? "planner" : event.task}: its turn was put back`;
    // `kickoff` hands a new run to its engine by resuming it.
    if (event.type === "run_resumed") return this.#tasks.size > 0 ? "the run is resumed" : null;
    if (event.type !== "run_stopped") return describeEvent(this.#tree, event);
    return `the run stops: ${event.stop.reason}`;
  }

  #addStep(event: Extract<Recorded, { task: string }>): void {
    const { task } = event;
    switch (event.type) {
      case "turn_started":
        return this.#begin(task, turnKindOf(event.agentType));
      case "agent_started": {
        const step = this.#open.get(task);
        if (step) step.agentMs ??= this.#clockMs;
        return;
      }
      case "turn_ended":
        return this.#end(task, event.resultStatus === "error");
      case "handed_off":
        this.#of(task).claimed = event.claim.status ?? verdictWords(event.claim.verification);
        return;
      case "planner_answered":
        return event.closing ? this.#begin(task, "gates") : this.#forgetClosing(task);
      case "gates_started":
        return this.#begin(task, "gates");
      case "gates_judged":
      case "scope_closed":
        return this.#end(task, event.evidence.some(isFault));
      case "landing_queued":
        return this.#begin(task, "landing");
      case "sent_back":
        this.#of(task).setbacks.push({ claimed: this.#of(task).claimed, found: event.note, output: event.next.detail });
        return this.#end(task, true);
      case "conflict_found":
        return this.#end(task, true);
      case "reminded":
      case "task_accepted":
        return this.#end(task);
      case "task_ended":
        return this.#endBelow(task);
      case "plan_changed":
        for (const { name, effect } of event.edits) {
          const id = taskId(task, name);
          if (effect === "remove") this.#endBelow(id);
          if (effect === "add" || effect === "restart")
            this.#of(id).chain = longest([this.#of(id).chain, this.#of(task).chain]);
        }
        return;
      default:
    }
  }

  #begin(task: string, kind: StepKind): void {
    this.#end(task);
    const tree = this.#tree;
    const row = tree.row(task);
    const related = [row, startingTask(tree, row), ...tree.children(task), ...tree.verifiers(task)];
    if (task === AUDIT || task === ROOT) related.push(tree.root, tree.state.audit);
    const awaited = [...row.dependsOn, ...related.flatMap((one) => one?.name ?? [])];
    const step: Step = { kind, startMs: this.#clockMs, endMs: null, failed: false };
    const history = this.#of(task);
    history.chain = longest(awaited.map((id) => this.#tasks.get(id)?.chain));
    history.steps.push(step);
    this.#open.set(task, step);
  }

  #end(task: string, failed = false): void {
    const step = this.#open.get(task);
    if (!step) return;
    this.#open.delete(task);
    Object.assign(step, { endMs: this.#clockMs, failed });
    const history = this.#of(task);
    const before = history.chain;
    history.chain = { task, totalMs: (before?.totalMs ?? 0) + this.#clockMs - step.startMs, before };
  }

  /** After most of a planner's turns the scope goes on, and no final check runs. */
  #forgetClosing(task: string): void {
    if (this.#open.get(task)?.kind !== "gates") return;
    this.#open.delete(task);
    this.#of(task).steps.pop();
  }

  /** A task that ends takes its subtree with it, in one event. Turns record their own end. */
  #endBelow(task: string): void {
    for (const [id, step] of this.#open) {
      if (!isTurn(step) && (id === task || task === ROOT || id.startsWith(`${task}.`))) this.#end(id);
    }
  }

  #of(task: string): TaskHistory {
    const history = this.#tasks.get(task) ?? { steps: [], setbacks: [], claimed: "", chain: undefined };
    this.#tasks.set(task, history);
    return history;
  }
}
