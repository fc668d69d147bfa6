// Steps of a checkout that may need what only the engine's credentials can fetch. Each is tried without them first.
import { existsSync } from "node:fs";
import type { OwnFolder } from "../process/own-folder.ts";
import { errorMessage, GitError } from "../util/errors.ts";
import type { CloneTemplate } from "./clone-template.ts";
import { configVariables } from "./credentials.ts";
import type { Git } from "./git.ts";
import type { Repository } from "./repository.ts";

export async function withLfsObjects(
  repository: Repository,
  commit: string,
  step: () => Promise<unknown>,
): Promise<void> {
  try {
    await step();
  } catch (error) {
    const { remote } = repository;
    if (!(error instanceof GitError) || !remote || !/\blfs\b/i.test(error.message)) throw error;
    await (await import("./lfs.ts")).downloadLfsObjects(repository, remote.name, commit).catch((cause: unknown) => {
      throw new GitError(
        `${error.message}\nNor could \`git lfs fetch\` get it in ${repository.root}: ${errorMessage(cause)}`,
      );
    });
    await step();
  }
}

/** `gitDir` is the clone's, newly written. Nothing else may be running in the clone. */
export async function withSubmodules(
  template: CloneTemplate,
  { commit, git, gitDir }: { commit: string; git: Git; gitDir: OwnFolder },
  step: (git: Git) => Promise<void>,
): Promise<void> {
  const given = (config: [string, string][]) => git.with({ env: { ...git.env, ...configVariables(git.env, config) } });
  if (!template.needsMirrors || existsSync(gitDir.folder("modules").path)) {
    try {
      // Borrowing the checkout's objects fails where git may not open its `.git`, so the second try does without.
      return await step(given([["submodule.alternateLocation", "superproject"]]).with({ hasFallback: true }));
    } catch (error) {
      if (!(error instanceof GitError)) throw error;
    }
  }
  const mirrors = gitDir.folder("mirrors");
  try {
    const { mirrorSubmodules } = await import("./private-submodules.ts");
    await step(given(await mirrorSubmodules(template.repository, commit, mirrors)));
    template.needsMirrors = true;
  } finally {
    await mirrors.removeTree();
  }
}
