// What other machines and services call this checkout's remote. Its address here may be a short form that only this
// machine's git and ssh know.
import { resolve } from "node:path";
import { runCommandSync } from "../process/command.ts";
import { withoutGitLocation, type Env } from "../util/secrets.ts";
import { shellWord } from "../util/text.ts";
import { asUrl, isAddress, webAddress } from "./address.ts";

export interface Remote {
  name: string;
  /** As git's config has it, which may be with a password, or in a short form. */
  url: string;
  /** As other machines and services name it. Found on first use. */
  readonly address: string;
}

interface Checkout {
  root: string;
  config: [string, string][];
  env: Env;
}

const PUBLIC_FORGE =
  /^((alt|vs-)?ssh\.)?(git(hub|lab)\.com|bitbucket\.org|codeberg\.org|(dev\.azure|visualstudio)\.com)$/;

export function remoteOf(checkout: Checkout, { name, url }: Pick<Remote, "name" | "url">): Remote {
  let address: string | undefined;
  return {
    name,
    url,
    get address() {
      return (address ??= addressOf(checkout, this));
    },
  };
}

/** A web address with no credentials, or else a path. It may start git and ssh, and neither connects to anything. */
function addressOf(checkout: Checkout, remote: Remote): string {
  const override = new Map(checkout.config).get("orchestrate.repourl")?.trim();
  if (override) return webAddress(override);
  // Where the host has its full name already, `insteadOf` leads to a mirror or picks an account.
  const text = asUrl(remote.url)?.hostname.includes(".") ? remote.url : expanded(checkout, remote);
  if (!isAddress(text)) return resolve(checkout.root, text);
  const url = asUrl(text);
  if (!url?.protocol.includes("ssh")) return webAddress(text);
  url.hostname = publicHost(url.hostname, sshHostOf(checkout, url.hostname));
  return webAddress(url.href);
}

/** Ssh may also lead a real name to a tunnel or an inner address, which is of no use elsewhere. */
function publicHost(written: string, resolved: string | undefined): string {
  if (!resolved) return written;
  return !written.includes(".") || written.includes(resolved) || PUBLIC_FORGE.test(resolved) ? resolved : written;
}

function expanded({ root, env }: Checkout, { name, url }: Remote): string {
  const { code, stdout } = runCommandSync(
    "git",
    ["-C", root, "remote", "get-url", "--", name],
    withoutGitLocation(env),
  );
  return code === 0 ? stdout.replace(/\n$/, "") : url;
}

/** Asks the ssh that git would use, from where git would start it. */
function sshHostOf({ root, config, env }: Checkout, host: string): string | undefined {
  const ssh = env.GIT_SSH_COMMAND || new Map(config).get("core.sshcommand") || shellWord(env.GIT_SSH || "ssh");
  const line = `cd "$1" && ${ssh} -G -- "$2"`;
  return /^hostname (\S+)$/m.exec(runCommandSync("/bin/sh", ["-c", line, "sh", root, host], env).stdout)?.[1];
}
