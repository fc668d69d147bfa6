// Stays with a run's pull request until a person merges or closes it: looks, takes the step that rules.ts gives, and
// looks again.
import { setTimeout as sleep } from "node:timers/promises";
import type { Repository } from "../../git/repository.ts";
import { rerunFailedJobs } from "../../github/ci.ts";
import { connect, isOutage, limitWaitMs, statusOf, type GitHubRepo } from "../../github/client.ts";
import { projectOf } from "../../github/project.ts";
import { githubToken, TOKEN_CURE } from "../../github/token.ts";
import { endOfFollowing, isFollowed, keysOf } from "../../model/follow.ts";
import { shipBranchOf } from "../../model/names.ts";
import { pullRequestOf } from "../../model/pull-requests.ts";
import type { Follow } from "../../model/schemas/follow.ts";
import type { State } from "../../model/schemas/state.ts";
import { DEFAULT_MAX_ROUNDS } from "../../model/settings.ts";
import { isFinished } from "../../model/tree.ts";
import { copyFacts } from "../../remote/remote-copy.ts";
import { followerFile, tryLock } from "../../store/lock.ts";
import { keysFor } from "../../store/settings.ts";
import { millisecondsIn, timerMs } from "../../util/bounds.ts";
import { errorMessage, EXIT, GitError, UserError } from "../../util/errors.ts";
import { listSome, oneLine, plural, shellWord } from "../../util/text.ts";
import { nextStep, nextStepLines } from "../../views/next-step.ts";
import { runFacts } from "../../views/run-facts.ts";
import { summaryData } from "../../views/summary.ts";
import type { Caller } from "../caller.ts";
import type { ResumeOptions } from "../from-journal.ts";
import type { Outcome } from "../handle.ts";
import { locateRun } from "../locate.ts";
import { FollowedRun } from "./followed-run.ts";
import { beginRound, carryOnRound, endIfForced, NoLongerFollowed, windUp, type RoundContext } from "./round.ts";
import { rerunKey, stepFor, type Step } from "./rules.ts";
import { Watcher, type Pull } from "./watcher.ts";
import { leftForPerson, workInWords } from "./words.ts";

export interface FollowOptions extends ResumeOptions {
  /** Called once the pull request is being watched, or an engine is at work on it. */
  onUnderWay?(): void;
}

const POLL_MS = 30_000;
/** While GitHub is down, the pause doubles up to this many polls. */
const MAX_BACKOFF = 20;

const EXITS: Partial<Record<Follow["status"], number>> = {
  merged: EXIT.ok,
  closed: EXIT.failed,
  stuck: EXIT.failed,
  stopped: EXIT.failed,
  capped: EXIT.paused,
};

/** What following needs of GitHub, so that a run can be refused before it has spent anything. */
export async function requireGitHub(repository: Repository): Promise<GitHubRepo> {
  const keys = keysFor(repository);
  const project = projectOf(repository.remote?.address ?? "", keys);
  if (!project) {
    const cause = `Only a pull request on GitHub can be followed, and ${repository.root} has no remote there.`;
    throw new UserError(cause, "For GitHub Enterprise, set GITHUB_API_URL.");
  }
  const access = await githubToken(project, keys);
  if (!access) throw new UserError("Following a pull request needs a token for GitHub.", TOKEN_CURE);
  return { client: connect(project, access.token, keys), owner: project.owner, repo: project.repo };
}

/** Resolves when following ends, or a round has paused. `path` is the run's workspace. */
export async function followRun(caller: Caller, path: string, options: FollowOptions = {}): Promise<Outcome> {
  const located = await locateRun(caller, path, { repo: options.repo });
  const copy = copyFacts(located.workspace);
  if (copy) {
    const next = `\`orchestrate ship ${shellWord(copy.slug)} --follow\` brings it here, and follows its pull request.`;
    throw new UserError(`${copy.slug} is only on the remote.`, next);
  }
  const run = new FollowedRun(caller, located);
  const { workspace, repository } = run;
  const place = await requireGitHub(repository);
  const lock = await tryLock(followerFile(workspace), "engine");
  if ("owner" in lock) {
    const { pid, host } = lock.owner;
    const name = shellWord(run.tree.state.rootSlug);
    const next = `\`orchestrate status ${name}\` shows what it waits for, and \`orchestrate kill ${name} -y\` stops it.`;
    throw new UserError(`Process ${pid} on ${host} is following this run's pull request already.`, next);
  }
  let stopped: Outcome | number | undefined;
  try {
    stopped = await keepFollowing(run, place, options);
  } catch (error) {
    if (statusOf(error) === 0) throw error;
    const needs = "The token must be valid, and may need the rights to pull requests, Actions, checks and statuses.";
    throw new UserError(
      `GitHub answered: ${run.mask(errorMessage(error))}`,
      `${needs} \`orchestrate follow\` then goes on.`,
      EXIT.paused,
    );
  } finally {
    lock.release();
  }
  if (typeof stopped === "object") return stopped;
  const { tree, follow } = run;
  const facts = runFacts(workspace, tree, caller.cwd);
  const exitCode = stopped ?? EXITS[follow.status] ?? EXIT.failed;
  const head = `orchestrate follow (${tree.state.rootSlug}): ${follow.status}, after ${plural(follow.rounds, "round")}`;
  const text = run.mask([head, ...nextStepLines(nextStep(tree, facts))].join("\n"));
  // An engine of another process may be in the middle of the run.
  const data = tree.state.stop
    ? summaryData(tree, { ...facts, diff: null })
    : { rootSlug: tree.state.rootSlug, follow };
  return { exitCode, text, data: { ...data, exitCode } as Outcome["data"] };
}

/** A round whose pull request was merged or closed under it has yet to be wound up. */
const isDue = (state: State): boolean =>
  isFollowed(state) || (!!state.follow?.round && ["merged", "closed"].includes(state.follow.status));

/** Resolves to a paused round's outcome, to the exit code of a stop that the caller asked for, or else to nothing. */
async function keepFollowing(run: FollowedRun, place: GitHubRepo, options: FollowOptions) {
  const { signal, env } = run.caller;
  const pollMs = millisecondsIn(env, "ORCHESTRATE_FOLLOW_POLL_MS", POLL_MS);
  const deadline = Date.now() + (options.maxRuntimeSec ?? Infinity) * 1000;
  const onUnderWay = () => options.onUnderWay?.();
  const secondsLeft = () => options.maxRuntimeSec && Math.max(Math.ceil((deadline - Date.now()) / 1000), 1);
  const watcher = new Watcher(place, run.repository, await begin(run, place, options), run.mask);
  const context = { run, watcher, pollMs, onUnderWay, options: () => ({ ...options, maxRuntimeSec: secondsLeft() }) };
  for (let faults = 0; isDue(run.tree.state);) {
    if (signal?.aborted) return EXIT.interrupted;
    if (Date.now() >= deadline) return EXIT.checkpoint;
    let pauseMs = 0;
    try {
      const result = await lookAndAct(context);
      if (typeof result === "object") return result;
      if (result === "wait") pauseMs = pollMs;
      faults = 0;
    } catch (error) {
      if (error instanceof NoLongerFollowed) break;
      const asked = limitWaitMs(error, Date.now());
      if (asked === null && !isOutage(error) && !(error instanceof GitError)) throw error;
      pauseMs = Math.max(asked ?? 0, pollMs * Math.min(2 ** faults++, MAX_BACKOFF));
      run.tell(
        `No answer from GitHub; trying again in ${Math.ceil(pauseMs / 1000)} s. ${oneLine(errorMessage(error), 300)}`,
      );
    }
    if (pauseMs === 0) continue;
    onUnderWay();
    await run.updateThread();
    await sleep(timerMs(Math.min(pauseMs, deadline - Date.now())), null, { ...(signal && { signal }) }).catch(() => {});
  }
  return undefined;
}

/** Finds the pull request, which a person may have opened by hand, and records that it is being followed. */
async function begin(
  run: FollowedRun,
  { client, owner, repo }: GitHubRepo,
  { settings }: FollowOptions,
): Promise<Follow> {
  // Any request first applies those that a killed follower left in the inbox.
  if (run.tree.state.follow) await run.record({});
  const { state, root } = run.tree;
  const [memo, known] = [pullRequestOf(state, root), state.follow];
  let found = memo?.number
    ? { number: memo.number, url: memo.url, branch: memo.branch ?? state.result.branch }
    : known && { number: known.number, url: known.url, branch: known.branch };
  for (const branch of [...(state.shipped ? [shipBranchOf(state.rootSlug)] : []), state.result.branch]) {
    if (found) break;
    const [pull] = (await client.rest.pulls.list({ owner, repo, head: `${owner}:${branch}`, state: "open" })).data;
    if (pull) found = { number: pull.number, url: pull.html_url, branch };
  }
  if (!found) {
    const when = isFinished(state) ? "" : "Once it has succeeded, ";
    const next = `${when}\`orchestrate ship ${shellWord(state.rootSlug)} --follow\` opens one, and follows it.`;
    throw new UserError(`${state.rootSlug} has no pull request.`, next);
  }
  const maxRounds =
    settings?.limits?.maxRounds ?? known?.maxRounds ?? state.settings?.limits.maxRounds ?? DEFAULT_MAX_ROUNDS;
  const isSame = known?.number === found.number;
  const { commit } = (found.branch !== state.result.branch && state.shipped) || state.result;
  const head = isSame ? known.head : commit;
  const note = { kind: "started" as const, text: `Following pull request #${found.number}: ${found.url}`, keys: [] };
  const set = { ...found, head, maxRounds, status: known?.round ? ("repairing" as const) : ("watching" as const) };
  const goesOn = isSame && isFollowed(state);
  if (goesOn) run.tell(note.text);
  if (!goesOn || maxRounds !== known.maxRounds) await run.record({ ...(!goesOn && { note }), set });
  return run.follow;
}

/** Says whether to look again at once, or after a pause. */
async function lookAndAct(context: RoundContext): Promise<Outcome | "again" | "wait"> {
  const { run, watcher } = context;
  const pull = await watcher.pull();
  const endIfClosed = async ({ state, head }: Pull) => {
    if (state !== "open") await windUp(run, state, head);
    return "again" as const;
  };
  if (pull.state !== "open") return endIfClosed(pull);
  // A person is carrying the run on, or shipping it.
  if (run.hasEngine) return "wait";
  const afterRound = async (paused: Outcome | undefined) => paused ?? endIfClosed(await watcher.pull());
  if (run.follow.round) return afterRound(await carryOnRound(context));

  const { follow, ownHead } = run;
  const sight = await watcher.look(pull, keysOf(follow), { head: follow.head, ownHead });
  if (!sight) return "wait";
  if (!isFollowed(run.tree.state) || run.hasEngine) return "again";
  if (sight.isOwnHead && follow.head !== sight.head) await run.record({ set: { head: sight.head } });
  const step = stepFor(sight, follow);
  if (step.do === "repair") return afterRound(await beginRound(context, step.work, sight));
  await act(context, step, pull, follow);
  return step.do === "wait" || step.do === "ready" || step.do === "rerun" ? "wait" : "again";
}

async function act({ run, watcher }: RoundContext, step: Step, pull: Pull, follow: Follow): Promise<void> {
  const head = pull.head.slice(0, 10);
  switch (step.do) {
    case "note-push": {
      if (await endIfForced(run, pull.head)) return;
      const text = `Someone has pushed ${head}. Any repair will build on it.`;
      return run.record({ note: { kind: "their-push", text, keys: [] }, set: { head: pull.head } });
    }
    case "pass-over": {
      const people = listSome([...new Set(step.comments.map(({ by }) => by || "a deleted account"))], 5);
      const text = `Passed over ${plural(step.comments.length, "comment")} by ${people}, since ${step.why}.`;
      return run.record({ note: { kind: "passed-over", text, keys: step.comments.map(({ key }) => key) } });
    }
    case "rerun": {
      // GitHub counts the tries, so a crash before the note makes no second rerun.
      const isTaken = await rerunFailedJobs(watcher.place, step.workflow);
      const what = isTaken ? "so it is run once more" : "but GitHub refuses to run it again";
      const text = `${listSome(step.names, 3)} may be a flake, ${what}.`;
      return run.record({ note: { kind: "rerun", text, keys: [rerunKey(step.workflow, !isTaken)] } });
    }
    case "ready": {
      // A person who makes it a draft again has a reason.
      const undrafted = `undrafted:${follow.number}`;
      const marks = pull.isDraft && !keysOf(follow).has(undrafted);
      const refusal = marks ? await watcher.markReady(pull) : null;
      const draft = refusal ? ` GitHub would not take it out of draft: ${refusal}` : "";
      const text = `Every check has passed on ${head}, and pull request #${follow.number} is ready for review.${draft}`;
      const keys = [step.key, ...(refusal ? [] : [undrafted])];
      return run.record({ note: { kind: "ready", text, keys }, set: { status: "ready", waitsFor: "" } });
    }
    case "cap": {
      const [why, left] = [`it has used its ${plural(follow.rounds, "round")} of repair.`, workInWords(step.work)];
      const key = `cap-${follow.rounds}`;
      if (!keysOf(follow).has(key)) await watcher.conversation.sayOnce(key, leftForPerson(why, left));
      return run.record(
        endOfFollowing("capped", `Following has stopped, as ${why} Left for a person: ${left}.`, [key]),
      );
    }
    case "wait": {
      const { status, waitsFor } = step;
      if (status === follow.status && waitsFor === follow.waitsFor) return;
      if (waitsFor) run.tell(`Not ready: ${waitsFor}.`);
      return run.record({ set: { status, waitsFor } });
    }
    case "repair":
  }
}
