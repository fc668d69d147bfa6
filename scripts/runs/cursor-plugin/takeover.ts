// Turns a workspace of Cursor's plugin into a run of ours.
import type { Session } from "../../backends/cursor/identity.ts";
import { capabilitiesOf, CLOUD_BACKEND } from "../../backends/registry.ts";
import type { Repository } from "../../git/repository.ts";
import type { Event } from "../../model/events.ts";
import { parseHandoff } from "../../model/handoff.ts";
import type { Plan } from "../../model/schemas/plan.ts";
import type { Settings } from "../../model/settings.ts";
import type { Tree } from "../../model/tree.ts";
import { NO_USAGE } from "../../model/usage.ts";
import { readText } from "../../store/files.ts";
import { maskFor } from "../../store/settings.ts";
import type { Workspace } from "../../store/workspace.ts";
import { UserError } from "../../util/errors.ts";
import { listSome, plural } from "../../util/text.ts";
import { chooseBase, requireFreeSlug } from "../base.ts";
import type { Caller } from "../caller.ts";
import { locateRun } from "../locate.ts";
import { readRootPlan, runOfPlan } from "../plan-file.ts";
import { openRecord } from "../records.ts";
import { resolveSettings } from "../settings.ts";
import { PluginBranches } from "./branches.ts";
import { importedFields, isAttachable, type Found } from "./rows.ts";
import { openingEvents, openingTree } from "./tree.ts";
import { readPluginState } from "./workspace.ts";

const OLD_STATE = "state.plugin.json";
const COMMENT_QUEUE = "comment-retry-queue.json";

interface Given {
  workspace: Workspace;
  repository: Repository;
  settings: Settings;
  plan: Plan;
  ref?: string | undefined;
  /** The caller chose the backend, and so knows which agents it can reach. */
  namesBackend: boolean;
}

function sessionFor(runId: string): string {
  // Stale, since the commit that its agent began from is only our estimate. Its work is then merged, and undoes nothing.
  const flags = { isStale: true, followsBlank: false, isBlank: false };
  return JSON.stringify({ turn: 1, runId, before: NO_USAGE, after: null, ...flags } satisfies Session);
}

/** Reads and fetches. The workspace is not touched before `events` is called. */
export async function planTakeover({ workspace, repository, settings, plan, ref, namesBackend }: Given) {
  const old = readPluginState(workspace);
  const canAttach = capabilitiesOf(settings).hasCloudAgents;
  const live = old.tasks.filter(isAttachable).map(({ name }) => name);
  if (live.length > 0 && !canAttach && !namesBackend) {
    throw new UserError(
      `Cursor's plugin left cloud agents at work on ${listSome(live)}, and the ${settings.backend} backend cannot reach them.`,
      `Set CURSOR_API_KEY and add --backend cursor to take them over, or add --backend ${settings.backend} to go on without them.`,
    );
  }

  const chosen = await chooseBase(repository, { ref: ref ?? plan.baseBranch });
  const branches = await PluginBranches.fetch(repository, old, chosen.base.ref);
  const base = ref === undefined ? await branches.latest(chosen.base) : chosen.base;
  const created = { ...runOfPlan(workspace, plan, base), rootSlug: old.rootSlug };
  const mask = maskFor(repository, settings);
  const found = new Map<string, Found>();
  for (const row of old.tasks) {
    const message = row.status === "handed-off" ? workspace.readHandoff(row.name) : null;
    const claim = message === null ? null : parseHandoff(mask(message)).claim;
    found.set(row.name, { old: row, claim, ...(await branches.workOf(row, base.commit, !claim?.noBranch)) });
  }

  const takeover = {
    tree: openingTree(created, old, new Date().toISOString()),
    found,
    sessionFor: canAttach ? sessionFor : null,
  };
  const planned = new Set(plan.tasks.map(({ name }) => name));
  const imports = [...found].flatMap(([task, one]): Event[] => {
    const fields = importedFields(takeover, takeover.tree.row(task), one, planned.has(task));
    const ending = fields.outcome ?? fields.status;
    const isNews = ending === "blocked" || (ending === "error" && one.old.status === "running");
    const imported: Event = { type: "task_imported", task, fields };
    return isNews ? [imported, { type: "attention", message: `${task}: ${ending}: ${fields.note}` }] : [imported];
  });

  const notices = [
    ...chosen.notices,
    base.commit !== chosen.base.commit &&
      `The remote's ${base.ref} is ahead of yours, so the base is its ${base.commit.slice(0, 10)}.`,
    branches.fetchFault && `The tasks' branches are taken as last fetched, since ${branches.fetchFault}`,
    readText(workspace.file(COMMENT_QUEUE))?.includes("{") &&
      `The comments in ${COMMENT_QUEUE} will not be sent. Post any that still matter with \`orchestrate comment\`.`,
    `Taking over ${plural(old.tasks.length, "task")} from Cursor's plugin. Its state.json is kept as ${OLD_STATE}.`,
  ];
  return {
    created,
    notices: notices.filter((notice) => typeof notice === "string"),
    events: (tree: Tree): Event[] => {
      workspace.fs.copy(workspace.file("state.json"), workspace.file(OLD_STATE));
      return [...openingEvents(tree, old, plan), ...imports];
    },
  };
}

/** For a command that changes a task without running the plan, such as `respawn`. The caller holds the run's lock. */
export async function takeOverAtRest(caller: Caller, workspace: Workspace): Promise<Tree> {
  const hasAgents = readPluginState(workspace).tasks.some(isAttachable);
  const { repository } = await locateRun(caller, workspace.path);
  const { settings } = await resolveSettings(caller, repository, hasAgents ? { backend: CLOUD_BACKEND } : {});
  const plan = readRootPlan(workspace, { maxDepth: settings.limits.maxDepth });
  const opening = await planTakeover({ workspace, repository, settings, plan, namesBackend: hasAgents });
  await requireFreeSlug(repository, opening.created.rootSlug);

  const mask = maskFor(repository, settings);
  caller.onNotice(mask(opening.notices.join("\n")));
  const stop = { reason: "checkpoint" as const, message: "Taken over from Cursor's plugin." };
  const events = (tree: Tree): Event[] => [...opening.events(tree), { type: "run_stopped", stop }];
  // With no agents to reach, the choice of backend is left to the first `run`.
  const { record } = await openRecord(repository, workspace, { ...opening, events }, hasAgents ? settings : undefined);
  record.close();
  return record.tree;
}
