import { isAndonRaised } from "../model/tree.ts";
import { locateRun } from "../runs/locate.ts";
import { engineOf, readRun } from "../runs/read.ts";
import { loadRun, tailJournal } from "../store/load.ts";
import { EXIT, UserError } from "../util/errors.ts";
import { shellWord } from "../util/text.ts";
import { progressLine } from "../views/progress.ts";
import { statusData, statusText } from "../views/status.ts";
import { printOutcome } from "./outcome.ts";
import { print, printJson, say } from "./output.ts";
import type { RunFlags } from "./program/run-flags.ts";

export async function wait(run: string | undefined, flags: Pick<RunFlags, "maxRuntimeSec" | "json">): Promise<void> {
  const { workspace, repository } = await locateRun((await readRun(run)).workspace.path);
  const { tree } = loadRun(workspace);
  const { state } = tree;
  const deadline = Date.now() + (flags.maxRuntimeSec ?? Infinity) * 1000;
  for await (const { events, isLive } of tailJournal(workspace, tree)) {
    for (const line of events.map((event) => progressLine(tree, event))) if (line) say(line);
    // An engine may stay up to hear a person's answer. Otherwise it is about to leave, once it has pushed and posted.
    const awaitsPerson = state.stop?.reason === "question" || state.stop?.reason === "review";
    if (state.status !== "running" && (!isLive || awaitsPerson))
      return printOutcome({ workspace, repository, tree }, flags);
    if (!isLive) {
      const resume = `Nothing is lost: carry it on with \`orchestrate resume ${shellWord(workspace.path)}\`.`;
      const next = engineOf(workspace)?.text ?? resume;
      throw new UserError(
        `The engine of ${state.rootSlug} is gone, and the run has not ended.`,
        next,
        EXIT.interrupted,
      );
    }
    if (isAndonRaised(state) && (await import("../runs/drive.ts")).isUnattended()) {
      throw new UserError(
        `Andon is raised by ${state.andon?.raisedBy}: ${state.andon?.reason}`,
        `The run goes on after \`orchestrate andon clear --workspace ${shellWord(state.rootSlug)}\`.`,
        EXIT.paused,
      );
    }
    if (Date.now() < deadline) continue;
    const facts = { workspacePath: workspace.path, isLive, hasRun: true, engine: engineOf(workspace) };
    if (flags.json) printJson(statusData(tree, facts));
    else print(`${statusText(tree, facts)}\nThe run goes on. Wait again for its answer.`);
    process.exitCode = EXIT.checkpoint;
    return;
  }
}
