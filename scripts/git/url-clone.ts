// A repository that is given by its address. The clone is ours, and holds no credentials.
import { existsSync } from "node:fs";
import { dirname } from "node:path";
import { unescape } from "node:querystring";
import pRetry from "p-retry";
import { OwnFolder } from "../process/own-folder.ts";
import { errorMessage, UserError } from "../util/errors.ts";
import type { Env } from "../util/secrets.ts";
import { withoutCredentials } from "./address.ts";
import { configVariables } from "./credentials.ts";
import { Git } from "./git.ts";
import { complaintIn, remoteGit } from "./remote.ts";
import { openRepository, type Repository } from "./repository.ts";

/** Makes the clone at `folder`, or brings it up to date. */
export async function cloneAt(address: string, folder: string, given: Env): Promise<Repository> {
  const url = withoutCredentials(address).replace(/(?<=^https?:[^?#]*)[?#].*/i, "");
  const env = { ...given, ...credentialsIn(address, given) };
  const git = new Git({ folder, env });
  try {
    await (existsSync(folder) ? refresh(url, git) : create(url, git));
  } catch (error) {
    throw new UserError(
      `${url} could not be cloned: ${complaintIn(errorMessage(error))}`,
      "Check the address, and that `git clone` works for it without a prompt.",
    );
  }
  return openRepository(folder, env);
}

async function create(url: string, git: Git): Promise<void> {
  const { folder } = git;
  const parent = new OwnFolder(dirname(folder));
  parent.makeFolder();
  // Made aside and moved into place, so that neither a crash nor a second command meets half a clone.
  await OwnFolder.temporary(async (scratch) => {
    const args = ["clone", "--progress", "--origin=origin", "--", url, "clone"];
    await pRetry(() => remoteGit(git.at(scratch.path)).raw(args), { retries: 1 });
    if (!existsSync(folder)) scratch.move("clone", parent, folder);
  }, `${folder}.`);
}

async function refresh(url: string, git: Git): Promise<void> {
  await git.run(["remote", "set-url", "--", "origin", url]);
  await remoteGit(git).raw(["fetch", "--progress", "--prune", "origin"]);
  // If someone has worked in this clone, their work stays and the run starts from it, as in any checkout.
  await git.run(["merge", "--ff-only", "@{upstream}"], { allow: [1, 128] });
}

/** Credentials in an address reach git through its environment, and so are never stored. */
function credentialsIn(address: string, env: Env): Env {
  const url = /^https?:/i.test(address) && URL.canParse(address) ? new URL(address) : null;
  if (!url?.username && !url?.password) return {};
  const key = `credential.${url.origin}.helper`;
  const answer =
    'printf "username=%s\\npassword=%s\\n" "$ORCHESTRATE_GIT_USER$ORCHESTRATE_GIT_USER_TOKEN" "$ORCHESTRATE_GIT_PASSWORD"';
  return {
    // A name with no password is a token. The variables are named so that secrets are masked and kept from checks.
    ORCHESTRATE_GIT_USER_TOKEN: url.password ? "" : unescape(url.username),
    ORCHESTRATE_GIT_USER: url.password ? unescape(url.username) : "",
    ORCHESTRATE_GIT_PASSWORD: unescape(url.password),
    // The empty value switches off the user's own helpers for this host, which would store what they are shown.
    ...configVariables(env, [
      [key, ""],
      [key, `!f() { ${answer}; }; f`],
    ]),
  };
}
