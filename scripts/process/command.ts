// Short commands whose output is wanted whole, such as git's. Each has a deadline, and can be cancelled.
import { spawn, spawnSync } from "node:child_process";
import type { Readable } from "node:stream";
import { timerMs } from "../util/bounds.ts";
import type { Env } from "../util/secrets.ts";
import { sendSignal } from "./identity.ts";
import { caughtUp, readToEnd } from "./pipes.ts";

export interface CommandOptions {
  env: Env;
  input?: string | Readable | undefined;
  deadlineMs: number;
  signal?: AbortSignal | undefined;
  /** A second deadline, counted from this signal, or from the start if that is later. */
  soon?: { signal: AbortSignal; withinMs: number } | undefined;
  /** The command only waits until then, so its deadlines count from there. */
  idleUntil?: Promise<void> | undefined;
  /** The command is stopped once it has printed this much, which counts as a success. */
  maxBytes?: number | undefined;
  /** Takes its output, in place of the result. */
  onStdout?(stdout: Readable): void;
}

export interface Finished {
  stdout: string;
  stderr: string;
  code: number;
  timedOut: boolean;
}

/** Time enough for git to remove its lock files. */
const TERM_GRACE_MS = 1000;

/** Rejects with the signal's reason, once the command has ended. */
export async function runCommand(command: string, args: readonly string[], options: CommandOptions): Promise<Finished> {
  const { env, input, signal, soon, maxBytes = Infinity } = options;
  signal?.throwIfAborted();
  // In a group of its own, so that Ctrl-C at the terminal does not cut short the very commands that save the work.
  const child = spawn(command, args, { env, detached: true, stdio: [input ? "pipe" : "ignore", "pipe", "pipe"] });
  const group = child.pid === undefined ? [] : [{ pid: -child.pid }];
  const [stdout, stderr]: [Buffer[], Buffer[]] = [[], []];
  let [bytes, timedOut, running] = [0, false, true];
  let killTimer: NodeJS.Timeout | undefined;
  const stop = () => {
    if (!running || killTimer) return;
    sendSignal(group, "SIGTERM");
    killTimer = setTimeout(() => sendSignal(group, "SIGKILL"), TERM_GRACE_MS);
  };
  const onDeadline = () => {
    timedOut ||= running;
    stop();
  };
  const deadlineIn = (ms: number) => setTimeout(() => void caughtUp().then(onDeadline), timerMs(ms));
  const deadlines: NodeJS.Timeout[] = [];
  const hurry = () => void deadlines.push(deadlineIn(soon?.withinMs ?? 0));
  void Promise.resolve(options.idleUntil).then(() => {
    if (!running) return;
    deadlines.push(deadlineIn(options.deadlineMs));
    if (soon?.signal.aborted) hurry();
    soon?.signal.addEventListener("abort", hurry);
  });
  signal?.addEventListener("abort", stop);
  try {
    const code = await new Promise<number | null>((resolve, reject) => {
      child.on("error", reject).on("exit", resolve);
      // A command need not read its input.
      const stdin = child.stdin?.on("error", () => {});
      if (typeof input === "string") stdin?.end(input);
      else if (stdin) input?.pipe(stdin).on("unpipe", () => input.resume());
      child.stderr?.on("data", (chunk: Buffer) => stderr.push(chunk));
      if (child.stdout && options.onStdout) return options.onStdout(child.stdout);
      child.stdout?.on("data", (chunk: Buffer) => {
        stdout.push(chunk);
        if ((bytes += chunk.length) >= maxBytes) stop();
      });
    });
    running = false;
    // What it started, such as a filter of git's, may have ignored the request to end.
    if (killTimer) sendSignal(group, "SIGKILL");
    await readToEnd(child);
    signal?.throwIfAborted();
    const text = Buffer.concat(stdout, Math.min(bytes, maxBytes)).toString();
    return {
      stdout: text,
      stderr: Buffer.concat(stderr).toString(),
      code: bytes >= maxBytes ? 0 : (code ?? 128),
      timedOut,
    };
  } finally {
    running = false;
    for (const timer of [...deadlines, killTimer]) clearTimeout(timer);
    soon?.signal.removeEventListener("abort", hurry);
    signal?.removeEventListener("abort", stop);
  }
}

const QUICK_DEADLINE_MS = 30_000;

/** For a quick question whose asker cannot wait for a promise. `code` is null if the command did not run to its end. */
export function runCommandSync(command: string, args: readonly string[], env: Env) {
  const { status, stdout, stderr } = spawnSync(command, args, { env, encoding: "utf8", timeout: QUICK_DEADLINE_MS });
  return { code: status, stdout: stdout ?? "", stderr: stderr ?? "" };
}
