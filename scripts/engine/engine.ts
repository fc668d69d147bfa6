// The loop of a run. Each event, request or finished job leads to one more pass; nothing is polled.
import type { AbortReason } from "../backends/contract.ts";
import type { Recorded } from "../model/events.ts";
import { AUDIT, ROOT } from "../model/names.ts";
import type { Stop } from "../model/schemas/state.ts";
import { andonWords, awaitsPerson, isAndonRaised } from "../model/tree.ts";
import { proofOf } from "../proof/grade.ts";
import { Inbox } from "../store/inbox.ts";
import { assertLockHeld, OWNER_FILE } from "../store/lock.ts";
import type { CancelTimer } from "../util/clock.ts";
import { errorCode, errorMessage, isDiskFull, must, UserError } from "../util/errors.ts";
import { BranchSync } from "./branch-sync.ts";
import { notify, type EngineContext } from "./context.ts";
import { Jobs } from "./jobs.ts";
import { chainRefOf } from "./landing.ts";
import { rebuildLostCommits } from "./lost-commits.ts";
import { syncOpenPlanFiles, syncPlanFile } from "./plan-files.ts";
import { applyRequest, drainInbox } from "./requests.ts";
import { Scheduler } from "./scheduler.ts";
import type { LiveRun, Subscriber } from "./subscriber.ts";
import { applyTransitions } from "./transitions.ts";

export interface EngineOptions {
  subscribers: readonly Subscriber[];
  /** Nobody is there to clear Andon, so the engine stops for it. */
  isUnattended: boolean;
  /** Someone can answer through a subscriber, so the engine stays up while a question or review pauses the run. */
  staysForAnswers(): boolean;
  /** Stop, leaving turns running, as soon as one of the root's tasks needs a decision. */
  stopsForDecisions: boolean;
  /** Only end the turns and release the agents of stopped tasks, and leave the run's status alone. */
  onlyTidies: boolean;
  /** Only start the root planner for an engine elsewhere, which is the one to run `setup` and the checks. */
  handsOver?: boolean;
  /** Runs once the run has succeeded. It gives false if it has reopened the run, and then runs again at the next success. */
  lastJob?: ((run: EngineContext, signal: AbortSignal) => Promise<boolean>) | undefined;
}

/** An editor may save a file in several writes. */
const PLAN_SETTLE_MS = 100;

export class Engine {
  readonly #run: EngineContext;
  readonly #options: EngineOptions;
  readonly #jobs: Jobs;
  readonly #scheduler: Scheduler;
  readonly #branches: BranchSync;
  readonly #inbox: Inbox;
  /** They hear of nothing more, though they are still stopped. */
  readonly #failed = new Set<Subscriber>();
  #onIdle: (() => void) | null = null;
  #isPassDue = false;
  #hasDoneLastJob = false;
  #cancelBackoff: CancelTimer | undefined;
  #cancelPlanSync: CancelTimer | undefined;
  #halt: { stop: Stop; how: AbortReason } | null = null;
  #fault: { error: unknown } | null = null;

  constructor(given: EngineContext, options: EngineOptions) {
    const onFault = (error: unknown) => this.#fail(error);
    this.#branches = new BranchSync(given, onFault);
    const run: EngineContext = {
      ...given,
      branches: {
        write: (commits) => given.branches.write(commits),
        hold: (name, commit) => this.#branches.hold(name, commit),
      },
    };
    this.#run = run;
    this.#options = options;
    this.#jobs = new Jobs({ onEnd: () => this.#schedulePass(), onFault });
    this.#scheduler = new Scheduler(run, this.#jobs, {
      handsOver: !!options.handsOver,
      onActivity: (task, line) => this.#eachSubscriber((subscriber) => subscriber.onActivity?.(task, line)),
      mayStart: () => this.#mayStartTurn(),
      onFault,
    });
    this.#inbox = new Inbox(run.workspace);
  }

  /** Stops the run now. Work in progress is saved, or with `detach` left running if it can outlive the engine. */
  halt(stop: Stop, how: AbortReason): void {
    this.#halt ??= { stop, how };
    this.#schedulePass();
  }

  /** Resolves once the run has stopped and nothing of it is running here. */
  async run(): Promise<void> {
    const run = this.#run;
    const { record } = run;
    record.on("fault", (error) => this.#fail(error));
    const live: LiveRun = {
      ...run,
      request: (request, id) => applyRequest(run, request, id),
      halt: (stop) => this.halt(stop, "detach"),
    };
    if (!this.#options.onlyTidies) await rebuildLostCommits(run).catch((error: unknown) => this.#fail(error));
    const watching = this.#watchFiles();
    record.on("event", (event) => this.#onEvent(event));
    await Promise.all(this.#options.subscribers.map((one) => this.#reportOnThrow(one, () => one.start?.(live))));
    this.#failOnThrow(() => {
      // They died with their engine.
      record.write(...(run.tree.state.steps ?? []).map(({ id }) => ({ type: "step_ended" as const, id })));
      syncOpenPlanFiles(this.#run);
      drainInbox(run, this.#inbox);
    });

    await new Promise<void>((resolve) => {
      this.#onIdle = resolve;
      this.#schedulePass();
    });
    watching.abort();
    this.#cancelBackoff?.();
    this.#cancelPlanSync?.();
    for (const one of this.#options.subscribers) await this.#reportOnThrow(one, () => one.beforeStop?.());
    await this.#branches.flush();
    this.#failOnThrow(() => this.#recordStop());
    for (const one of this.#options.subscribers) await this.#reportOnThrow(one, () => one.stop?.());
    await this.#branches.flush();
    if (this.#fault) throw this.#fault.error;
    for (const row of run.tree.rows) if (row.scope) await run.branches.hold(chainRefOf(run.tree, row), null);
  }

  #pass(): void {
    const run = this.#run;
    const { state } = run.tree;
    const { clock } = run.record;
    const { onlyTidies, lastJob } = this.#options;
    this.#jobs.cancelUnwanted();
    if (this.#halt) this.#jobs.abort(this.#halt.how);
    if (this.#halt || onlyTidies) {
      this.#scheduler.tidy();
      if (this.#jobs.isIdle) this.#finish();
      return;
    }

    applyTransitions(run);
    for (const row of run.tree.rows) if (row.scope && !row.scope.file.current) syncPlanFile(run, row.name);
    this.#scheduler.tidy();
    this.#scheduler.continueWork();
    const backoffEnd = this.#scheduler.startTurns();
    this.#cancelBackoff?.();
    if (backoffEnd !== null)
      this.#cancelBackoff = clock.after(backoffEnd - clock.now() + 1, () => this.#schedulePass());
    if (!this.#jobs.isIdle || this.#isPassDue || backoffEnd !== null) return;

    if (!state.stop && !isAndonRaised(state))
      throw new Error("internal error: nothing can move, and the run has not ended");
    if (!state.stop) {
      const message = andonWords(state);
      if (this.#options.isUnattended) this.halt({ reason: "andon", message }, "detach");
    } else if (awaitsPerson(state.stop) && this.#options.staysForAnswers()) {
      this.#recordStop();
    } else if (state.stop.reason === "succeeded" && lastJob && !this.#hasDoneLastJob) {
      const work = async (signal: AbortSignal) => (this.#hasDoneLastJob = await lastJob(run, signal));
      this.#jobs.start({ key: "last", isWanted: () => true, run: work });
    } else {
      this.#finish();
    }
  }

  async #mayStartTurn(): Promise<boolean> {
    const waitedFor = this.#options.subscribers.filter((one) => "beforeTurn" in one);
    for (const one of waitedFor) await this.#reportOnThrow(one, () => one.beforeTurn?.());
    return waitedFor.length === 0 || !this.#halt;
  }

  #schedulePass(): void {
    if (this.#isPassDue || !this.#onIdle) return;
    this.#isPassDue = true;
    this.#run.record.clock.soon(() => {
      this.#isPassDue = false;
      if (!this.#onIdle) return;
      if (!this.#fault) return this.#failOnThrow(() => this.#pass());
      this.#jobs.abort("detach");
      if (this.#jobs.isIdle) this.#finish();
    });
  }

  #finish(): void {
    this.#onIdle?.();
    this.#onIdle = null;
  }

  #recordStop(): void {
    const { record, tree } = this.#run;
    const { stop, status } = tree.state;
    if (status !== "running" || (this.#options.onlyTidies && stop?.reason !== "cancelled")) return;
    const faulted = this.#fault && {
      reason: "interrupted" as const,
      message: `The engine stopped: ${errorMessage(this.#fault.error)}`,
    };
    // A run that had reached its end keeps that end, whatever came after.
    const ended = tree.root.phase === "ended" ? stop : null;
    record.write(
      { type: "graded", proof: proofOf(tree) },
      { type: "run_stopped", stop: must(ended ?? faulted ?? this.#halt?.stop ?? stop, "reason to stop") },
    );
    record.snapshot();
  }

  #onEvent(event: Recorded): void {
    const { settings, tree, log } = this.#run;
    log.debug({ seq: event.seq, type: event.type, task: "task" in event ? event.task : undefined }, "event");
    if (event.type === "task_ended" && event.task !== ROOT && event.task !== AUDIT && event.ending !== "cancelled") {
      const message = `${event.task} is ${event.ending}: ${event.note}`;
      if (settings.failFast && event.ending === "rejected") this.halt({ reason: "fail-fast", message }, "cancel");
      if (this.#options.stopsForDecisions && tree.row(event.task).parent === ROOT)
        this.halt({ reason: "decision", message }, "detach");
    }
    // No turn's work could be checked, so none should go on spending.
    if (event.type === "run_stopping" && event.stop.reason === "setup") this.#jobs.abort("cancel", "turn:");
    this.#eachSubscriber((subscriber) => subscriber.onEvent?.(event));
    this.#branches.schedule();
    this.#schedulePass();
  }

  #watchFiles(): AbortController {
    const { workspace, record } = this.#run;
    const onPlanFile = (change: string, name: string | null) => {
      if (change === "rename" && record.isDeleted) return this.#fail(new Error("its workspace was deleted"));
      if (name === OWNER_FILE) return this.#failOnThrow(() => assertLockHeld(workspace.path));
      if (name !== null && (!name.endsWith(".json") || name === "state.json")) return;
      this.#cancelPlanSync?.();
      this.#cancelPlanSync = record.clock.after(PLAN_SETTLE_MS, () =>
        this.#failOnThrow(() => syncOpenPlanFiles(this.#run)),
      );
    };
    const onInbox = () =>
      this.#failOnThrow(() => {
        if (this.#inbox.pending().length === 0) return;
        // Someone who saves the plan and then runs a command expects them to count in that order.
        syncOpenPlanFiles(this.#run);
        drainInbox(this.#run, this.#inbox);
      });
    const watching = new AbortController();
    const listeners = {
      [workspace.path]: onPlanFile,
      [workspace.file("plans")]: onPlanFile,
      [this.#inbox.folder]: onInbox,
    };
    try {
      for (const [folder, onChange] of Object.entries(listeners)) {
        workspace.fs.watch(folder, { signal: watching.signal, onChange, onError: (error) => this.#fail(error) });
      }
    } catch (error) {
      watching.abort();
      // Here ENOSPC does not mean a full disk.
      if (errorCode(error) !== "ENOSPC" && errorCode(error) !== "EMFILE") throw error;
      throw new UserError(
        `${workspace.path} cannot be watched, as this system's limit on file watchers is used up.`,
        "Close an editor or raise the fs.inotify limits, then run `orchestrate resume`.",
      );
    }
    return watching;
  }

  #eachSubscriber(act: (subscriber: Subscriber) => void): void {
    for (const subscriber of this.#options.subscribers)
      if (!this.#failed.has(subscriber)) void this.#reportOnThrow(subscriber, () => act(subscriber));
  }

  async #reportOnThrow(subscriber: Subscriber, act: () => void | Promise<void>): Promise<void> {
    try {
      await act();
    } catch (error) {
      this.#run.log.warn({ err: error }, `${subscriber.name} failed`);
      if (this.#failed.has(subscriber)) return;
      // First, since the report is an event too.
      this.#failed.add(subscriber);
      this.#failOnThrow(() =>
        notify(this.#run, `${subscriber.name} failed, and the run goes on without it: ${errorMessage(error)}`),
      );
    }
  }

  #failOnThrow(act: () => void): void {
    try {
      act();
    } catch (error) {
      this.#fail(error);
    }
  }

  #fail(error: unknown): void {
    if (!this.#fault && !isDiskFull(error)) this.#run.log.error({ err: error }, "the engine stopped");
    this.#fault ??= { error };
    this.#schedulePass();
  }
}
