import { readRun } from "../../runs/read.ts";
import { maskFor, readSavedSettings } from "../../store/settings.ts";
import { checkoutRoot } from "../../store/workspace.ts";
import { RunSource } from "../../views/run-source.ts";

/** Opens a run for a view. It needs neither git nor a key, and writes nothing. */
export async function openSource(run: string | undefined): Promise<RunSource> {
  const { workspace, tree } = await readRun(run);
  const settings = readSavedSettings(workspace);
  return new RunSource({ workspace, tree, mask: maskFor(settings?.repo ?? checkoutRoot(workspace.path), settings) });
}
