// Whoever starts, reads or steers a run: a command, or another program. Nothing here asks the process for these.
import type { Subscriber } from "../engine/subscriber.ts";
import { personAt } from "../git/person.ts";
import type { Checkout } from "../store/settings.ts";
import { checkoutRoot } from "../store/workspace.ts";
import type { Env } from "../util/secrets.ts";

export interface Caller {
  cwd: string;
  env: Env;
  /** Interrupts an engine in this process, which saves the work so far. A reason that is text names who asked. */
  signal?: AbortSignal;
  /** They hear of a run whose engine is in this process. */
  subscribers?: readonly Subscriber[];
  /** Gets what a person should be told along the way. */
  onNotice: (message: string) => void;
  /** Puts a tracked file's settings to the user. Without it, those that they have not accepted are refused. */
  askConsent?: (shown: string) => Promise<boolean>;
}

export const checkoutOf = ({ cwd, env }: Caller): Checkout => ({ root: checkoutRoot(cwd), env });

/** Nobody is there to answer, or to clear Andon. */
export const isUnattended = (env: Env): boolean => !["", "0", "false"].includes((env.CI ?? "").toLowerCase());

/** The task whose agent is calling. Null for a person. */
export const callingTask = ({ env }: Caller): string | null => env.ORCHESTRATE_TASK || null;

/** The name under which the caller's acts are recorded. */
export const nameOf = (caller: Caller): string => callingTask(caller) || personAt(caller.cwd, caller.env).name;
