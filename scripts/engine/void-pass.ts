// A pass counts only if it is about the code as it was given, and its verifier did something to find out.
import type { TurnResult } from "../backends/contract.ts";
import { isLockfile } from "../model/lockfiles.ts";
import type { TaskState } from "../model/schemas/state.ts";
import { listSome } from "../util/text.ts";
import type { EngineContext } from "./context.ts";
import { despiteLostCommits } from "./lost-commits.ts";

/** Why a pass at the end of this turn would be void, or null. Turns before a reminder or an interruption count too. */
export async function whyVoid(run: EngineContext, row: TaskState, result: TurnResult): Promise<string | null> {
  if (row.agent?.type !== "verifier" || result.kind !== "finished") return null;
  if (result.usedTools === false && !row.agent.usedTools) return "it made no tool call, so it ran and read nothing";
  const changed = await despiteLostCommits(run, null, () => changedCode(run, row, result.commit));
  return changed.length > 0 ? `it changed the code that it was judging: ${listSome(changed, 10)}` : null;
}

/** Scratch files that it added are no such change, and nor is a lockfile, which an install may rewrite. */
async function changedCode({ commits }: EngineContext, row: TaskState, saved: string | null): Promise<string[]> {
  const [given, left] = [row.startingCommit, saved ?? row.commit];
  // Nobody knows which commit Cursor's plugin gave to an agent that it started.
  if (!given || !left || given === left) return [];
  const paths = (await commits.changedFiles(given, left)).map(({ path }) => path).filter((path) => !isLockfile(path));
  const tracked = new Set(paths.length > 0 ? await commits.filesIn(given) : []);
  return paths.filter((path) => tracked.has(path));
}
