// Runs the engine in this process, for a run whose lock is held.
import { availableParallelism } from "node:os";
import pino from "pino";
import { likelyCauses, type Clues } from "../checks/causes.ts";
import { gatherClues } from "../checks/clues.ts";
import { collectInClone } from "../checks/try-check.ts";
import { CheckPool } from "../clones/check-pool.ts";
import { removeClones } from "../clones/preparer.ts";
import { checkRunnerFor } from "../engine/checking.ts";
import { notify, type EngineContext, type RecordContext } from "../engine/context.ts";
import { Engine, type EngineOptions } from "../engine/engine.ts";
import type { Subscriber } from "../engine/subscriber.ts";
import { BranchWriter } from "../git/branches.ts";
import { commitStoreOf } from "../git/commit-store.ts";
import { keepsCommitsPrivate } from "../model/run-rules.ts";
import type { Stop } from "../model/schemas/state.ts";
import { isFinished } from "../model/tree.ts";
import { hostTicket } from "../remote/lease.ts";
import { loadRun } from "../store/load.ts";
import { assertLockHeld } from "../store/lock.ts";
import { mendFromSpare, sparedRuns } from "../store/spare.ts";
import { claimScratchFolder, makeStateFolder, stateFolder } from "../store/state-folder.ts";
import { millisecondsIn, timerMs } from "../util/bounds.ts";
import { EXIT, UserError } from "../util/errors.ts";
import type { Env } from "../util/secrets.ts";
import { howToGoOn } from "../views/next-step.ts";
import { reportMarkdown } from "../views/report-markdown.ts";
import { howToEnd, nextStepOf } from "../views/run-facts.ts";
import { RunSource } from "../views/run-source.ts";
import { isUnattended, type Caller } from "./caller.ts";
import { checkoutWatch } from "./checkout-watch.ts";
import type { RunEnvironment } from "./environment.ts";
import { publishingSubscribers } from "./publishing.ts";
import { checkMaskOf } from "./screening.ts";
import type { ShipOrder } from "./ship/surroundings.ts";
import { slackSubscribers } from "./slack.ts";
import { whyUnpublished } from "./unpublished.ts";

export interface DriveOptions extends Partial<Pick<EngineOptions, "stopsForDecisions" | "onlyTidies">> {
  maxRuntimeSec?: number | undefined;
  /** Ship the run once it has succeeded. By default, as its record or its settings ask. */
  ships?: ShipOrder;
  /** Stop for this reason once the run is under way, since another engine is to carry it on. */
  leavesWith?: Stop;
  /** Called once: when the first agent is at work, or it is clear that none will be soon. */
  onUnderWay?: () => void;
}

const UNDER_WAY_WITHIN_MS = 60_000;

/** Closes the record when the run has stopped. */
export async function drive(
  caller: Caller,
  environment: RunEnvironment,
  recording: RecordContext,
  options: DriveOptions,
): Promise<void> {
  const { record, tree } = recording;
  const { workspace, repository, clones, mask } = environment;
  const { stopsForDecisions = false, onlyTidies = false, maxRuntimeSec } = options;
  const pool = new CheckPool(clones);
  const run = engineContext(environment, recording, pool);
  const order = options.ships ?? standingOrder(recording, repository.env);

  const source = new RunSource({ workspace, tree, mask });
  const report = {
    name: "the report",
    stop: () => void workspace.saveReport("report.md", reportMarkdown(source.report())),
  };
  const subscribers: Subscriber[] = [
    ...(run.capabilities.sharesMachine ? [checkoutWatch(recording, repository, [stateFolder(repository.env)])] : []),
    ...(onlyTidies ? [] : [...(caller.subscribers ?? []), report]),
    ...(await publishingSubscribers({ ...environment, mask: recording.mask }, tree)),
    ...(await slackSubscribers(caller, { ...environment, mask: recording.mask })),
    underWay(() => {
      if (options.leavesWith) engine.halt(options.leavesWith, "detach");
      options.onUnderWay?.();
    }),
  ];
  const engine: Engine = new Engine(run, {
    subscribers,
    isUnattended: isUnattended(repository.env),
    staysForAnswers: () => subscribers.some((one) => one.takesAnswers),
    stopsForDecisions,
    onlyTidies,
    handsOver: !!options.leavesWith,
    lastJob:
      order &&
      (async (live, signal) => {
        const { ship } = await import("./ship/shipper.ts");
        return ship({ ...order, run: live, environment, pool, signal, onNotice: caller.onNotice });
      }),
  });

  const halt = (reason: Stop["reason"], message: string) => {
    engine.halt({ reason, message }, "detach");
    environment.hurryGit();
  };
  const checkpoint = () => halt("checkpoint", `The limit of ${maxRuntimeSec} s (--max-runtime-sec) has passed.`);
  const timer = maxRuntimeSec === undefined ? undefined : setTimeout(checkpoint, timerMs(maxRuntimeSec * 1000));
  const { signal } = caller;
  const interrupt = () => {
    const by: unknown = signal?.reason;
    halt("interrupted", `Interrupted by ${typeof by === "string" ? by : "its caller"}. The work so far is saved.`);
  };
  if (signal?.aborted) interrupt();
  signal?.addEventListener("abort", interrupt);
  try {
    makeStateFolder(repository.env);
    claimScratchFolder(clones.folder, workspace, tree.state);
    await clones.supervisor.open(repository.env);
    await clones.sandbox.open((refusal) => notify(recording, refusal));
    await engine.run();
  } catch (error) {
    throw record.isDeleted ? putBack(caller, environment) : error;
  } finally {
    clearTimeout(timer);
    signal?.removeEventListener("abort", interrupt);
    for (const one of subscribers) one.close?.();
    await environment.backend.close();
    clones.supervisor.close();
    await clones.sandbox.close();
    record.close();
  }
  assertLockHeld(workspace.path);
  // A paused run keeps its clones, in which agents can take up their conversations again.
  const isIdle = tree.rows.every(({ agent }) => !agent) && tree.state.releases.length === 0;
  if (isIdle || isFinished(tree.state)) await removeClones(clones.folder, caller.onNotice);
}

/** A cloud host has neither the user's name nor their key, so it leaves the shipping to them. */
function standingOrder({ tree: { state }, settings }: RecordContext, env: Env): ShipOrder | undefined {
  const { squash = false, without = [] } = state.shipped ?? {};
  const isDue = settings.ship && (state.status === "running" || !state.shipped);
  const wish = state.shipWish ?? (isDue ? { squash, without, pr: !!settings.pr } : null);
  return wish && !hostTicket(env) ? { wish } : undefined;
}

/** For an engine that has stopped because its workspace is gone. Returns what to tell the user. */
function putBack({ cwd }: Caller, { repository, workspace, run: { rootSlug } }: RunEnvironment): UserError {
  const spared = sparedRuns(repository).find(({ slug }) => slug === rootSlug);
  if (!spared) {
    const next = "If it was moved, `orchestrate resume` there carries the run on.";
    return new UserError(`${repository.root} was moved or deleted during the run.`, next, EXIT.paused);
  }
  mendFromSpare(spared);
  const run = { workspace, tree: loadRun(spared.workspace).tree };
  return new UserError(
    `${workspace.path} was deleted during the run. It has been put back, less its logs.`,
    `${howToGoOn(nextStepOf(run, cwd, { isLive: false }))}\n${howToEnd(run, cwd)}`,
    EXIT.paused,
  );
}

function engineContext(environment: RunEnvironment, recording: RecordContext, pool: CheckPool): EngineContext {
  const { repository } = environment;
  const { workspace, mask, settings } = recording;
  const commits = commitStoreOf(repository);
  let clues: Promise<Clues> | undefined;
  const file = pino.destination({ dest: workspace.folder.open("logs/engine.log"), sync: true });
  // The journal is the record. A log that cannot be written is no reason to stop.
  file.on("error", () => {});
  const log = pino({ level: "debug", base: { pid: process.pid }, hooks: { streamWrite: mask } }, file);
  return {
    ...environment,
    ...recording,
    isSandboxed: environment.clones.sandbox.mechanism !== null,
    commits,
    ...(keepsCommitsPrivate(recording.settings) && {
      whyPrivate: (commit) => whyUnpublished(repository, recording.tree.state, commit),
    }),
    branches: new BranchWriter(repository.git),
    checks: checkRunnerFor(recording, {
      pool,
      commits,
      collectorFor: collectInClone,
      maskAfter: checkMaskOf(environment),
      slots: settings.limits.maxChecks ?? Math.min(Math.max(Math.ceil(availableParallelism() / 2), 2), 8),
    }),
    async likelyCauses({ run: line, code, output }) {
      clues ??= gatherClues(repository, settings, recording.tree.state.base);
      return likelyCauses({ line, code, output, ...(await clues) });
    },
    log,
    stuckAfterMs: millisecondsIn(repository.env, "ORCHESTRATE_TOOL_CALL_IDLE_MS", 30 * 60_000),
    backoffMs: millisecondsIn(repository.env, "ORCHESTRATE_BACKOFF_MS", 2000),
    liveUsage: new Map(),
  };
}

function underWay(onUnderWay: () => void): Subscriber {
  let timer: NodeJS.Timeout | undefined;
  const tell = () => {
    if (timer) onUnderWay();
    clearTimeout(timer);
    timer = undefined;
  };
  return {
    name: "the start-up report",
    start: () => void (timer = setTimeout(tell, UNDER_WAY_WITHIN_MS)),
    onEvent({ type }) {
      if (
        ["agent_started", "run_stopping", "andon_raised", "turn_requeued", "backend_waiting", "quota_awaited"].includes(
          type,
        )
      )
        tell();
    },
    stop: tell,
  };
}
