// What a run takes over from an earlier one that it follows up.
import { mergeCleanly } from "../git/history.ts";
import type { Repository } from "../git/repository.ts";
import { ROOT } from "../model/names.ts";
import { stateWord } from "../model/tree.ts";
import { UserError } from "../util/errors.ts";
import { fenced, keepBothEnds, shellWord } from "../util/text.ts";
import type { Caller } from "./caller.ts";
import { readRun } from "./read.ts";

/** The earlier run's words as context, and `base` with its result merged in. */
export async function followUp(
  caller: Caller,
  repository: Repository,
  from: string,
  base: string,
): Promise<{ commit: string; result: string; context: string; notice: string }> {
  const { workspace, tree } = await readRun(caller, from).catch(() =>
    readRun({ ...caller, cwd: repository.root }, from),
  );
  if (!workspace.hasRun) throw new UserError(`${from} has not run yet.`, "Name a run that has finished.");
  const { rootSlug, goal, result, status, tasks } = tree.state;
  if (status === "running" || status === "paused") {
    throw new UserError(
      `${rootSlug} has not finished.`,
      `Tell its planner with \`orchestrate steer ${shellWord(from)} "<text>"\`, or end it with \`orchestrate kill\`.`,
    );
  }
  const merged = await mergeCleanly(repository.git, base, result.commit, `Merge ${result.branch}`);
  const where = merged
    ? "Its result is in the repository already."
    : `Its result, commit ${result.commit}, conflicts with today's base and is not merged. The plan must begin with a task that has "startingRef": "${result.commit}" and is named merge-earlier; the engine has it settle the conflicts.`;

  const shown = tasks.filter(({ parent }) => parent === ROOT).slice(0, 40);
  const quote = (id: string, chars: number) =>
    fenced(keepBothEnds(workspace.readHandoff(id) ?? "(no message)", chars), "text");
  const context = [
    `This run follows up the run ${rootSlug}, which ended as ${status}. ${where}`,
    `Its goal:\n${fenced(keepBothEnds(goal, 4000), "text")}`,
    `Its answer:\n${quote(ROOT, 12_000)}`,
    ...shown.map((row) => `Its task ${row.name} (${stateWord(row)}):\n${quote(row.name, 24_000 / shown.length)}`),
  ].join("\n\n");
  const how =
    merged === null
      ? "conflicts with the base, so the planner is told to merge it"
      : merged === base
        ? "is in the base already"
        : "is merged in";
  return { commit: merged ?? base, result: result.commit, context, notice: `follows ${rootSlug}, whose result ${how}` };
}
