/** The name that the remote would have for a run's base, which may be given as `main`, `origin/main` or a full ref. */
export function baseBranchOn(remote: string | undefined, ref: string): string {
  const name = ref.replace(/^refs\/(heads|remotes)\//, "");
  return remote && name.startsWith(`${remote}/`) ? name.slice(remote.length + 1) : name;
}
