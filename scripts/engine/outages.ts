// While an agent program is out of quota or down, its turns go to the next, wait for its reset, or pause the run.
import {
  authorsOf,
  firstReset,
  outageOf,
  outagesDue,
  outageWords,
  programsFor,
  type LineUp,
} from "../model/line-up.ts";
import { agentTypeFor } from "../model/schedule.ts";
import type { Outage, Stop, TaskState } from "../model/schemas/state.ts";
import { notify, type EngineContext } from "./context.ts";
import { stopRun } from "./outcomes.ts";

/** Timers stand still while a laptop is suspended, so a long wait looks at the clock this often. */
const LONGEST_SLEEP_MS = 60_000;

export const lineUpOf = ({ backend }: EngineContext): LineUp =>
  backend.lineUp ?? { main: "the agent", fallbacks: [], verifier: null };

/** Of the row's latest turn. */
export const programOf = (run: EngineContext, row: TaskState): string => row.program ?? lineUpOf(run).main;

export function endOutages({ tree, record }: EngineContext): void {
  record.write(...outagesDue(tree.state, record.clock.now()));
}

/** What `turn_started` needs to say who takes the row's turn; else when to ask again, or null if the run now stops. */
export function takerOf(run: EngineContext, row: TaskState): { program?: string } | number | null {
  const { tree, record, settings } = run;
  const lineUp = lineUpOf(run);
  const programs = programsFor(tree, row, lineUp);
  const program = programs.find((one) => !outageOf(tree.state, one));
  const passedOver = program ? programs.slice(0, programs.indexOf(program)) : programs;
  const outages = passedOver.flatMap((one) => outageOf(tree.state, one) ?? []);
  if (program) {
    for (const outage of outages) notify(run, `${outageWords(outage)}, so its turns go to ${program}.`);
    if (lineUp.verifier && agentTypeFor(row) === "verifier" && authorsOf(tree, row).has(program))
      notify(
        run,
        `${row.name} runs on ${program}, which did some of the work that it judges, as did every other agent.`,
      );
    return run.backend.lineUp ? { program } : {};
  }

  const awaited = settings.waitForQuota && firstReset(outages);
  if (!awaited) {
    record.write(...stopRun(run, pauseFor(outages)));
    return null;
  }
  if (!awaited.isAwaited) {
    const message = `${outageWords(awaited)}. The run waits, and then goes on by itself.`;
    record.write(
      { type: "quota_awaited", program: awaited.program },
      { type: "attention", message, about: { kind: "quota" } },
    );
  }
  return Math.min(...outages.map(({ until }) => Date.parse(until)), record.clock.now() + LONGEST_SLEEP_MS);
}

export function pauseFor(outages: readonly Outage[]): Stop {
  const resetsAt = firstReset(outages)?.resetsAt;
  const told = outages.map((one) => (one.resetsAt || outages.length > 1 ? `${outageWords(one)}.\n` : "") + one.message);
  return { reason: "backend", message: told.join("\n"), ...(resetsAt && { resetsAt, flags: "--wait-for-quota" }) };
}
