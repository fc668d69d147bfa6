// The one way in which `setup`, checks and measurements run on a commit. It owns the slots, shares equal requests,
// gives second tries, and remembers every result by the files that it ran on.
import { createHash } from "node:crypto";
import type { CheckClone, CheckPool } from "../clones/check-pool.ts";
import type { CommitStore } from "../git/commit-store.ts";
import { pathMatcher } from "../model/path-rules.ts";
import type { Step } from "../model/schemas/state.ts";
import type { Workspace } from "../store/workspace.ts";
import type { Clock } from "../util/clock.ts";
import { must } from "../util/errors.ts";
import type { Mask } from "../util/secrets.ts";
import { Shared } from "../util/shared.ts";
import type { Vault } from "../util/vault.ts";
import { afterEarlierFailure, afterSecondTry, isPassed, type CheckResult } from "./result.ts";
import { CheckSlots, type Slot } from "./slots.ts";
import { StoredResults, type Stored } from "./stored.ts";
import { failedInSetup, tryCheck, type RunnableCheck, type TryOptions } from "./try-check.ts";

/** Gives a mask for what is printed on a commit, such as the text of its encrypted files. */
export type MaskAfter = (commit: string) => Promise<Mask>;

export interface CheckRunnerParts extends Pick<TryOptions, "collectorFor"> {
  pool: Pick<CheckPool, "use" | "letGo">;
  commits: Pick<CommitStore, "treeOf" | "changedFiles">;
  /** The run's base. */
  base: string;
  slots: number;
  /** Lines that run alone, also where a plan lists them without saying so. */
  exclusive: readonly string[];
  workspace: Workspace;
  vault: Vault;
  clock: Clock;
  maskAfter?: MaskAfter | undefined;
  /** All else that decides what a check does, such as the variables that it gets. */
  conditions: unknown;
  /** Returns what to call when the step has ended. */
  onStep: (step: Omit<Step, "id" | "startedAt">) => () => void;
}

export interface CheckOptions extends Pick<Step, "task" | "purpose"> {
  setup: string | null;
  /** See `CloneSpec`. */
  restoresTracked: boolean;
  acceptedCommit: string;
  /** Branches that a check may want to compare with. */
  branches: Record<string, string>;
  timeoutSec: number;
  /** The highest gets the next slot. */
  priority: number;
  /** In a clone that has never been used, with `setup` from nothing. */
  fresh?: boolean;
  /** A check with `paths` runs although none of them has changed. */
  ignoresPaths?: boolean;
  /** A run apart from all others on these files. */
  variant?: string;
  /** A stored failure counts only for the one who asked for it, since the cause may lie outside the files. Without this, any does. */
  asker?: string;
  /** Cancels the request. Until then, the clone in which a check failed is kept for its second try. */
  signal: AbortSignal;
  /** Gets each step's whole output. */
  log(text: string): void;
  onStart?(): void;
}

/** Checks that run in order in one clone. */
interface Lane {
  commit: string;
  checks: RunnableCheck[];
  /** `keys[n]` stands for the clone after `n` checks, and so for the result of the last of those. */
  keys: string[];
  /** For a check with `paths`: stands for its result on any commit with the same such files. */
  pathsKey?: string;
}

const CLASHES_TO_BE_EXCLUSIVE = 2;

const digest = (...parts: unknown[]) => createHash("sha256").update(JSON.stringify(parts)).digest("hex").slice(0, 32);

export class CheckRunner {
  readonly #parts: CheckRunnerParts;
  readonly #slots: CheckSlots;
  readonly #stored: StoredResults;
  /** The keys of the failures that this engine has seen. Whoever resumes a run may have mended the cause of the others. */
  readonly #seen = new Set<string>();
  readonly #shared = new Shared<CheckResult[], CheckOptions>();

  constructor(parts: CheckRunnerParts) {
    this.#parts = parts;
    this.#slots = new CheckSlots(parts.slots, parts.clock);
    this.#stored = new StoredResults(parts.workspace);
  }

  get slots(): number {
    return this.#slots.size;
  }

  /** One result for each check. A failure has had one try, unless `confirm` has given it another. */
  async run(commit: string, checks: readonly RunnableCheck[], options: CheckOptions): Promise<CheckResult[]> {
    const lanes = await this.#lanesOf(commit, checks, options);
    const running = lanes.map((lane) => this.#runLane(lane, options));
    // When they are cancelled, none may still be stopping once this has ended.
    await Promise.allSettled(running);
    const done = await Promise.all(running);
    const results = new Map(lanes.flatMap((lane, at) => lane.checks.map((check, n) => [check, done[at]?.[n]])));
    return checks.map((check) => must(results.get(check), "check's result"));
  }

  /** Whether `run` would find every result stored. */
  async isStored(commit: string, checks: readonly RunnableCheck[], options: CheckOptions): Promise<boolean> {
    const lanes = await this.#lanesOf(commit, checks, options);
    return lanes.every((lane) => this.#known(lane, options).length === lane.checks.length);
  }

  /**
   * Gives one check, which failed in `run`, its second try: in the same clone, unless that was `fresh`. If another check
   * ran beside its first try, it waits until it can run alone.
   */
  async confirm(
    commit: string,
    checks: readonly RunnableCheck[],
    check: RunnableCheck,
    options: CheckOptions,
  ): Promise<CheckResult> {
    const lanes = await this.#lanesOf(commit, checks, options);
    const lane = must(
      lanes.find((one) => one.checks.includes(check)),
      "lane",
    );
    const at = lane.checks.indexOf(check);
    const first = this.#storedAt(lane, at, options) ?? must((await this.#runLane(lane, options))[at], "result");
    if (isPassed(first) || first.isConfirmed) return first;
    const again = async (signal: AbortSignal, askers: CheckOptions[]) => {
      const second = await this.#inClone(
        lane,
        { again: at, isAlone: first.hadCompany },
        { ...options, signal },
        askers,
      );
      const result = afterSecondTry(first, must(second.at(-1), "second try"));
      if (result.flaky && first.hadCompany) this.#stored.countClash(check.run);
      this.#store(lane, at, result, options);
      return [result];
    };
    const [result] = await this.#shared.join(`again ${lane.keys[at + 1]}`, options, again);
    return must(result, "second try");
  }

  /** Runs `setup` alone, and gives its failure if it has one. Checks on the same commit go on in that clone. */
  async setUp(commit: string, options: CheckOptions): Promise<CheckResult | undefined> {
    const lane = { commit, checks: [], keys: [await this.#treeKey(commit, options)] };
    const setUp = (signal: AbortSignal, askers: CheckOptions[]) =>
      this.#inClone(lane, {}, { ...options, signal }, askers);
    this.#keepUntilAbort(lane, options);
    return (await this.#shared.join(`setup ${lane.keys[0]}`, options, setUp))[0];
  }

  /** It has failed in company and passed alone so often that it now runs alone. */
  clashes(line: string): boolean {
    return this.#stored.clashesOf(line) >= CLASHES_TO_BE_EXCLUSIVE;
  }

  #isExclusive({ run, exclusive }: RunnableCheck): boolean {
    return !!exclusive || this.#parts.exclusive.includes(run) || this.clashes(run);
  }

  #keyOf(files: unknown, { setup, restoresTracked, fresh = false, variant }: CheckOptions): string {
    return digest(files, setup, restoresTracked, fresh, variant, this.#parts.conditions);
  }

  async #treeKey(commit: string, options: CheckOptions): Promise<string> {
    return this.#keyOf(await this.#parts.commits.treeOf(commit), options);
  }

  async #lanesOf(commit: string, checks: readonly RunnableCheck[], options: CheckOptions): Promise<Lane[]> {
    if (checks.length === 0) return [];
    const { commits, base } = this.#parts;
    const start = await this.#treeKey(commit, options);
    const after = (key: string, { run, report, measures }: RunnableCheck) => digest(key, run, report, measures);
    const laneOf = (some: RunnableCheck[]): Lane => {
      const keys = [start];
      for (const check of some) keys.push(after(must(keys.at(-1), "key"), check));
      return { commit, checks: some, keys };
    };
    const changed = checks.some(({ paths }) => paths) ? await commits.changedFiles(base, commit) : [];
    const lanes = checks
      .filter(({ independent, paths }) => independent || paths)
      .map((check) => {
        const isWatched = check.paths && pathMatcher(check.paths);
        const files = isWatched && changed.flatMap(({ path, object }) => (isWatched(path) ? [path, object] : []));
        return { ...laneOf([check]), ...(files && { pathsKey: after(this.#keyOf([base, files], options), check) }) };
      });
    const ordered = checks.filter(({ independent, paths }) => !independent && !paths);
    return ordered.length > 0 ? [...lanes, laneOf(ordered)] : lanes;
  }

  #storedAt(lane: Lane, at: number, { ignoresPaths, fresh, timeoutSec }: CheckOptions): Stored | undefined {
    const byPaths = !ignoresPaths && !fresh && lane.pathsKey;
    const get = (key: string) => {
      const found = this.#stored.get(key);
      return found && (isPassed(found) || this.#seen.has(key)) ? found : undefined;
    };
    const stored = get(must(lane.keys[at + 1], "key")) ?? (byPaths ? get(byPaths) : undefined);
    // To run out of time says nothing about a longer limit.
    return stored?.code === null && stored.timeoutSec < timeoutSec ? undefined : stored;
  }

  /**
   * Gives what now stands for these files. What has passed, be it the check or one test, is never replaced, since a
   * failure on the result would excuse the same one in every candidate.
   */
  #store(lane: Lane, at: number, result: CheckResult, { asker = "", timeoutSec, ignoresPaths }: CheckOptions): Stored {
    const put = (key: string, keepsAny = false): Stored => {
      const old = this.#stored.get(key);
      if (old && (isPassed(old) || keepsAny)) return old;
      const stored = { ...(old ? afterEarlierFailure(old, result) : result), asker, timeoutSec };
      this.#stored.set(key, stored);
      if (!isPassed(stored)) this.#seen.add(key);
      return stored;
    };
    // What a run that ignores `paths` shows may be the doing of other files.
    if (lane.pathsKey) put(lane.pathsKey, ignoresPaths);
    return put(must(lane.keys[at + 1], "key"));
  }

  /** The stored results of the lane's first checks. */
  #known(lane: Lane, options: CheckOptions): CheckResult[] {
    const known: CheckResult[] = [];
    for (const at of lane.checks.keys()) {
      const stored = this.#storedAt(lane, at, options);
      if (!stored || !(isPassed(stored) || stored.asker === (options.asker ?? stored.asker))) break;
      known.push(stored);
    }
    return known;
  }

  async #runLane(lane: Lane, options: CheckOptions): Promise<CheckResult[]> {
    this.#keepUntilAbort(lane, options);
    const known = this.#known(lane, options);
    if (known.length === lane.checks.length) return known;
    return this.#shared.join(`${options.timeoutSec} ${lane.keys.at(-1)}`, options, (signal, askers) =>
      this.#inClone(lane, { known }, { ...options, signal }, askers),
    );
  }

  /** An engine that is only leaving keeps them, so that the next one goes on where this one was. */
  #keepUntilAbort({ keys }: Lane, { signal }: CheckOptions): void {
    signal.addEventListener("abort", () => signal.reason !== "detach" && this.#parts.pool.letGo(keys), { once: true });
  }

  /** Runs the lane's checks after those that are `known`, or only the one to try `again`, if their clone is still there. */
  async #inClone(
    lane: Lane,
    { known = [], again, isAlone = false }: { known?: CheckResult[]; again?: number; isAlone?: boolean },
    options: CheckOptions,
    askers: readonly CheckOptions[],
  ): Promise<CheckResult[]> {
    const { pool, vault, clock, maskAfter, collectorFor, onStep } = this.#parts;
    const { commit, checks, keys } = lane;
    const { task, purpose, setup, signal, timeoutSec, fresh = false } = options;
    const isRerun = again !== undefined;
    const last = again ?? checks.length - 1;
    const maskOfCommit = maskAfter ? await maskAfter(commit) : String;
    const mask = (text: string) => vault.mask(maskOfCommit(text));
    const log = (line: string, output: string, ending: string) => {
      for (const asker of askers) asker.log(maskOfCommit(`$ ${line}\n${output}\n[${ending}, on ${commit}]\n\n`));
    };
    const results: CheckResult[] = [];
    const begin = (run: string, isSetup: boolean) => {
      const failed = results.flatMap((one) => (isPassed(one) ? [] : { run: one.run }));
      return onStep({ task, purpose, run, isSetup, isRerun, failed });
    };

    const tryOnce = async (lent: CheckClone, slot: Slot, check: RunnableCheck): Promise<CheckResult> => {
      await slot.next(this.#isExclusive(check) || (isAlone && check === checks[last]));
      const [began, end] = [clock.now(), begin(check.run, false)];
      const open = (line: string) => vault.opened(line);
      const { tried, wholeOutput } = await tryCheck(lent, check, {
        timeoutSec,
        signal,
        open,
        mask,
        collectorFor,
      }).finally(end);
      log(check.run, wholeOutput, tried.ending);
      return { ...tried, ms: clock.now() - began, hadCompany: slot.hadCompany };
    };

    const isAnyOpenAfter = (at: number) =>
      checks.some((_, n) => n > at && n <= last && this.#storedAt(lane, n, options)?.outcome !== "passed");

    const slot = await this.#slots.take({ priority: options.priority, isAlone }, signal);
    for (const asker of askers) asker.onStart?.();
    let endSetup = () => {};
    const watcher = {
      onStart: () => void (endSetup = begin(setup ?? "", true)),
      onEnd: () => endSetup(),
      hasBegunWork: () => false,
    };
    // What a first try left in its clone must not help the second, where the point is to start from nothing.
    const kept = isRerun && fresh ? undefined : keys[isRerun ? checks.length : known.length];
    const spec = { ...options, commit, branch: "check", setup: vault.opened(setup), fresh, kept, watcher };
    try {
      return await pool.use(spec, async (lent) => {
        if (setup && lent.setup) log(setup, lent.setup.output, lent.setup.ending);
        if (lent.setup?.passed === false) {
          const failed = { ...failedInSetup("", setup ?? "", lent.setup, mask), ms: 0, hadCompany: slot.hadCompany };
          const all = checks.slice(0, last + 1).map(({ run }) => ({ ...failed, run }));
          if (all.length === 0) return [failed];
          return isRerun ? all : all.map((result, at) => this.#store(lane, at, result, options));
        }
        if (checks.length === 0) lent.keep(must(keys[0], "key"));
        if (lent.isKept) results.push(...known);
        for (let at = lent.isKept ? (again ?? known.length) : 0; at <= last; at++) {
          const check = must(checks[at], "check");
          const stored = this.#storedAt(lane, at, options);
          if (stored && isPassed(stored)) {
            // It runs only for what it builds. A failure now would be blamed on the checks that need that.
            const isBuilt = !isAnyOpenAfter(at) || isPassed(await tryOnce(lent, slot, check));
            if (!isBuilt) await tryOnce(lent, slot, check);
            results.push(stored);
          } else {
            const result = await tryOnce(lent, slot, check);
            results.push(isRerun ? result : this.#store(lane, at, result, options));
          }
          const isNeeded = isRerun ? lent.isKept : at < last || !results.every(isPassed);
          lent.keep(isNeeded ? must(keys[isRerun ? checks.length : at + 1], "key") : null);
        }
        return results;
      });
    } finally {
      slot.release();
    }
  }
}
