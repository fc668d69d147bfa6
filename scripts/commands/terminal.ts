// Standard input, signals, and what a person sees of a run whose engine is in this process.
import type { LiveRun, Subscriber } from "../engine/subscriber.ts";
import type { Caller } from "../runs/caller.ts";
import { BOUNDS } from "../util/bounds.ts";
import { EXIT } from "../util/errors.ts";
import type { LiveTerminal } from "../views/live-terminal.ts";
import { progressLine } from "../views/progress.ts";
import type { RunSource } from "../views/run-source.ts";
import { caller, say } from "./output.ts";

/** An argument, or stdin for `-`. Reading stops once the text is past `maxChars`, for which it will be refused. */
export async function argumentOrStdin(argument: string, maxChars: number = BOUNDS.contextBytes): Promise<string> {
  if (argument !== "-") return argument;
  let text = "";
  // Three more, for the BOM and the line end that are taken off.
  for await (const chunk of process.stdin.setEncoding("utf8"))
    if ((text += chunk as string).length > maxChars + 3) break;
  return text.replace(/^\uFEFF|\r?\n$/g, "");
}

/** Calls `halt` on each signal to stop, and exits on a second Ctrl-C. Returns the way to stop listening. */
export function onInterrupt(notice: string, halt: (signal: string) => void): () => void {
  const signals = ["SIGINT", "SIGTERM", "SIGHUP"] as const;
  let firstAt: number | undefined;
  const listener = (signal: string) => {
    // npm passes on the Ctrl-C that the terminal has sent already, so only a later one is a second press.
    if (signal === "SIGINT" && firstAt !== undefined && Date.now() - firstAt > 1000) process.exit(EXIT.interrupted);
    if (firstAt === undefined) say(notice);
    firstAt ??= Date.now();
    halt(signal);
  };
  for (const signal of signals) process.on(signal, listener);
  return () => signals.forEach((signal) => process.off(signal, listener));
}

/** Whether a stream can show a picture that changes. A terminal that gives no size is a CI job's or a script's. */
export const canRedraw = (stream: NodeJS.WriteStream): boolean =>
  stream.isTTY && stream.columns > 0 && process.env.TERM !== "dumb";

export async function liveTree(source: RunSource, stream: NodeJS.WriteStream): Promise<LiveTerminal> {
  const views = await import("../views/live-terminal.ts");
  const sharedBy = [process.stdout, process.stderr].filter(({ isTTY }) => isTTY);
  return new views.LiveTerminal(source, { stream, sharedBy, hasColor: !process.env.NO_COLOR });
}

/** Signals are handled only while an engine is at work here. At any other time they end the process, as usual. */
export function foregroundCaller(): Caller {
  const interrupt = new AbortController();
  const notice = "Stopping agents and saving their work. Ctrl-C again leaves that to `orchestrate resume`.";
  let stopListening: (() => void) | undefined;
  let run: LiveRun;
  let terminal: LiveTerminal | undefined;
  const draws = canRedraw(process.stderr);
  const view: Subscriber = {
    name: "the view of its progress",
    async start(started) {
      run = started;
      stopListening = onInterrupt(notice, (signal) => interrupt.abort(signal));
      if (!draws) return;
      terminal = await liveTree(new (await import("../views/run-source.ts")).RunSource(run, caller), process.stderr);
      terminal.start();
    },
    onEvent(event) {
      const line = !draws && progressLine(run, event, caller.cwd);
      if (line) say(run.mask(line));
    },
    stop: () => terminal?.stop(),
    close: () => stopListening?.(),
  };
  return { ...caller, signal: interrupt.signal, subscribers: [view] };
}

/** For a command that started this one in the background. It may be gone, which is no reason to stop. */
export function tellStarter(): void {
  if (process.connected) process.send?.("ready", undefined, undefined, () => {});
}
