// `git gc --prune=now` takes whatever no ref holds, and a commit is made a moment before its ref. So a commit is held
// before the journal names it, and a step that loses one sooner is done again. Only one whose ref someone has moved
// must be rebuilt, from what the refs do hold, or from the clone in which it was written.
import type { TurnResult } from "../backends/contract.ts";
import { ownRefOf } from "../git/branches.ts";
import type { Event } from "../model/events.ts";
import type { TaskState } from "../model/schemas/state.ts";
import { GitError, must, UserError } from "../util/errors.ts";
import { notify, type EngineContext } from "./context.ts";

/** A chain of candidates takes many commands before its ref holds it, and each try is quick. */
const MAX_STEP_TRIES = 12;
const MAX_TRIES = 3;

/** Runs a step that uses git, and runs it again after a fault, with the lost commits rebuilt. */
export async function despiteLostCommits<T>(
  run: EngineContext,
  signal: AbortSignal | null,
  step: () => Promise<T>,
): Promise<T> {
  const landed = () => run.tree.rows.filter((row) => row.landed).length;
  for (let tries = 1; ; tries++) {
    const before = landed();
    try {
      return await step();
    } catch (error) {
      if (!isLostObject(error)) throw error;
      signal?.throwIfAborted();
      // A landing may take hours and many merges, and losses with progress between them are not one fault.
      if (landed() > before) tries = 1;
      if (tries === MAX_STEP_TRIES) throw error;
      await rebuildLostCommits(run);
      signal?.throwIfAborted();
    }
  }
}

/** Git has many words for it, in many languages. But it says so at once, and a hang would only hang again. */
const isLostObject = (error: unknown) => error instanceof GitError;

/** Call before recording `commit` as the row's. A branch only moves forward, so one that a row has already is safe. */
export async function holdFor({ tree, branches }: EngineContext, row: TaskState, commit: string): Promise<void> {
  if (!tree.rows.some((one) => one.commit === commit)) await branches.hold(row.branch, commit);
}

/** The result of the row's turn, once its commit is held. If that is gone for good, the turn is to be taken again. */
export async function withWorkHeld(run: EngineContext, row: TaskState, result: TurnResult): Promise<TurnResult> {
  if (result.kind === "detached" || result.commit === null) return result;
  const { commit, usage } = result;
  const ref = { task: row.name, agent: must(row.agent, "agent") };
  for (let tries = 1; ; tries++) {
    try {
      await holdFor(run, row, commit);
      return result;
    } catch (error) {
      if (!isLostObject(error) || (await run.commits.incomplete([commit])).size === 0) throw error;
      const since = must(row.turn?.start, "starting commit");
      if (tries === MAX_TRIES || !(await run.backend.restoreWork?.(ref, { since, commit }))) break;
    }
  }
  notify(run, `${row.name}: git lost the work of turn ${row.turns}, as after \`git gc --prune=now\`.`);
  return result.kind === "failed" ? { ...result, commit: null } : { kind: "interrupted", commit: null, usage };
}

export async function rebuildLostCommits(run: EngineContext): Promise<void> {
  const rows = run.tree.rows.flatMap((row) => (row.commit ? [{ row, commit: row.commit }] : []));
  const lost = await run.commits.incomplete(rows.map(({ commit }) => commit));
  // Tasks first, since a result is made of theirs. A planner's row comes before those of its tasks.
  for (const { row, commit } of rows.filter((one) => lost.has(one.commit)).reverse()) {
    const rebuilt = row.scope && !row.repair ? await landAgain(run, row) : await saveAgain(run, row, commit);
    if (row.commit !== commit) continue;
    await run.branches.hold(row.branch, rebuilt);
    if (row.commit !== commit || rebuilt === commit) continue;
    const message = `${row.name}: git no longer had its commit ${commit.slice(0, 10)}, as after \`git gc --prune=now\`. It goes on from ${rebuilt.slice(0, 10)}.`;
    run.record.write({ type: "commit_rebuilt", task: row.name, commit: rebuilt }, ...redo(row), {
      type: "attention",
      message,
    });
  }
}

/** The latest commit of the row's that a ref holds. */
async function lastHeld({ commits, tree }: EngineContext, row: TaskState): Promise<string> {
  const { base } = tree.state;
  const parent = row.parent === null ? null : tree.parent(row).commit;
  const known = [await commits.resolve(ownRefOf(row.branch)), row.startingCommit, parent, base.commit].filter(
    (one) => one !== null,
  );
  const lost = await commits.incomplete(known);
  const held = known.find((one) => !lost.has(one));
  if (held) return held;
  throw new UserError(
    `The repository no longer has the run's base, ${base.commit}.`,
    "Fetch that commit, or start a new run.",
  );
}

/** The same merges in the same order give the files that were checked. */
async function landAgain(run: EngineContext, planner: TaskState): Promise<string> {
  const landed = run.tree.children(planner.name).filter((row) => row.landed && row.spec.integrate !== false);
  let result = await lastHeld(run, planner);
  for (const { name, commit } of landed.sort((a, b) => `${a.finishedAt}`.localeCompare(`${b.finishedAt}`))) {
    result = must(
      await run.commits.mergeCleanly(result, must(commit, "commit"), `Land ${name}`),
      `clean merge of ${name}`,
    );
  }
  return result;
}

async function saveAgain(run: EngineContext, row: TaskState, commit: string): Promise<string> {
  const since = await lastHeld(run, row);
  const agent = row.agent ?? run.tree.state.releases.findLast(({ task }) => task === row.name)?.agent;
  if (agent && (await run.backend.restoreWork?.({ task: row.name, agent }, { since, commit }))) return commit;
  if (!row.landed) return since;
  throw new UserError(
    `The repository no longer has ${commit}, the accepted work of ${row.name}.`,
    `Fetch ${row.branch} from a clone or remote that has it, or start a new run.`,
  );
}

/** Work that was being judged is gone, through no fault of its agent's. */
function redo({ name: task, phase, scope }: TaskState): Event[] {
  if (scope || !["gates", "verifiers", "landing", "conflict"].includes(phase)) return [];
  const detail = "The commit of your last turn was deleted from the repository. Make those changes again.";
  return [
    { type: "sent_back", task, next: { reason: "gates", detail }, note: "its commit was lost", usesAttempt: false },
  ];
}
