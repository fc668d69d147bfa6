import { isLockfile, isManifest, isManifestOf } from "../model/lockfiles.ts";
import { WORKSPACES } from "../model/names.ts";
import { banMatcher, pathMatcher } from "../model/path-rules.ts";
import type { Task } from "../model/schemas/plan.ts";
import { seenIn, type Gate, type GateInput, type Seen } from "./gate.ts";

/** A task may change only what its own paths allow, and those of the subplanners above it. */
export const pathsGate: Gate = {
  name: "paths",
  async inspect(input) {
    const { commit, own, commits } = input;
    const paths = own.files.map(({ path }) => path);
    const seen = await judgePaths(input, paths);
    const fork = seen.length === 0 ? null : await commits.mergeBase(own.before, commit);
    if (fork === null) return seen;
    // A merge carries an edit along to where another task has since moved the file. The task answers for the old path.
    const movedFrom = await commits.renamesBetween(fork, own.before);
    const touched = new Set((await commits.changedFiles(fork, commit)).map(({ path }) => path));
    const oldPaths = paths.map((path) => (touched.has(path) ? path : (movedFrom.get(path) ?? path)));
    return judgePaths(input, oldPaths);
  },
};

async function judgePaths(input: GateInput, changed: string[]): Promise<Seen[]> {
  const { tree, row, commit, readonly, settings, commits } = input;
  const seen: Seen[] = [];
  const report = (what: string, paths: string[]) => seen.push(...seenIn("outside-paths", what, paths));
  report("the task is read-only, but changed", readonly ? changed : []);
  report("copied from the user's checkout, and never to be committed", changed.filter(pathMatcher(settings.copy)));
  // Git would overwrite the workspace without a word when the user merges, since it is ignored.
  report("in the run's own workspace", changed.filter(pathMatcher([`${WORKSPACES}/${tree.state.rootSlug}`])));
  const manifests = changed.some(isLockfile) ? (await commits.filesIn(commit)).filter(isManifest) : [];
  for (const owner of tree.lineage(row)) {
    const { forbidden, outside } = strayPaths(owner.spec, changed, manifests);
    const whose = owner === row ? "" : ` of ${owner.name}`;
    report(`in pathsForbidden${whose}`, forbidden);
    report(`outside pathsAllowed${whose}`, outside);
  }
  return seen;
}

/** The changed paths that break a task's rules. `manifests` are those in the task's commit. */
function strayPaths(
  rules: Pick<Task, "pathsAllowed" | "pathsForbidden">,
  changed: readonly string[],
  manifests: readonly string[],
): { forbidden: string[]; outside: string[] } {
  const isForbidden = banMatcher(rules.pathsForbidden ?? []);
  const isAllowed = rules.pathsAllowed?.length ? pathMatcher(rules.pathsAllowed) : () => true;
  const goesWithManifest = (path: string) =>
    manifests.some((manifest) => isManifestOf(manifest, path) && isAllowed(manifest) && !isForbidden(manifest));
  return {
    forbidden: changed.filter(isForbidden),
    outside: changed.filter((path) => !isForbidden(path) && !isAllowed(path) && !goesWithManifest(path)),
  };
}
