// The commands that print a run's state. None of them writes or needs a key.
import type { Role, RoleSkill } from "../model/role.ts";
import { stateWord } from "../model/tree.ts";
import { findAndRead, isLiveOrCaughtUp, listRuns, readRun } from "../runs/read.ts";
import { readText } from "../store/files.ts";
import { checkoutRoot, findTask } from "../store/workspace.ts";
import { EXIT, UserError } from "../util/errors.ts";
import { oneLine, plural } from "../util/text.ts";
import { howToGoOn } from "../views/next-step.ts";
import { gitFacts, nextStepOf, runFacts } from "../views/run-facts.ts";
import { statusData, statusText } from "../views/status.ts";
import { runningSteps } from "../views/steps.ts";
import { caller, print, printJson, say, show, type JsonFlag } from "./output.ts";

const tables = () => import("../views/tables.ts");

async function lookAt(run: string | undefined) {
  const { workspace, tree } = await readRun(caller, run);
  const isLive = isLiveOrCaughtUp({ workspace, tree });
  const facts = { ...runFacts(workspace, tree, caller.cwd), isLive, ...gitFacts({ workspace, tree }, caller.env) };
  return { tree, facts };
}

export async function status(run: string | undefined, flags: JsonFlag): Promise<void> {
  const { tree, facts } = await lookAt(run);
  if (flags.json) printJson(statusData(tree, facts));
  else print(statusText(tree, facts));
}

export async function tree(run: string | undefined, flags: JsonFlag): Promise<void> {
  const { tree, facts } = await lookAt(run);
  const moment = { now: Date.now(), ...facts };
  const { treeText } = await tables();
  const steps = runningSteps(tree, moment);
  const { rootSlug, status, audit = null } = tree.state;
  const nested = (id: string): object[] => tree.children(id).map((row) => ({ ...row, children: nested(row.name) }));
  show(flags, { rootSlug, status, tasks: nested(tree.root.name), audit, steps }, () => treeText(tree, moment));
}

export async function list(run: string | undefined, flags: JsonFlag & { status?: string }): Promise<void> {
  const { tasks } = (await readRun(caller, run)).tree.state;
  show(
    flags,
    tasks.filter(({ status }) => status === (flags.status ?? status)),
    (await tables()).listText,
  );
}

export async function handoff(run: string, id: string, flags: JsonFlag): Promise<void> {
  const { workspace, tree } = await findAndRead(caller, run);
  const row = await findTask(tree, workspace, id);
  const path = workspace.handoffFile(row.name);
  const text = readText(path);
  if (text === null) {
    const next = row.note ? `Its note: ${row.note}` : howToGoOn(nextStepOf({ workspace, tree }, caller.cwd));
    throw new UserError(`${id} has no handoff yet; it is ${stateWord(row)}.`, next, EXIT.failed);
  }
  show(flags, { task: row.name, path, text, claim: row.claim }, () => text);
}

export async function runs(flags: JsonFlag & { remote?: boolean }): Promise<void> {
  const team = () => import("../runs/team-runs.ts");
  const found = flags.remote ? await (await team()).listRemoteRuns(caller) : await listRuns(caller);
  if (flags.json) return printJson(found);
  const lines = found.map(({ rootSlug, status, live, accepted, tasks, updatedAt, startedBy, goal, ...rest }) => [
    rootSlug,
    "following" in rest ? "following" : status === "running" && !live ? "stopped" : oneLine(status, 20),
    `${accepted}/${tasks}`,
    oneLine(updatedAt.slice(0, 16).replace("T", " ")),
    oneLine(startedBy?.name ?? "", 24),
    oneLine(goal, 60),
  ]);
  const { columns } = await tables();
  if (lines.length > 0)
    print(columns([["RUN", "STATUS", "ACCEPTED", "UPDATED (UTC)", "STARTED BY", "GOAL"], ...lines]));
  else if (flags.remote) print("No runs on the remote. A run gets there with --push, or with cloud agents or a fleet.");
  else print('No runs here yet. Start one with `orchestrate kickoff "<goal>"`.');
  const slugs = found.map(({ rootSlug }) => rootSlug);
  const hint = !flags.remote && (await (await team()).remoteRunsHint(caller, slugs));
  if (hint) (lines.length > 0 ? say : print)(hint);
}

export async function prompt(run: string, id: string): Promise<void> {
  print(await (await import("../runs/plan-file.ts")).promptFor(caller, await readRun(caller, run), id));
}

export async function validate(plan: string, flags: JsonFlag): Promise<void> {
  const { validatePlan, invalidPlan } = await import("../runs/plan-file.ts");
  const parsed = await validatePlan(caller, plan);
  if (parsed.ok) {
    const tasks = parsed.value.tasks.length;
    return show(flags, { valid: true, errors: [], tasks }, () => `${parsed.file} is valid: ${plural(tasks, "task")}`);
  }
  if (!flags.json) throw invalidPlan(parsed.errors);
  printJson({ valid: false, errors: parsed.errors });
  process.exitCode = EXIT.badInput;
}

export async function roles(flags: JsonFlag): Promise<void> {
  const { loadRoles, roleFolders } = await import("../roles/load.ts");
  const checkout = { ...caller, root: checkoutRoot(caller.cwd) };
  const loaded = await loadRoles(checkout);
  const sorted = [...loaded.roles.values()].sort((a, b) => (a.name < b.name ? -1 : 1));
  for (const warning of loaded.warnings) say(warning);
  if (flags.json) printJson(sorted);
  else if (sorted.length > 0) print(sorted.map(describeRole).join("\n\n"));
  else print(["No roles. A role is a Markdown file in one of these folders:", ...roleFolders(checkout)].join("\n  "));
}

function describeRole(role: Role): string {
  const skill = ({ name, path }: RoleSkill) => `skill: ${name} (${path ?? "not found"})`;
  const lines = [
    `${role.name}${role.readonly ? " (read-only)" : ""}`,
    oneLine(role.description) || "(no description)",
    `source: ${role.source}`,
    role.model !== "inherit" && `model: ${role.model}`,
    role.collaboratesWith.length > 0 && `collaborates with: ${role.collaboratesWith.join(", ")}`,
    ...role.skills.map(skill),
  ];
  return lines.filter(Boolean).join("\n  ");
}
