// A turn's screenshots and recordings, on their way from a runner to the workspace.
import { isUtf8 } from "node:buffer";
import { existsSync, readdirSync, readFileSync, statSync } from "node:fs";
import { join, relative } from "node:path";
import type { Answer } from "../../model/schemas/turn.ts";
import { OwnFolder } from "../../process/own-folder.ts";
import type { Mask } from "../../util/secrets.ts";
import { listSome } from "../../util/text.ts";

/** They travel as one file in git, and forges refuse files from about 100 MB. */
const MAX_ARTIFACT_BYTES = 25_000_000;

/** The smallest files first, so that one recording does not push out every screenshot. Links are not followed. */
export function packArtifacts(
  logFolder: string,
  mask: Mask,
): { artifacts: Answer["artifacts"]; leftOut: string | null } {
  const folder = join(logFolder, "artifacts");
  const files = filesUnder(folder).map((path) => ({ path, size: statSync(path).size }));
  const artifacts: Answer["artifacts"] = [];
  const dropped: string[] = [];
  let room = MAX_ARTIFACT_BYTES;
  for (const { path, size } of files.sort((a, b) => a.size - b.size)) {
    room -= size;
    if (room < 0) dropped.push(relative(folder, path));
    else artifacts.push([relative(folder, path), maskedIfText(readFileSync(path), mask).toString("base64")]);
  }
  const leftOut = `artifacts past ${MAX_ARTIFACT_BYTES / 1e6} MB were dropped: ${listSome(dropped)}`;
  return { artifacts, leftOut: dropped.length > 0 ? leftOut : null };
}

const maskedIfText = (content: Buffer, mask: Mask): Buffer =>
  isUtf8(content) ? Buffer.from(mask(content.toString())) : content;

function filesUnder(folder: string): string[] {
  return (existsSync(folder) ? readdirSync(folder, { withFileTypes: true }) : []).flatMap((entry) => {
    const path = join(folder, entry.name);
    return entry.isDirectory() ? filesUnder(path) : entry.isFile() ? [path] : [];
  });
}

export function unpackArtifacts(logFolder: string, artifacts: Answer["artifacts"]): void {
  const folder = new OwnFolder(logFolder).folder("artifacts");
  for (const [name, content] of artifacts) folder.write(name, Buffer.from(content, "base64"));
}
