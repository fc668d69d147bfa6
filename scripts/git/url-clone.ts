// A repository that is given by its address. The clone is ours, and holds no credentials.
import { existsSync, mkdirSync, mkdtempSync, renameSync, rmSync } from "node:fs";
import { dirname, join } from "node:path";
import { unescape } from "node:querystring";
import { errorMessage, UserError } from "../util/errors.ts";
import { extendGitEnvironment, Git } from "./git.ts";
import { cloneRemote, complaintIn, remoteGit, withoutCredentials } from "./remote.ts";

/** Makes the clone at `folder`, or brings it up to date. */
export async function cloneAt(address: string, folder: string): Promise<void> {
  const url = withoutCredentials(address).replace(/(?<=^https?:[^?#]*)[?#].*/i, "");
  lendCredentials(address);
  try {
    await (existsSync(folder) ? refresh(url, folder) : create(url, folder));
  } catch (error) {
    throw new UserError(
      `${url} could not be cloned: ${complaintIn(errorMessage(error))}`,
      "Check the address, and that `git clone` works for it without a prompt.",
    );
  }
}

async function create(url: string, folder: string): Promise<void> {
  mkdirSync(dirname(folder), { recursive: true });
  // Made aside and moved into place, so that neither a crash nor a second command meets half a clone.
  const scratch = mkdtempSync(`${folder}.`);
  try {
    await cloneRemote(url, join(scratch, "clone"), scratch);
    if (!existsSync(folder)) renameSync(join(scratch, "clone"), folder);
  } finally {
    rmSync(scratch, { recursive: true, force: true });
  }
}

async function refresh(url: string, folder: string): Promise<void> {
  const git = new Git(folder);
  await git.run(["remote", "set-url", "--", "origin", url]);
  await remoteGit(folder).raw(["fetch", "--progress", "--prune", "origin"]);
  // If someone has worked in this clone, their work stays and the run starts from it, as in any checkout.
  await git.run(["merge", "--ff-only", "@{upstream}"], { allow: [1, 128] });
}

/** Credentials in an address reach git through the environment of this process and of the engine that it starts. */
function lendCredentials(address: string): void {
  const url = /^https?:/i.test(address) && URL.canParse(address) ? new URL(address) : null;
  if (!url?.username && !url?.password) return;
  const first = Number(process.env.GIT_CONFIG_COUNT) || 0;
  const key = `credential.${url.origin}.helper`;
  const answer =
    'printf "username=%s\\npassword=%s\\n" "$ORCHESTRATE_GIT_USER$ORCHESTRATE_GIT_USER_TOKEN" "$ORCHESTRATE_GIT_PASSWORD"';
  const variables = {
    // A name with no password is a token. The variables are named so that secrets are masked and kept from checks.
    ORCHESTRATE_GIT_USER_TOKEN: url.password ? "" : unescape(url.username),
    ORCHESTRATE_GIT_USER: url.password ? unescape(url.username) : "",
    ORCHESTRATE_GIT_PASSWORD: unescape(url.password),
    GIT_CONFIG_COUNT: String(first + 2),
    // The empty value switches off the user's own helpers for this host, which would store what they are shown.
    [`GIT_CONFIG_KEY_${first}`]: key,
    [`GIT_CONFIG_VALUE_${first}`]: "",
    [`GIT_CONFIG_KEY_${first + 1}`]: key,
    [`GIT_CONFIG_VALUE_${first + 1}`]: `!f() { ${answer}; }; f`,
  };
  extendGitEnvironment(variables);
}
