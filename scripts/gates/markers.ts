import { MAX_TEXT_BYTES, type Blob } from "../git/blobs.ts";
import { seenIn, type Gate } from "./gate.ts";

/** No conflict marker of git's may be left. Stored runs know this gate and the submodules gate together as "whole". */
export const markersGate: Gate = {
  name: "whole",
  async inspect({ row, commit, result, own, commits }) {
    const files = own.files.filter(({ added }) => added > 0);
    // As a rule they have been read already, and then a task with no marker starts no program.
    const blobs = await commits.readObjects(files.map(({ object }) => object));
    const mayHold = (blob?: Blob | null) => !blob || blob.size > MAX_TEXT_BYTES || /^([<>|=])\1{6}/m.test(blob.text);
    const grown = files.filter((_file, index) => mayHold(blobs[index])).map(({ path }) => path);
    const paths = new Set([...grown, ...(row.repair?.paths ?? []), ...own.draftConflicts]);
    const marked = await commits.leftoverMarkers(result, commit, [...paths]);
    return seenIn("markers", "conflict markers are left in", marked);
  },
};
