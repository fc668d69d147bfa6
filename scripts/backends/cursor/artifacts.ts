// What an agent has recorded. Cursor uploads it in the background, so a file may be listed only after its run has ended.
import { join, posix } from "node:path";
import { OwnFolder } from "../../process/own-folder.ts";
import { readJson } from "../../store/files.ts";
import type { Workspace } from "../../store/workspace.ts";
import { errorMessage } from "../../util/errors.ts";
import { listSome } from "../../util/text.ts";
import { pause } from "./calls.ts";
import type { Service } from "./service.ts";

const MAX_FILES = 200;
const MAX_BYTES = 200_000_000;
/** With the waits between them doubling, these take 15 s. */
const MORE_LOOKS = 4;
const NAMED = /\/opt\/cursor\/artifacts\/[\w./-]+\.\w+/g;
/** In a turn's folder: the versions of files that the turn has dealt with, since Cursor lists those of all an agent's runs. */
const SEEN_FILE = "artifacts-seen.json";

/** For each version, the bytes that were saved, or null if it did not fit. */
type Seen = Record<string, number | null>;

export interface Saving {
  agentId: string;
  task: string;
  /** The number of the turn that gets the files. */
  turn: number;
  /** The agent's final message. Files that it names are waited for, until `signal`. */
  message?: string | undefined;
  signal?: AbortSignal;
}

/** Resolved from a root of its own, so that no name can lead out of the folder. */
const inFolder = (path: string) =>
  join(".", posix.resolve("/", path.replaceAll("\\", "/")).replace(/^(\/opt\/cursor)?\/artifacts\//, ""));

/** Saves what no turn has saved yet. Returns a word on what was left behind, which never fails a turn. */
export async function saveArtifacts(
  { service, workspace }: { service: Service; workspace: Workspace },
  saving: Saving,
): Promise<string | null> {
  const { agentId, task, turn } = saving;
  const seenIn = (number: number) => readJson<Seen>(join(workspace.turnFolder(task, number), SEEN_FILE)) ?? {};
  const log = new OwnFolder(workspace.turnFolder(task, turn));
  const left: string[] = [];
  try {
    const listed = await listOnceComplete(service, saving);
    if (listed.length === 0) return null;
    const known = new Set(Array.from({ length: turn }, (_, index) => Object.keys(seenIn(index + 1))).flat());
    const seen = seenIn(turn);
    for (const { path, sizeBytes, updatedAt } of listed) {
      const version = `${agentId} ${updatedAt} ${path}`;
      if (known.has(version)) continue;
      const sizes = Object.values(seen).filter((bytes) => bytes !== null);
      const fits = sizes.length < MAX_FILES && sizes.reduce((sum, bytes) => sum + bytes, sizeBytes) <= MAX_BYTES;
      if (fits) log.folder("artifacts").write(inFolder(path), await service.download(agentId, path));
      else left.push(path);
      seen[version] = fits ? sizeBytes : null;
      log.write(SEEN_FILE, JSON.stringify(seen));
    }
  } catch (error) {
    return `some artifacts could not be downloaded: ${errorMessage(error)}`;
  }
  if (left.length === 0) return null;
  return `a turn keeps ${MAX_FILES} artifacts and ${MAX_BYTES / 1e6} MB, so these stay with Cursor: ${listSome(left, 5)}`;
}

async function listOnceComplete(service: Service, { agentId, message = "", signal }: Saving) {
  const named = (message.match(NAMED) ?? []).map(inFolder);
  for (let looks = 0; ; looks++) {
    const listed = await service.listArtifacts(agentId);
    const paths = new Set(listed.map(({ path }) => inFolder(path)));
    if (looks === MORE_LOOKS || signal?.aborted || named.every((path) => paths.has(path))) return listed;
    await pause(service.growingMs(looks), signal);
  }
}
