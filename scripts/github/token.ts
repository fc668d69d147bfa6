// The user's token for GitHub. It goes to the API's host and nowhere else: no agent, check or journal gets it.
import { runCommand } from "../process/command.ts";
import type { Env } from "../util/secrets.ts";
import type { Project } from "./project.ts";

export const TOKEN_CURE = "Set GITHUB_TOKEN, or sign in with `gh auth login`.";

const GH_WITHIN_MS = 10_000;

/** From a variable, or else the login that the `gh` program has for that host. */
export async function githubToken({ apiUrl }: Project, keys: Env): Promise<{ token: string; source: string } | null> {
  for (const source of ["GITHUB_TOKEN", "GH_TOKEN"]) {
    const token = keys[source]?.trim();
    if (token) return { token, source };
  }
  if (!URL.canParse(apiUrl)) return null;
  const host = new URL(apiUrl).host.replace(/^api\.(?=github\.com$|.+\.ghe\.com$)/, "");
  const asked = runCommand("gh", ["auth", "token", `--hostname=${host}`], { env: keys, deadlineMs: GH_WITHIN_MS });
  const answer = await asked.catch(() => null);
  const token = answer?.code === 0 ? answer.stdout.trim() : "";
  return /^\S+$/.test(token) ? { token, source: "gh auth token" } : null;
}
