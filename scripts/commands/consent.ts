// How a person accepts the settings of a tracked file.
import { createInterface } from "node:readline";
import { isUnattended, type Caller } from "../runs/caller.ts";
import { say } from "./output.ts";

export type TrustFlag = { trust?: boolean | undefined };

/** `caller`, who accepts with --trust, and is otherwise asked if a person is there. */
export function consenting<C extends Caller>(caller: C, { trust }: TrustFlag): C {
  if (trust) return { ...caller, askConsent: acceptAloud };
  return process.stderr.isTTY && !isUnattended(caller.env) ? { ...caller, askConsent: ask } : caller;
}

async function acceptAloud(shown: string): Promise<boolean> {
  say(`${shown}\nAccepted, by --trust.`);
  return true;
}

async function ask(shown: string): Promise<boolean> {
  if (!process.stdin.isTTY || process.stdin.readableEnded) return false;
  say(shown);
  process.stderr.write("Accept them for this repository? [y/N] ");
  const lines = createInterface({ input: process.stdin });
  const answer = await new Promise<string>((resolve) => lines.once("line", resolve).once("close", () => resolve("")));
  lines.close();
  return /^y(es)?$/i.test(answer.trim());
}
