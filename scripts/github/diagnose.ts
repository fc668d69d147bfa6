// What `doctor` says about GitHub.
import type { Remote } from "../git/remote-address.ts";
import { errorMessage } from "../util/errors.ts";
import type { Env } from "../util/secrets.ts";
import { oneLine } from "../util/text.ts";
import { projectOf } from "./project.ts";
import { githubToken, TOKEN_CURE } from "./token.ts";

/** Whether a pull request could be opened. Null if the remote is no GitHub repository. */
export async function diagnoseGitHub(
  remote: Remote | null,
  keys: Env,
): Promise<{ ok: boolean; text: string; cure?: string } | null> {
  const project = remote && projectOf(remote.address, keys);
  if (!project) return null;
  const { owner, repo } = project;
  const login = await githubToken(project, keys);
  if (!login)
    return { ok: false, text: "no token, so --pr gives only a link, and `follow` cannot work", cure: TOKEN_CURE };

  const { connect, isOutage } = await import("./client.ts");
  const token = `the token from ${login.source}`;
  const cure = "Use a token that may write to the repository's pull requests.";
  try {
    const { permissions } = (await connect(project, login.token, keys).rest.repos.get({ owner, repo })).data;
    // The token of an app or a workflow is told nothing of its rights.
    if (permissions?.pull && !permissions.push)
      return { ok: false, text: `${token} may only read ${owner}/${repo}`, cure };
    return { ok: true, text: `${token} reaches ${owner}/${repo}` };
  } catch (error) {
    const text = `${token} does not reach ${owner}/${repo}: ${oneLine(errorMessage(error))}`;
    return { ok: false, text, cure: isOutage(error) ? "Check the network, and GITHUB_API_URL if it is set." : cure };
  }
}
