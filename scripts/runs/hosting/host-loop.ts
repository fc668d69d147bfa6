// What a cloud host runs, again and again: it keeps `resume` going in the background, and says whether to come back.
// An agent's shell may cut a long command short, so the engine is not this command's child in the foreground.
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { openRepository, type Repository } from "../../git/repository.ts";
import { startInBackground } from "../../process/background.ts";
import { hostAgentOf } from "../../remote/inbox.ts";
import { fetchRun, type RemoteRun } from "../../remote/remote-run.ts";
import { readText } from "../../store/files.ts";
import { loadRun } from "../../store/load.ts";
import { liveOwner, ownerFile } from "../../store/lock.ts";
import { maskFor } from "../../store/settings.ts";
import { makeStateFolder } from "../../store/state-folder.ts";
import { runsFolder, Workspace } from "../../store/workspace.ts";
import { EXIT, GitError, UserError } from "../../util/errors.ts";
import type { Env } from "../../util/secrets.ts";
import { keepEnd } from "../../util/text.ts";
import type { Caller } from "../caller.ts";

const POLL_MS = 250;
const RESTART_AFTER_MS = 1000;
/** Starts in a row that end early. With the waits between them doubling, that bridges about two minutes. */
const MAX_FAILED_STARTS = 8;
const STEADY_AFTER_MS = 60_000;

/** Returns what to tell the host, and whether it must call again. */
export async function keepHosting(
  caller: Caller,
  slug: string,
  options: { ticket: string; maxRuntimeSec: number },
): Promise<{ message: string; goesOn?: true }> {
  // People reach this engine through git and Slack, so it waits for them even where CI is set.
  const env = { ...caller.env, ORCHESTRATE_HOST_TICKET: options.ticket, CI: "" };
  const repository = await openRepository(caller.cwd, env);
  const workspace = new Workspace(join(runsFolder(repository.root), slug));
  const logFile = join(makeStateFolder(env), `host-${options.ticket}.log`);
  const deadline = Date.now() + options.maxRuntimeSec * 1000;

  for (let starts = 0, startedAt = Date.now(); ; starts++) {
    while (liveOwner(ownerFile(workspace))) {
      if (Date.now() >= deadline) return { message: `${slug} goes on. Run this command again.`, goesOn: true };
      await sleep(POLL_MS);
    }
    const remote = await fetchRun(repository, slug).catch((error: unknown) => {
      if (error instanceof GitError && workspace.hasRun) return undefined;
      throw new UserError(String(error), "The host must be able to fetch from the repository.");
    });
    const lease = remote?.lease;
    if (remote !== undefined && lease?.engine !== options.ticket)
      return { message: `${slug} belongs to another engine now. Nothing more is needed here.` };
    if (remote && lease?.phase === "left" && !wasInterrupted(workspace))
      return { message: await leave(repository, workspace, remote) };

    const isFirst = lease?.phase === "awaited";
    if (isFirst) requireKeys(env, lease.keys ?? []);
    if (Date.now() - startedAt > STEADY_AFTER_MS) starts = 0;
    if (starts >= (isFirst ? 2 : MAX_FAILED_STARTS)) {
      const output = maskFor(repository, null)(keepEnd(readText(logFile) ?? "", 1500));
      throw new UserError(`The engine does not stay up:\n${output}`, "This host gives up.", EXIT.failed);
    }
    if (starts > 0) await sleep(RESTART_AFTER_MS * 2 ** (starts - 1));
    startedAt = Date.now();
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
