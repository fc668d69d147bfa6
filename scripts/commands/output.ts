// Results go to stdout and progress to stderr. Much of both was written by agents, so no escape code is passed on.
import { printable } from "../util/text.ts";

export const print = (text: string): void => void process.stdout.write(`${printable(text).trimEnd()}\n`);

export const printJson = (value: unknown): void => void process.stdout.write(`${JSON.stringify(value, null, 2)}\n`);

export const say = (text: string): void => void process.stderr.write(`${printable(text).trimEnd()}\n`);
