import type { Gate, Seen } from "./gate.ts";

/** Anyone who checks the commit out must be able to fetch the submodules that it changed. */
export const submodulesGate: Gate = {
  name: "whole",
  async inspect({ commit, own, commits }) {
    const seen: Seen[] = [];
    for (const { path, object } of own.files.filter(({ isSubmodule }) => isSubmodule)) {
      const url = await commits.submoduleUrl(commit, path);
      const report = (detail: string) => seen.push({ kind: "submodule", files: [path], detail });
      if (url === null) {
        report(
          `${path} is a git repository of its own that .gitmodules does not list; delete its .git folder, run \`git rm --cached\` on it, and add its files`,
        );
      } else if (!(await commits.canSupply(url, object))) {
        report(`submodule ${path} points at ${object}, which its remote cannot supply; point it at a published commit`);
      }
    }
    return seen;
  },
};
