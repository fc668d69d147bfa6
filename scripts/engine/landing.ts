// A scope's landing queue: a chain of candidates, each merged onto the one before. The result moves only to a commit on
// which the checks have run.
//
// The tip is checked first, since one green run then lands them all. A red one is traced to the first red candidate by
// checking those before it, side by side. That task is set aside for its second try, and the rest are chained anew.
import { caseClashes } from "../gates/content.ts";
import type { Event } from "../model/events.ts";
import { branchOf } from "../model/names.ts";
import { guardingChecks } from "../model/run-rules.ts";
import { canMove } from "../model/schedule.ts";
import type { TaskState } from "../model/schemas/state.ts";
import { holdsItsTasks } from "../model/steering.ts";
import { isAndonRaised, type Tree } from "../model/tree.ts";
import { ruleOn } from "../proof/rulings.ts";
import type { CancelTimer } from "../util/clock.ts";
import { must } from "../util/errors.ts";
import { childOf, withinScope } from "../util/shared.ts";
import { baselineSubject, canCheck, isBaselineKnown, stopsForOutsideCause, takeBaseline } from "./baseline.ts";
import { blame, candidateOn, check, ciObservations, judge, type Candidate, type Judgement } from "./candidate.ts";
import { whileHeld } from "./checking.ts";
import type { EngineContext } from "./context.ts";
import { despiteLostCommits } from "./lost-commits.ts";
import { accept } from "./outcomes.ts";

interface Link extends Candidate {
  /** Cancels its checks, and frees the clone in which one failed. */
  controller: AbortController;
  progress: "unchecked" | "waiting" | "running" | "checked" | "judging";
  judgement?: Judgement;
}

/** The first red candidate after a green parent, until its second try has decided. */
interface Suspect {
  link: Link;
  /** Its second try must run alone, and so waits until these have left the queue. */
  waitsFor: TaskState[];
  go(): void;
}

/** Tasks that end together share a run if the tip waits this part of the checks' time for each next one, and at most five times that. */
const GATHERING = 0.1;

const isQueued = ({ row, work }: Candidate) => row.phase === "landing" && row.commit === work;

/** Repairs go one at a time, since each one that lands would put the others in conflict again. */
function nextRepair(tree: Tree, planner: TaskState): TaskState | undefined {
  const children = tree.children(planner.name);
  const waiting = children.find(({ phase }) => phase === "conflict");
  return waiting && !children.some((row) => row.repair && canMove(tree, row)) ? waiting : undefined;
}

/** Names the ref that holds the tip of a scope's chain, and so all its candidates, until its branch has them. */
export const chainRefOf = ({ state }: Tree, planner: TaskState): string =>
  branchOf(state.rootSlug, `_landing/${planner.name}`);

export function hasLandingWork(tree: Tree, planner: TaskState): boolean {
  // Checks go on while a steer is answered, but not while no turn can start to answer it.
  if ((tree.state.stop || isAndonRaised(tree.state)) && holdsItsTasks(tree, planner)) return false;
  return tree.children(planner.name).some(({ phase }) => phase === "landing") || !!nextRepair(tree, planner);
}

/** Up to `count` of `items`, evenly spread. */
function spread<T>(items: readonly T[], count: number): T[] {
  if (items.length <= count) return [...items];
  return Array.from({ length: count }, (_, n) => items[Math.floor(((n + 1) * items.length) / (count + 1))] as T);
}

export const runLanding = (run: EngineContext, planner: TaskState, signal: AbortSignal): Promise<void> =>
  withinScope(signal, (inner) => new Queue(run, planner, inner).drain());

class Queue {
  readonly #run: EngineContext;
  readonly #planner: TaskState;
  readonly #signal: AbortSignal;
  #chain: Link[] = [];
  #suspects: Suspect[] = [];
  /** Tasks that do not merge with the chain, though they may with the result; each with the commits that it was tried on. */
  readonly #clashing = new Map<TaskState, string>();
  #checksInForce = "";
  readonly #pending = new Set<Promise<void>>();
  #fault: { error: unknown } | null = null;
  #isStale = false;
  #onWake = () => {};
  #gathering: { since: number; last: number } | null = null;
  #cancelGathering: CancelTimer | undefined;

  constructor(run: EngineContext, planner: TaskState, signal: AbortSignal) {
    this.#run = run;
    this.#planner = planner;
    this.#signal = signal;
  }

  get #result(): string {
    return must(this.#planner.commit, "result");
  }

  async drain(): Promise<void> {
    const run = this.#run;
    const { record, tree } = run;
    const wake = () => this.#wake();
    record.on("event", wake);
    this.#signal.addEventListener("abort", wake);
    const baseline = childOf(this.#signal);
    try {
      while (hasLandingWork(tree, this.#planner) && canCheck(run)) {
        this.#signal.throwIfAborted();
        if (this.#fault) throw this.#fault.error;
        this.#isStale = false;
        if (this.#dropOutdated()) this.#inBackground(baseline.signal, () => takeBaseline(run, baseline.signal));
        await this.#extendChain();
        if (!this.#isStale) this.#advance();
        const conflicted = nextRepair(tree, this.#planner);
        if (conflicted) await startRepair(run, this.#planner, conflicted);
        if (!this.#isStale) await new Promise<void>((resolve) => (this.#onWake = resolve));
      }
    } finally {
      record.off("event", wake);
      this.#cancelGathering?.();
      baseline.abort("cancel");
      for (const link of [...this.#chain, ...this.#suspects.map(({ link }) => link)]) link.controller.abort("cancel");
      await Promise.all(this.#pending);
    }
  }

  #wake(): void {
    this.#isStale = true;
    this.#onWake();
  }

  #inBackground(signal: AbortSignal, work: () => Promise<unknown>): void {
    const done = work()
      .catch((error: unknown) => {
        if (!signal.aborted) this.#fault ??= { error };
      })
      .then(() => {
        this.#pending.delete(done);
        this.#wake();
      });
    this.#pending.add(done);
  }

  /** A task was cancelled, the result was moved from outside, or a plan changed the checks. True for the last. */
  #dropOutdated(): boolean {
    const { tree, settings } = this.#run;
    const checks = JSON.stringify([baselineSubject(this.#run), guardingChecks(tree, settings, this.#planner)]);
    const areNew = checks !== this.#checksInForce;
    this.#checksInForce = checks;
    const isSound = (link: Link, at: number) =>
      !areNew && isQueued(link) && link.parent === (this.#chain[at - 1]?.commit ?? this.#result);
    const broken = this.#chain.findIndex((link, at) => !isSound(link, at));
    if (broken >= 0) for (const link of this.#chain.splice(broken)) link.controller.abort("cancel");
    for (const { link } of this.#suspects) if (areNew || !isQueued(link)) link.controller.abort("cancel");
    this.#suspects = this.#suspects.filter(({ link }) => !link.controller.signal.aborted);
    return areNew;
  }

  async #extendChain(): Promise<void> {
    const run = this.#run;
    const taken = new Set([...this.#chain, ...this.#suspects.map(({ link }) => link)].map(({ row }) => row));
    const tipBefore = this.#chain.at(-1);
    const ref = chainRefOf(run.tree, this.#planner);
    // With no checks the chain lands at once, and one write of the ref is all that it costs.
    const holdsEach = guardingChecks(run.tree, run.settings, this.#planner).length > 0;
    for (const row of run.tree.children(this.#planner.name)) {
      this.#signal.throwIfAborted();
      const result = this.#result;
      const tip = this.#chain.at(-1)?.commit ?? result;
      const attempt = `${row.commit} ${result} ${tip}`;
      if (row.phase !== "landing" || taken.has(row) || this.#clashing.get(row) === attempt) continue;
      const merged = await despiteLostCommits(run, this.#signal, async () => {
        const made = await this.#mergeOn(row, tip);
        if (holdsEach && "commit" in made) await run.branches.hold(ref, made.commit);
        return made;
      });
      if ("commit" in merged) {
        this.#chain.push({ ...merged, controller: childOf(this.#signal), progress: "unchecked" });
        continue;
      }
      this.#clashing.set(row, attempt);
      // What it clashes with may yet fail to land.
      const alone =
        tip === result ? merged : await despiteLostCommits(run, this.#signal, () => this.#mergeOn(row, result));
      if (!("commit" in alone)) run.record.write(...(await alone.refusal()));
    }
    const tip = this.#chain.at(-1);
    if (!tip || tip === tipBefore) return;
    if (!holdsEach) await run.branches.hold(ref, tip.commit);
    const now = run.record.clock.now();
    this.#gathering = { since: this.#gathering?.since ?? now, last: now };
  }

  async #mergeOn(row: TaskState, parent: string): Promise<Candidate | { refusal(): Promise<Event[]> }> {
    const run = this.#run;
    const work = row.commit;
    const isStillDue = () => row.phase === "landing" && row.commit === work;
    const merged = await candidateOn(run, row, parent);
    if (Array.isArray(merged)) {
      const conflict: Event = { type: "conflict_found", task: row.name, paths: merged.slice(0, 50) };
      return { refusal: async () => (isStillDue() ? [conflict] : []) };
    }
    const seen = await caseClashes(run.commits, { from: merged.since, to: merged.commit });
    if (seen.length === 0) return merged;
    return { refusal: () => blame(run, merged, ruleOn(run, row, new Map([["content", seen]])), isStillDue) };
  }

  /** Takes the next steps that what is known allows. The state has not changed since the chain was last compared with it. */
  #advance(): void {
    for (const suspect of this.#suspects) if (!suspect.waitsFor.some((row) => this.#isInnocent(row))) suspect.go();
    const chain = this.#chain;
    // Nothing after a candidate that needs its own run can be judged before that one has landed.
    const reach = chain.slice(0, chain.findIndex(({ needsOwnRun }) => needsOwnRun) + 1 || undefined);
    const verdictOn = ({ judgement }: Link) => (judgement?.against === this.#result ? judgement.isGreen : undefined);
    if (isBaselineKnown(this.#run)) {
      const green = reach.findLastIndex((link) => verdictOn(link) === true);
      // A steered planner itself waits for a merge.
      const isHeld = holdsItsTasks(this.#run.tree, this.#planner) && !chain[0]?.row.merge;
      if (green >= 0) return isHeld ? undefined : this.#land(green);
      for (const link of reach) if (link.progress === "checked" && verdictOn(link) === undefined) this.#judge(link);
    }

    const red = reach.findIndex((link) => verdictOn(link) === false);
    const [first] = chain;
    if (red === 0 && first) return this.#setAside(first);
    if (red > 0) {
      const before = chain.slice(0, red);
      if (before.every(({ progress }) => progress === "unchecked"))
        for (const link of spread(before, this.#run.checks.slots)) this.#check(link);
      for (const link of chain.slice(red + 1)) this.#uncheck(link);
      return;
    }
    // The one that was red against an older result may be red still, so nothing more starts until that is known.
    if (reach.some(({ progress }) => progress === "judging")) return;
    for (const link of chain) if (link.needsOwnRun) this.#check(link);
    const tip = chain.at(-1);
    if (!tip || (tip.progress === "unchecked" && this.#isGathering())) return;
    this.#gathering = null;
    for (const link of chain) if (link !== tip && !link.needsOwnRun && link.progress === "waiting") this.#uncheck(link);
    this.#check(tip);
  }

  #isGathering(): boolean {
    const { tree, settings, record } = this.#run;
    const isAtWork = ({ phase, type }: TaskState) => type !== "verifier" && (phase === "turn" || phase === "gates");
    if (!this.#gathering || !tree.children(this.#planner.name).some(isAtWork)) return false;
    if (guardingChecks(tree, settings, this.#planner).length === 0) return false;
    if (!isBaselineKnown(this.#run)) return true;
    const pause = GATHERING * (tree.state.baseline?.checks ?? []).reduce((sum, { ms }) => sum + ms, 0);
    const left = Math.min(this.#gathering.last + pause, this.#gathering.since + 5 * pause) - record.clock.now();
    this.#cancelGathering?.();
    if (left > 0) this.#cancelGathering = record.clock.after(left, () => this.#wake());
    return left > 0;
  }

  #check(link: Link): void {
    if (link.progress !== "unchecked") return;
    link.progress = "waiting";
    const { signal } = link.controller;
    this.#inBackground(signal, async () => {
      await check(this.#run, link, signal, () => signal.aborted || (link.progress = "running"));
      if (!signal.aborted) link.progress = "checked";
    });
  }

  #uncheck(link: Link): void {
    if (link.progress !== "waiting" && link.progress !== "running") return;
    link.controller.abort("cancel");
    Object.assign(link, { controller: childOf(this.#signal), progress: "unchecked" });
  }

  #judge(link: Link): void {
    link.progress = "judging";
    const { signal } = link.controller;
    const against = this.#result;
    this.#inBackground(signal, async () => {
      link.judgement = await judge(this.#run, link, { against, confirms: false, signal });
      link.progress = "checked";
    });
  }

  #land(last: number): void {
    const run = this.#run;
    const landing = this.#chain.splice(0, last + 1);
    const tip = must(landing.at(-1), "candidate");
    const judgement = must(tip.judgement, "judgement");
    const judged = landing.flatMap((link): Event[] => {
      const evidence = judgement.evidence.filter(({ gate }) => link === tip || gate === "landing");
      const observations = [...(link === tip ? judgement.observations : []), ...ciObservations(run, link)];
      const isEmpty = evidence.length + observations.length === 0;
      return isEmpty ? [] : [{ type: "landing_judged", task: link.row.name, evidence, observations }];
    });
    for (const link of landing) link.controller.abort("cancel");
    const tasks = landing.map(({ row }) => row.name);
    const moved: Event = { type: "result_moved", task: this.#planner.name, commit: tip.commit, tasks };
    run.record.write(...judged, moved, ...landing.flatMap(({ row }) => accept(run.tree, row, true)));
  }

  #setAside(link: Link): void {
    const run = this.#run;
    const { row, commit, parent, controller } = link;
    const { signal } = controller;
    const rest = this.#chain.splice(0).slice(1);
    for (const other of rest) other.controller.abort("cancel");
    const waitsFor = link.judgement?.doubt?.isAlone ? rest.map((other) => other.row) : [];
    const mayGo = new Promise<void>((go) => {
      this.#suspects.push({ link, waitsFor, go });
      signal.addEventListener("abort", () => go());
    });
    const decide = async () => {
      await mayGo;
      const judgement = await judge(run, link, { against: parent, confirms: true, signal });
      const isFinal = row.attemptsLeft <= 0;
      if (!judgement.isGreen && !(await stopsForOutsideCause(run, judgement.evidence, { isFinal, signal })))
        run.record.write(...(await blame(run, link, judgement, () => isQueued(link) && !signal.aborted)));
    };
    this.#inBackground(signal, async () => {
      await whileHeld(run, { row, name: "suspect", commit }, decide);
      // If it has been cleared, it joins the chain again.
      controller.abort("cancel");
    });
    this.#wake();
  }

  #isInnocent(row: TaskState): boolean {
    return this.#chain.some((link) => link.row === row);
  }
}

async function startRepair(
  { commits, record, tree }: EngineContext,
  planner: TaskState,
  row: TaskState,
): Promise<void> {
  const [commit, before] = [must(planner.commit, "result"), must(row.commit, "commit")];
  const { conflicts: paths } = await commits.mergeTrees(commit, before);
  if (row.phase !== "conflict") return;
  if (paths.length === 0) return record.write({ type: "landing_queued", task: row.name });
  const touches = ({ changes }: TaskState) =>
    changes && (changes.files > changes.paths.length || changes.paths.some((path) => paths.includes(path)));
  const others = tree
    .children(planner.name)
    .filter((other) => other.landed && touches(other))
    .map(({ name }) => name);
  record.write({
    type: "repair_started",
    task: row.name,
    repair: { commit, before, paths, others: others.slice(-20), asked: false },
  });
}
