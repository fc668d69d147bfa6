// Runs short commands through a few long-lived shells. To start a program, Node copies its own page tables and blocks
// meanwhile: about 10 ms at the engine's size, where a shell needs under one. The engine runs some 15 for each task.
import { spawn, type ChildProcessWithoutNullStreams } from "node:child_process";
import { randomUUID } from "node:crypto";
import type { Socket } from "node:net";
import type { Readable } from "node:stream";
import pLimit from "p-limit";
import type { Env } from "../util/secrets.ts";

const MAX_SHELLS = 24;

export interface Finished {
  stdout: string;
  stderr: string;
  code: number;
}

export function quote(word: string): string {
  if (word.includes("\0")) throw new Error("a command's argument holds a NUL character");
  return `'${word.replaceAll("'", "'\\''")}'`;
}

/** Shell text that prints `text`, which may hold NULs. */
export function printing(text: string): string {
  const parts = text.split("\0").map(quote);
  const last = parts.pop();
  return `{ ${parts.length > 0 ? `printf '%s\\0' ${parts.join(" ")}; ` : ""}printf %s ${last}; }`;
}

export class ShellPool {
  readonly #env: Env;
  readonly #idle = new Set<ChildProcessWithoutNullStreams>();
  readonly #limit = pLimit(MAX_SHELLS);

  constructor(env: Env) {
    this.#env = env;
  }

  run(line: string): Promise<Finished> {
    return this.#limit(async () => {
      const [shell = this.#start()] = this.#idle;
      this.#idle.delete(shell);
      keepProcessAlive(shell, true);
      const end = randomUUID();
      // In braces, so that a line cut short by this process's death is a syntax error, and not half a command.
      shell.stdin.write(`{ ${line}; } </dev/null; printf '%03d${end}' $?; printf ${end} >&2\n`);
      const [output, stderr] = await Promise.all([readUntil(shell.stdout, end), readUntil(shell.stderr, end)]);
      keepProcessAlive(shell, false);
      this.#idle.add(shell);
      return { stdout: output.slice(0, -3), stderr, code: Number(output.slice(-3)) };
    });
  }

  /** It ends by itself when this process does, since its input closes. */
  #start(): ChildProcessWithoutNullStreams {
    // Detached, so that Ctrl-C at the terminal does not cut short the very commands that save the work.
    const shell = spawn("/bin/sh", [], { env: this.#env, detached: true });
    for (const output of [shell.stdout, shell.stderr]) output.setEncoding("utf8");
    // Its closed output reports either fault to whoever is waiting.
    shell.stdin.on("error", () => {});
    shell.on("error", () => {}).on("exit", () => this.#idle.delete(shell));
    return shell;
  }
}

function keepProcessAlive(shell: ChildProcessWithoutNullStreams, keep: boolean): void {
  for (const handle of [shell, shell.stdin as Socket, shell.stdout as Socket, shell.stderr as Socket])
    handle[keep ? "ref" : "unref"]();
}

function readUntil(stream: Readable, end: string): Promise<string> {
  return new Promise((resolve, reject) => {
    const chunks: string[] = [];
    let tail = "";
    const onClose = () => reject(new Error("a shell that runs git has died"));
    const onData = (chunk: string) => {
      chunks.push(chunk);
      if (!(tail + chunk).includes(end)) return void (tail = (tail + chunk).slice(-end.length));
      stream.off("data", onData).off("close", onClose);
      const text = chunks.join("");
      resolve(text.slice(0, text.lastIndexOf(end)));
    };
    stream.on("data", onData).on("close", onClose);
  });
}
