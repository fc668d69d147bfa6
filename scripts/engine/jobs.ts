import type { AbortReason } from "../backends/contract.ts";

export interface Job {
  /** At most one job with a key runs at a time. */
  key: string;
  /** Once false, the job is cancelled. */
  isWanted(): boolean;
  run(signal: AbortSignal): Promise<unknown>;
}

/** The work in progress. None of it is state: a new engine derives the same jobs from the record. */
export class Jobs {
  readonly #running = new Map<string, { job: Job; controller: AbortController }>();
  readonly #handlers: { onEnd(): void; onFault(error: unknown): void };

  constructor(handlers: { onEnd(): void; onFault(error: unknown): void }) {
    this.#handlers = handlers;
  }

  get isIdle(): boolean {
    return this.#running.size === 0;
  }

  has(key: string): boolean {
    return this.#running.has(key);
  }

  start(job: Job): void {
    if (this.has(job.key)) return;
    const controller = new AbortController();
    if (!job.isWanted()) controller.abort("cancel");
    this.#running.set(job.key, { job, controller });
    void job
      .run(controller.signal)
      .catch((error: unknown) => {
        if (!controller.signal.aborted || error !== controller.signal.reason) this.#handlers.onFault(error);
      })
      .finally(() => {
        this.#running.delete(job.key);
        this.#handlers.onEnd();
      });
  }

  cancelUnwanted(): void {
    for (const { job, controller } of this.#running.values()) if (!job.isWanted()) controller.abort("cancel");
  }

  abort(reason: AbortReason, keyPrefix = ""): void {
    for (const [key, { controller }] of this.#running) if (key.startsWith(keyPrefix)) controller.abort(reason);
  }
}
