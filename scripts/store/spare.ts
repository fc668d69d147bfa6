// A workspace is ignored by git, so `git clean -x` deletes it. All that cannot be made again is therefore written twice:
// there, and to a spare under `.git`. That is shared by all worktrees, so it also says where each run lives.
import { closeSync, existsSync, readFileSync } from "node:fs";
import { join, relative, resolve } from "node:path";
import type { Repository } from "../git/repository.ts";
import { appendTo } from "../process/own-folder.ts";
import { UserError } from "../util/errors.ts";
import { localFileSystem } from "./file-system.ts";
import { readText } from "./files.ts";
import { replayJournal } from "./load.ts";
import { LOCAL_FILE } from "./local-facts.ts";
import { isTaken, TOOL_FILES } from "./own-files.ts";
import { gitFolderOf } from "./state-folder.ts";
import { Workspace } from "./workspace.ts";

type GitFolder = Pick<Repository, "commonDir">;

const JOURNAL = "events.jsonl";
/** Holds the workspace's path from `.git`, which a renamed repository leaves true. */
const HOME_FILE = "workspace";

const isSpared = (name: string) => /^(events\.jsonl|local\.json|attention\.log|handoffs\/[^/]+\.md)$/.test(name);

const sparedFiles = ({ fs, path }: Workspace): string[] =>
  [...fs.list(path), ...fs.list(join(path, "handoffs")).map((name) => `handoffs/${name}`)].filter(
    (name) => isSpared(name) && !isTaken(path, name),
  );

/** The same workspace, whose writes go to its spare too. The caller holds its lock. */
export function withSpare(workspace: Workspace, repository: GitFolder, slug: string): Workspace {
  const { fs } = workspace;
  const spare = gitFolderOf(repository, slug);
  const twice = (path: string, write: (name: string) => void) => {
    const name = relative(workspace.path, path);
    // A repository that was moved away must not be made again.
    if (isSpared(name) && existsSync(join(repository.commonDir, "HEAD"))) write(name);
  };
  const copy = (path: string) => twice(path, (name) => spare.write(name, readFileSync(path), { mode: 0o600 }));
  return new Workspace(workspace.path, {
    ...fs,
    write: (path, text, options) => (fs.write(path, text, options), copy(path)),
    append: (path, text) => (fs.append(path, text), twice(path, (name) => spare.append(name, text))),
    open(path, bytes) {
      const journal = fs.open(path, bytes);
      spare.write(HOME_FILE, relative(repository.commonDir, workspace.path));
      // Some look for Markdown even under `.git`.
      for (const [name, text] of TOOL_FILES) spare.write(name, text);
      for (const name of sparedFiles(workspace)) copy(workspace.file(name));
      const second = spare.open(JOURNAL);
      return {
        append: (text) => (journal.append(text), appendTo(second, text)),
        sync: () => journal.sync(),
        close: () => (journal.close(), closeSync(second)),
      };
    },
  });
}

export interface SparedRun {
  slug: string;
  /** Where it was last run, in any worktree. It may be gone. */
  workspace: Workspace;
  spare: Workspace;
}

export function sparedRuns(repository: GitFolder): SparedRun[] {
  return localFileSystem.list(gitFolderOf(repository, ".").path).flatMap((slug) => {
    const spare = new Workspace(gitFolderOf(repository, slug).path);
    const home = spare.hasRun && readText(spare.file(HOME_FILE));
    return home ? [{ slug, spare, workspace: new Workspace(resolve(repository.commonDir, home)) }] : [];
  });
}

/** Whether the workspace's journal is missing, cut short or unreadable, and the spare has it whole. */
export function needsMending({ workspace, spare }: SparedRun): boolean {
  const [ours, spared] = [workspace, spare].map((one) => readText(one.file(JOURNAL)) ?? "") as [string, string];
  return ours !== spared && (spared.startsWith(ours) || !isReadable(workspace)) && isReadable(spare);
}

function isReadable(workspace: Workspace): boolean {
  try {
    return replayJournal(workspace) !== null;
  } catch (error) {
    if (error instanceof UserError) return false;
    throw error;
  }
}

/** Puts back what the workspace lacks, less its logs. The caller holds its lock. */
export function mendFromSpare({ workspace, spare }: SparedRun): void {
  const { fs } = workspace;
  workspace.create();
  if (fs.exists(workspace.file(JOURNAL)))
    fs.copy(workspace.file(JOURNAL), workspace.file("logs", `damaged-${Date.now()}.jsonl`));
  const put = (name: string) =>
    fs.write(workspace.file(name), readText(spare.file(name)) ?? "", name === LOCAL_FILE ? { mode: 0o600 } : {});
  for (const name of sparedFiles(spare)) if (name !== JOURNAL && !fs.exists(workspace.file(name))) put(name);
  // A plan with its secrets sealed means the same, and is written out whole at its next change.
  for (const { name, scope } of replayJournal(spare)?.rows ?? []) {
    const file = workspace.planFile(name);
    if (scope && !fs.exists(file)) fs.write(file, `${JSON.stringify(scope.plan, null, 2)}\n`);
  }
  put(JOURNAL);
}
