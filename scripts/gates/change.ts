import { isMergeTask } from "../model/names.ts";
import { evidenceOf, type Gate } from "./gate.ts";

/** A task that claims success must have changed something, unless it had a reason not to. */
export const changeGate: Gate = {
  async inspect({ row, commit, own, readonly, commits }) {
    const pass = evidenceOf("change", []);
    if (own.files.length + own.drafts.length > 0) return pass;
    const saysSo = !row.spec.pathsAllowed?.length && row.claim?.noBranch === true;
    if (readonly || saysSo || row.repair || isMergeTask(row.spec.name)) return { ...pass, detail: "no changes" };
    const fork = await commits.mergeBase(own.before, commit);
    const didWork = fork !== null && (await commits.changedFiles(fork, commit)).length > 0;
    if (didWork) return { ...pass, detail: "no changes: the result already has the same ones" };
    return evidenceOf("change", ["the branch has no changes"]);
  },
};
