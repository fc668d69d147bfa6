// The command that follows a run's pull request, and the ways into it from the commands that run or ship one.
import { resolve } from "node:path";
import { isFollowed } from "../model/follow.ts";
import { pullRequestOf } from "../model/pull-requests.ts";
import { chooseRun } from "../runs/choose.ts";
import type { RunHandle } from "../runs/handle.ts";
import { readRun } from "../runs/read.ts";
import { loadRun, unlessDamaged } from "../store/load.ts";
import { hasFollower, hasOwner } from "../store/lock.ts";
import { findWorkspace } from "../store/workspace.ts";
import { consenting, type TrustFlag } from "./consent.ts";
import { settingsIn } from "./definitions/parts.ts";
import { caller, print, show, type JsonFlag } from "./output.ts";
import { foregroundCaller, tellStarter } from "./terminal.ts";

interface FollowFlags extends JsonFlag, TrustFlag {
  repo?: string;
  maxRuntimeSec?: number;
  maxRounds?: number;
}

export async function follow(name: string | undefined, flags: FollowFlags, more: object = {}): Promise<void> {
  const here = { ...caller, cwd: resolve(caller.cwd, flags.repo ?? ".") };
  const { workspace } = await readRun(here, name && (await chooseRun(caller, name, { repo: flags.repo })));
  const { followRun } = await import("../runs/follow/follow-run.ts");
  const options = { ...flags, settings: settingsIn(flags), onUnderWay: tellStarter };
  const { data, text, exitCode } = await followRun(consenting(foregroundCaller(), flags), workspace.path, options);
  show(flags, { ...more, ...data }, () => text);
  process.exitCode = exitCode;
}

/** Before a command with `--follow` spends anything. */
export async function requireFollowable({ repo }: FollowFlags): Promise<void> {
  const [following, locate] = await Promise.all([import("../runs/follow/follow-run.ts"), import("../runs/locate.ts")]);
  await following.requireGitHub(await locate.repositoryFrom(caller, repo));
}

/** For `resume`: follows the run if its follower has died or paused. False if it is no such run. */
export async function followAgain(name: string | undefined, flags: FollowFlags): Promise<boolean> {
  const workspace = await Promise.resolve(name ?? chooseRun(caller, undefined, { repo: flags.repo }))
    .then((chosen) => findWorkspace(chosen, caller.cwd))
    .catch(() => null);
  if (!workspace?.hasRun || hasFollower(workspace) || hasOwner(workspace)) return false;
  if (!unlessDamaged(() => isFollowed(loadRun(workspace).tree.state))) return false;
  await follow(workspace.path, flags);
  return true;
}

/** Once an engine in this process has stopped: prints `text` and goes on to follow, if that is due. False if it is not. */
export async function followAfter(
  { tree: { state, root }, workspace }: RunHandle,
  flags: FollowFlags & { follow?: boolean },
  { text, more }: { text: string; more?: object },
): Promise<boolean> {
  const isAsked = flags.follow || (state.settings?.follow && !state.follow);
  const isOpen = state.status === "succeeded" && !state.shipFault && pullRequestOf(state, root)?.number;
  if (!isAsked || !isOpen) return false;
  if (!flags.json) print(text);
  // The run has its settings by now.
  const { json, trust, maxRounds, maxRuntimeSec } = flags;
  const left = maxRuntimeSec && { maxRuntimeSec: Math.max(maxRuntimeSec - Math.floor(process.uptime()), 1) };
  await follow(workspace.path, { json, ...(trust && { trust }), ...(maxRounds && { maxRounds }), ...left }, more);
  return true;
}
