import { EXIT } from "../../util/errors.ts";
import { say } from "../output.ts";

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
