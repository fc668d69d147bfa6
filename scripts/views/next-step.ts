// What a run needs from a person, and the command for it. No other code words that. `status` imports this, so it stays light.
import { awaitedQuota, outageWords } from "../model/line-up.ts";
import { ROOT } from "../model/names.ts";
import { offerOf, unwantedTasks, type Offer } from "../model/offer.ts";
import { pullRequestOf } from "../model/pull-requests.ts";
import type { Shipped, ShipWish } from "../model/schemas/shipping.ts";
import type { State, Stop, TaskState } from "../model/schemas/state.ts";
import { cordWords, isAccepted, isRestartable, shippedNow, type Tree } from "../model/tree.ts";
import { keepBothEnds, listSome, oneLine, printable, shellWord } from "../util/text.ts";
import { followingStep, roundWords } from "./following.ts";
import { steersOf } from "./steers.ts";

/** What the state cannot say. `runFacts` gathers it; the defaults suit a reader who stands in the run's repository. */
export interface NextStepFacts {
  /** An engine owns the run. */
  isLive: boolean;
  /** A process is following its pull request. */
  hasFollower?: boolean;
  /** False for a plan that has not run yet. */
  hasRun?: boolean;
  /** How to name the run in a command. */
  runName?: string;
  planFile?: string;
  /** Set if the reader is not in it. */
  repositoryPath?: string | null;
  resultRef?: string;
  /** The root planner's latest message, which holds its question. */
  message?: string | null;
  /** What the backend says that turns are waiting for. */
  waiting?: string | null;
  /** The base branch holds what the run offers. */
  isMerged?: boolean;
  /** False if the run was shipped in another clone, where the branch has stayed. */
  hasShipBranch?: boolean;
  /** The base branch has commits that the ship branch lacks. */
  isShipBehind?: boolean;
  /** The base is a branch here, and the reader has another checked out. */
  isOffBase?: boolean;
  /** A cloud host ran it last. */
  isHosted?: boolean;
}

export interface Action {
  /** Such as "To merge it". A colon and the command follow it. */
  label: string;
  /** A shell line, in which words between angle brackets are for the person to fill in; or a web address. */
  command: string;
}

export interface NextStep {
  /** `held` goes on by itself once its cause has passed. With it, `running` and `done`, nothing is asked of anyone. */
  kind:
    | "start"
    | "running"
    | "held"
    | "stuck"
    | "andon"
    | "answer"
    | "approve"
    | "resume"
    | "retry"
    | "follow-up"
    | "merge"
    | "done";
  /** One line of plain text, in which only backticks mean anything. */
  why: string;
  /** Lines that belong under it: the planner's question, or the output that shows a fault. */
  detail: string;
  /** The likeliest first. */
  actions: Action[];
}

const MAX_DETAIL_CHARS = 4000;

export const needsPerson = ({ kind }: NextStep): boolean => kind !== "running" && kind !== "held" && kind !== "done";

export const actionLine = ({ label, command }: Action): string => `${label}: ${command}`;

export const actionLines = ({ actions }: NextStep): string[] => actions.map(actionLine);

/** For a text that has been said already, such as an error's: the commands alone. */
export const howToGoOn = (next: NextStep): string => actionLines(next).join("\n");

export const nextStepLines = (next: NextStep): string[] => [
  `Next: ${next.why}`,
  ...(next.detail ? next.detail.split("\n").map((line) => `  ${line}`.trimEnd()) : []),
  ...actionLines(next),
];

const to = (label: string, command: string): Action => ({ label: `To ${label}`, command });

export const clearAndonCommand = (run: string): string => `orchestrate andon clear --workspace ${run}`;

export const endAction = (runName: string): Action => to("end it", `orchestrate kill ${shellWord(runName)} -y`);

export const mergeAction = (status: string, command: string): Action =>
  to(status === "succeeded" ? "merge it" : "merge what has landed so far", command);

function step(kind: NextStep["kind"], text: string, ...actions: (Action | false | null | undefined)[]): NextStep {
  const [why = "", ...rest] = printable(text).trim().split("\n");
  const detail = keepBothEnds(rest.join("\n").trim(), MAX_DETAIL_CHARS);
  return { kind, why: oneLine(why, 1200), detail, actions: actions.filter((action) => !!action) };
}

export function nextStep(tree: Tree, facts: NextStepFacts): NextStep {
  const { state } = tree;
  const { stop } = state;
  const run = shellWord(facts.runName ?? state.rootSlug);
  if (facts.hasRun === false)
    return step("start", "The plan has not run yet.", to("start it", `orchestrate run ${run}`));

  // Whatever carries a run on would pause it again at once under a cord, so each such command clears that first.
  const cords = (state.andon?.cords ?? []).map(({ by, reason }) => `Andon is raised by ${cordWords(by, reason)}`);
  const clear = clearAndonCommand(run);
  const goOn = (label: string, command: string) => to(label, cords.length > 0 ? `${clear} && ${command}` : command);
  const withCords = (text: string) => [text, ...cords.filter((cord) => cord !== text)].join("\n");
  const mergeLine = mergeCommand(tree, facts);
  const merge = mergeLine && !facts.isMerged ? mergeAction(state.status, mergeLine) : null;
  const resume = (text: string, kind: NextStep["kind"] = "resume") => {
    const command = ["orchestrate resume", run, stop?.flags].filter(Boolean).join(" ");
    const onHost = facts.isHosted && goOn("go on with a new cloud host", `${command} --host cloud`);
    // A run keeps its base, so `resume` would never see a mend that the user commits.
    const anew =
      stop?.reason === "setup" &&
      state.result.commit === state.base.commit &&
      to(
        "drop it, if the mend is a new commit, and then start it again as you did",
        `orchestrate kill ${run} -y && orchestrate clean ${run} --branches`,
      );
    return step(kind, withCords(text), goOn("go on", command), onHost, anew, merge);
  };

  if (stop?.reason === "question") {
    const text = withCords(`${stop.message}\n${withoutStatus(facts.message ?? "")}`);
    return step("answer", text, goOn("answer", `orchestrate steer ${run} "<your answer>"`));
  }
  if (stop?.reason === "review") {
    return step(
      "approve",
      withCords(`The plan waits for your review. Edit ${facts.planFile ?? "plan.json"} if you wish.`),
      goOn("approve it", `orchestrate resume ${run}`),
      goOn("ask for another", `orchestrate steer ${run} "<what to change>"`),
    );
  }
  if (state.status === "running" && !facts.isLive) {
    const gone = "Its engine is gone, and the run has not ended. Nothing is lost.";
    return resume(stop?.flags ? `${gone}\n${stop.message}` : gone);
  }
  if (state.status === "running" && !stop && cords.length > 0)
    return step("andon", cords.join("\n"), to("go on", clear));
  if (state.status === "running" || !stop) return whileRunning(tree, facts, run);

  const following = state.status !== "paused" && followingStep(state, run, !!facts.hasFollower);
  if (following) return step(following.kind, following.text, ...following.actions.map((action) => to(...action)));

  switch (stop.reason) {
    case "succeeded":
      if (facts.isMerged) return step("done", `Nothing is needed from you. ${state.base.ref} has the run's work.`);
      return afterSuccess(tree, { run, merge, place: facts });
    case "cancelled":
      return step("done", stop.message || "The run was stopped.", merge);
    case "failed":
    case "decision":
    case "fail-fast":
      return afterFailure(tree, stop, { run, goOn, merge, planFile: facts.planFile });
    case "andon":
      return resume(cords[0] ?? "Andon has been cleared, and the run has no engine.", "andon");
    default:
      // A workspace of Cursor's plugin has no journal to resume from.
      if (state.journal.seq === 0) return step("start", stop.message, to("carry it on", `orchestrate run ${run}`));
      return resume(stop.message || "The run has paused.");
  }
}

function whileRunning(tree: Tree, { waiting }: NextStepFacts, run: string): NextStep {
  const { stop } = tree.state;
  const wait = to("wait for its answer", `orchestrate wait ${run}`);
  if (stop) return step("running", "Nothing yet. The run is about to stop.", wait);
  const stuck = tree.state.tasks.find(({ turn, phase }) => turn?.stuck && phase === "turn");
  if (stuck) {
    return step(
      "stuck",
      `The agent of ${stuck.name} has been silent for a long time, and may be stuck.`,
      to("see what it last did", `orchestrate tail ${run} ${stuck.name}`),
      to("stop it", `orchestrate cancel ${run} ${stuck.name}`),
    );
  }
  const outage = awaitedQuota(tree.state);
  if (outage) {
    const now = to("try again now", `orchestrate resume ${run}`);
    return step("held", `${outageWords(outage)}. The run waits, and then goes on by itself.`, wait, now);
  }
  const [unanswered] = steersOf(tree).filter(({ answer }) => answer === null);
  if (unanswered) {
    const { by, to: agent, text } = unanswered;
    const held = tree.find(unanswered.task)?.scope ? " Until then, none of its tasks starts or lands." : "";
    return step("held", `The run waits for ${agent} to answer ${by}: “${oneLine(text, 200)}”${held}`, wait);
  }
  if (waiting) return step("held", `The run is waiting: ${waiting}`, wait);
  const steer =
    (tree.state.planner === "agent" || tree.state.solo) &&
    to("change its course", `orchestrate steer ${run} "<your words>"`);
  return step(
    "running",
    `Nothing is needed from you. The run is under way.${roundWords(tree.state)}`,
    wait,
    to("watch it", `orchestrate watch ${run}`),
    steer,
  );
}

function afterSuccess(
  { state, root }: Tree,
  { run, merge, place }: { run: string; merge: Action | null; place: NextStepFacts },
): NextStep {
  if (state.result.commit === state.base.commit)
    return step("done", "Nothing is needed from you. The run changed no file.");
  const pull = pullRequestOf(state, root);
  // A pull request of the result itself still has what was left out.
  const isWanted = pull?.branch === state.shipped?.branch || unwantedTasks(state).length === 0;
  const review =
    pull && isWanted && to(pull.number === null ? "open its pull request" : "review its pull request", pull.url);
  const { shipFault } = state;
  if (shipFault)
    return step(
      "merge",
      `It could not be shipped. ${shipFault.cause}\n${shipFault.next}`,
      to("ship it", `orchestrate ship ${run}${flagsOf(shipFault.wish)}`),
      merge,
    );
  const shipped = shippedNow(state);
  const findings = !!(shipped ?? state).proof?.findings.length;
  const why = `${findings ? "Read the findings" : "Look over the result"}, and then merge it.`;
  if (shipped && place.hasShipBranch !== false) {
    const { ref } = state.base;
    // A branch that has been pushed is not built anew.
    const again =
      !shipped.isPushed &&
      to(`ship it on ${ref} as that is now`, `orchestrate ship ${run}${shipped.squash ? " --squash" : ""}`);
    if (place.isShipBehind) return step("merge", why, review, again, merge);
    const forward = fastForward(shipped, place);
    // The longer command has an `||`, which must not run if the switch fails.
    const grouped = shipped.changes ? `(${forward})` : forward;
    const command = place.isOffBase ? `${gitCommand(place)} switch ${shellWord(ref)} && ${grouped}` : forward;
    return step("merge", why, review, to(`fast-forward ${ref} to it`, command));
  }
  const isProposed = !!pull && (!state.shipped || pull.branch === shipped?.branch);
  return step("merge", why, isProposed ? review : to("ship it as clean commits", `orchestrate ship ${run}`), merge);
}

function afterFailure(
  tree: Tree,
  { reason, message }: Stop,
  how: { run: string; planFile: string | undefined; merge: Action | null; goOn: typeof to },
): NextStep {
  const { run, goOn, merge, planFile = "plan.json" } = how;
  const listed = tree.children(ROOT).filter((row) => row.listed);
  const failed = listed.filter((row) => row.phase === "ended" && isRestartable(row) && row.status !== "pruned");
  const names = listSome(
    failed.map(({ name }) => name),
    5,
  );
  // The message repeats each task's fault, which every view gives beside the task.
  const why = failed.length > 0 ? `The run failed, as ${names} did not get accepted.` : `The run failed: ${message}`;
  const mayStart = (row: TaskState) =>
    row.phase === "pending" && row.dependsOn.every((id) => isAccepted(tree.find(id)));
  const isCaller = tree.state.planner === "caller" && !tree.state.solo;
  const again = `orchestrate ${isCaller ? "run" : "resume"} ${run}`;
  if (failed.length === 0 && listed.some(mayStart))
    return step("resume", "The run has stopped, and has tasks that can start.", goOn("go on", again), merge);
  if (!isCaller && reason !== "failed") return step("resume", why, goOn("go on", again), merge);
  const respawns = failed.map(({ name }) => `orchestrate respawn ${run} ${name} --cascade`);
  const retry = respawns.length > 0 && respawns.length <= 5 && goOn("try again", [...respawns, again].join(" && "));
  const { solo } = tree.state;
  const followUp = to("follow it up", `orchestrate kickoff --from ${run}${solo ? " --solo" : ""} "<goal>"`);
  // With no planner, nobody has yet tried a failed task again.
  if (!isCaller) return step("follow-up", why, solo && retry, followUp, merge);
  return step(
    "retry",
    why,
    retry,
    goOn(`go on, once you have ${failed.length > 0 ? "changed what failed" : "added a task"} in ${planFile}`, again),
    merge,
  );
}

/** A handoff's status is for the engine. */
export const withoutStatus = (message: string): string => message.replace(/^#+ *Status *\r?\n+.*$/im, "").trim();

/** The result's branch, unless that was left behind, as it is while the user has it checked out. */
export const resultRefOf = ({ result, laggingBranches }: State): string =>
  laggingBranches?.find(({ branch }) => branch === result.branch)?.ref ?? result.branch;

export type ReaderLocation = Pick<NextStepFacts, "repositoryPath" | "resultRef" | "hasShipBranch" | "isMerged">;

export const gitCommand = ({ repositoryPath }: ReaderLocation): string =>
  repositoryPath ? `git -C ${shellWord(repositoryPath)}` : "git";

const flagsOf = ({ squash, without, pr }: ShipWish): string =>
  [squash && " --squash", ...without.map((task) => ` --without ${task}`), pr && " --pr"].filter(Boolean).join("");

function fastForward({ ref, base, changes }: Shipped, place: ReaderLocation): string {
  const git = gitCommand(place);
  if (!changes) return `${git} merge --ff-only ${ref}`;
  return overUncommitted(git, "--ff-only", { head: base, commit: changes }, ref);
}

export function mergeCommand(
  tree: Tree,
  place: ReaderLocation,
  offer: Offer | null = offerOf(tree, place),
): string | null {
  if (!offer) return null;
  const [git, ref] = [gitCommand(place), offer.ref ?? place.resultRef ?? resultRefOf(tree.state)];
  return offer.base.commit === offer.base.head ? `${git} merge ${ref}` : overUncommitted(git, "", offer.base, ref);
}

/**
 * `ref` holds the user's uncommitted changes, and git will not merge over their originals. Where it refuses, they are
 * staged as they were at kickoff, which writes no file, and HEAD moves up to their commit. Later edits then stand as
 * changes to that. Each step refuses sooner than overwrite a file or a staged version, and none uses the stash.
 */
function overUncommitted(git: string, flag: string, base: { head: string; commit: string }, ref: string): string {
  const [head, changes] = [base.head, base.commit].map((commit) => commit.slice(0, 12));
  const merge = `${git} merge --no-autostash`;
  const catchUp = `${git} read-tree -mi ${head} ${changes} && ${merge} ${flag || "--ff"} ${changes}`;
  const mergeRef = [merge, flag, ref].filter(Boolean).join(" ");
  return `${mergeRef} 2>/dev/null || ${catchUp} && ${mergeRef}`;
}
