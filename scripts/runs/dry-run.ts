// `doctor --run`: runs `setup` and each check in a new clone of the base, just as a run would, with no agent and no record.
import { randomUUID } from "node:crypto";
import { join } from "node:path";
import prettyMs from "pretty-ms";
import { likelyCauses } from "../checks/causes.ts";
import { gatherClues } from "../checks/clues.ts";
import { outcomeOf } from "../checks/result.ts";
import { collectInClone, tryCheck, type Tried, type TryOptions } from "../checks/try-check.ts";
import { CheckPool } from "../clones/check-pool.ts";
import { cloneParts, removeClones } from "../clones/preparer.ts";
import { baseBranch } from "../engine/context.ts";
import { findEnvFiles } from "../git/env-files.ts";
import { fetchMissingFiles } from "../git/partial.ts";
import type { Repository } from "../git/repository.ts";
import { distinctChecks } from "../model/checks.ts";
import type { State } from "../model/schemas/state.ts";
import type { Settings } from "../model/settings.ts";
import { Supervisor } from "../process/supervisor.ts";
import type { Diagnosis } from "../slack/diagnose.ts";
import { maskFor } from "../store/settings.ts";
import { claimScratchFolder, makeStateFolder, scratchFolder } from "../store/state-folder.ts";
import { runsFolder, Workspace } from "../store/workspace.ts";
import { keepBothEnds, plural, printable } from "../util/text.ts";
import type { Caller } from "./caller.ts";
import { supervisedRepository } from "./environment.ts";
import { publicValuesIn } from "./secrets.ts";

/** One line of what `doctor` says. */
export interface Diagnosed extends Diagnosis {
  subject: string;
  /** No fault was found, but only `--run` can tell. */
  isUntried?: true;
  /** A plain run works, but something that a user may well want does not. */
  isWarning?: true;
  /** Of a line that was run. Its output is kept only if it failed. */
  ms?: number;
  output?: string;
}

const SHOWN_CHARS = 3000;

interface Trial {
  repository: Repository;
  settings: Settings;
  base: State["base"];
  signal: AbortSignal;
  onNotice: Caller["onNotice"];
}

/** One entry for `setup` and for each check. If `setup` fails, no check runs. */
export async function dryRun(
  { signal = new AbortController().signal, onNotice }: Caller,
  opened: Repository,
  settings: Settings,
  base: State["base"],
): Promise<Diagnosed[]> {
  const run = { id: randomUUID(), rootSlug: "doctor" };
  const workspace = new Workspace(join(runsFolder(opened.root), run.rootSlug));
  const folder = scratchFolder(opened.env, workspace, run);
  const supervisor = new Supervisor(join(folder, "processes"));
  const repository = supervisedRepository(opened, settings, { signal, admit: (env) => supervisor.forCommand(env) });
  const clones = await cloneParts(repository, settings, { folder, workspace: null, isOptional: false }, supervisor);
  await Promise.all([fetchMissingFiles(repository, base.commit), findEnvFiles(repository)]);
  repository.publicValues = await publicValuesIn(repository, settings, base.head);
  for (const notice of clones.notices) onNotice(maskFor(repository, settings)(notice));
  try {
    makeStateFolder(repository.env);
    claimScratchFolder(folder, workspace, run);
    await supervisor.open(repository.env);
    // A refusal is in the output of the line that met it.
    await clones.sandbox.open(() => {});
    return await tryAll(new CheckPool(clones), { repository, settings, base, signal, onNotice });
  } finally {
    supervisor.close();
    await clones.sandbox.close();
    await removeClones(folder, onNotice);
  }
}

async function tryAll(pool: CheckPool, trial: Trial): Promise<Diagnosed[]> {
  const { repository, settings, base, signal, onNotice } = trial;
  const { commit } = base;
  const setup = settings.setup?.trim() || null;
  const checks = distinctChecks(settings.checks, settings.requiredChecks);
  // As in a run, a check that claims to need no other gets nothing that another has built.
  const apart = checks.filter(({ independent, paths }) => independent || paths);
  const lanes = [checks.filter((check) => !apart.includes(check)), ...apart.map((check) => [check])];

  const limits = { timeoutSec: settings.limits.checkTimeoutSec, signal };
  const branches = baseBranch({ state: { base } });
  const spec = { ...limits, branch: "check", commit, acceptedCommit: commit, branches, setup };
  const options: TryOptions = {
    ...limits,
    open: String,
    mask: maskFor(repository, settings),
    collectorFor: collectInClone,
  };
  const found: Diagnosed[] = [];
  for (const lane of lanes.filter((some) => some.length > 0 || checks.length === 0)) {
    onNotice(`Preparing a clone of ${base.ref}`);
    const preparedFrom = performance.now();
    const isReady = await pool.use(spec, async (lent) => {
      if (setup && lent.setup && (found.length === 0 || !lent.setup.passed)) {
        const tried = { ...lent.setup, ...outcomeOf(lent.setup, null), run: setup, report: null };
        found.push(await judged("setup", tried, preparedFrom, trial));
      }
      if (lent.setup?.passed === false) return false;
      for (const check of lane) {
        onNotice(`Running check ${checks.indexOf(check) + 1} of ${checks.length}`);
        const startedAt = performance.now();
        found.push(await judged("check", (await tryCheck(lent, check, options)).tried, startedAt, trial));
      }
      return true;
    });
    if (!isReady) break;
  }
  return found;
}

async function judged(subject: "setup" | "check", tried: Tried, startedAt: number, trial: Trial): Promise<Diagnosed> {
  const { repository, settings, base } = trial;
  const ms = Math.round(performance.now() - startedAt);
  const { run: line, outcome, ending, report, leadsOut } = tried;
  const tests = Object.keys(report?.tests ?? {}).length;
  const count = tests > 0 || report?.isWhole ? `, ${plural(tests, "test")}` : "";
  const text = `\`${line}\` ${outcome === "passed" ? "passed" : ending} (${prettyMs(ms)}${count})`;
  if (outcome === "passed" && leadsOut && subject === "check")
    return { subject, ok: false, text: `${text}, but would not count`, ms, cure: leadsOut };
  if (outcome === "passed") return { subject, ok: true, text, ms };

  const causes = likelyCauses({ line, ...tried, ...(await gatherClues(repository, settings, base)) });
  const last = settings.guessed?.includes(subject === "setup" ? "setup" : "checks")
    ? "This line is a guess. If it is wrong, `orchestrate init` writes it to orchestrate.json, for you to mend."
    : "A clone has only what is committed, the `copy` files and what `setup` makes.";
  // Tools pad their tables to the longest row. The start is kept too, since it says which tool ran.
  const output = keepBothEnds(
    printable(tried.output)
      .trim()
      .replaceAll(/(?<=\S) {20,}/g, "  "),
    SHOWN_CHARS,
  );
  return { subject, ok: false, text, ms, output, cure: [...causes, last].join("\n") };
}
