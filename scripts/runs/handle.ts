// A run as its caller holds it, wherever its engine is.
import type { HostAgent } from "../backends/cursor/host-agent.ts";
import { ownRefOf } from "../git/branches.ts";
import { resolveCommit, type Repository } from "../git/repository.ts";
import type { Recorded } from "../model/events.ts";
import { offerOf } from "../model/offer.ts";
import type { Delivered, Request } from "../model/requests.ts";
import { exitCodeOfRun } from "../model/run-rules.ts";
import { andonWords, awaitsPerson, isAndonRaised, type Tree } from "../model/tree.ts";
import { copyFacts } from "../remote/remote-copy.ts";
import { readJournal } from "../store/journal.ts";
import { loadRun } from "../store/load.ts";
import { maskOfRun } from "../store/settings.ts";
import type { Workspace } from "../store/workspace.ts";
import { EXIT, UserError } from "../util/errors.ts";
import { stringifyMasked } from "../util/secrets.ts";
import { howToGoOn, nextStep } from "../views/next-step.ts";
import { gitFacts, nextStepOf, runFacts } from "../views/run-facts.ts";
import { summaryData, summaryText } from "../views/summary.ts";
import { joinPresent } from "../views/tables.ts";
import { isUnattended, type Caller } from "./caller.ts";
import { locateRun } from "./locate.ts";
import { previewMerge } from "./merge-preview.ts";
import { readRun, tailRun } from "./read.ts";
import { sendRequest } from "./requests.ts";

export interface Outcome {
  exitCode: number;
  /** The closing summary, for a program and for a person. Secrets are masked in both. */
  data: ReturnType<typeof summaryData>;
  text: string;
}

interface HeldRun {
  workspace: Workspace;
  repository: Repository;
  tree: Tree;
  stopped?: Promise<void> | undefined;
  /** Set if the run has just been handed to this cloud host. */
  host?: HostAgent;
}

export class RunHandle {
  readonly workspace: Workspace;
  readonly host: HostAgent | undefined;
  /** Set if the engine is in this process. It settles when the engine has stopped. */
  readonly stopped: Promise<void> | undefined;
  /** Current while the engine is in this process, or `events` is being read. */
  tree: Tree;
  readonly #caller: Caller;
  readonly #repository: Repository;
  #result: Promise<Outcome> | undefined;

  constructor(caller: Caller, run: HeldRun) {
    this.workspace = run.workspace;
    this.host = run.host;
    this.tree = run.tree;
    this.#caller = caller;
    this.stopped = run.stopped;
    this.#repository = run.repository;
  }

  /** A refusal rejects. */
  async request(request: Request): Promise<Delivered> {
    return sendRequest(this.#caller, await this.#current(), request);
  }

  /** Those after number `since`, until the run's result is known. Throws the reason of `signal` if that comes first. */
  async *events({
    since = 0,
    signal,
  }: { since?: number; signal?: AbortSignal | undefined } = {}): AsyncGenerator<Recorded> {
    const workspace = await this.#current();
    const { tree } = loadRun(workspace);
    const { state } = tree;
    if (!this.stopped) this.tree = tree;
    const { seq } = state.journal;
    if (since < seq) yield* readJournal(workspace.file("events.jsonl")).events.slice(since, seq);
    for await (const { events, isLive } of tailRun(this.#caller, { workspace, tree })) {
      yield* events;
      // An engine may stay up to hear a person's answer. Otherwise it is about to leave, once it has pushed and posted.
      if (state.status !== "running" && (!isLive || awaitsPerson(state.stop))) return;
      if (!isLive) {
        const facts = { ...runFacts(workspace, tree, this.#caller.cwd), isLive };
        const cause = [`The engine of ${state.rootSlug} is gone, and the run has not ended.`, facts.engine?.text];
        throw new UserError(joinPresent("\n", cause), howToGoOn(nextStep(tree, facts)), EXIT.interrupted);
      }
      if (isAndonRaised(state) && isUnattended(this.#caller.env)) {
        const next = nextStepOf({ workspace, tree }, this.#caller.cwd);
        throw new UserError(andonWords(state), howToGoOn(next), EXIT.paused);
      }
      signal?.throwIfAborted();
    }
  }

  /** Once the run has stopped. A run elsewhere is followed only from when this is first asked for. */
  get result(): Promise<Outcome> {
    return (this.#result ??= this.#outcome());
  }

  async #outcome(): Promise<Outcome> {
    const repository = this.#repository;
    if (this.stopped) await this.stopped;
    else for await (const _event of this.events({ since: Infinity, signal: this.#caller.signal }));

    const [workspace, { tree }] = [await this.#current(), this];
    const { result } = tree.state;
    if (copyFacts(workspace)) await (await import("./read-remote.ts")).bringBranches(repository, workspace);
    const inGit = gitFacts({ workspace, tree }, this.#caller.env);
    const facts = {
      ...runFacts(workspace, tree, this.#caller.cwd),
      ...inGit,
      diff: await previewMerge(repository, offerOf(tree, inGit), inGit.isMerged),
      // The branch lags behind if the user had it checked out, or committed to it.
      resultRef:
        (await resolveCommit(repository, result.branch)) === result.commit ? result.branch : ownRefOf(result.branch),
    };
    const mask = maskOfRun(workspace, tree, repository.env);
    return {
      exitCode: exitCodeOfRun(tree.state),
      data: JSON.parse(stringifyMasked(summaryData(tree, facts), mask)) as Outcome["data"],
      text: mask(summaryText(tree, facts)),
    };
  }

  /** A run that has gone to a host is read from a copy of its state branch. */
  async #current(): Promise<Workspace> {
    return this.host ? (await readRun(this.#caller, this.workspace.path)).workspace : this.workspace;
  }
}

/** A run that has begun, here or elsewhere. Nothing is started. */
export async function openRun(caller: Caller, run: string | undefined): Promise<RunHandle> {
  const { workspace, repository } = await locateRun(caller, (await readRun(caller, run)).workspace.path);
  return new RunHandle(caller, { workspace, repository, tree: loadRun(workspace).tree });
}
