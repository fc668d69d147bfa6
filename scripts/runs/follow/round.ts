// One round of repair: the run is reopened, its new work is pushed, and the people who asked are answered. Whatever has
// been done is in the journal or on GitHub, so a round that was cut short anywhere is simply carried on.
import { setTimeout as sleep } from "node:timers/promises";
import { baseBranchOn } from "../../git/branches.ts";
import { isAncestor } from "../../git/history.ts";
import { pusherFor } from "../../git/pusher.ts";
import { endOfFollowing, isFollowed, keysOf, speakersOf, tasksOfRound } from "../../model/follow.ts";
import type { Round } from "../../model/schemas/follow.ts";
import type { Merge } from "../../model/schemas/shipping.ts";
import type { TaskState } from "../../model/schemas/state.ts";
import { isAccepted, isFinished, type Tree } from "../../model/tree.ts";
import { listSome, oneLine } from "../../util/text.ts";
import { openJournal, type ResumeOptions } from "../from-journal.ts";
import type { Outcome, RunHandle } from "../handle.ts";
import { sendRequest } from "../requests.ts";
import { reopenRun, shipRun } from "../ship/ship-run.ts";
import type { FollowedRun } from "./followed-run.ts";
import { contextOf, newsOf } from "./news.ts";
import type { Sight, Work } from "./rules.ts";
import type { Watcher } from "./watcher.ts";
import { leftForPerson, repliesTo, workInWords } from "./words.ts";

export interface RoundContext {
  run: FollowedRun;
  watcher: Watcher;
  pollMs: number;
  /** For the next engine. */
  options: () => ResumeOptions;
  /** Called once an engine is at work. */
  onUnderWay(): void;
}

/** A `kill` has come between the follower's decision and the start of its engine. */
export class NoLongerFollowed extends Error {}

/** A person may push, or the network fail, just as the run pushes. */
const PUSH_TRIES = 3;

/** Resolves to the run's outcome if it has paused, and else to nothing. */
export async function beginRound(
  context: RoundContext,
  work: Work,
  { head, base }: Sight,
): Promise<Outcome | undefined> {
  const { run } = context;
  const { tree, follow } = run;
  const first = [...keysOf(follow)].filter((key) => key.startsWith("asked:")).length + 1;
  const asked = work.comments.map(({ by, url, thread }, index) => ({ number: first + index, by, url, thread }));
  const about = workInWords(work);
  const rounds = follow.rounds + 1;
  const text = `Round ${rounds} of at most ${follow.maxRounds} begins, for ${about}.`;
  const round = { pushed: run.ownHead, about, since: tree.state.journal.seq, asked };
  const change = {
    note: { kind: "round" as const, text, keys: [...work.keys, ...asked.map(({ number }) => `asked:${number}`)] },
    set: { status: "repairing" as const, waitsFor: "", rounds, round },
    context: contextOf(work, first),
  };
  const news = newsOf(work, first, run.mask);
  const other = mergeOfOtherBase(run, base);
  const handle = await reopenRun(run.caller, run.workspace.path, {
    ...engineOptions(context),
    onLocked(locked) {
      requireFollowed(locked);
      run.tell(text);
    },
    ...(news && { news }),
    mergeBase: !!work.merge && !other,
    merges: [...(await mergeOfHead(run, head)), ...(work.merge && other ? [other] : [])],
    events: [{ type: "followed", ...change }],
  });
  return carryOnRound(context, handle);
}

function requireFollowed({ state }: Tree): void {
  if (!isFollowed(state)) throw new NoLongerFollowed();
}

function engineOptions({ run, watcher, options }: RoundContext) {
  const given = options();
  return {
    ...given,
    ...(run.isOfResult && { settings: { ...given.settings, pr: true, ship: false } }),
    onLocked: requireFollowed,
    mayPush: async () => (await stateOf(watcher)) === "open" && isFollowed(run.tree.state),
  };
}

/** With no answer it counts as open, since a push can overwrite nothing. */
const stateOf = async (watcher: Watcher) => (await watcher.pull().catch(() => null))?.state ?? "open";

/** A shipped branch is taken in by `reopenRun` itself. */
async function mergeOfHead(run: FollowedRun, head: string): Promise<Merge[]> {
  if (!run.isOfResult || (await isAncestor(run.repository.git, head, run.ownHead))) return [];
  return [{ commit: head, what: `what a person pushed to ${run.follow.branch}` }];
}

/** A plan's `prBase`, or a person, may have aimed the pull request at another branch than the run began on. */
function mergeOfOtherBase({ tree, repository }: FollowedRun, { name, tip }: Sight["base"]): Merge | null {
  if (baseBranchOn(repository.remote?.name, tree.state.base.ref) === name) return null;
  return { commit: tip, what: `the new commits of ${name}`, base: { ref: name, commit: tip, head: tip } };
}

/** Resolves as `beginRound` does. If the pull request is no longer open, the round is left for `windUp`. */
export async function carryOnRound(context: RoundContext, started?: RunHandle): Promise<Outcome | undefined> {
  const { run, watcher, pollMs } = context;
  for (let [handle, tries] = [started, 0]; ; tries++) {
    const outcome = handle && (await whileOpen(context, handle));
    const { tree, follow } = run;
    const { status, stop, shipFault } = tree.state;
    if (outcome && !isFinished(tree.state)) return outcome;
    if (!follow.round || (await watcher.pull()).state !== "open") return undefined;
    if (status === "failed" || status === "cancelled") return giveUp(context, follow.round, stop?.message ?? status);
    const tip = status === "succeeded" ? await pusherFor(run.repository).fetch(follow.branch) : null;
    if (tip && (await endIfForced(run, tip))) return undefined;
    if (status === "succeeded" && (await isDelivered(run, tip))) return answer(context, follow.round);

    if (run.caller.signal?.aborted) return undefined;
    // A merge that failed has had its agent's attempts, and another try would pay for them again.
    const isHopeless = tree.merges.some((row) => row.listed && !isAccepted(row));
    if (outcome && (tries >= PUSH_TRIES || isHopeless)) {
      const why = shipFault ? `${shipFault.cause}\n${shipFault.next}` : `${follow.branch} could not be pushed.`;
      const text = `The repair is on ${tree.state.result.branch}, but not in the pull request. ${why}`;
      await sayStuck(context, follow.round);
      // The round stays open, so that following again tries again.
      await run.record({ note: { kind: "stuck", text, keys: [] }, set: { status: "stuck" } });
      return undefined;
    }
    if (outcome) await sleep(pollMs);
    handle = await nextEngine(context, tip);
  }
}

/** A shipped branch is only added to, but the result is pushed with all of its history. True if following has ended. */
export async function endIfForced(run: FollowedRun, tip: string): Promise<boolean> {
  const { head, branch } = run.follow;
  if (!run.isOfResult || (await isAncestor(run.repository.git, head, tip))) return false;
  const from = tip.slice(0, 10);
  const text = `Following has stopped: a forced push has taken commits off ${branch}, and a repair would bring them back. To go on from ${from}, give \`kickoff\` the flag --ref ${from}.`;
  await run.record(endOfFollowing("stuck", text));
  return true;
}

async function isDelivered(run: FollowedRun, tip: string | null): Promise<boolean> {
  const { shipWish, shipFault, shipped, result } = run.tree.state;
  if (run.isOfResult) return !!tip && isAncestor(run.repository.git, result.commit, tip);
  return !shipWish && !shipFault && !!shipped?.isPushed;
}

async function nextEngine(context: RoundContext, tip: string | null): Promise<RunHandle> {
  const { run } = context;
  const [options, { path }] = [engineOptions(context), run.workspace];
  if (!run.isOfResult) return shipRun(run.caller, path, { ...options, pr: true });
  const merges = tip ? await mergeOfHead(run, tip) : [];
  // The person's push is recorded as the head, so that a forced push that removes it will be noticed.
  const events = [{ type: "followed" as const, set: { head: tip ?? run.follow.head } }];
  if (merges.length > 0) return reopenRun(run.caller, path, { ...options, merges, events });
  return openJournal(run.caller, path, options, async (opening, tree) => {
    requireFollowed(tree);
    return opening;
  });
}

/** Waits for the engine, and stops its agents if the pull request is merged or closed meanwhile. */
async function whileOpen(context: RoundContext, handle: RunHandle): Promise<Outcome> {
  const { run, watcher, pollMs } = context;
  context.onUnderWay();
  const ended = new AbortController();
  const watch = async () => {
    for (;;) {
      await sleep(pollMs, null, { signal: ended.signal });
      const state = await stateOf(watcher);
      if (state !== "open" && !ended.signal.aborted) return stopAgents(run, state);
    }
  };
  // Whatever this misses, the look that follows the engine's end makes up for.
  watch().catch(() => {});
  return handle.result.finally(() => ended.abort());
}

async function stopAgents(run: FollowedRun, status: "merged" | "closed"): Promise<void> {
  // First, since a kill would otherwise end the following as a person's does.
  if (isFollowed(run.tree.state)) await run.record({ set: { status } });
  const { state } = run.tree;
  if (isFinished(state) || ["succeeded", "cancelled"].includes(state.stop?.reason ?? "")) return;
  const by = `the ${status === "merged" ? "merging" : "closing"} of its pull request`;
  await sendRequest(run.caller, run.workspace, { type: "kill", cascade: true, by });
}

/** Ends the following of a pull request that is no longer open, and says where any work is that it lacks. */
export async function windUp(run: FollowedRun, status: "merged" | "closed", head: string): Promise<void> {
  if (run.follow.round) await stopAgents(run, status);
  const { tree, follow } = run;
  const { result } = tree.state;
  const tasks = follow.round ? tasksOfRound(tree, follow.round).filter(({ merge }) => !merge) : [];
  const wasPushed = run.ownHead === head && head !== follow.round?.pushed;
  const hasWork = ({ commit, startingCommit }: TaskState) => !!commit && commit !== startingCommit;
  const places = [
    ...(tasks.some(({ landed }) => landed) && !wasPushed ? [`${result.branch} (landed)`] : []),
    ...tasks.filter((row) => !isAccepted(row) && hasWork(row)).map(({ branch }) => `${branch} (unfinished)`),
  ];
  const work = places.length > 0 ? `Its work is not in it, but on ${listSome(places, 10)}.` : "No work was left over.";
  const text = `Pull request #${follow.number} was ${status}${follow.round ? ` during round ${follow.rounds}. ${work}` : "."}`;
  await run.record(endOfFollowing(status, text));
}

async function answer({ run, watcher }: RoundContext, round: Round): Promise<undefined> {
  const { tree, follow, ownHead } = run;
  const key = `pushed:${follow.rounds}`;
  const isNoted = keysOf(follow).has(key);
  const hasPushed = isNoted || (ownHead !== round.pushed && ownHead !== follow.head);
  if (hasPushed && !isNoted) {
    const text = `Pushed ${ownHead.slice(0, 10)}, for ${round.about}.`;
    await run.record({ note: { kind: "pushed", text, keys: [key] }, set: { head: ownHead } });
  }

  let refused = 0;
  for (const reply of repliesTo(round.asked, follow.answers ?? [], hasPushed ? ownHead : null))
    if (!(await watcher.conversation.sayOnce(reply.key, reply.text, reply.thread))) refused++;
  const words = [
    `Round ${follow.rounds} is over${hasPushed ? "" : ", with no change"}.`,
    round.asked.length > 0 &&
      (refused > 0 ? `GitHub refused ${refused} of its answers.` : "Its comments are answered."),
    !hasPushed && round.asked.length === 0 && oneLine(speakersOf(tree, round)[0]?.claim?.summary ?? "", 300),
  ];
  const note = { kind: "answered" as const, text: words.filter(Boolean).join(" "), keys: [] };
  await run.record({ note, set: { status: "watching", round: null } });
}

/** The reason may quote a check's output or a path of this machine, so it is not given there. */
const sayStuck = ({ run, watcher }: RoundContext, { about }: Round) =>
  watcher.conversation.sayOnce(`stuck-${run.follow.rounds}`, leftForPerson("a repair could not be finished.", about));

async function giveUp(context: RoundContext, round: Round, why: string): Promise<undefined> {
  const { run } = context;
  const { rounds } = run.follow;
  const branch = run.tree.state.result.branch;
  await sayStuck(context, round);
  const text = `Round ${rounds} failed, and nothing of it was pushed. Whatever landed is on ${branch}. The cause: ${oneLine(why, 500)}`;
  await run.record(endOfFollowing("stuck", text));
}
