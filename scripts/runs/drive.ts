// Runs the engine in this process, for a run whose lock the caller holds.
import { existsSync } from "node:fs";
import pino from "pino";
import { Checker } from "../checks/checker.ts";
import { CheckPool } from "../clones/check-pool.ts";
import { onInterrupt } from "../commands/wiring/interrupts.ts";
import { removeClones } from "../commands/wiring/remove-clones.ts";
import { viewSubscribers } from "../commands/wiring/views.ts";
import type { EngineContext } from "../engine/context.ts";
import { Engine, type EngineOptions } from "../engine/engine.ts";
import { restoreMaskedText } from "../engine/plan-files.ts";
import type { Subscriber } from "../engine/subscriber.ts";
import type { Stop } from "../model/schemas/state.ts";
import { ownerFile, takeLock } from "../store/lock.ts";
import type { RunRecord } from "../store/record.ts";
import type { Workspace } from "../store/workspace.ts";
import { UserError } from "../util/errors.ts";
import { timerMs } from "../util/timers.ts";
import type { RunEnvironment } from "./environment.ts";
import { publishingSubscribers } from "./publishing.ts";
import { slackSubscriber } from "./slack.ts";

export interface DriveOptions extends Partial<Pick<EngineOptions, "stopsForDecisions" | "onlyTidies">> {
  maxRuntimeSec?: number | undefined;
  /** Stop for this reason once the run is under way, since another engine is to carry it on. */
  leavesWith?: Stop;
  /** Called once: when the first agent is at work, or it is clear that none will be soon. */
  onUnderWay?: () => void;
}

const UNDER_WAY_WITHIN_MS = 60_000;

export const isUnattended = (): boolean => !["", "0", "false"].includes((process.env.CI ?? "").toLowerCase());

/** Returns the way to let go of it. */
export async function ownRun(workspace: Workspace): Promise<() => void> {
  const lock = await takeLock(ownerFile(workspace), "engine");
  if ("release" in lock) {
    let isHeld = true;
    return () => {
      if (isHeld) lock.release();
      isHeld = false;
    };
  }
  const { pid, host, since } = lock.owner;
  throw new UserError(
    `${workspace.path} is being run by process ${pid} on ${host}, since ${since}.`,
    "Follow it with `orchestrate wait`. Its engine takes up edits to plan.json by itself.",
  );
}

/** Closes the record when the run has stopped. */
export async function drive(site: RunEnvironment, record: RunRecord, options: DriveOptions): Promise<void> {
  const { tree } = record;
  const { stopsForDecisions = false, onlyTidies = false } = options;
  const run = assemble(site, record);
  for (const row of tree.rows) if (row.scope) restoreMaskedText(run, row.name);

  const starter = underWay(site.workspace, () => {
    if (options.leavesWith) engine.halt(options.leavesWith, "detach");
    options.onUnderWay?.();
  });
  const slack = await slackSubscriber(site);
  const views = onlyTidies ? [] : await viewSubscribers(site, tree);
  const subscribers = [...views, ...(await publishingSubscribers(site, tree)), ...(slack ? [slack] : []), starter];
  const staysForAnswers = () =>
    subscribers.some((one: Subscriber) => one.takesAnswers) || (!isUnattended() && !!slack?.canAnswer());
  const engine: Engine = new Engine(run, {
    subscribers,
    isUnattended: isUnattended(),
    staysForAnswers,
    stopsForDecisions,
    onlyTidies,
  });

  const { maxRuntimeSec } = options;
  const checkpoint = () =>
    engine.halt(
      { reason: "checkpoint", message: `The limit of ${maxRuntimeSec} s (--max-runtime-sec) has passed.` },
      "detach",
    );
  const timer = maxRuntimeSec === undefined ? undefined : setTimeout(checkpoint, timerMs(maxRuntimeSec * 1000));
  const stopListening = onInterrupt(
    "Stopping agents and saving their work. Ctrl-C again leaves that to `orchestrate resume`.",
    (signal) =>
      engine.halt({ reason: "interrupted", message: `Interrupted by ${signal}. The work so far is saved.` }, "detach"),
  );
  try {
    await site.supervisor.stopLeftovers();
    await engine.run();
  } catch (error) {
    throw record.isDeleted ? await (await import("./lost-workspace.ts")).putBack(site, record) : error;
  } finally {
    clearTimeout(timer);
    stopListening();
    await site.backend.close();
    record.close();
  }
  // A paused run keeps its clones, in which agents can take up their conversations again.
  const isIdle = tree.rows.every(({ agent }) => !agent) && tree.state.releases.length === 0;
  if (isIdle || ["succeeded", "failed", "cancelled"].includes(tree.state.stop?.reason ?? "")) {
    await removeClones(site.scratch);
  }
}

function assemble(site: RunEnvironment, record: RunRecord): EngineContext {
  const { workspace, settings, mask, scratch, template, preparer } = site;
  // More clones than turns, so that a check that hangs holds up neither other tasks nor a landing.
  const checkPool = new CheckPool({ folder: scratch, template, preparer, size: settings.limits.maxParallel + 2 });
  const file = pino.destination({ dest: workspace.file("logs", "engine.log"), sync: true });
  // The journal is the record. A log that cannot be written is no reason to stop.
  file.on("error", () => {});
  const log = pino({ level: "debug", base: { pid: process.pid }, hooks: { streamWrite: mask } }, file);
  return { ...site, record, tree: record.tree, checker: new Checker(checkPool, mask), log, liveUsage: new Map() };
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
