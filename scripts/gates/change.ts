import { isMergeTask } from "../model/names.ts";
import type { Gate } from "./gate.ts";

/** A task that claims success must have changed something, unless it had a reason not to. */
export const changeGate: Gate = {
  name: "change",
  async inspect({ row, commit, own, readonly, commits }) {
    if (own.files.length + own.drafts.length > 0) return [];
    const saysSo = !row.spec.pathsAllowed?.length && row.claim?.noBranch === true;
    if (readonly || saysSo || row.repair || isMergeTask(row.spec.name))
      return [{ kind: "needs-no-change", files: [], detail: "no changes" }];
    const fork = await commits.mergeBase(own.before, commit);
    const didWork = fork !== null && (await commits.changedFiles(fork, commit)).length > 0;
    if (didWork)
      return [{ kind: "needs-no-change", files: [], detail: "no changes: the result already has the same ones" }];
    return [{ kind: "no-change", files: [], detail: "the branch has no changes" }];
  },
};
