// The commands that change a run.
import { basename, relative } from "node:path";
import schema from "../../schemas/plan.schema.json" with { type: "json" };
import type { Task } from "../model/schemas/plan.ts";
import { commentFromAnywhere, raiseFromAnywhere } from "../runs/agent-requests.ts";
import type { CleanOptions } from "../runs/clean.ts";
import type { CommentOptions } from "../runs/comment.ts";
import { spawnTask } from "../runs/spawn.ts";
import { cancelTask, clearAndon, killTasks, respawnTask, steerRun, type Speaker } from "../runs/steering.ts";
import { MAX_COMMENT_CHARS } from "../slack/comment-rules.ts";
import { readInput } from "../store/files.ts";
import { BOUNDS } from "../util/bounds.ts";
import { EXIT, UserError } from "../util/errors.ts";
import { parseDocument } from "../util/json-document.ts";
import { consenting, type TrustFlag } from "./consent.ts";
import { caller, print, printJson, say, show, type JsonFlag } from "./output.ts";
import { argumentOrStdin } from "./terminal.ts";

export async function steer(
  first: string | undefined,
  second: string | undefined,
  flags: { task?: string; wait?: boolean },
): Promise<void> {
  const [run, text = ""] = second === undefined ? [undefined, first] : [first, second];
  print(await steerRun(caller, run, await argumentOrStdin(text), flags));
}

export async function respawn(run: string, task: string, flags: { cascade?: boolean }): Promise<void> {
  print(await respawnTask(caller, run, task, flags.cascade ?? false));
}

export const cancel = async (run: string, task: string, flags: TrustFlag): Promise<void> =>
  print(await cancelTask(consenting(caller, flags), run, task));

export async function kill(
  run: string | undefined,
  task: string | undefined,
  flags: TrustFlag & { cascade: boolean; yes?: boolean },
) {
  print(await killTasks(consenting(caller, flags), run, task, flags));
}

export const raise = async (flags: Speaker & { reason: string }) => say(await raiseFromAnywhere(caller, flags));

export const clear = async (flags: Speaker & { note?: string }) => say(await clearAndon(caller, flags));

interface SpawnFlags extends Pick<
  Task,
  "pathsAllowed" | "pathsForbidden" | "acceptance" | "dependsOn" | "startingRef" | "model"
> {
  file?: string;
  name?: string;
  type?: "worker" | "subplanner";
  goal?: string;
  check?: string[];
  wait?: boolean;
}

export async function spawn(run: string | undefined, flags: SpawnFlags): Promise<void> {
  const handoff = await spawnTask(caller, run, taskOf(flags), flags.wait);
  if (handoff) print(handoff);
}

function taskOf(flags: SpawnFlags): Task {
  const { file, name, type = "worker", goal, check, wait: _wait, ...rest } = flags;
  if (file === undefined && (name === undefined || goal === undefined)) {
    throw new UserError("A task needs --name and --goal.", "Give both, or the whole task with --file <task.json>.");
  }
  const text =
    file === undefined ? JSON.stringify({ name, type, scopedGoal: goal }) : readInput(file, BOUNDS.planBytes);
  if (text === null)
    throw new UserError(`${file} does not exist.`, "Give the path of a JSON file that holds one task.");
  const parsed = parseDocument<Task>(text, { file: file ?? "", schema: schema.properties.tasks.items });
  if (parsed.ok) {
    // A flag adds to the file's list, so that it drops no check and no rule.
    const given = Object.entries({ ...rest, ...(check && { checks: check }) }).map(([key, value]) => {
      const listed = parsed.value[key as keyof Task];
      return [
        key,
        Array.isArray(value) && Array.isArray(listed) ? [...new Set([...listed, ...value])] : value,
      ] as const;
    });
    return { ...parsed.value, ...Object.fromEntries(given) };
  }
  if (file !== undefined)
    throw new UserError(parsed.errors.join("\n"), "Mend the file, and run this command again.", EXIT.failed);
  const causes = parsed.errors.map((error) => error.replace(/^[:\d]+ /, "--").replace("scopedGoal", "goal"));
  throw new UserError(causes.join("\n"), "Mend the flag, and run this command again.");
}

export async function comment(words: string[], flags: CommentOptions & JsonFlag): Promise<void> {
  const body = await argumentOrStdin(words.join(" "), MAX_COMMENT_CHARS * 2);
  show(flags, await commentFromAnywhere(caller, body, flags), ({ status, destination }) => {
    if (status === "queued") return `queued required comment on ${destination}`;
    return flags.file ? `uploaded ${basename(flags.file)} to ${destination}` : `posted comment on ${destination}`;
  });
}

export async function clean(run: string | undefined, flags: CleanOptions & JsonFlag): Promise<void> {
  const cleaned = await (await import("../runs/clean.ts")).clean(caller, run, flags);
  if (flags.json) return printJson(cleaned);
  const { dryRun, contents, branches, remote, remoteBranches, kept } = cleaned;
  const removed = [
    ...contents,
    ...branches.map((branch) => (remote ? `${branch} here` : branch)),
    ...remoteBranches.map(
      ({ branch, commit, isUnmerged }) =>
        `${branch} on ${remote}${isUnmerged ? `, NOT merged (it is at ${commit})` : ""}`,
    ),
  ];
  const near = (what: string) => (what.startsWith(`${caller.cwd}/`) ? relative(caller.cwd, what) : what);
  const lines = [
    ...removed.map((what) => `${dryRun ? "would remove" : "removed"} ${what}`),
    ...kept.map(({ what, why }) => `kept ${near(what)}: ${why}`),
  ];
  print(lines.join("\n") || "nothing to clean");
}
