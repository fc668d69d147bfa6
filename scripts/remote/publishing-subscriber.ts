// Decides when a live run is published, and what follows if that fails.
import { setTimeout as sleep } from "node:timers/promises";
import { requestIfAble, type LiveRun, type Subscriber } from "../engine/subscriber.ts";
import type { Request } from "../model/requests.ts";
import type { TaskState } from "../model/schemas/state.ts";
import { must } from "../util/errors.ts";
import { HEARTBEAT_MS, holderOf, isHosted, LOST_MEMO, type Lease } from "./lease.ts";
import { Publisher, type Published, type PublisherOptions } from "./publisher.ts";

export interface PublishingOptions extends Omit<PublisherOptions, "tree" | "onNotice"> {
  /** Anything at all goes to the remote. */
  isPushing(): boolean;
  leaseFor(phase: Lease["phase"]): Lease;
  /** `afterPush` has work left to do. */
  awaitsPush(): boolean;
  /** Must not reject. One call at a time, and none once another engine owns the run. */
  afterPush(run: LiveRun, isOnRemote: (row: TaskState) => boolean): Promise<void>;
}

/** Lets the turns that start together share one push. */
const GATHER_MS = 50;
const FIRST_PUSH_WITHIN_MS = 10_000;

/** Set from a push that failed until one goes through. */
const FAILING_MEMO = "push-failing";

export class PublishingSubscriber implements Subscriber {
  readonly name = "publishing";
  readonly #options: PublishingOptions;
  #started: { run: LiveRun; publisher: Publisher } | null = null;
  #latest: Promise<unknown> = Promise.resolve();
  #next: Promise<Published> | null = null;
  #followUp: Promise<void> = Promise.resolve();
  #timer: NodeJS.Timeout | undefined;
  #heartbeat: NodeJS.Timeout | undefined;
  #phase: Lease["phase"] = "running";
  #isStopping = false;
  #isFailing = false;
  #lost: Published | null = null;

  constructor(options: PublishingOptions) {
    this.#options = options;
  }

  async start(run: LiveRun): Promise<void> {
    const onNotice = (message: string) => this.#notify(message);
    this.#started = { run, publisher: new Publisher({ ...this.#options, tree: run.tree, onNotice }) };
    if (isHosted(run.tree.state)) {
      this.#heartbeat = setInterval(() => void this.publish(), HEARTBEAT_MS);
      await this.publishOrHalt();
    } else if (this.#options.state === "pushed") {
      // This push claims the run, but a remote that is down must not keep it from starting.
      await Promise.race([this.publish(), sleep(FIRST_PUSH_WITHIN_MS, null, { ref: false })]);
    }
  }

  onEvent(): void {
    if (this.#timer || this.#isStopping || !this.#started) return;
    const { run, publisher } = this.#started;
    const { state } = run.tree;
    const ended = state.tasks.filter(({ phase }) => phase === "ended").length;
    const pace = { isPushing: this.#options.isPushing(), isHosted: isHosted(state), ended };
    this.#timer = setTimeout(() => void this.publish(), publishDelayMs({ ...pace, pushes: publisher.pushes }));
  }

  /** Whoever takes a hosted run over must find every turn that may have started, or it would start that turn again. */
  async publishOrHalt(): Promise<void> {
    const published = await this.publish();
    if (published.kind !== "failed") return;
    const message = `A hosted run must push its state before a turn starts, and the push failed: ${published.reason}`;
    this.#started?.run.halt({ reason: "backend", message });
  }

  /** Resolves when a push that began after this call has ended. */
  publish(): Promise<Published> {
    this.#next ??= this.#latest.then(async () => {
      if (!this.#isStopping) await sleep(GATHER_MS);
      this.#next = null;
      return this.#publishNow();
    });
    this.#latest = this.#next;
    return this.#next;
  }

  async stop(): Promise<void> {
    if (!this.#started) return;
    this.#isStopping = true;
    clearTimeout(this.#timer);
    clearInterval(this.#heartbeat);
    // A pull request needs its branch on the remote first, and its number belongs in the last state.
    await (this.#options.awaitsPush() ? this.publish() : this.#latest);
    await this.#followUp;
    this.#phase = "left";
    await this.publish();
  }

  async #publishNow(): Promise<Published> {
    const { run, publisher } = must(this.#started, "started run");
    if (this.#lost) return this.#lost;
    clearTimeout(this.#timer);
    this.#timer = undefined;
    const published = await publisher.publish(this.#options.leaseFor(this.#phase));
    if (published.kind === "lost") {
      this.#lost = published;
      const message = `This run now belongs to ${holderOf(published.to)}, so this engine has stopped.`;
      run.halt({ reason: "backend", message });
      this.#ask({ type: "memo", key: LOST_MEMO, value: true });
      this.#notify(message);
      return published;
    }
    if (published.kind === "failed") {
      const what = this.#options.isPushing() ? "could not all be pushed" : "could not all be written";
      if (!this.#isFailing) {
        const message = this.#options.mask(`The run's branches ${what}; its work is safe here. ${published.reason}`);
        this.#ask({ type: "memo", key: FAILING_MEMO, value: true });
        this.#ask({ type: "attention", message, about: { kind: "memo", id: FAILING_MEMO } });
      }
      // Tried again at the usual pace, even if nothing more happens.
      this.onEvent();
    }
    this.#isFailing = published.kind === "failed";
    // Nothing is pushed after an engine has left, so the next one records that.
    if (!this.#isFailing && this.#phase === "running" && run.tree.state.memos[FAILING_MEMO])
      this.#ask({ type: "memo", key: FAILING_MEMO, value: null });
    if (this.#phase === "running")
      this.#followUp = this.#followUp.then(() => this.#options.afterPush(run, publisher.isOnRemote));
    return published;
  }

  #notify(text: string): void {
    this.#ask({ type: "attention", message: this.#options.mask(text) });
  }

  #ask(request: Request): void {
    if (this.#started) requestIfAble(this.#started.run, request);
  }
}

/**
 * How long a change waits before it goes to the state branch, and with it to the remote.
 * Each push may start the project's CI and counts against the server's rate limit. So a run's first pushes are prompt,
 * the next ones are earned by tasks that end, and past those it pushes every two minutes.
 */
export function publishDelayMs(run: { isPushing: boolean; isHosted: boolean; pushes: number; ended: number }): number {
  if (!run.isPushing) return 30_000;
  // What a hosted run has not pushed is lost with its host.
  if (run.isHosted || run.pushes < 4) return 3000;
  return run.pushes < 8 + run.ended / 25 ? 15_000 : 120_000;
}
