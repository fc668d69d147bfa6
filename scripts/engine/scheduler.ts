// Starts whatever the state calls for. It runs after every change, and running it again does no harm.
import { ROOT } from "../model/names.ts";
import { agentTypeFor, isPlannerType, isSettled, mayBeGated, unfinishedWork, wantsTurn } from "../model/schedule.ts";
import type { State, TaskState } from "../model/schemas/state.ts";
import { holdsItsTasks, isSteered } from "../model/steering.ts";
import { isAndonRaised } from "../model/tree.ts";
import type { TranscriptLine } from "../store/turn-log.ts";
import { errorMessage } from "../util/errors.ts";
import { baselineSubject, canCheck, isBaselineKnown, isSetupProven, takeBaseline } from "./baseline.ts";
import { closeScope, isOver } from "./closing.ts";
import { notify, type EngineContext } from "./context.ts";
import { finalChecks, finalSubject } from "./final-checks.ts";
import { runGates } from "./gating.ts";
import type { Jobs } from "./jobs.ts";
import { hasLandingWork, runLanding } from "./landing.ts";
import { budgetEnding, costLimit, limitOn, waitsForBudget } from "./limits.ts";
import { despiteLostCommits } from "./lost-commits.ts";
import { endOutages, takerOf } from "./outages.ts";
import { stopRun } from "./outcomes.ts";
import { Slots } from "./slots.ts";
import { takeTurn } from "./turn.ts";

export interface SchedulerHooks {
  /** See `EngineOptions`. */
  handsOver: boolean;
  onActivity(task: string, line: TranscriptLine): void;
  mayStart(): Promise<boolean>;
  onFault(error: unknown): void;
}

export class Scheduler {
  readonly #run: EngineContext;
  readonly #jobs: Jobs;
  readonly #hooks: SchedulerHooks;
  readonly #slots: Slots;
  #checkedAhead = "";

  constructor(run: EngineContext, jobs: Jobs, hooks: SchedulerHooks) {
    this.#run = run;
    this.#jobs = jobs;
    this.#hooks = hooks;
    this.#slots = new Slots(run.settings.limits.maxParallel);
  }

  /** Ends the turns and releases the agents of tasks that have been stopped. */
  tidy(): void {
    const { tree } = this.#run;
    for (const row of tree.rows) if (row.turn && row.phase !== "turn") this.#startTurnJob(row, true);
    for (const release of tree.state.releases) {
      const key = `release:${release.task}:${release.agent.number}`;
      this.#jobs.start({ key, isWanted: () => true, run: () => this.#release(release) });
    }
  }

  /** Everything but new turns. This goes on under Andon and while the run is pausing. */
  continueWork(): void {
    const run = this.#run;
    const mayCheck = canCheck(run);
    const hasSetup = () => isSetupProven(run) && run.tree.state.stop?.reason !== "setup";
    if (mayCheck && !this.#hooks.handsOver) this.#checkAhead();
    for (const row of run.tree.rows) {
      const { name, phase } = row;
      const during = (kind: string, work: typeof runGates, mayGoOn = () => true) =>
        this.#jobs.start({
          key: `${kind}:${name}`,
          isWanted: () => row.phase === phase && mayGoOn(),
          run: (signal) => work(run, row, signal),
        });
      if (phase === "turn") this.#startTurnJob(row, true);
      // A task would be blamed for a `setup` that fails without it too.
      if (phase === "gates" && mayBeGated(run.tree, row) && hasSetup()) during("gates", runGates, hasSetup);
      if (phase === "closing" && (mayCheck || !isOver(run.tree, row))) during("close", closeScope);
      if (row.scope && mayCheck && !this.#jobs.has(`land:${name}`) && hasLandingWork(run.tree, row)) {
        const isWanted = () => run.tree.children(name).some(({ phase }) => phase === "landing" || phase === "conflict");
        this.#jobs.start({
          key: `land:${name}`,
          isWanted,
          run: (signal) => despiteLostCommits(run, signal, () => runLanding(run, row, signal)),
        });
      }
    }
  }

  /** Returns when to look again, if a task is waiting for a backoff or a quota. */
  startTurns(): number | null {
    const run = this.#run;
    const { tree, record } = run;
    endOutages(run);
    let free = this.#slots.free(tree);
    if (tree.state.stop || isAndonRaised(tree.state)) return null;
    const steered = new Set(tree.rows.filter(isSteered));
    if (free <= 0 && steered.size === 0) return null;
    const isHeld = (row: TaskState) =>
      steered.size > 0 && !steered.has(row) && !row.merge && holdsItsTasks(tree, tree.parent(row));
    const hasSetup = isSetupProven(run);
    let backoffEnd: number | null = null;

    // Work that is under way goes first, since finishing it frees clones and unblocks the most.
    const rank = (row: TaskState) =>
      steered.has(row) ? -1 : row.phase === "ready" ? 0 : row.type === "verifier" ? 1 : 2;
    const candidates = (tree.state.review ? [tree.root, ...tree.merges] : tree.rows)
      .filter((row) => !row.turn && wantsTurn(tree, row) && !isHeld(row))
      .sort((a, b) => rank(a) - rank(b));
    for (const row of candidates) {
      if (free <= 0 && !(steered.has(row) && this.#slots.mayStretch)) break;
      const notBefore = Date.parse(row.next?.notBefore ?? "");
      if (notBefore > record.clock.now()) {
        backoffEnd = Math.min(backoffEnd ?? notBefore, notBefore);
        continue;
      }
      const agentType = agentTypeFor(row);
      if (!hasSetup && !isPlannerType(agentType)) continue;
      record.write(...budgetEnding(run, row));
      if (!wantsTurn(tree, row) || waitsForBudget(run, row)) continue;
      const limit = limitOn(run, row);
      if (limit === "wait") break;
      if (limit) {
        record.write(...stopRun(run, limit));
        return null;
      }
      const taker = takerOf(run, row);
      if (taker === null) return null;
      if (typeof taker === "number") {
        backoffEnd = Math.min(backoffEnd ?? taker, taker);
        continue;
      }
      record.write({ type: "turn_started", task: row.name, agentType, ...taker });
      this.#startTurnJob(row, false);
      free--;
    }
    return backoffEnd;
  }

  /** The baseline and the final checks run beside the root planner's turns, so that nobody waits for them afterwards. */
  #checkAhead(): void {
    const run = this.#run;
    const { tree } = run;
    const isOn = () => !tree.state.stop && tree.root.phase !== "ended";
    if (!isOn()) return;
    const start = (key: string, isWanted: () => boolean, work: (signal: AbortSignal) => Promise<unknown>) =>
      this.#jobs.start({
        key,
        isWanted: () => isOn() && isWanted(),
        run: (signal) => despiteLostCommits(run, signal, () => work(signal)),
      });
    if (!isBaselineKnown(run)) {
      const subject = baselineSubject(run);
      return start(
        "baseline",
        () => subject === baselineSubject(run),
        (signal) => takeBaseline(run, signal),
      );
    }
    const isDone = () => isSettled(tree, ROOT) && unfinishedWork(tree, ROOT).length === 0;
    if (!["ready", "turn"].includes(tree.root.phase) || !isDone()) return;
    const subject = finalSubject(run);
    if (subject === this.#checkedAhead) return;
    start(
      "final",
      () => subject === finalSubject(run) && isDone(),
      (signal) => finalChecks(run, signal).then(() => (this.#checkedAhead = subject)),
    );
  }

  #startTurnJob(row: TaskState, isInherited: boolean): void {
    const onActivity = (line: TranscriptLine) => this.#hooks.onActivity(row.name, line);
    const onUsage = () => this.#holdToCostLimits(row);
    const onFault = (error: unknown) => this.#hooks.onFault(error);
    const mayStart = () => this.#hooks.mayStart();
    this.#jobs.start({
      key: `turn:${row.name}`,
      isWanted: () => row.phase === "turn",
      run: (signal) =>
        takeTurn(this.#run, { row, isInherited, signal, slots: this.#slots, onActivity, onUsage, mayStart, onFault }),
    });
  }

  /** An agent that reports its cost as it goes is stopped at the limit, and not only at the end of its turn. */
  #holdToCostLimits(row: TaskState): void {
    const run = this.#run;
    run.record.write(...budgetEnding(run, row));
    const limit = costLimit(run);
    if (!limit) return;
    run.record.write(...stopRun(run, limit));
    this.#jobs.abort("cancel", "turn:");
  }

  async #release(release: State["releases"][number]): Promise<void> {
    const run = this.#run;
    const { task, agent } = release;
    // Until the turn's end is on disk, its clone may be the only place that knows of its work.
    run.record.sync();
    const { notice, usage } = await run.backend.releaseAgent(release).catch((error: unknown) => ({
      notice: `its agent could not be released: ${errorMessage(error)}`,
      usage: undefined,
    }));
    if (notice) notify(run, `${task}: ${notice}`);
    run.record.write(...(usage ? [{ type: "usage_added" as const, task, usage }] : []), {
      type: "agent_released",
      task,
      number: agent.number,
    });
  }
}
