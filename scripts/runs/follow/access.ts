// What following needs of GitHub, so that a run can be refused before it has spent anything.
import type { Repository } from "../../git/repository.ts";
import { projectOf, type Project } from "../../github/project.ts";
import { githubToken, TOKEN_CURE } from "../../github/token.ts";
import { keysFor } from "../../store/settings.ts";
import { UserError } from "../../util/errors.ts";
import type { Env } from "../../util/secrets.ts";

export async function requireGitHub(repository: Repository): Promise<{ project: Project; token: string; keys: Env }> {
  const keys = keysFor(repository);
  const project = projectOf(repository.remote?.address ?? "", keys);
  if (!project) {
    const cause = `Only a pull request on GitHub can be followed, and ${repository.root} has no remote there.`;
    throw new UserError(cause, "For GitHub Enterprise, set GITHUB_API_URL.");
  }
  const access = await githubToken(project, keys);
  if (!access) throw new UserError("Following a pull request needs a token for GitHub.", TOKEN_CURE);
  return { project, token: access.token, keys };
}
