// A git remote's address, in its several forms.
import { posix } from "node:path";

const SCP_FORM = /^(?:[^@/\s]+@)?([^:/\s]{2,}):(?!\/\/)(.+)$/;
const AZURE_SSH = /^(?:ssh\.dev\.azure|vs-ssh\.visualstudio)\.com\/v3\/([^/]+\/[^/]+)\/([^/]+)$/i;

/** `text` with the user name and password taken out of every web address in it. A token often stands in for the name. */
export const withoutCredentials = (text: string): string => text.replace(/(?<=\bhttps?:\/\/)[^\s/]*@/gi, "");

export const isAddress = (text: string): boolean => /^[a-z+]+:\/\//i.test(text) || SCP_FORM.test(text);

/** Null for a path. */
export function asUrl(remote: string): URL | null {
  const text = remote.replace(SCP_FORM, "ssh://$1/$2");
  return URL.canParse(text) ? new URL(text) : null;
}

/** SSH becomes HTTPS, and credentials, a query and `.git` are dropped. A path or a file URL stays as it is. */
export function webAddress(remote: string): string {
  const url = asUrl(remote);
  if (!url || url.protocol === "file:") return remote;
  const path = url.pathname.replace(/^\/+/, "/").replace(/\/+$/, "");
  // Only a forge is sure to answer without the suffix, and none of those speaks plain HTTP.
  if (url.protocol === "http:") return url.origin + path;
  const [, project, name] = AZURE_SSH.exec(url.hostname + path) ?? [];
  if (name) return `https://dev.azure.com/${project}/_git/${name}`;
  // github.com-work and the like are aliases in ~/.ssh/config, for a second account.
  const sshHost = url.hostname.replace(/^(alt)?ssh\./, "").replace(/(?<=^git(hub|lab)\.com)-[\w-]+$/, "");
  const host = url.protocol === "https:" ? url.host : sshHost;
  return `https://${host.toLowerCase()}${path.replace(/\.git$/, "")}`;
}

/** A relative URL counts from the superproject's own. */
export function submoduleAddress(url: string, superproject: string): string {
  if (!/^\.\.?\//.test(url)) return url;
  const [, host = "", path = ""] = /^(\w+:\/\/[^/]*|[^/]*:)?(.*)$/.exec(superproject) ?? [];
  return host + posix.join(path, url);
}

/** The same for every address of one repository, SSH or HTTPS. */
export const coreOf = (address: string): string =>
  webAddress(address)
    .replace(/^\w+:\/\/|(\.git)?\/*$/g, "")
    .toLowerCase();

export const isSameRepository = (a: string, b: string): boolean => coreOf(a) === coreOf(b);
