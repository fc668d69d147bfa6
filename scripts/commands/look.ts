// The commands that print a run's state. None of them writes or needs a key.
import { basename } from "node:path";
import { stateWord } from "../model/tree.ts";
import { engineOf, findTask, readRun } from "../runs/read.ts";
import { readText } from "../store/files.ts";
import { liveOwner, ownerFile } from "../store/lock.ts";
import { checkoutRoot, listWorkspaces } from "../store/workspace.ts";
import { errorMessage, EXIT, UserError } from "../util/errors.ts";
import { oneLine } from "../util/text.ts";
import { statusData, statusText } from "../views/status.ts";
import { columns, listText, treeText } from "../views/tables.ts";
import { print, printJson } from "./output.ts";

type Json = { json?: boolean };

export async function status(run: string | undefined, flags: Json): Promise<void> {
  const { workspace, tree } = await readRun(run);
  const isLive = liveOwner(ownerFile(workspace)) !== null;
  const facts = {
    workspacePath: workspace.path,
    isLive,
    waiting: isLive ? readText(workspace.waitingFile) : null,
    hasRun: workspace.hasRun,
    engine: engineOf(workspace),
  };
  if (flags.json) printJson(statusData(tree, facts));
  else print(statusText(tree, facts));
}

export async function tree(run: string | undefined, flags: Json): Promise<void> {
  const { tree } = await readRun(run);
  const nested = (id: string): object[] => tree.children(id).map((row) => ({ ...row, children: nested(row.name) }));
  if (flags.json)
    printJson({ rootSlug: tree.state.rootSlug, status: tree.state.status, tasks: nested(tree.root.name) });
  else print(treeText(tree));
}

export async function list(run: string | undefined, flags: Json & { status?: string }): Promise<void> {
  const { tree } = await readRun(run);
  const rows = tree.state.tasks.filter(({ status }) => status === (flags.status ?? status));
  if (flags.json) printJson(rows);
  else print(listText(rows));
}

export async function handoff(run: string, id: string, flags: Json): Promise<void> {
  const { workspace, tree } = await readRun(run);
  const row = await findTask(tree, workspace, id);
  const path = workspace.handoffFile(row.name);
  const text = readText(path);
  if (text === null) {
    const next = row.note ? `Its note: ${row.note}` : "`orchestrate wait` returns when the run stops.";
    throw new UserError(`${id} has no handoff yet; it is ${stateWord(row)}.`, next, EXIT.failed);
  }
  if (flags.json) printJson({ task: row.name, path, text, claim: row.claim });
  else print(text);
}

export async function runs(flags: Json): Promise<void> {
  const reading = listWorkspaces(checkoutRoot(process.cwd())).map(async (workspace) => {
    const common = {
      rootSlug: basename(workspace.path),
      workspace: workspace.path,
      live: liveOwner(ownerFile(workspace)) !== null,
    };
    try {
      // A hosted run goes on without its workspace here.
      const current = await readRun(workspace.path);
      common.live = liveOwner(ownerFile(current.workspace)) !== null;
      const { rootSlug, status, goal, tasks, updatedAt, result } = current.tree.state;
      const accepted = tasks.filter(({ outcome }) => outcome === "accepted").length;
      return { ...common, rootSlug, status, goal, tasks: tasks.length, accepted, updatedAt, result };
    } catch (error) {
      // One damaged workspace must not hide the others.
      return {
        ...common,
        status: "unreadable",
        goal: errorMessage(error),
        tasks: 0,
        accepted: 0,
        updatedAt: "",
        result: null,
      };
    }
  });
  const found = await Promise.all(reading);
  if (flags.json) return printJson(found);
  if (found.length === 0) return print('No runs here yet. Start one with `orchestrate kickoff "<goal>"`.');
  const lines = found.map(({ rootSlug, status, live, accepted, tasks, updatedAt, goal }) => [
    rootSlug,
    status === "running" && !live ? "stopped" : status,
    `${accepted}/${tasks}`,
    updatedAt.slice(0, 16).replace("T", " "),
    oneLine(goal, 60),
  ]);
  print(columns([["RUN", "STATUS", "ACCEPTED", "UPDATED (UTC)", "GOAL"], ...lines]));
}
