// A new run, whose planner or only worker is given a goal.
import { join, resolve } from "node:path";
import { findEnvFiles } from "../git/env-files.ts";
import { keepsCommitsPrivate } from "../model/run-rules.ts";
import { moreSoloWork } from "../model/solo.ts";
import { runCreated } from "../model/task-state.ts";
import type { Tree } from "../model/tree.ts";
import { calledRole } from "../roles/called-role.ts";
import { readInput } from "../store/files.ts";
import { maskFor } from "../store/settings.ts";
import { runsFolder, Workspace } from "../store/workspace.ts";
import { BOUNDS } from "../util/bounds.ts";
import { UserError } from "../util/errors.ts";
import { slugOf } from "../util/slug.ts";
import { chooseBase } from "./base.ts";
import type { Caller } from "./caller.ts";
import { followUp, readFinishedRun } from "./follow-up.ts";
import { withGuesses } from "./guesses.ts";
import { RunHandle } from "./handle.ts";
import { joinContexts, secretsFor, withInherited } from "./inherited-settings.ts";
import { engineLock, launch, type LaunchOptions } from "./lifecycle.ts";
import { repositoryFrom } from "./locate.ts";
import { requireText } from "./requests.ts";
import { excludeOtherStarts, freeName } from "./run-names.ts";
import { resolveSettings } from "./settings.ts";
import { startingFolder } from "./starting-folder.ts";
import { findTwins } from "./twins.ts";
import { requirePublished } from "./unpublished.ts";

export interface GoalOptions extends LaunchOptions {
  goal: string;
  name?: string;
  /** The base. By default, HEAD. */
  ref?: string;
  includeChanges?: boolean;
  /** Files whose text every agent gets. */
  context?: string[];
  /** Pause on the first plan. */
  review?: boolean;
  /** No planner: the goal is one worker's task. */
  solo?: boolean;
  /** A finished run to follow up. */
  from?: string;
  /** Start a new run even if one just like it is live. */
  force?: boolean;
  /** Give the engine a process of its own, which outlives this one. */
  inBackground?: boolean;
}

/** Resolves once the run is under way. A live run that was asked for in just the same way is adopted instead. */
export async function startRun(caller: Caller, options: GoalOptions): Promise<RunHandle & { isAdopted?: true }> {
  const { goal, name, force, ref, includeChanges, from, review = false } = options;
  requireText(goal, "goal");
  if (name !== undefined && !/^[a-z0-9][a-z0-9-]{0,99}$/.test(name)) {
    const cause = `--name "${name}" may hold only lowercase letters, digits and hyphens, up to 100.`;
    throw new UserError(cause, `Try --name ${slugOf(name)}.`);
  }
  const contexts = readContexts(caller, options.context ?? []);
  const repository = await repositoryFrom(caller, options.repo);
  const earlierRun = from === undefined ? null : await readFinishedRun(caller, repository, from);
  const inherited = earlierRun && (await withInherited(caller, repository, earlierRun, options.settings));
  const { settings: given, notice } = await resolveSettings(
    caller,
    repository,
    inherited?.settings ?? options.settings,
  );
  const place = given.host === "cloud" ? "cloud" : options.inBackground ? "background" : "here";
  const { base, notices } = await chooseBase(repository, { ref, withChanges: includeChanges ? given : undefined });
  const earlier = earlierRun && (await followUp(repository, earlierRun, base.commit));
  const folder = await startingFolder(resolve(caller.cwd, options.repo ?? "."), repository, base.commit);
  const context = [folder?.context, ...joinContexts(earlier?.context ?? "", contexts)].filter(Boolean).join("\n\n");
  const start = {
    base,
    commit: base.commit,
    ...earlier?.created,
    context,
    review,
    ...(options.solo && { solo: true as const }),
  };
  const { settings, notices: guesses } = await withGuesses(caller, repository, given, {
    commit: start.commit,
    plan: earlier?.plan ?? {},
    earlier: earlierRun?.tree.state.settings,
  });

  const letOthersStart = await excludeOtherStarts(repository);
  try {
    const twins = force ? null : await findTwins(caller, repository, { ...start, goal, name, settings });
    if (twins?.same) {
      const { same } = twins;
      caller.onNotice(`adopting ${same.tree.state.rootSlug}, which is running with this goal. --force starts another.`);
      return Object.assign(new RunHandle(caller, { ...same, repository }), { isAdopted: true as const });
    }
    // The name goes into branches, where no scan would know a secret again.
    await findEnvFiles(repository);
    const rootSlug = await freeName(repository, settings, name ?? slugOf(maskFor(repository, settings)(goal)));
    const plan = {
      goal,
      rootSlug,
      baseBranch: base.ref,
      ...(context && { notes: context }),
      ...earlier?.plan,
      tasks: [],
    };
    const created = runCreated({ rootSlug, plan, planner: start.solo ? "caller" : "agent", ...start });
    if (keepsCommitsPrivate(settings)) await requirePublished(repository, created, earlier?.takesIn);
    const workspace = new Workspace(join(runsFolder(repository.root), created.rootSlug));
    return await launch(caller, engineLock(caller, workspace), async () => ({
      repository,
      workspace,
      settings,
      run: created,
      place,
      maxRuntimeSec: options.maxRuntimeSec,
      notices: {
        first: [`run: ${created.rootSlug}`, notice],
        last: [
          ...(folder ? [folder.notice] : []),
          ...notices,
          ...(earlier?.notices ?? []),
          ...(inherited?.notices ?? []),
          ...guesses,
          ...(twins?.notices ?? []),
        ],
      },
      async admit({ roles }) {
        const called = calledRole(goal, roles);
        if (start.solo && roles.get(called ?? "")?.collaboratesWith.length)
          throw new UserError(`The role ${called} hands its work to others, so it needs a plan.`, "Leave out --solo.");
        const events = (tree: Tree) => [
          ...(earlier?.events(tree) ?? []),
          ...(start.solo ? moreSoloWork(tree, goal) : []),
        ];
        const secrets = earlierRun ? secretsFor(earlierRun, [created, settings]) : undefined;
        return { created: { ...created, calledRole: called }, events, secrets };
      },
      onRecorded: () => void (place === "background" || letOthersStart()),
    }));
  } finally {
    await letOthersStart();
  }
}

function readContexts({ cwd }: Caller, files: readonly string[]): string[] {
  let bytes = 0;
  return files.map((file) => {
    const text = readInput(resolve(cwd, file), BOUNDS.contextBytes);
    if (text === null) throw new UserError(`--context: ${file} does not exist.`, "Give the path of a text file.");
    if (text.includes("\0")) throw new UserError(`--context: ${file} is not UTF-8 text.`, "Save it as UTF-8.");
    bytes += Buffer.byteLength(text);
    if (bytes > BOUNDS.contextBytes) {
      const cause = `--context: the files together are over the limit of ${BOUNDS.contextBytes / 1e6} MB.`;
      throw new UserError(cause, "Commit the long ones to the repository, and name them in the goal.");
    }
    return text.replaceAll("\r\n", "\n").trim();
  });
}
