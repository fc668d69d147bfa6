// Agents that speak the Agent Client Protocol: one process for each turn, so that none idles between turns.
import pLimit, { type LimitFunction } from "p-limit";
import type { Failure } from "../../../model/failure.ts";
import type { Settings } from "../../../model/settings.ts";
import { NO_USAGE } from "../../../model/usage.ts";
import { Capture } from "../../../process/capture.ts";
import { OwnFolder } from "../../../process/own-folder.ts";
import { NO_ENCLOSURE } from "../../../process/sandbox/enclosure.ts";
import { runShell, type ShellOptions } from "../../../process/shell.ts";
import type { Supervisor } from "../../../process/supervisor.ts";
import { stateFolder } from "../../../store/state-folder.ts";
import { shellWord } from "../../../util/text.ts";
import { USUAL_HOSTS } from "../agent-homes.ts";
import type { Driver } from "../driver.ts";
import { enclosedTurn } from "../enclosed-turn.ts";
import type { InstalledAgent } from "../installed-agents.ts";
import type { Adapter, Profile } from "../profiles.ts";

export interface AcpDriverOptions {
  description: string;
  profile: Profile;
  installed: InstalledAgent;
  models: Settings["models"];
  supervisor: Supervisor;
}

/** Claude's adapter exits while Claude is still saving the session and its cost. */
const LINGER_MS = 5000;
const FETCH_TIMEOUT_SEC = 600;
/** A start that hangs holds up the next one no longer. */
const LONGEST_START_MS = 60_000;

export function acpDriver({ description, profile, installed, models, supervisor }: AcpDriverOptions): Driver {
  const { adapter } = installed;
  const oneAtATime = pLimit(1);
  let fetched: { path: string } | undefined;

  const starts = pLimit(profile.startsAlone ? 1 : Infinity);

  return {
    name: profile.name,
    description,
    async run(turn) {
      const agentPath = adapter && { [adapter.pathVariable]: installed.path };
      const env = { ...turn.env, ...profile.env, ...agentPath, PWD: turn.cwd };
      const found = !adapter
        ? installed
        : await oneAtATime(async () => {
            const result = fetched ?? (await fetchAdapter(supervisor, adapter, { env, signal: turn.signal }));
            if ("path" in result) fetched = result;
            return result;
          });
      if ("failure" in found) return { failure: found.failure, usage: NO_USAGE };

      const { Conversation } = await import("./conversation.ts");
      const { type } = turn.request.agent;
      const defaultModel = models[type === "subplanner" ? "planner" : type] ?? null;
      const limitSec = turn.request.timeoutSec;
      const agent = { command: found.path, args: profile.args, env };
      const line = [agent.command, ...agent.args].map(shellWord).join(" ");
      const { needs } = profile;
      const onOpen = await placeAmong(starts, turn.signal);
      return enclosedTurn(turn, needs ? { needs: [needs], env } : { needs: [], hosts: USUAL_HOSTS, env }, (enclosure) =>
        enclosure.run(
          agent,
          (launch) => {
            turn.signal.throwIfAborted();
            const program = supervisor.start({ ...launch, cwd: turn.cwd, limitSec, lingerMs: LINGER_MS });
            return new Conversation(program, { turn, profile, defaultModel, line, onOpen }).run();
          },
          (result) => ("failure" in result ? result.failure.detail : ""),
        ),
      ).finally(onOpen);
    },
  };
}

/** Waits for a place, or for the signal. Resolves to the function that gives the place up. */
function placeAmong(starts: LimitFunction, signal: AbortSignal): Promise<() => void> {
  return new Promise((resolve) => {
    const giveUp = () => resolve(() => {});
    if (signal.aborted) return giveUp();
    signal.addEventListener("abort", giveUp, { once: true });
    void starts(async () => {
      signal.removeEventListener("abort", giveUp);
      if (signal.aborted) return;
      await new Promise<void>((leave) => {
        setTimeout(leave, LONGEST_START_MS).unref();
        resolve(leave);
      });
    });
  });
}

/**
 * Has npx put the adapter in its cache, and returns its path there. The agent is not run under npx, which would
 * obey the clone's .npmrc and pass its own flags on to each `npm install` that the agent runs.
 */
async function fetchAdapter(
  supervisor: Supervisor,
  adapter: Adapter,
  { env, signal }: Pick<ShellOptions, "env" | "signal">,
): Promise<{ path: string } | { failure: Failure }> {
  const cwd = stateFolder(env);
  new OwnFolder(cwd).makeFolder();
  const stdout = new Capture({ headChars: 0, tailChars: 4000 });
  const stderr = new Capture({ headChars: 1000, tailChars: 1000 });
  // The optional dependencies are a second copy of the agent, of some 400 MB.
  const flags = "--yes --prefer-offline --omit=optional --ignore-scripts --loglevel=error";
  const { code } = await runShell(supervisor, {
    line: `npx ${flags} --package ${shellWord(adapter.package)} --call ${shellWord(`command -v ${adapter.program}`)}`,
    // It runs no code of an agent's or of the repository's, and may need the user's token for their registry.
    enclosure: NO_ENCLOSURE,
    cwd,
    env,
    signal,
    timeoutSec: FETCH_TIMEOUT_SEC,
    onStdout: (text) => stdout.add(text),
    onStderr: (text) => stderr.add(text),
  });
  const path = stdout.text.trim().split("\n").at(-1);
  if (code === 0 && path) return { path };
  const detail = `npx could not fetch ${adapter.package} (exit code ${code}): ${stderr.text.trim()}`;
  const cure = `Check that npm can reach its registry, or run \`npm install -g ${adapter.package}\`.`;
  return { failure: { class: "network", detail, cure } };
}
