// All the gates on one task's commit. Those that only read git come first, since checks can take minutes.
import { createHash } from "node:crypto";
import { lineCounts } from "../git/history.ts";
import { isMergeTask } from "../model/names.ts";
import { draftsFor } from "../model/schedule.ts";
import type { Changes, TaskState } from "../model/schemas/state.ts";
import { must } from "../util/errors.ts";
import { changeGate } from "./change.ts";
import { checksGate } from "./checks.ts";
import { contentGate } from "./content.ts";
import { failedWorkIn } from "./failed-work.ts";
import type { Gate, GateInput, GateStep, Seen } from "./gate.ts";
import { markersGate } from "./markers.ts";
import { measurementsGate } from "./measurements.ts";
import { mergeGate } from "./merge.ts";
import { ownChanges, repairChanges } from "./own-changes.ts";
import { pathsGate } from "./paths.ts";
import { editedTests } from "./standard.ts";
import { submodulesGate } from "./submodules.ts";

const GATES: Gate[] = [
  mergeGate,
  pathsGate,
  changeGate,
  markersGate,
  submodulesGate,
  contentGate,
  checksGate,
  measurementsGate,
];

const MAX_PATCH_BYTES = 2_000_000;

/** What the gates that read git see in a commit that is meant for `acceptedCommit`, by the gate's name. */
export async function inspect(
  task: Omit<GateInput, "result" | "own">,
  acceptedCommit: string,
): Promise<{ seen: Map<Gate["name"], Seen[]>; changes: Changes; patch: string }> {
  const { tree, row, readonly, commits, commit } = task;
  // A read-only task never lands, so it may study any branch, and answers only for what it did there.
  const studied = readonly && row.spec.startingRef ? row.startingCommit : null;
  const result = studied ?? acceptedCommit;
  const drafts = studied
    ? []
    : draftsFor(tree, row).map((draft) => ({ name: draft.name, commit: must(draft.commit, "commit") }));
  const own = row.merge
    ? await repairChanges(commits, result, commit, row.merge.commit)
    : await ownChanges(commits, result, commit, drafts);
  const paths = own.files.map(({ path }) => path);
  // Being started on a draft is not yet building on it.
  const builds = !readonly && (paths.length > 0 || commit !== row.startingCommit || isMergeTask(row.spec.name));
  if (!builds) own.drafts = [];

  const [patch, ...found] = await Promise.all([
    paths.length > 0 ? commits.patchBetween(own.before, own.merged, MAX_PATCH_BYTES) : "",
    ...GATES.map(async (gate) => gate.inspect?.({ ...task, result, own })),
  ]);
  const seen = new Map<Gate["name"], Seen[]>();
  for (const [index, { name }] of GATES.entries())
    if (found[index]) seen.set(name, [...(seen.get(name) ?? []), ...found[index]]);

  const size = { files: paths.length, ...lineCounts(own.files), paths: paths.slice(0, 50) };
  const digest = createHash("sha256")
    .update(own.files.map(({ path, object }) => `${object} ${path}\0`).join(""))
    .digest("hex");
  const holdsFailed = await failedWorkIn({ ...task, result, own });
  const edited = row.merge ? [] : await editedTests(commits, own.files);
  // The commit that joins the drafts is on no branch, and will be gone by the end.
  const from = own.drafts.length > 0 ? must(row.startingCommit, "starting commit") : result;
  const changes = { ...size, digest, drafts: own.drafts, holdsFailed };
  return { seen, patch, changes: edited.length > 0 ? { ...changes, editedTests: { from, paths: edited } } : changes };
}

export const stepsOf = (row: TaskState): GateStep[] => GATES.flatMap((gate) => gate.steps?.({ row }) ?? []);
