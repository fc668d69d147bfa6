// Where each of a run's files lives.
import { existsSync, readdirSync, statSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import { ROOT, WORKSPACES } from "../model/names.ts";
import type { TaskState } from "../model/schemas/state.ts";
import type { Tree } from "../model/tree.ts";
import { OwnFolder } from "../process/own-folder.ts";
import { BOUNDS } from "../util/bounds.ts";
import { EXIT, UserError } from "../util/errors.ts";
import { fileSystemIn, type FileSystem } from "./file-system.ts";
import { ignoreFileFor, isTaken, isUsualPlace, TOOL_FILES, OWN_FOLDERS } from "./own-files.ts";

export class Workspace {
  readonly path: string;
  /** The record, the inbox and the engine reach the files through this alone. */
  readonly fs: FileSystem;

  /** For those who write in the workspace and are not its owner. */
  readonly folder: OwnFolder;

  constructor(path: string, fs?: FileSystem) {
    this.path = resolve(path);
    this.folder = new OwnFolder(path);
    this.fs = fs ?? fileSystemIn(this.folder);
  }

  file(...names: string[]): string {
    const path = join(this.path, ...names);
    // A task's name may come from a state branch, to which anyone can push.
    if (`${path}/`.startsWith(join(this.path, "/"))) return path;
    throw new UserError(`The run's record names ${path}, which is outside its workspace.`, "Do not trust this run.");
  }

  get hasRun(): boolean {
    return existsSync(this.file("events.jsonl")) || existsSync(this.file("state.json"));
  }

  /** Its files came from the state branch, where secrets are masked. */
  get wasRestored(): boolean {
    return existsSync(this.file("logs", "restored"));
  }

  markRestored(): void {
    this.folder.write("logs/restored", "");
  }

  create(): void {
    for (const name of OWN_FOLDERS) this.folder.makeFolder(name);
    if (existsSync(this.file(".gitignore"))) return;
    this.fs.write(this.file(".gitignore"), ignoreFileFor(this.path));
    for (const [name, text] of isUsualPlace(this.path) ? TOOL_FILES : [])
      if (!existsSync(this.file(name))) this.fs.write(this.file(name), text);
  }

  /** Returns its path. */
  saveReport(name: "report.md" | "report.html", text: string): string {
    const path = this.file(name);
    if (isTaken(this.path, name))
      throw new UserError(
        `${path} is no report of a run's, and was left alone.`,
        "Move it away, or use `orchestrate report --stdout`.",
      );
    this.fs.write(path, text);
    return path;
  }

  planFile(scope: string): string {
    return scope === ROOT ? this.file("plan.json") : this.file("plans", `${scope}.json`);
  }

  handoffFile(name: string): string {
    return this.file("handoffs", `${name}.md`);
  }

  /** The task's latest final message, without the header. */
  readHandoff(id: string): string | null {
    const text = this.fs.readText(this.handoffFile(id), BOUNDS.planBytes);
    // Without the head that engine/handoff-file.ts gives it.
    return text?.replace(/^<!-- orchestrate [^]*?-->\s*/, "").trim() ?? null;
  }

  /** Holds prompt.md, answer.md, transcript.jsonl, diff.patch, gates.log and artifacts/, where the turn has them. */
  turnFolder(id: string, turn: number): string {
    return this.file("logs", "turns", id, String(turn));
  }
}

export const runsFolder = (repositoryRoot: string): string => join(repositoryRoot, WORKSPACES);

/** The top of the checkout that holds `from`, found without starting git, since commands that read must be quick. */
export function checkoutRoot(from: string): string {
  for (let folder = resolve(from); folder !== dirname(folder); folder = dirname(folder)) {
    if (existsSync(join(folder, ".git"))) return folder;
  }
  return resolve(from);
}

/** The latest first. */
export function listWorkspaces(repositoryRoot: string): Workspace[] {
  const folder = runsFolder(repositoryRoot);
  const workspaces = (existsSync(folder) ? readdirSync(folder) : []).map((name) => new Workspace(join(folder, name)));
  const lastChange = (workspace: Workspace) =>
    (statSync(workspace.file("events.jsonl"), { throwIfNoEntry: false }) ?? statSync(workspace.file("state.json")))
      .mtimeMs;
  return workspaces.filter(({ hasRun }) => hasRun).sort((a, b) => lastChange(b) - lastChange(a));
}

const ELSEWHERE = "For a run in another repository, go there or give its workspace's path.";

/** `run` is a workspace's path, its plan.json or a slug; without one, the latest run. */
export async function findWorkspace(run: string | undefined, from: string): Promise<Workspace> {
  const root = checkoutRoot(from);
  if (run === undefined) {
    const [latest] = listWorkspaces(root);
    if (latest) return latest;
    throw new UserError(
      `There is no run in ${runsFolder(root)}.`,
      `Start one with \`orchestrate kickoff "<goal>"\`. ${ELSEWHERE}`,
    );
  }
  const path = resolve(from, run);
  const candidates = [basename(path) === "plan.json" ? dirname(path) : path, join(runsFolder(root), run)];
  const found = candidates.map((one) => new Workspace(one)).find((one) => one.hasRun || existsSync(one.planFile(ROOT)));
  if (found) return found;
  const { suggest } = await import("../util/suggest.ts");
  const slugs = listWorkspaces(root).map(({ path }) => basename(path));
  throw new UserError(
    `"${run}" is neither a folder with a plan.json nor a run in ${runsFolder(root)}. ${suggest(run, slugs)}`,
    `\`orchestrate runs\` lists the runs here, and with --remote those of your team. ${ELSEWHERE}`,
  );
}

export async function findTask(tree: Tree, workspace: Workspace, id: string): Promise<TaskState> {
  const row = tree.find(id);
  if (row) return row;
  const { suggest } = await import("../util/suggest.ts");
  const names = tree.rows.map(({ name }) => name);
  const cause = `${basename(workspace.path)} has no task "${id}". ${suggest(id, names)}`;
  throw new UserError(cause, "`orchestrate tree` lists its tasks.", EXIT.failed);
}
