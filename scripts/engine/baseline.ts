// Learns what `setup` and the checks do before any task has changed a thing.
import { createHash } from "node:crypto";
import { isCutOff } from "../checks/causes.ts";
import { describeFailure, failsByTest, isPassed, isWorse, testsOf, type CheckResult } from "../checks/result.ts";
import { linesOf } from "../model/checks.ts";
import { ROOT } from "../model/names.ts";
import { guardingChecks, isPlannersSetup, isRequired, setupCure, setupOf } from "../model/run-rules.ts";
import type { Baseline, Evidence } from "../model/schemas/state.ts";
import { isFault } from "../model/tree.ts";
import { must } from "../util/errors.ts";
import { withinScope } from "../util/shared.ts";
import { fenced, keepEnd, plural } from "../util/text.ts";
import { checkOptions, forAnyone, runAndConfirm } from "./checking.ts";
import { notify, observe, type EngineContext, type RecordContext } from "./context.ts";

const RUNS_COMMANDS: Evidence["gate"][] = ["setup", "check", "measurement", "landing", "final"];

const digestOf = (setup: string) => createHash("sha256").update(setup).digest("hex");

/** Changes when a planner or a person changes what a baseline is of. */
export const baselineSubject = ({ tree, settings }: RecordContext): string =>
  JSON.stringify([setupOf(tree, settings), linesOf(guardingChecks(tree, settings, tree.root))]);

export function isSetupProven({ tree, settings }: RecordContext): boolean {
  const setup = setupOf(tree, settings);
  return setup === null || setup === tree.state.provenSetup;
}

export function isBaselineKnown(run: RecordContext): boolean {
  const { setup = null, checks = [] } = run.tree.state.baseline ?? {};
  return isSetupProven(run) && baselineSubject(run) === JSON.stringify([setup, linesOf(checks)]);
}

/** False while `setup` or a check waits to be mended, by the user or by the root planner. */
export function canCheck(run: RecordContext): boolean {
  const { state, root } = run.tree;
  if (state.stop?.reason === "setup") return false;
  if (isSetupProven(run) || state.failedSetup !== digestOf(setupOf(run.tree, run.settings) ?? "")) return true;
  return !["ready", "turn"].includes(root.phase) && !root.scope?.news.some(({ subject }) => subject === "setup");
}

/** True once the baseline is known. False if it has shown something that must be mended first. */
export async function takeBaseline(run: EngineContext, signal: AbortSignal): Promise<boolean> {
  while (!isBaselineKnown(run)) {
    if (!canCheck(run)) return false;
    await withinScope(signal, (inner) => measure(run, inner));
  }
  return true;
}

async function measure(run: EngineContext, signal: AbortSignal): Promise<void> {
  const { tree, settings, record } = run;
  const subject = baselineSubject(run);
  // Several jobs may be here at once, and the plan may change meanwhile.
  const isWanted = () => subject === baselineSubject(run) && !isBaselineKnown(run) && canCheck(run);
  const options = checkOptions(run, tree.root, "baseline", signal);
  const { setup } = options;
  if (setup && !isSetupProven(run)) {
    const failure = await run.checks.setUp(must(tree.root.commit, "result"), options);
    const causes = failure ? await run.likelyCauses({ ...failure, run: setup }) : [];
    if (!isWanted()) return;
    if (failure) return setupFailed(run, setup, [describeFailure(failure).replace(`setup (${setup}) `, ""), ...causes]);
    if (!isSetupProven(run)) record.write({ type: "setup_proven", setup });
  }

  const checks = guardingChecks(tree, settings, tree.root);
  // What is red here guards nothing, so chance and company must be ruled out.
  const isDoubted = ({ outcome, inSetup, hadCompany }: CheckResult) =>
    outcome === "failed" || !!inSetup || (outcome === "timed-out" && hadCompany);
  const results = await runAndConfirm(run, tree.state.base.commit, checks, options, { isDoubted });
  const causes = await Promise.all(results.map(async (one) => (isPassed(one) ? [] : run.likelyCauses(one))));
  if (!isWanted()) return;
  // The causes first, since a line of progress shows only the start.
  const explain = (result: CheckResult) => {
    const failure = describeFailure({ ...result, output: keepEnd(result.output, 1000) });
    return [
      ...(causes[results.indexOf(result)] ?? []),
      `It ${result.inSetup ? "never began, as " : ""}${failure}`,
    ].join("\n");
  };

  const unable = results.filter(
    ({ outcome, inSetup, run: line }) => outcome === "cannot-run" && !inSetup && !isRequired(tree, settings, line),
  );
  const fromConfig = unable.filter(({ run: line }) => linesOf(settings.checks).includes(line));
  if (fromConfig.length > 0 && !settings.guessed?.includes("checks")) {
    const faults = fromConfig.map((one) => `The check \`${one.run}\` of orchestrate.json cannot run.\n${explain(one)}`);
    return stop(
      run,
      [...faults, "Mend that, and try it with `orchestrate doctor --run`."].join("\n"),
      "--reload-config",
    );
  }
  for (const one of fromConfig) {
    observe(run, "check-dropped", `The detected check \`${one.run}\` cannot run, and is dropped.\n${explain(one)}`);
    record.write({ type: "check_dropped", run: one.run });
  }
  if (fromConfig.length > 0) return;

  record.write({ type: "baseline_measured", baseline: { setup, checks: results.map(summaryOf) } });
  // A plan's check is often meant to fail at first, and so is no news to the user.
  const isUsers = (line: string) => [...linesOf(settings.checks), ...settings.requiredChecks].includes(line);
  for (const one of results)
    if (!isPassed(one) && isUsers(one.run))
      notify(run, `${meaningOf(one)}\n${explain(one)}`, { kind: "baseline", id: digestOf(one.run) });
}

/**
 * Ask before blaming anyone for `evidence`. The base is tried anew, and where it has turned red too, no agent can mend
 * the cause, so this stops the run and gives true. That costs a run of the checks. So it is done only if the output
 * tells of something out of reach, or the blame `isFinal`, and no further attempt would put a mistake right.
 */
export async function stopsForOutsideCause(
  run: EngineContext,
  evidence: readonly Evidence[],
  { isFinal, signal }: { isFinal: boolean; signal: AbortSignal },
): Promise<boolean> {
  const failures = evidence.filter((one) => isFault(one) && RUNS_COMMANDS.includes(one.gate));
  if (!failures.some(({ detail }) => isFinal || isCutOff(detail))) return false;
  const { tree, settings } = run;
  const base = tree.state.base.commit;
  const checks = guardingChecks(tree, settings, tree.root);
  const broken = await withinScope(signal, async (inner) => {
    const options = forAnyone(checkOptions(run, tree.root, "baseline", inner));
    const anew = { ...options, fresh: true, variant: `after ${tree.state.journal.seq}` };
    if (checks.length === 0) return options.setup ? run.checks.setUp(base, anew) : undefined;
    const before = await run.checks.run(base, checks, options);
    if (!before.some((one) => isPassed(one) || failsByTest(one))) return undefined;
    const isBroken = (now: CheckResult, at: number) => !isPassed(now) && isWorse(must(before[at], "result"), now);
    return (await runAndConfirm(run, base, checks, anew, { isDoubted: isBroken, stopsAtFirst: true })).find(isBroken);
  });
  if (!broken) return false;
  const line = broken.inSetup ? setupOf(tree, settings) : broken.run;
  const lines = [
    `\`${line}\` now fails on the base too, so the cause lies outside the work. No task is blamed. Mend that, and resume.`,
    ...(await run.likelyCauses(broken)),
    `It ${describeFailure({ ...broken, output: keepEnd(broken.output, 1000) })}`,
  ];
  signal.throwIfAborted();
  if (tree.state.stop?.reason !== "setup") stop(run, lines.join("\n"));
  return true;
}

function meaningOf(result: CheckResult): string {
  const start = `On the base, the check \`${result.run}\``;
  if (!failsByTest(result))
    return `${start} ${result.outcome === "cannot-run" ? "cannot run" : "fails"}, so it guards nothing until it has passed.`;
  const [failed, all] = [testsOf(result, "failed").length, testsOf(result).length];
  return `${start} fails ${failed} of ${plural(all, "test")}. Those that pass must go on passing.`;
}

function summaryOf(result: CheckResult): Baseline["checks"][number] {
  const { run, outcome, ms, report } = result;
  const detail = isPassed(result) ? "" : describeFailure({ ...result, output: keepEnd(result.output, 1000) });
  return { run, outcome, ms, tests: testsOf(result).length || (report?.isWhole ? 0 : null), detail };
}

/** The root planner gets one chance to mend a `setup` that is its own, or a guess. */
function setupFailed(run: EngineContext, setup: string, how: string[]): void {
  const { tree, settings, record } = run;
  const digest = digestOf(setup);
  const isGuess = !!settings.guessed?.includes("setup");
  const isOpen = tree.state.planner === "agent" && (isGuess || isPlannersSetup(tree, settings));
  if (isOpen && tree.state.failedSetup !== digest) {
    const text = `No worker can start, as \`setup\` fails. Give the plan a \`setup\` that works, or hand off \`blocked\` if only the user can mend it.\n${fenced(`$ ${setup}\n${how.join("\n")}`, "text")}`;
    const news = { kind: "notice" as const, subject: "setup", text, urgent: true };
    const message = `setup \`${setup}\` fails, and the planner is asked for another. It ${how.join("\n")}`;
    return record.write(
      { type: "setup_failed", digest },
      { type: "news_added", task: ROOT, news },
      { type: "attention", message, about: { kind: "setup" } },
    );
  }
  const cause = `setup \`${setup}\` fails before any task has run on this commit: it ${how.join("\n")}`;
  const { advice, flags } = setupCure(tree, settings, run.workspace.planFile(ROOT));
  stop(run, `${cause}\n${advice}`, flags);
}

function stop({ record }: RecordContext, message: string, flags?: string): void {
  record.write(
    { type: "run_stopping", stop: { reason: "setup", message, ...(flags && { flags }) } },
    { type: "attention", message, about: { kind: "stop" } },
  );
}
