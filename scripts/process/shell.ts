import { timerMs } from "../util/bounds.ts";
import type { Env } from "../util/secrets.ts";
import { caughtUp, OutputIncomplete } from "./pipes.ts";
import type { Enclosure } from "./sandbox/enclosure.ts";
import { LauncherFilter } from "./sandbox/landlock.ts";
import type { Launch } from "./sandbox/mechanism.ts";
import type { Supervisor } from "./supervisor.ts";

export interface ShellOptions {
  line: string;
  enclosure: Enclosure;
  cwd: string;
  env: Env;
  signal: AbortSignal;
  input?: string;
  timeoutSec: number;
  /** The caller keeps the time, and aborts `signal`. `timeoutSec` then acts only if the engine dies. */
  isTimedByCaller?: boolean;
  /** How long what the line started may take to end by itself. */
  lingerMs?: number;
  onStdout(chunk: string): void;
  onStderr(chunk: string): void;
}

// The line may hold a secret, and anyone on the machine can read a command line, so it travels in the environment.
const RUN_LINE = '__line=$ORCHESTRATE_LINE; unset ORCHESTRATE_LINE; eval "$__line"';

type Ending = { code: number; timedOut: boolean };

export async function runShell(supervisor: Supervisor, options: ShellOptions): Promise<Ending> {
  const { line, enclosure, cwd, env, input } = options;
  const bash = {
    command: "bash",
    // With a socket for stdin, as Node gives it, bash would take this for a remote login and read ~/.bashrc.
    args: ["--norc", "-c", input === undefined ? `exec </dev/null; ${RUN_LINE}` : RUN_LINE],
    env: { ...env, PWD: cwd, ORCHESTRATE_LINE: line },
  };
  const start = async (launch: Launch) => {
    const errors = new LauncherFilter((text) => options.onStderr(text));
    const ending = await runToEnd(supervisor, launch, { ...options, onStderr: (chunk) => errors.add(chunk) });
    return { ending, complaint: errors.end() };
  };
  const { ending, complaint } = await enclosure.run(bash, start, (result) => result.complaint);
  // What the sandbox's launcher says is no part of the line's output, unless the line never ran.
  if (complaint) options.onStderr(complaint);
  return ending;
}

async function runToEnd(supervisor: Supervisor, launch: Launch, options: ShellOptions): Promise<Ending> {
  const { cwd, signal, input, timeoutSec, isTimedByCaller, lingerMs = 0 } = options;
  signal.throwIfAborted();
  const program = supervisor.start({ ...launch, cwd, limitSec: timeoutSec, lingerMs });
  program.child.stdin.end(input);
  program.child.stdout.setEncoding("utf8").on("data", (chunk: string) => options.onStdout(chunk));
  program.child.stderr.setEncoding("utf8").on("data", (chunk: string) => options.onStderr(chunk));

  let timedOut = false;
  const stop = () => program.stop();
  const onTimeout = () => void caughtUp().then(() => (timedOut = stop()));
  const timer = isTimedByCaller ? undefined : setTimeout(onTimeout, timerMs(timeoutSec * 1000));
  signal.addEventListener("abort", stop);
  try {
    return { code: await program.exited, timedOut };
  } catch (error) {
    if (!(error instanceof OutputIncomplete)) throw error;
    // The line's fault, and so no reason to stop the run.
    options.onStderr(`\norchestrate: ${error.message}\n`);
    return { code: 1, timedOut };
  } finally {
    clearTimeout(timer);
    signal.removeEventListener("abort", stop);
  }
}
