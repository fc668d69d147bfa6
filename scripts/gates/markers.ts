import { seenIn, type Gate } from "./gate.ts";

/** No conflict marker of git's may be left. Stored runs know this gate and the submodules gate together as "whole". */
export const markersGate: Gate = {
  name: "whole",
  async inspect({ row, commit, result, own, commits }) {
    const grown = own.files.filter(({ added }) => added > 0).map(({ path }) => path);
    const paths = new Set([...grown, ...(row.repair?.paths ?? []), ...own.draftConflicts]);
    const marked = await commits.leftoverMarkers(result, commit, [...paths]);
    return seenIn("markers", "conflict markers are left in", marked);
  },
};
