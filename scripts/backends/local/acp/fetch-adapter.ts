import { mkdirSync } from "node:fs";
import type { Failure } from "../../../model/failure.ts";
import { Capture } from "../../../process/capture.ts";
import { runShell, type ShellOptions } from "../../../process/shell.ts";
import type { Supervisor } from "../../../process/supervisor.ts";
import { stateFolder } from "../../../store/state-folder.ts";
import { shellWord } from "../../../util/text.ts";
import type { Adapter } from "../profiles.ts";

const TIMEOUT_SEC = 600;

/**
 * Has npx put the adapter in its cache, and returns its path there. The agent is not run under npx, which would
 * obey the clone's .npmrc and pass its own flags on to each `npm install` that the agent runs.
 */
export async function fetchAdapter(
  supervisor: Supervisor,
  adapter: Adapter,
  { env, signal }: Pick<ShellOptions, "env" | "signal">,
): Promise<{ path: string } | { failure: Failure }> {
  const cwd = stateFolder(env);
  mkdirSync(cwd, { recursive: true });
  const stdout = new Capture({ headChars: 0, tailChars: 4000 });
  const stderr = new Capture({ headChars: 1000, tailChars: 1000 });
  // The optional dependencies are a second copy of the agent, of some 400 MB.
  const flags = "--yes --prefer-offline --omit=optional --ignore-scripts --loglevel=error";
  const { code } = await runShell(supervisor, {
    line: `npx ${flags} --package ${shellWord(adapter.package)} --call ${shellWord(`command -v ${adapter.program}`)}`,
    cwd,
    env,
    signal,
    timeoutSec: TIMEOUT_SEC,
    onStdout: (text) => stdout.add(text),
    onStderr: (text) => stderr.add(text),
  });
  const path = stdout.text.trim().split("\n").at(-1);
  if (code === 0 && path) return { path };
  return {
    failure: {
      class: "network",
      detail: `npx could not fetch ${adapter.package} (exit code ${code}): ${stderr.text.trim()}`,
      cure: `Check that npm can reach its registry, or run \`npm install -g ${adapter.package}\`.`,
    },
  };
}
