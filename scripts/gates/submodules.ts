import { evidenceOf, type Gate } from "./gate.ts";

/** Anyone who checks the commit out must be able to fetch the submodules that it changed. */
export const submodulesGate: Gate = {
  async inspect({ commit, own, commits }) {
    const faults: string[] = [];
    for (const { path, object } of own.files.filter(({ isSubmodule }) => isSubmodule)) {
      const url = await commits.submoduleUrl(commit, path);
      if (url === null) {
        faults.push(
          `${path} is a git repository of its own that .gitmodules does not list; delete its .git folder, run \`git rm --cached\` on it, and add its files`,
        );
      } else if (!(await commits.canSupply(url, object))) {
        faults.push(
          `submodule ${path} points at ${object}, which its remote cannot supply; point it at a published commit`,
        );
      }
    }
    return evidenceOf("whole", faults);
  },
};
