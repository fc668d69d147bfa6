// What a view must know of a run beyond its state. It only reads, and only `gitFacts` starts a program.
import { join, relative } from "node:path";
import { ROOT } from "../model/names.ts";
import { offerOf, SQUASH_CANDIDATES, type Offer } from "../model/offer.ts";
import { shippedNow, type Tree } from "../model/tree.ts";
import { runCommandSync } from "../process/command.ts";
import { describeLease, standingOf, type Standing } from "../remote/lease.ts";
import { copyFacts } from "../remote/remote-copy.ts";
import { hasRecord } from "../store/load.ts";
import { readLocalFacts } from "../store/local-facts.ts";
import { hasFollower, hasOwner } from "../store/lock.ts";
import { checkoutRoot, runsFolder, type Workspace } from "../store/workspace.ts";
import { withoutGitLocation, type Env } from "../util/secrets.ts";
import { actionLine, endAction, nextStep, resultRefOf, type NextStep, type NextStepFacts } from "./next-step.ts";

/** Only git can tell, so only some callers find out. */
type GitFacts = Pick<NextStepFacts, "isMerged" | "hasShipBranch" | "isShipBehind" | "isOffBase">;

export interface RunFacts extends Required<Omit<NextStepFacts, keyof GitFacts>>, GitFacts {
  workspacePath: string;
  /** For a run that was read through git: where its engine is. */
  engine: { text: string; standing: Standing; url: string | null } | null;
}

/** The checkout through which the run is reached. */
export const repositoryOf = (workspace: Workspace): string =>
  copyFacts(workspace)?.root ?? readLocalFacts(workspace).repo ?? checkoutRoot(workspace.path);

/** `cwd` is where the reader will type commands. By default that is the top of the run's repository. */
export function runFacts(workspace: Workspace, { state }: Tree, cwd?: string): RunFacts {
  const isLive = hasOwner(workspace);
  const copy = copyFacts(workspace);
  const root = repositoryOf(workspace);
  const isAround = cwd === undefined || checkoutRoot(cwd) === root;
  const goesBySlug = isAround && (!!copy || workspace.path === join(runsFolder(root), state.rootSlug));
  const planFile = workspace.planFile(ROOT);
  const [lease, url, now] = [copy?.lease, copy?.hostUrl ?? null, Date.now()];
  return {
    workspacePath: workspace.path,
    isLive,
    hasFollower: !!state.follow && hasFollower(workspace),
    hasRun: hasRecord(workspace),
    runName: goesBySlug ? state.rootSlug : workspace.path,
    planFile: goesBySlug && !copy ? relative(cwd ?? root, planFile) : planFile,
    repositoryPath: isAround ? null : root,
    // This clone's own branch may be missing, or behind.
    resultRef: copy ? state.result.commit.slice(0, 12) : resultRefOf(state),
    message: state.stop ? workspace.readHandoff(ROOT) : null,
    waiting: isLive ? (state.waiting ?? null) : null,
    isHosted: lease?.machine === null,
    engine: lease ? { text: describeLease(lease, { url, now }), standing: standingOf(lease, now), url } : null,
  };
}

export type Run = { workspace: Workspace; tree: Tree };

/** Only a run that has stopped counts as merged. A squash counts if it left the run's files as the run had them. */
export function gitFacts({ workspace, tree }: Run, env: Env): Required<GitFacts> {
  const { status, base } = tree.state;
  const git = (...args: string[]) =>
    runCommandSync("git", ["-C", repositoryOf(workspace), ...args], withoutGitLocation(env));
  const tipOf = (ref: string) => git("rev-parse", "--verify", "--end-of-options", ref).stdout.trim();
  const shipped = shippedNow(tree.state);
  const hasShipBranch = !shipped || tipOf(shipped.ref) === shipped.commit;
  // The user may have merged the ship branch and then deleted it.
  const offers = [offerOf(tree), !hasShipBranch && offerOf(tree, { hasShipBranch })].filter((offer) => !!offer);
  const tip = status !== "running" && offers.length > 0 && tipOf(base.ref);
  const holds = (commit: string, earlier: string) => git("merge-base", "--is-ancestor", earlier, commit).code === 0;
  const differing = (from: string, to: string) => {
    const { code, stdout } = git("diff-tree", "-r", "-z", "--name-only", from, to);
    return code === 0 ? stdout.split("\0").filter(Boolean) : null;
  };
  const isSquashedIn = ({ base: { head }, commit }: Offer, now: string) => {
    const changed = new Set(differing(head, commit));
    const [anyFile] = changed;
    if (anyFile === undefined) return false;
    // The files may have been edited again since. The squash is then one of the commits that touch any of them.
    const touching = git("--literal-pathspecs", "rev-list", "--reverse", `${head}..${now}`, "--", anyFile).stdout;
    return [now, ...touching.split("\n", SQUASH_CANDIDATES).filter(Boolean)].some((one) =>
      differing(commit, one)?.every((path) => !changed.has(path)),
    );
  };
  // A base that has not moved needs no walk through all of the run's commits.
  const isMerged =
    !!tip && offers.some((offer) => tip !== offer.base.head && (holds(tip, offer.commit) || isSquashedIn(offer, tip)));
  const awaitsFastForward = !!tip && !!shipped && hasShipBranch && !isMerged;
  return {
    isMerged,
    hasShipBranch,
    isShipBehind: awaitsFastForward && tip !== shipped.base && !holds(shipped.commit, tip),
    isOffBase:
      awaitsFastForward &&
      !!tipOf(`refs/heads/${base.ref}`) &&
      git("branch", "--show-current").stdout.trim() !== base.ref,
  };
}

/** For an error or a notice. `known` is what its maker knows better than the workspace's files. */
export const nextStepOf = ({ workspace, tree }: Run, cwd?: string, known: Partial<NextStepFacts> = {}): NextStep =>
  nextStep(tree, { ...runFacts(workspace, tree, cwd), ...known });

export const howToEnd = ({ workspace, tree }: Run, cwd?: string): string =>
  actionLine(endAction(runFacts(workspace, tree, cwd).runName));
