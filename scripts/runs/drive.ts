// Runs the engine in this process, for a run whose lock is held.
import { existsSync } from "node:fs";
import pino from "pino";
import { Checker } from "../checks/checker.ts";
import { CheckPool } from "../clones/check-pool.ts";
import { removeClones } from "../clones/preparer.ts";
import type { EngineContext } from "../engine/context.ts";
import { Engine, type EngineOptions } from "../engine/engine.ts";
import { restoreMaskedText } from "../engine/plan-files.ts";
import type { Subscriber } from "../engine/subscriber.ts";
import { BranchWriter } from "../git/branches.ts";
import { commitStoreOf } from "../git/commit-store.ts";
import type { Stop } from "../model/schemas/state.ts";
import { isFinished } from "../model/tree.ts";
import { writeWhole } from "../store/files.ts";
import type { RunRecord } from "../store/record.ts";
import type { Workspace } from "../store/workspace.ts";
import { millisecondsIn, timerMs } from "../util/bounds.ts";
import { reportMarkdown } from "../views/report-markdown.ts";
import { RunSource } from "../views/run-source.ts";
import { isUnattended, type Caller } from "./caller.ts";
import type { RunEnvironment } from "./environment.ts";
import { publishingSubscribers } from "./publishing.ts";
import { slackSubscribers } from "./slack.ts";

export interface DriveOptions extends Partial<Pick<EngineOptions, "stopsForDecisions" | "onlyTidies">> {
  maxRuntimeSec?: number | undefined;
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
  record: RunRecord,
  options: DriveOptions,
): Promise<void> {
  const { tree } = record;
  const { workspace, repository, clones, mask } = environment;
  const { stopsForDecisions = false, onlyTidies = false, maxRuntimeSec } = options;
  const run = engineContext(environment, record);
  for (const row of tree.rows) if (row.scope) restoreMaskedText(run, row.name);

  const source = new RunSource({ workspace, tree, mask });
  const report = {
    name: "the report",
    stop: () => writeWhole(workspace.file("report.md"), reportMarkdown(source.report())),
  };
  const subscribers: Subscriber[] = [
    ...(onlyTidies ? [] : [...(caller.subscribers ?? []), report]),
    ...(await publishingSubscribers(environment, tree)),
    ...(await slackSubscribers(caller, environment)),
    underWay(workspace, () => {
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
  });

  const halt = (reason: Stop["reason"], message: string) => engine.halt({ reason, message }, "detach");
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
    await clones.supervisor.stopLeftovers();
    await engine.run();
  } catch (error) {
    throw record.isDeleted ? await (await import("./lost-workspace.ts")).putBack(environment, record) : error;
  } finally {
    clearTimeout(timer);
    signal?.removeEventListener("abort", interrupt);
    for (const one of subscribers) one.close?.();
    await environment.backend.close();
    record.close();
  }
  // A paused run keeps its clones, in which agents can take up their conversations again.
  const isIdle = tree.rows.every(({ agent }) => !agent) && tree.state.releases.length === 0;
  if (isIdle || isFinished(tree.state)) await removeClones(clones.folder, caller.onNotice);
}

function engineContext(environment: RunEnvironment, record: RunRecord): EngineContext {
  const { repository, workspace, settings, mask, clones } = environment;
  // More clones than turns, so that a check that hangs holds up neither other tasks nor a landing.
  const checkPool = new CheckPool({ ...clones, size: settings.limits.maxParallel + 2 });
  const file = pino.destination({ dest: workspace.file("logs", "engine.log"), sync: true });
  // The journal is the record. A log that cannot be written is no reason to stop.
  file.on("error", () => {});
  const log = pino({ level: "debug", base: { pid: process.pid }, hooks: { streamWrite: mask } }, file);
  return {
    ...environment,
    record,
    tree: record.tree,
    commits: commitStoreOf(repository),
    branches: new BranchWriter(repository.git),
    checker: new Checker(checkPool, mask),
    log,
    stuckAfterMs: millisecondsIn(repository.env, "ORCHESTRATE_TOOL_CALL_IDLE_MS", 30 * 60_000),
    backoffMs: millisecondsIn(repository.env, "ORCHESTRATE_BACKOFF_MS", 2000),
    liveUsage: new Map(),
  };
}

function underWay(workspace: Workspace, onUnderWay: () => void): Subscriber {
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
      if (["agent_started", "run_stopping", "andon_raised", "turn_requeued"].includes(type)) tell();
      if (type === "attention" && existsSync(workspace.waitingFile)) tell();
    },
    stop: tell,
  };
}
