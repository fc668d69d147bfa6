// What runs on a cloud host. An agent's shell may cut a command short, or leave it running and start another. So the
// command that the agent repeats only waits, and one keeper, in the background, keeps `resume` going.
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { openRepository, type Repository } from "../../git/repository.ts";
import { startInBackground } from "../../process/background.ts";
import { OwnFolder } from "../../process/own-folder.ts";
import { hostAgentOf } from "../../remote/inbox.ts";
import { fetchRun, type RemoteRun } from "../../remote/remote-run.ts";
import { readJson, readText } from "../../store/files.ts";
import { loadRun } from "../../store/load.ts";
import { hasOwner, ownerFile, tryLock } from "../../store/lock.ts";
import { maskFor } from "../../store/settings.ts";
import { makeStateFolder } from "../../store/state-folder.ts";
import { runsFolder, Workspace } from "../../store/workspace.ts";
import { errorMessage, EXIT, GitError, UserError } from "../../util/errors.ts";
import { createMask, type Env } from "../../util/secrets.ts";
import { keepEnd } from "../../util/text.ts";
import type { Caller } from "../caller.ts";

const POLL_MS = 250;
const RESTART_AFTER_MS = 1000;
/** Starts in a row that end early. With the waits between them doubling, that bridges about two minutes. */
const MAX_FAILED_STARTS = 8;
const STEADY_AFTER_MS = 60_000;
const ENDING_FILE = "ending.json";

export interface HostWords {
  message: string;
  exitCode: number;
}

const folderOf = (env: Env, ticket: string) => {
  const folder = new OwnFolder(join(makeStateFolder(env), `host-${ticket}`));
  return { folder, file: (name: string) => join(folder.path, name) };
};

/** Starts the keeper if there is none, and waits for its last words. `EXIT.checkpoint` means that it has none yet. */
export async function waitOnKeeper(
  { env }: Caller,
  slug: string,
  options: { ticket: string; maxRuntimeSec: number },
): Promise<HostWords> {
  const { ticket, maxRuntimeSec } = options;
  const own = folderOf(env, ticket);
  const ending = () => readJson<HostWords>(own.file(ENDING_FILE));
  for (const deadline = Date.now() + maxRuntimeSec * 1000; Date.now() < deadline; await sleep(POLL_MS)) {
    if (hasOwner(own)) continue;
    const words = ending();
    if (words) return words;
    const code = await startInBackground(["host", slug, "--ticket", ticket, "--keep"], own.file("keeper.log"), env);
    if (code)
      return { message: createMask(env)(keepEnd(readText(own.file("keeper.log")) ?? "", 1500)), exitCode: code };
  }
  return { message: `${slug} goes on. Run this command again.`, exitCode: EXIT.checkpoint };
}

/** Does nothing if the host has a keeper, or has had one. */
export async function beKeeper(
  caller: Caller,
  slug: string,
  { ticket, onReady }: { ticket: string; onReady: () => void },
): Promise<void> {
  const own = folderOf(caller.env, ticket);
  const lock = await tryLock(ownerFile(own), "engine");
  if ("owner" in lock) return;
  try {
    if (readJson(own.file(ENDING_FILE))) return;
    onReady();
    const words = await keepEngine(caller, slug, ticket, own.file("engine.log")).then(
      (message): HostWords => ({ message, exitCode: EXIT.ok }),
      (error: unknown) => ({
        message: errorMessage(error),
        exitCode: error instanceof UserError ? error.exitCode : EXIT.failed,
      }),
    );
    own.folder.write(ENDING_FILE, JSON.stringify(words));
  } finally {
    lock.release();
  }
}

/** Returns when the run needs this host no more. */
async function keepEngine(caller: Caller, slug: string, ticket: string, logFile: string): Promise<string> {
  // People reach this engine through git and Slack, so it waits for them even where CI is set.
  const env = { ...caller.env, ORCHESTRATE_HOST_TICKET: ticket, CI: "" };
  const repository = await openRepository(caller.cwd, env);
  const workspace = new Workspace(join(runsFolder(repository.root), slug));

  for (let starts = 0, startedAt = Date.now(), loggedBefore = 0; ; starts++) {
    while (hasOwner(workspace)) await sleep(POLL_MS);
    const remote = await fetchRun(repository, slug).catch((error: unknown) => {
      if (error instanceof GitError && workspace.hasRun) return undefined;
      throw new UserError(String(error), "The host must be able to fetch from the repository.");
    });
    const lease = remote?.lease;
    if (remote !== undefined && lease?.engine !== ticket)
      return `${slug} belongs to another engine now. Nothing more is needed here.`;
    if (remote && lease?.phase === "left" && !wasInterrupted(workspace)) return leave(repository, workspace, remote);

    const isFirst = lease?.phase === "awaited";
    if (isFirst) requireKeys(env, lease.keys ?? []);
    if (Date.now() - startedAt > STEADY_AFTER_MS) starts = 0;
    if (starts >= (isFirst ? 2 : MAX_FAILED_STARTS)) {
      const output = maskFor(repository, null)(keepEnd(readText(logFile)?.slice(loggedBefore) ?? "", 1500));
      throw new UserError(`The engine does not stay up:\n${output}`, "This host gives up.", EXIT.failed);
    }
    if (starts > 0) await sleep(RESTART_AFTER_MS * 2 ** (starts - 1));
    startedAt = Date.now();
    loggedBefore = readText(logFile)?.length ?? 0;
    await startInBackground(["resume", slug], logFile, env);
  }
}

/** A signal in this VM is nobody's decision about the run. */
const wasInterrupted = (workspace: Workspace): boolean =>
  workspace.hasRun && loadRun(workspace).tree.state.stop?.reason === "interrupted";

function requireKeys(env: Env, names: readonly string[]): void {
  const missing = names.filter((name) => !env[name]);
  if (missing.length === 0) return;
  throw new UserError(
    `These did not reach the host: ${missing.join(", ")}. Cursor drops an agent's variables where the account has not enabled them.`,
    "Add them, under these names, as secrets in Cursor's dashboard for cloud agents.",
  );
}

async function leave(repository: Repository, workspace: Workspace, remote: RemoteRun): Promise<string> {
  const status = workspace.hasRun ? loadRun(workspace).tree.state.status : "stopped";
  // Nobody else is left to free this agent's place in the account.
  const agent = await hostAgentOf(repository, remote);
  const { Service } = await import("../../backends/cursor/service.ts");
  if (agent) await new Service(repository.env).archive(agent.agentId).catch(() => {});
  return `${remote.slug} is ${status}, and its branches are pushed. Nothing more is needed here.`;
}
