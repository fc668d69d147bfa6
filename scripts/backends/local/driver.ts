import type { Clone } from "../../git/clone.ts";
import type { Failure } from "../../model/failure.ts";
import type { Usage } from "../../model/schemas/state.ts";
import type { Rule } from "../../process/sandbox/rules.ts";
import type { Sandbox } from "../../process/sandbox/sandbox.ts";
import { BOUNDS } from "../../util/bounds.ts";
import type { Env, Mask } from "../../util/secrets.ts";
import type { TurnContext, TurnRequest } from "../contract.ts";

/** What is kept of a final message: a little less than a handoff may hold, to leave room for the mark of the cut. */
export const MESSAGE_LIMITS = { headChars: BOUNDS.handoffChars * 0.45, tailChars: BOUNDS.handoffChars * 0.54 };

export interface DriverTurn extends Pick<TurnContext, "signal" | "onActivity" | "onUsage" | "onNotice"> {
  request: TurnRequest;
  clone: Clone;
  /** The clone's folder. */
  cwd: string;
  env: Env;
  /** For what the driver cuts. */
  mask: Mask;
  sandbox: Sandbox;
  /** For this turn's own files. */
  rules: readonly Rule[];
  /** The agent's earlier conversation, if it took place in this same clone. */
  session: string | null;
  onSession(session: string): void;
}

export type DriverResult = ({ message: string } | { failure: Failure }) & { usage: Usage; usedTools?: boolean };

/** Runs one kind of agent program. When `run` returns, nothing that it started is left running. */
export interface Driver {
  readonly name: string;
  /** Which agent this is and why, for the user. */
  readonly description: string;
  run(turn: DriverTurn): Promise<DriverResult>;
}
