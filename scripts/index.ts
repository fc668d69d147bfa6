// The library. Like the command line, it turns this process into a `Caller`, and leaves the rest to runs/.
import type { ListedRun, Place, Run, RunRequest, StartOptions } from "../bin/library.js";
import type { Caller } from "./runs/caller.ts";
import { startRun as start } from "./runs/from-goal.ts";
import { openRun as open, type RunHandle } from "./runs/handle.ts";
import { listRuns as list } from "./runs/read.ts";
import { cancelTask, clearAndon, killTasks, raiseAndon, steerRun } from "./runs/steering.ts";
import { parseConfig } from "./store/settings.ts";
import { UserError } from "./util/errors.ts";
import { printable } from "./util/text.ts";

function callerAt({ cwd = process.cwd(), env = process.env, signal, onNotice }: Place): Caller {
  return {
    cwd,
    env,
    ...(signal && { signal }),
    onNotice: onNotice ?? ((message) => console.error(printable(message))),
  };
}

export async function startRun(options: StartOptions): Promise<Run> {
  const { cwd: _cwd, env: _env, signal: _signal, onNotice: _onNotice, checks, settings = {}, ...asked } = options;
  if (typeof asked.goal !== "string")
    throw new UserError("startRun needs a goal.", 'Give one: { goal: "Add CSV export" }.');
  const caller = callerAt(options);
  const given = await parseConfig(JSON.stringify(settings, null, 2), "settings");
  return runOf(
    caller,
    await start(caller, { ...asked, settings: { ...given, ...(checks && { requiredChecks: checks }) } }),
  );
}

export async function openRun(run: string, place: Place = {}): Promise<Run> {
  const caller = callerAt(place);
  return runOf(caller, await open(caller, run));
}

export const listRuns = (place: Place = {}): Promise<ListedRun[]> => list(callerAt(place));

function runOf(caller: Caller, first: RunHandle): Run {
  const workspace = first.workspace.path;
  let handle = first;
  return {
    rootSlug: first.tree.state.rootSlug,
    workspace,
    async *events({ since = 0 } = {}) {
      for await (const event of handle.events({ since, signal: caller.signal })) yield { ...event };
    },
    async steer(text, to = {}) {
      const hasStopped = handle.tree.state.status !== "running";
      const answer = await steerRun(caller, workspace, text, to);
      // An answer to its question has set it going again, under another engine.
      if (hasStopped) handle = await open(caller, workspace);
      return answer;
    },
    request: (request) => send(caller, workspace, request),
    get result() {
      return handle.result.then(({ data, text }) => ({ ...data, text }));
    },
  };
}

async function send(caller: Caller, workspace: string, request: RunRequest): Promise<string> {
  switch (request.type) {
    case "cancel":
      return cancelTask(caller, workspace, request.task);
    case "kill":
      return killTasks(caller, workspace, request.task, { cascade: true, yes: true });
    case "andon_raise":
      return raiseAndon(caller, { ...request, workspace });
    case "andon_clear":
      return clearAndon(caller, { ...request, workspace });
    default:
      throw new UserError(
        `${JSON.stringify(request)} is no request.`,
        "Its type is cancel, kill, andon_raise or andon_clear.",
      );
  }
}
