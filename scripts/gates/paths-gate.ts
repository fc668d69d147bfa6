import type { Git } from "../git/git.ts";
import { changedFiles, filesIn, mergeBase, renamesBetween } from "../git/history.ts";
import { isLockfile, isManifest, pathMatcher, strayPaths } from "../model/paths.ts";
import type { Evidence, Row } from "../model/schemas/state.ts";
import { listSome } from "../model/text.ts";

export interface PathRules {
  /** The task and the subplanners above it, whose paths bind it too. */
  lineage: readonly Row[];
  readonly: boolean;
  /** The `copy` files, which often hold secrets. */
  copy: readonly string[];
  /** The run's own folder. Git would overwrite it without a word when the user merges, since it is ignored. */
  workspace: string;
}

export async function pathsGate(
  git: Git,
  commit: string,
  own: { paths: string[]; baseline: string },
  rules: PathRules,
): Promise<Evidence> {
  const evidence = await judgePaths(git, commit, own.paths, rules);
  const fork = evidence.passed ? null : await mergeBase(git, own.baseline, commit);
  if (fork === null) return evidence;
  // A merge carries an edit along to where another task has since moved the file. The task answers for the old path.
  const movedFrom = await renamesBetween(git, fork, own.baseline);
  const touched = new Set((await changedFiles(git, fork, commit)).map(({ path }) => path));
  return judgePaths(
    git,
    commit,
    own.paths.map((path) => (touched.has(path) ? path : (movedFrom.get(path) ?? path))),
    rules,
  );
}

async function judgePaths(git: Git, commit: string, changed: string[], rules: PathRules): Promise<Evidence> {
  const faults: string[] = [];
  const report = (what: string, paths: string[]) => paths.length > 0 && faults.push(`${what}: ${listSome(paths, 40)}`);
  report("the task is read-only, but changed", rules.readonly ? changed : []);
  report("copied from the user's checkout, and never to be committed", changed.filter(pathMatcher(rules.copy)));
  report("in the run's own workspace", changed.filter(pathMatcher([rules.workspace])));
  const manifests = changed.some(isLockfile) ? (await filesIn(git, commit)).filter(isManifest) : [];
  for (const row of rules.lineage) {
    const { forbidden, outside } = strayPaths(row.spec, changed, manifests);
    const whose = row === rules.lineage.at(-1) ? "" : ` of ${row.name}`;
    report(`in pathsForbidden${whose}`, forbidden);
    report(`outside pathsAllowed${whose}`, outside);
  }
  return { gate: "paths", name: "paths", passed: faults.length === 0, detail: faults.join("\n") };
}
