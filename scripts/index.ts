// The library. Like the command line, it turns this process into a `Caller`, and leaves the rest to runs/.
import type { ListedRun, Place, Run, RunRequest, StartOptions } from "../bin/library.js";
import type { Caller } from "./runs/caller.ts";
import { startRun as start } from "./runs/from-goal.ts";
import { openRun as open, type RunHandle } from "./runs/handle.ts";
import { listRuns as list } from "./runs/read.ts";
import { cancelTask, clearAndon, killTasks, raiseAndon, steerRun } from "./runs/steering.ts";
import { parseConfig } from "./store/settings.ts";
import { UserError } from "./util/errors.ts";
import { parseDocument, withoutPosition } from "./util/json-document.ts";
import { printable } from "./util/text.ts";

const TEXT = { type: "string", minLength: 1 };
const TEXTS = { type: "array", items: TEXT };
const FLAG = { type: "boolean" };

const closed = (properties: object, ...required: string[]) => ({
  type: "object",
  properties,
  required,
  additionalProperties: false,
});

const START = closed(
  {
    goal: TEXT,
    name: TEXT,
    ref: TEXT,
    includeChanges: FLAG,
    context: TEXTS,
    solo: FLAG,
    from: TEXT,
    checks: TEXTS,
    settings: { type: "object" },
    inBackground: FLAG,
  },
  "goal",
);

const REQUESTS: Record<RunRequest["type"], object> = {
  cancel: closed({ type: TEXT, task: TEXT }, "task"),
  kill: closed({ type: TEXT, task: TEXT }),
  andon_raise: closed({ type: TEXT, reason: TEXT }, "reason"),
  andon_clear: closed({ type: TEXT, note: { type: "string" } }),
};

/** No compiler has seen a plain script, in which a misspelt key would drop a check, or stop the whole run. */
function checked<T>(call: string, given: T, schema: object): T {
  const parsed = parseDocument<T>(JSON.stringify(given ?? {}), { file: call, schema });
  if (parsed.ok) return parsed.value;
  throw new UserError(parsed.errors.map(withoutPosition).join("\n"), "Nothing was changed.");
}

function callerAt(place: Place): Caller {
  const { cwd = process.cwd(), env = process.env, signal, onNotice } = place;
  const faults = [
    typeof place !== "object" && 'The options must be an object, such as { cwd: "." }.',
    typeof cwd !== "string" && "cwd must be a string.",
    (typeof env !== "object" || !env) && "env must be an object.",
    signal !== undefined &&
      !(signal instanceof AbortSignal) &&
      "signal must be an AbortSignal, such as controller.signal.",
    onNotice !== undefined && typeof onNotice !== "function" && "onNotice must be a function.",
  ].filter(Boolean);
  if (faults.length > 0) throw new UserError(faults.join("\n"), "Nothing was changed.");
  return {
    cwd,
    env,
    ...(signal && { signal }),
    onNotice: onNotice ?? ((message) => console.error(printable(message))),
  };
}

export async function startRun(options: StartOptions): Promise<Run> {
  if (typeof options?.goal !== "string")
    throw new UserError("startRun needs a goal.", 'Give one: { goal: "Add CSV export" }.');
  const { cwd: _cwd, env: _env, signal: _signal, onNotice: _onNotice, ...rest } = options;
  const { checks, settings = {}, ...asked } = checked("startRun", rest, START);
  const caller = callerAt(options);
  const given = await parseConfig(JSON.stringify(settings, null, 2), "settings");
  return runOf(
    caller,
    await start(caller, { ...asked, settings: { ...given, ...(checks && { requiredChecks: checks }) } }),
  );
}

export async function openRun(run: string, place: Place = {}): Promise<Run> {
  checked("openRun", { run }, closed({ run: TEXT }, "run"));
  const caller = callerAt(place);
  return runOf(caller, await open(caller, run));
}

export const listRuns = async (place: Place = {}): Promise<ListedRun[]> => list(callerAt(place));

function runOf(caller: Caller, first: RunHandle): Run {
  const workspace = first.workspace.path;
  let handle = first;
  return {
    rootSlug: first.tree.state.rootSlug,
    workspace,
    async *events(options = {}) {
      const { since = 0 } = checked("events", options, closed({ since: { type: "integer", minimum: 0 } }));
      for await (const event of handle.events({ since, signal: caller.signal })) yield { ...event };
    },
    async steer(text, options = {}) {
      const schema = closed({ text: TEXT, options: closed({ task: TEXT, wait: FLAG }) }, "text");
      const to = checked("steer", { text, options }, schema).options;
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

async function send(caller: Caller, workspace: string, given: RunRequest): Promise<string> {
  const { type } = checked("request", { type: given?.type }, closed({ type: { enum: Object.keys(REQUESTS) } }, "type"));
  const request = checked("request", { ...given, type }, REQUESTS[type]) as RunRequest;
  switch (request.type) {
    case "cancel":
      return cancelTask(caller, workspace, request.task);
    case "kill":
      return killTasks(caller, workspace, request.task, { cascade: true, yes: true });
    case "andon_raise":
      return raiseAndon(caller, { ...request, workspace });
    case "andon_clear":
      return clearAndon(caller, { ...request, workspace });
  }
}
