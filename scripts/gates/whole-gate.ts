// Whether anyone who checks the commit out gets working files.
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, posix } from "node:path";
import { submoduleUrls, type FileChange } from "../git/history.ts";
import { leftoverMarkers } from "../git/markers.ts";
import type { Repository } from "../git/repository.ts";
import type { Evidence } from "../model/schemas/state.ts";
import { listSome } from "../util/text.ts";

export async function wholeGate(
  repository: Repository,
  result: string,
  commit: string,
  files: FileChange[],
  alsoPaths: string[],
): Promise<Evidence> {
  const paths = [...new Set([...files.filter(({ added }) => added > 0).map(({ path }) => path), ...alsoPaths])];
  const marked = await leftoverMarkers(repository.git, result, commit, paths);
  const faults = marked.length > 0 ? [`conflict markers are left in: ${listSome(marked)}`] : [];
  for (const file of files.filter(({ isSubmodule }) => isSubmodule))
    faults.push(...(await submoduleFaults(repository, commit, file)));
  return { gate: "whole", name: "whole", passed: faults.length === 0, detail: faults.join("\n") };
}

async function submoduleFaults(
  repository: Repository,
  commit: string,
  { path, object }: FileChange,
): Promise<string[]> {
  const listed = (await submoduleUrls(repository.git, commit)).get(path);
  if (!listed)
    return [
      `${path} is a git repository of its own that .gitmodules does not list; delete its .git folder, run \`git rm --cached\` on it, and add its files`,
    ];
  const url = new Map(repository.config).get(`submodule.${listed.name}.url`) ?? absolute(listed.url, repository);
  const { canSupply } = await import("../git/remote.ts");
  const scratch = mkdtempSync(join(tmpdir(), "orchestrate-submodule-"));
  try {
    if (await canSupply(url, object, repository.git.at(scratch))) return [];
    return [`submodule ${path} points at ${object}, which its remote cannot supply; point it at a published commit`];
  } finally {
    rmSync(scratch, { recursive: true, force: true });
  }
}

/** A relative URL counts from the superproject's own. */
function absolute(url: string, { remote, root }: Repository): string {
  if (!/^\.\.?\//.test(url)) return url;
  const [, host = "", path = ""] = /^(\w+:\/\/[^/]*|[^/]*:)?(.*)$/.exec(remote?.url ?? root) ?? [];
  return host + posix.join(path, url);
}
