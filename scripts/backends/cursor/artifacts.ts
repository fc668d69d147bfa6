import { join, posix } from "node:path";
import type { Run } from "@cursor/sdk";
import type { OwnFolder } from "../../process/own-folder.ts";
import { errorMessage } from "../../util/errors.ts";
import { listSome } from "../../util/text.ts";
import type { Service } from "./service.ts";

const MAX_FILES = 200;
const MAX_BYTES = 200_000_000;

/** Saves what the agent recorded during `run`. Returns a word on what was left behind, which never fails a turn. */
export async function saveArtifacts(service: Service, run: Run, folder: OwnFolder): Promise<string | null> {
  const left: string[] = [];
  let bytes = 0;
  try {
    // The list covers all of the agent's runs.
    const all = await service.listArtifacts(run.agentId);
    const fresh = all.filter(({ updatedAt }) => !(Date.parse(updatedAt) < (run.createdAt ?? 0)));
    for (const [index, { path, sizeBytes }] of fresh.entries()) {
      if (index >= MAX_FILES || bytes + sizeBytes > MAX_BYTES) {
        left.push(path);
        continue;
      }
      bytes += sizeBytes;
      // Resolved from a root of its own, so that no name can lead out of the folder.
      const inside = posix.resolve("/", path.replaceAll("\\", "/")).replace(/^(\/opt\/cursor)?\/artifacts\//, "");
      folder.write(join(".", inside), await service.download(run.agentId, path));
    }
  } catch (error) {
    return `some artifacts could not be downloaded: ${errorMessage(error)}`;
  }
  if (left.length === 0) return null;
  return `a turn keeps ${MAX_FILES} artifacts and ${MAX_BYTES / 1e6} MB, so these stay with Cursor: ${listSome(left, 5)}`;
}
