export const ROOT = "_root";

/** The verifier that holds the root's result to the user's words. It is in no plan. */
export const AUDIT = "_audit";

/** The folder, at the top of a repository, that holds a workspace for each run. */
export const WORKSPACES = ".orchestrate";

export const taskId = (scope: string, name: string): string => (scope === ROOT ? name : `${scope}.${name}`);

/** Also names the engine's own branches, such as `_state`. */
export const branchOf = (slug: string, id: string): string => `orch/${slug}/${id === ROOT ? "_result" : id}`;

export const shipBranchOf = (slug: string): string => branchOf(slug, "_ship");

/** Levels of subplanners down to and including this scope. */
export const depthOf = (scope: string): number => (scope === ROOT ? 0 : scope.split(".").length);

export const isMergeTask = (name: string): boolean => name.startsWith("merge-");

/** The task of `names` that a `startingRef` means, by its name or by its branch. */
export function taskNamedBy(ref: string, slug: string, scope: string, has: (name: string) => boolean): string | null {
  const branch = ref.replace(/^(refs\/heads\/|(refs\/remotes\/)?origin\/)/, "");
  const prefix = `orch/${slug}/`;
  if (!branch.startsWith(prefix)) return has(ref) ? ref : null;
  const id = branch.slice(prefix.length);
  const name = id.startsWith(`${scope}.`) ? id.slice(scope.length + 1) : id;
  // Plans for Cursor's plugin expect a task called merge-<slice> on the branch <slice>.
  return [name, `merge-${name}`].find(has) ?? null;
}
