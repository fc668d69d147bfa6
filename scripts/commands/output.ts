// Results go to stdout and progress to stderr. Much of both was written by agents, so no escape code is passed on.
import type { Caller } from "../runs/caller.ts";
import { printable } from "../util/text.ts";

export const print = (text: string): void => void process.stdout.write(`${printable(text).trimEnd()}\n`);

export const printJson = (value: unknown): void => void process.stdout.write(`${JSON.stringify(value, null, 2)}\n`);

export const say = (text: string): void => void process.stderr.write(`${printable(text).trimEnd()}\n`);

/** With --json the data, and else its text. */
export const show = <T>({ json }: JsonFlag, data: T, textOf: (data: T) => string): void =>
  json ? printJson(data) : print(textOf(data));

export type JsonFlag = { json?: boolean | undefined };

/** This process, as the caller of a run. */
export const caller: Caller = { cwd: process.cwd(), env: process.env, onNotice: say };
