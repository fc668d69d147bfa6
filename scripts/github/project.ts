// Which GitHub repository a git remote is.
import type { Env } from "../util/secrets.ts";

export interface Project {
  owner: string;
  repo: string;
  apiUrl: string;
  /** The repository's page. */
  webUrl: string;
}

/** Null unless the remote is on github.com, or GITHUB_API_URL says that it is on another GitHub. */
export function projectOf(remoteUrl: string, env: Env): Project | null {
  const [, scheme, authority, path = remoteUrl] =
    /^(\w[\w+]*):\/\/(?:[^/]*@)?([^/]*)\/(.*)$/.exec(remoteUrl) ??
    /^()(?:[^/@]*@)?([^/:]+):(.*)$/.exec(remoteUrl) ??
    [];
  const isWeb = scheme === "http" || scheme === "https";
  const host = (isWeb ? authority : authority?.replace(/:\d+$/, ""))?.toLowerCase();
  // github.com-work and the like are aliases in ~/.ssh/config, for a second account.
  const isPublic = (isWeb ? /^(www\.)?github\.com$/ : /^(ssh\.)?github\.com(-[\w-]+)?$/).test(host ?? "");
  if (!isPublic && !env.GITHUB_API_URL) return null;

  const name = host ? path : (env.GITHUB_REPOSITORY ?? path);
  const [, owner, repo] = /([\w.-]+)\/([\w.-]+?)(?:\.git)?\/?$/.exec(name) ?? [];
  if (!owner || !repo) return null;
  const site = host && !isPublic ? `${isWeb ? scheme : "https"}://${host}` : "https://github.com";
  const apiUrl = (env.GITHUB_API_URL || "https://api.github.com").replace(/\/+$/, "");
  return { owner, repo, apiUrl, webUrl: `${site}/${owner}/${repo}` };
}

/** With no `base`, GitHub takes the default branch. */
export function compareUrl({ webUrl }: Project, base: string | null, head: string): string {
  const inPath = (branch: string) => branch.split("/").map(encodeURIComponent).join("/");
  return `${webUrl}/compare/${base ? `${inPath(base)}...` : ""}${inPath(head)}?expand=1`;
}
