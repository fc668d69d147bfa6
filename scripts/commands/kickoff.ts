import { randomUUID } from "node:crypto";
import { existsSync, mkdirSync } from "node:fs";
import { basename, join } from "node:path";
import { lock } from "proper-lockfile";
import { syncPlanFile } from "../engine/plan-files.ts";
import { listRefs } from "../git/branches.ts";
import type { Repository } from "../git/repository.ts";
import type { RunCreated } from "../model/events.ts";
import { ROOT } from "../model/names.ts";
import type { Settings } from "../model/settings.ts";
import { isFinished, type Tree } from "../model/tree.ts";
import { calledRole } from "../roles/called-role.ts";
import { chooseBase } from "../runs/base.ts";
import { drive, isUnattended, ownRun } from "../runs/drive.ts";
import { prepareSite } from "../runs/environment.ts";
import { followUp, readContext, readPersonText } from "../runs/follow-up.ts";
import { repositoryFrom } from "../runs/locate.ts";
import { readRun } from "../runs/read.ts";
import { resolveSettings } from "../runs/settings.ts";
import { slackFacts } from "../runs/slack.ts";
import { loadRun } from "../store/load.ts";
import { liveOwner, ownerFile } from "../store/lock.ts";
import { RunRecord } from "../store/record.ts";
import { maskFor, readSavedSettings, saveSettings } from "../store/settings.ts";
import { shortHash, stateFolder } from "../store/state-folder.ts";
import { listWorkspaces, runsFolder, Workspace } from "../store/workspace.ts";
import { UserError } from "../util/errors.ts";
import type { Mask } from "../util/secrets.ts";
import { freeSlug, slugOf } from "../util/slug.ts";
import { shellWord } from "../util/text.ts";
import { printOutcome } from "./outcome.ts";
import { say } from "./output.ts";
import type { RunFlags } from "./program/run-flags.ts";
import { wait } from "./wait.ts";
import { resumeInBackground } from "./wiring/in-background.ts";
import { namesOnRemote } from "./wiring/sharing.ts";

export interface KickoffFlags extends RunFlags {
  wait?: boolean;
  name?: string;
  includeChanges?: boolean;
  context?: string[];
  review?: boolean;
  from?: string;
  force?: boolean;
}

export async function kickoff(argument: string, flags: KickoffFlags): Promise<void> {
  const goal = await readPersonText(argument, "goal");
  if (flags.name !== undefined && !/^[a-z0-9][a-z0-9-]{0,99}$/.test(flags.name)) {
    throw new UserError(
      `--name "${flags.name}" may hold only lowercase letters, digits and hyphens, up to 100.`,
      `Try --name ${slugOf(flags.name)}.`,
    );
  }
  const repository = await repositoryFrom(flags.repo);
  const { settings, notice } = await resolveSettings(repository, flags, null);
  const waits = flags.wait || isUnattended();
  // With --json, the outcome is the only thing on stdout.
  const announce = (workspace: Workspace, tree: Tree, more = {}) => {
    const { threadUrl } = slackFacts(tree);
    if (threadUrl) say(`Slack thread: ${threadUrl}`);
    if (!waits || !flags.json)
      process.stdout.write(`${JSON.stringify({ ...kickoffData(workspace, tree), ...more })}\n`);
  };

  const letOthersStart = await excludeOtherKickoffs(repository);
  try {
    const live = flags.force
      ? undefined
      : await liveRun(repository, goal, flags.name, maskFor(repository.root, settings));
    if (live) {
      await letOthersStart();
      say(`adopting ${live.tree.state.rootSlug}, which is running with this goal. --force starts another.`);
      announce(live.workspace, live.tree, { adopted: true });
      if (waits) await wait(live.workspace.path, flags);
      return;
    }

    const { site, created, notices } = await planRun(repository, settings, goal, flags);
    const { workspace } = site;
    if (!flags.force) notices.push(...stoppedTwins(repository, goal, site.mask));
    const hosting = settings.host === "cloud" ? await import("../runs/hosting/hand-over.ts") : null;
    notices.push(...(hosting?.hostingNotices(site) ?? []));
    say(site.mask([`run: ${created.rootSlug}`, notice, ...site.notices, ...notices].join("\n")));
    workspace.create();
    const release = await ownRun(workspace);
    try {
      saveSettings(workspace, settings);
      const record = RunRecord.create(workspace, created, site.mask, () => []);
      const { tree } = record;
      syncPlanFile({ ...site, record, tree }, ROOT);
      if (hosting) {
        await letOthersStart();
        const host = await hosting.startThenHandOver(site, record);
        announce(workspace, loadRun(workspace).tree, { hostAgentId: host.agentId, hostUrl: host.url });
        release();
        return waits ? await wait(workspace.path, flags) : say(hosting.handedOver(created.rootSlug));
      }
      if (waits) {
        await letOthersStart();
        await drive(site, record, { maxRuntimeSec: flags.maxRuntimeSec, onUnderWay: () => announce(workspace, tree) });
        return await printOutcome({ workspace, repository, tree }, flags, kickoffData(workspace, tree));
      }
      record.close();
      await site.backend.close();
    } finally {
      release();
    }
    await resumeInBackground(workspace);
    const { tree } = loadRun(workspace);
    // The engine said these in its own log, which nobody is reading.
    for (const warning of slackFacts(tree).warnings) say(warning);
    announce(workspace, tree);
    say(
      `It runs in the background. \`orchestrate wait ${shellWord(flags.repo ? workspace.path : created.rootSlug)}\` gives its answer.`,
    );
  } finally {
    await letOthersStart();
  }
}

/** Everything that can refuse the run happens here, before anything is written. */
async function planRun(repository: Repository, settings: Settings, goal: string, flags: KickoffFlags) {
  const contexts = readContext(flags.context ?? []);
  const { base, notices } = await chooseBase(repository, {
    ref: flags.ref,
    includeChanges: flags.includeChanges,
    copy: settings.copy,
  });
  const earlier = flags.from === undefined ? null : await followUp(repository, flags.from, base.commit);
  const context = [...contexts, earlier?.context].filter(Boolean).join("\n\n");

  const refs = await listRefs(repository.git, "refs/orchestrate", "refs/heads/orch", "refs/remotes/*/orch/*/_result");
  const used = new Set([...refs.keys()].map((ref) => /(?:^refs\/orchestrate|\/orch)\/([^/]+)/.exec(ref)?.[1]));
  for (const name of await namesOnRemote(repository, settings)) used.add(name);
  const folder = runsFolder(repository.root);
  const rootSlug = freeSlug(flags.name ?? slugOf(goal), (slug) => used.has(slug) || existsSync(join(folder, slug)));

  const plan = { goal, rootSlug, baseBranch: base.ref, ...(context && { notes: context }), tasks: [] };
  const run = { id: randomUUID(), rootSlug, base, plan };
  const site = await prepareSite({ repository, workspace: new Workspace(join(folder, rootSlug)), settings, run });
  const created: RunCreated = {
    type: "run_created",
    version: 1,
    ...run,
    commit: earlier?.commit ?? base.commit,
    planner: "agent",
    calledRole: calledRole(goal, site.roles),
    context,
    review: flags.review ?? false,
  };
  return { site, created, notices: earlier ? [...notices, earlier.notice] : notices };
}

/** Held from looking for a live run until the new one is live, so that two kickoffs at one instant give one run. */
async function excludeOtherKickoffs({ root }: Repository): Promise<() => Promise<void>> {
  mkdirSync(stateFolder(), { recursive: true });
  const retries = { retries: 3000, factor: 1, minTimeout: 100, maxTimeout: 100 };
  // Losing it after a suspend can at worst double a run that was asked for twice.
  const unlock = await lock(join(stateFolder(), `kickoff-${shortHash(root)}`), {
    realpath: false,
    stale: 5000,
    retries,
    onCompromised: () => {},
  });
  let released: Promise<void> | undefined;
  return () => (released ??= unlock().catch(() => {}));
}

async function liveRun({ root }: Repository, goal: string, name: string | undefined, mask: Mask) {
  const isLive = (workspace: Workspace) => liveOwner(ownerFile(workspace)) !== null;
  const isOpen = ({ state }: Tree) => state.goal.trim() === mask(goal).trim() && state.root.phase !== "ended";
  for (const own of listWorkspaces(root).filter(({ path }) => basename(path).startsWith(name ?? ""))) {
    const mayBeLive = () => isLive(own) || readSavedSettings(own)?.host === "cloud";
    if (!unlessDamaged(() => mayBeLive() && isOpen(loadRun(own).tree))) continue;
    const run = await readRun(own.path);
    if (isLive(run.workspace) && isOpen(run.tree)) return run;
  }
  return undefined;
}

/** Someone who repeats a kickoff after a crash or a pause may not know that the first run can go on. */
function stoppedTwins({ root }: Repository, goal: string, mask: Mask): string[] {
  return listWorkspaces(root)
    .filter(({ path }) => basename(path).startsWith(slugOf(goal)))
    .flatMap((workspace) => {
      const state = unlessDamaged(() => loadRun(workspace).tree.state);
      if (!state || isFinished(state) || state.goal.trim() !== mask(goal).trim()) return [];
      const slug = state.rootSlug;
      return `${slug} has this goal too, and stopped before its end. \`orchestrate resume ${slug}\` carries it on; \`orchestrate kill ${slug} -y\` ends it.`;
    });
}

/** Another run's damaged workspace is no reason to refuse a new run. */
function unlessDamaged<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch (error) {
    if (error instanceof UserError) return undefined;
    throw error;
  }
}

function kickoffData(workspace: Workspace, tree: Tree) {
  const { root, state } = tree;
  const { dispatcherFirstName, threadUrl } = slackFacts(tree);
  const original = {
    agentId: root.agentId,
    runId: root.runId,
    status: state.status,
    url: root.agent?.url ?? null,
    dispatcherFirstName,
  };
  return {
    ...original,
    rootSlug: state.rootSlug,
    workspace: workspace.path,
    ...(threadUrl && { slackUrl: threadUrl }),
  };
}
