// What a run takes over from an earlier one that it follows up.
import { followUpBrief } from "../briefs/follow-up-brief.ts";
import { missingCommits } from "../git/file-tree.ts";
import { changedFiles, isAncestor, mergeBase } from "../git/history.ts";
import type { Repository } from "../git/repository.ts";
import type { Event, RunCreated } from "../model/events.ts";
import { ROOT } from "../model/names.ts";
import { resultHoldsAny } from "../model/offer.ts";
import { mergeTask } from "../model/own-tasks.ts";
import type { Plan } from "../model/schemas/plan.ts";
import type { Observation } from "../model/schemas/proof.ts";
import type { State } from "../model/schemas/state.ts";
import { shippedNow, type Tree } from "../model/tree.ts";
import { findingsAndNotes } from "../proof/grade.ts";
import { creationOf } from "../store/load.ts";
import { usersContext } from "../store/migrate.ts";
import { openVault } from "../store/settings.ts";
import { UserError } from "../util/errors.ts";
import { listSome, oneLine } from "../util/text.ts";
import { lacksSecrets } from "../util/vault.ts";
import { howToGoOn } from "../views/next-step.ts";
import { howToEnd, nextStepOf } from "../views/run-facts.ts";
import type { Caller } from "./caller.ts";
import { isEnginesMerge, landingsIn, startOn, type EarlierWork, type Start } from "./earlier-work.ts";
import { readRun, type ReadRun } from "./read.ts";
import { splitFolder } from "./starting-folder.ts";

export async function readFinishedRun(caller: Caller, repository: Repository, from: string): Promise<ReadRun> {
  const run = await readRun(caller, from).catch(() => readRun({ ...caller, cwd: repository.root }, from));
  if (!run.workspace.hasRun) throw new UserError(`${from} has not run yet.`, "Name a run that has finished.");
  const { rootSlug, status } = run.tree.state;
  if (status !== "running" && status !== "paused") return run;
  const next = `${howToGoOn(nextStepOf(run, caller.cwd))}\n${howToEnd(run, caller.cwd)}`;
  throw new UserError(`${rootSlug} has not finished.`, next);
}

export interface FollowUp {
  created: Pick<RunCreated, "commit" | "steers" | "earlier">;
  /** The user's context, as the earlier run had it. */
  context: string;
  plan: Pick<Plan, "setup" | "checks">;
  /** The earlier run's commits that this one takes in. */
  takesIn: string[];
  events(tree: Tree): Event[];
  notices: string[];
}

export async function followUp(repository: Repository, run: ReadRun, today: string): Promise<FollowUp> {
  const { workspace, tree } = run;
  const { rootSlug, steers = [], status } = tree.state;
  // The state's base moves on when a newer one is merged in, and the engine adds to its context.
  const began = creationOf(workspace) ?? tree.state;
  const work = await workOf(repository, tree, began.base);
  const start = await startOn(repository.git, today, work);
  const { commit, toMerge, carried } = start;
  const shipped = shippedOf(tree);
  const isShipped = !!shipped && carried.length > 0;
  const leftOut = [
    ...start.decided.flatMap((one) =>
      [...one.leftOut].map(([task, paths]) => {
        const name = one.run === rootSlug ? task : `${task} of ${one.run}`;
        return oneLine(`${name}: ${listSome(paths, 8)}`, 1000);
      }),
    ),
    ...(isShipped ? shipped.without.map((task) => `${task}: shipped without it`) : []),
  ];

  const vault = openVault(workspace, repository, null);
  const canRun = (command: unknown) => !lacksSecrets(vault.opened(command ?? null));
  const { setup, checks: all = [] } = tree.scope(ROOT).plan;
  const checks = all.filter(canRun);
  // A plan's checks must pass at the end, and would so force back what was left out, or never done.
  const keepsChecks = status === "succeeded" && leftOut.length === 0;
  const { folder, context } = splitFolder(usersContext(began));
  const standing = standingOf(start, isShipped, leftOut.length > 0);
  const brief = followUpBrief({
    tree,
    readHandoff: (id) => workspace.readHandoff(id),
    standing: standing.toAgent,
    leftOut,
    checks: keepsChecks ? [] : checks,
    folder,
  });
  const findings = carried.length > 0 ? await findingsIn(repository, tree, start, today) : [];
  const what = `the work of the run ${rootSlug}`;
  const conflicting = toMerge ? { conflicting: work } : {};
  const uncommitted = carried.find(({ isUncommitted }) => isUncommitted);
  const asCommitted = shipped?.changes
    ? { head: shipped.base, commit: shipped.changes }
    : uncommitted && { head: uncommitted.from, commit: uncommitted.to };
  const isOnBase = asCommitted?.head === today && (await isAncestor(repository.git, asCommitted.commit, commit));
  const changes = uncommitted && isOnBase ? { changes: asCommitted } : {};
  return {
    created: {
      commit,
      steers,
      earlier: { run: rootSlug, start: commit, context: brief, carried, ...changes, ...conflicting },
    },
    context,
    plan: {
      ...(setup !== undefined && canRun(setup) && { setup }),
      ...(keepsChecks && checks.length > 0 && { checks }),
    },
    takesIn: carried.length > 0 ? [work.tip] : [],
    events: (own) => [
      ...(toMerge ? [mergeTask(own, { commit: toMerge, what })] : []),
      ...findings.map((observation) => ({ type: "observed" as const, observation })),
    ],
    notices: [
      `follows ${rootSlug}: ${standing.toUser}`,
      ...(isShipped && !shippedNow(tree.state)
        ? ["  What has landed in it since it was shipped is not brought in."]
        : []),
      ...(uncommitted
        ? [
            `  It holds the changes that you had not committed when ${uncommitted.run} began.${isOnBase ? "" : " To merge it over those, use `orchestrate ship`."}`,
          ]
        : []),
      ...leftOut.slice(0, 20).map((line) => `  left out: ${line}`),
      ...(leftOut.length > 20 ? [`  and ${leftOut.length - 20} more`] : []),
    ],
  };
}

function standingOf({ carried, decided, toMerge }: Start, isShipped: boolean, hasLeftOut: boolean) {
  const work = isShipped ? "what it shipped" : "its work";
  if (toMerge)
    return {
      toUser: `${work} conflicts with your base, so the first task is to merge it`,
      toAgent: "Its work conflicted with today's base. The engine has had that settled, so your clone holds it.",
    };
  if (carried.length > 0)
    return {
      toUser: `you have not taken ${work}, so this run starts with it`,
      toAgent: "The user has not merged its work yet. Your clone holds it, and it is part of this run's result.",
    };
  if (decided.length === 0) return { toUser: "it changed nothing", toAgent: "It changed no file." };
  return {
    toUser: `you have taken ${hasLeftOut ? "part of " : ""}its work, so this run starts from what you have`,
    toAgent: `The user has taken ${hasLeftOut ? "part of " : ""}its work, and may have edited it since. Your clone holds what they have.`,
  };
}

/** What was shipped stands for the result: also for one that has moved since, if that still has what the user left out. */
function shippedOf(tree: Tree) {
  const { shipped } = tree.state;
  return shippedNow(tree.state) ?? (shipped && resultHoldsAny(tree, shipped.without) ? shipped : undefined);
}

async function workOf({ git }: Repository, tree: Tree, began: State["base"]): Promise<EarlierWork> {
  const { state } = tree;
  const { rootSlug: run, result, earlier } = state;
  // What was shipped stands for the result, since it lacks what the user chose to leave out.
  const shipped = shippedOf(tree);
  // If the run failed at merging the work before it, it got no further.
  const unmerged = result.commit === earlier?.start ? earlier.conflicting : undefined;
  const { tip, base } = unmerged ?? { tip: shipped?.commit ?? result.commit, base: shipped?.base ?? state.base.head };
  if ((await missingCommits(git, [tip, result.commit])).size > 0) {
    throw new UserError(
      `This repository does not have the result of ${run}, ${tip.slice(0, 10)}.`,
      `Fetch it with \`orchestrate pull ${run}\`, or start a new run without --from.`,
    );
  }

  if (unmerged) return unmerged;
  const start = earlier?.start ?? began.commit;
  const own = (await landingsIn(git, { from: start, to: result.commit })).find((one) => !isEnginesMerge(one));
  const layers = [...(earlier?.carried ?? []), ...(own ? [{ run, from: own.parent, to: result.commit }] : [])];
  if (layers.length > 0 && began.commit !== began.head)
    layers.unshift({ run, from: began.head, to: began.commit, isUncommitted: true });
  return { layers, tip, base };
}

/** Whoever merges the new result gets the carried work too, so they should see what was found in it. */
async function findingsIn({ git }: Repository, tree: Tree, start: Start, today: string): Promise<Observation[]> {
  const { state } = tree;
  // A run that stopped at its merge has no grade, but it has the findings that it took over.
  const findings = (shippedOf(tree)?.proof ?? state.proof ?? findingsAndNotes(tree)).findings;
  if (findings.length === 0) return [];
  const { commit, toMerge } = start;
  const from = (toMerge && (await mergeBase(git, commit, toMerge))) || today;
  const changed = new Set((await changedFiles(git, from, toMerge ?? commit)).map(({ path }) => path));
  return findings
    .filter(({ files }) => files.some((path) => changed.has(path)))
    .map(({ task, detail, ...rest }) => ({
      ...rest,
      task: null,
      detail: task === null ? detail : `The task ${task} of the run ${state.rootSlug} ${detail}`,
    }));
}
