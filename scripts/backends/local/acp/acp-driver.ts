// Agents that speak the Agent Client Protocol: one process for each turn, so that none idles between turns.
import pLimit from "p-limit";
import type { Settings } from "../../../model/settings.ts";
import { NO_USAGE } from "../../../model/usage.ts";
import type { Supervisor } from "../../../process/supervisor.ts";
import type { Driver } from "../driver.ts";
import type { InstalledAgent } from "../installed-agents.ts";
import type { Profile } from "../profiles.ts";
import { fetchAdapter } from "./fetch-adapter.ts";

export interface AcpDriverOptions {
  description: string;
  profile: Profile;
  installed: InstalledAgent;
  models: Settings["models"];
  supervisor: Supervisor;
}

/** Claude's adapter exits while Claude is still saving the session and its cost. */
const LINGER_MS = 5000;

export function acpDriver({ description, profile, installed, models, supervisor }: AcpDriverOptions): Driver {
  const { adapter } = installed;
  const oneAtATime = pLimit(1);
  let fetched: { path: string } | undefined;

  return {
    description,
    async run(turn) {
      const env = {
        ...turn.env,
        ...profile.env,
        ...(adapter && { [adapter.pathVariable]: installed.path }),
        PWD: turn.cwd,
      };
      const found = !adapter
        ? installed
        : await oneAtATime(async () => {
            const result = fetched ?? (await fetchAdapter(supervisor, adapter, { env, signal: turn.signal }));
            if ("path" in result) fetched = result;
            return result;
          });
      if ("failure" in found) return { failure: found.failure, usage: NO_USAGE };

      const { converse } = await import("./conversation.ts");
      turn.signal.throwIfAborted();
      const { type } = turn.request.agent;
      const defaultModel = models[type === "subplanner" ? "planner" : type] ?? null;
      const program = supervisor.start({
        command: found.path,
        args: profile.args,
        cwd: turn.cwd,
        env,
        lingerMs: LINGER_MS,
      });
      return converse(program, { turn, profile, defaultModel });
    },
  };
}
