// What a person, or Slack on a person's behalf, may do to a run.
import type { Event } from "../model/events.ts";
import { endOfFollowing, isFollowed } from "../model/follow.ts";
import { gistOf, replyIn } from "../model/handoff.ts";
import { awaitedQuota } from "../model/line-up.ts";
import { AUDIT, ROOT } from "../model/names.ts";
import { planChange } from "../model/plan-edit.ts";
import { formatPlan, parsePlan } from "../model/plan.ts";
import { dependents, killTargets, type Reply, type Request } from "../model/requests.ts";
import type { State, TaskState, Usage } from "../model/schemas/state.ts";
import { soloListener, soloTasks } from "../model/solo.ts";
import { whyUnreachable } from "../model/steering.ts";
import { isFinished, isPlanning, isRestartable, stateWord, type Tree } from "../model/tree.ts";
import { addUsage, NO_USAGE, usageSince } from "../model/usage.ts";
import type { Inbox } from "../store/inbox.ts";
import { withoutPosition } from "../util/json-document.ts";
import { suggest } from "../util/suggest.ts";
import { keepBothEnds } from "../util/text.ts";
import { notify, type RecordContext } from "./context.ts";
import { pauseFor } from "./outages.ts";
import { addNotice, cordReason, raiseAndon, stopRun } from "./outcomes.ts";
import { planContext, syncOpenPlanFiles, syncPlanFile } from "./plan-files.ts";

type Of<T extends Request["type"]> = Extract<Request, { type: T }>;
type Decision = Reply & { events: Event[] };

const done = (message: string, ...events: Event[]): Decision => ({ ok: true, message, events });
const refuse = (message: string): Decision => ({ ok: false, message, events: [] });

/** Also while the engine is still winding up, or died doing so: no planner would hear of a request then. */
const hasEnded = ({ stop }: State): boolean => ["succeeded", "failed", "cancelled"].includes(stop?.reason ?? "");

const MAX_QUESTION_CHARS = 3000;

function refuseFinished(state: State): Decision {
  const { stop, rootSlug, follow } = state;
  if (follow && isFollowed(state))
    return refuse(`The run is following its pull request, so ask for it in a comment there: ${follow.url}`);
  return refuse(
    `The run has ended (${stop?.reason}). Follow it up with \`orchestrate kickoff --from ${rootSlug} "<goal>"\`.`,
  );
}

/** `id` makes the request count once, even if the engine dies between applying it and answering. */
export function applyRequest(run: RecordContext, request: Request, id?: string): Reply {
  if (id && run.tree.state.requests.includes(id)) return { ok: true, message: "done" };
  // With no engine, nobody has read the latest edit, which may add or restart the very task that is to stop.
  if (request.type === "cancel" || request.type === "kill") syncOpenPlanFiles(run);
  const { events, ...reply } = decide(run, request);
  if (events.length > 0) run.record.write(...events, ...(id ? [{ type: "request_applied" as const, id }] : []));
  if (request.type === "spawn" && reply.ok) syncPlanFile(run, ROOT);
  run.record.sync();
  return reply;
}

export function drainInbox(run: RecordContext, inbox: Inbox): void {
  for (const { id, request } of inbox.pending()) {
    if (!request)
      notify(run, `A file in the inbox was no request that this version knows. It is kept as ${inbox.setAside(id)}.`);
    inbox.answer(
      id,
      request
        ? applyRequest(run, request, id)
        : refuse(
            "The run's engine could not read the request. If it is of an older version, stop it and resume with this one.",
          ),
    );
  }
}

function decide(run: RecordContext, request: Request): Decision {
  const { tree } = run;
  if ("task" in request && typeof request.task === "string" && !tree.find(request.task)) {
    return refuse(
      `No task is called "${request.task}". ${suggest(
        request.task,
        tree.state.tasks.map(({ name }) => name),
      )}`,
    );
  }
  const { state } = tree;
  const isOver = state.planner === "agent" && state.stop?.reason === "succeeded";
  if (isOver && (request.type === "spawn" || request.type === "respawn")) return refuseFinished(state);
  switch (request.type) {
    case "spawn":
      return spawn(run, request);
    case "respawn":
      return respawn(tree, request);
    case "cancel": {
      const row = tree.row(request.task);
      if (row.parent === null) return refuse("To stop the whole run, use `orchestrate kill`.");
      if (row.phase === "ended")
        return refuse(`${row.name} is already ${stateWord(row)}, so there is nothing to cancel.`);
      return done(`cancelled ${row.name}`, cancel(row, request.by));
    }
    case "kill":
      return endFollowing(state, request, kill(tree, request));
    case "steer":
      return steer(run, request);
    case "approve": {
      if (tree.state.stop?.reason !== "review") return refuse("No plan is waiting for review.");
      const errors = syncPlanFile(run, ROOT);
      if (errors.length > 0) return refuse(`${errors.join("\n")}\nMend plan.json, then approve it.`);
      return done("approved", { type: "plan_approved", by: request.by }, { type: "run_resumed" });
    }
    case "stop_waiting": {
      const awaited = awaitedQuota(state);
      if (!awaited) return refuse("The run is no longer waiting for a quota.");
      const pause = stopRun(run, pauseFor([awaited]));
      return done("The engine that waits for the quota is leaving, once its turns have ended.", ...pause);
    }
    case "andon_raise": {
      const reason = cordReason(run.mask(request.reason));
      if (state.andon?.cords.some((cord) => cord.id === request.cord && cord.reason === reason))
        return done("Andon is already raised");
      return done("Andon raised", ...raiseAndon(request.cord, request.by, reason, request.isStranger));
    }
    case "andon_clear": {
      const cords = (tree.state.andon?.cords ?? []).map(({ id }) => id).filter((id) => id === (request.cord ?? id));
      if (cords.length === 0) return done("Andon is not raised");
      return done("Andon cleared", { type: "andon_lifted", cords, by: request.by, note: request.note });
    }
    case "attention":
      if (tree.state.attention.some(({ message }) => message === request.message)) return done("noted");
      return done("noted", {
        type: "attention",
        message: request.message,
        ...(request.about && { about: request.about }),
      });
    case "memo":
      return done("saved", { type: "memo_saved", key: request.key, value: request.value });
    case "follow":
      return done("saved", { ...request.change, type: "followed" });
    case "host_usage":
      return done("saved", ...hostUsage(state, request));
    case "link":
      return done("saved", { ...request, type: "task_linked" });
  }
}

/** A host has no row, so what it uses counts with the root planner's. */
function hostUsage({ memos }: State, { agentId, total }: Of<"host_usage">): Event[] {
  const key = `usage:${agentId}`;
  const counted = (memos[key] as Usage | undefined) ?? NO_USAGE;
  const usage = usageSince(counted, total);
  if (!Object.values(usage).some(Boolean)) return [];
  return [
    { type: "usage_added", task: ROOT, usage },
    { type: "memo_saved", key, value: addUsage(counted, usage) },
  ];
}

const cancel = (row: TaskState, by: string): Event => ({
  type: "task_ended",
  task: row.name,
  ending: "cancelled",
  note: `stopped by ${by}`,
});

function spawn(run: RecordContext, { task, by }: Of<"spawn">): Decision {
  const { tree } = run;
  const fileErrors = syncPlanFile(run, ROOT);
  if (fileErrors.length > 0)
    return refuse(`${fileErrors.join("\n")}\nMend plan.json first, so that your edit of it is not lost.`);
  const existing = tree.find(task.name);
  if (existing) {
    const other = existing.phase === "pending" ? "edit it in plan.json" : "use `orchestrate respawn`";
    return refuse(`${task.name} is already ${stateWord(existing)}. Choose another name, or ${other}.`);
  }
  const { plan } = tree.scope(ROOT);
  const tasks = [...plan.tasks, task];
  const parsed = parsePlan(formatPlan({ ...plan, tasks }), "plan.json with the new task", planContext(run, tree.root));
  if (!parsed.ok) return refuse(parsed.errors.map(withoutPosition).join("\n"));
  const change = planChange(tree, ROOT, run.record.vault.sealed(parsed.value), "person").map((event) => ({
    ...event,
    adHoc: true,
    spawnedBy: by,
  }));
  const told = tree.state.planner === "agent" ? [addNotice(ROOT, task.name, `${by} added the task ${task.name}.`)] : [];
  return done(`added ${task.name}`, ...change, ...told);
}

function respawn(tree: Tree, { task, cascade, by }: Of<"respawn">): Decision {
  const row = tree.row(task);
  if (row.parent === null) return refuse("To carry on the run itself, use `orchestrate resume`.");
  if (task === AUDIT) return refuse("The engine starts the audit itself, whenever the result has changed.");
  if (!isRestartable(row))
    return refuse(`${task} is ${stateWord(row)}. Only a task that ended unaccepted can run again.`);
  if (!row.listed) return refuse(`${task} was removed from its plan. Add it again there.`);
  const planner = tree.parent(row);
  if (planner.parent !== null && !isPlanning(planner)) {
    return refuse(`Its planner ${planner.name} is ${stateWord(planner)}. Respawn that one, or spawn a new task.`);
  }
  const cascaded = cascade ? dependents(tree, row, ({ status, listed }) => listed && status === "pruned") : [];
  const lines = [
    `respawned ${task} (prev attempts=${row.attempts})`,
    ...cascaded.map(({ name }) => `  + cascaded: ${name}`),
  ];
  return done(
    lines.join("\n"),
    ...[row, ...cascaded].map(({ name }): Event => ({ type: "task_respawned", task: name, by })),
  );
}

/** A run that has finished may still be following its pull request. */
function endFollowing(state: State, { task = ROOT, by }: Of<"kill">, killed: Decision): Decision {
  if (task !== ROOT || !isFollowed(state)) return killed;
  const ended: Event = { type: "followed", ...endOfFollowing("stopped", `Following was stopped by ${by}.`) };
  return done(
    killed.events.length > 0 ? killed.message : "stopped following its pull request",
    ...killed.events,
    ended,
  );
}

function kill(tree: Tree, request: Of<"kill">): Decision {
  const targets = killTargets(tree, request);
  const endsRun = (request.task ?? ROOT) === ROOT && !isFinished(tree.state);
  if (targets.length === 0 && !endsRun) return done("nothing to kill");
  const pruned = targets.filter(({ phase }) => phase === "pending").length;
  // Deepest first, since a planner's end would otherwise end its tasks under another note.
  const events = targets.toReversed().map((row) => cancel(row, request.by));
  if (endsRun) {
    const stop = { reason: "cancelled" as const, message: `The run was stopped by ${request.by}.` };
    events.push(cancel(tree.root, request.by), {
      type: tree.state.status === "running" ? "run_stopping" : "run_stopped",
      stop,
    });
  }
  return done(`stopped ${targets.length} task(s): ${targets.length - pruned} cancelled, ${pruned} pruned`, ...events);
}

/** An answer such as "the second" means nothing to other agents without its question. */
function openQuestion({ tree, workspace }: RecordContext): string {
  if (tree.state.stop?.reason !== "question") return "";
  const { summary = "", risks = "" } = (tree.state.solo ? soloTasks(tree).at(-1) : tree.root)?.claim ?? {};
  const asked = `${summary}\n\n${risks}`.trim();
  return keepBothEnds(replyIn(asked || gistOf(workspace.readHandoff(ROOT) ?? "")), MAX_QUESTION_CHARS);
}

function steer(run: RecordContext, { task = ROOT, text, by }: Of<"steer">): Decision {
  const { tree } = run;
  const { state } = tree;
  if (hasEnded(state)) return refuseFinished(state);
  const isToRun = task === ROOT;
  if (isToRun && state.planner === "caller" && !state.solo)
    return refuse(
      "You are this run's root planner. Steer one task with --task, edit plan.json, or use `orchestrate spawn`.",
    );
  const listener = isToRun && state.solo ? soloListener(tree) : { task, events: [] };
  const question = isToRun && openQuestion(run);
  const news = { kind: "steer" as const, subject: by, text, urgent: true };
  const events: Event[] = [
    ...listener.events,
    { type: "news_added", task: listener.task, news, ...(question && { question }) },
  ];
  // A solo worker that has only now been put to work will start with these words.
  const row = listener.events.length === 0 && listener.task !== ROOT ? tree.row(listener.task) : null;
  // A task whose planner has given up waits where it is, and a steer must not set it going.
  const gone = row && tree.lineage(row).find((one) => one !== row && one.parent !== null && one.phase === "ended");
  const why = row && (gone ? `belongs to ${gone.name}, which has ended` : whyUnreachable(row));
  if (why) {
    const hasPlanner = state.planner === "agent" || state.solo;
    const other = hasPlanner ? "Leave out --task to steer the whole run" : "Add a task with `orchestrate spawn`";
    return refuse(`${row.name} ${why}, so it cannot be steered. ${other}.`);
  }
  if (row && row.phase !== "pending" && !isPlanning(row)) events.push({ type: "task_redirected", task: row.name });
  if (isToRun && ["question", "review", "planner"].includes(state.stop?.reason ?? ""))
    events.push({ type: "run_resumed", by });
  const told = `told ${listener.task === ROOT ? "the root planner" : listener.task}`;
  return { ...done(told, ...events), steer: (state.steers?.length ?? 0) + 1 };
}
