// Decides whether a repository's clones get a sandbox, and tells it where that repository's things are.
import { existsSync, readdirSync } from "node:fs";
import { isAbsolute, join, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { checkoutsOf, findEnvFiles } from "../git/env-files.ts";
import type { Repository } from "../git/repository.ts";
import { WORKSPACES } from "../model/names.ts";
import type { Settings } from "../model/settings.ts";
import type { Mechanism } from "../process/sandbox/mechanism.ts";
import { secretsOfOtherProjects, watchEnvFiles } from "../process/sandbox/other-projects.ts";
import type { Allowances, SandboxPaths } from "../process/sandbox/policy.ts";
import { isWithin } from "../process/sandbox/rules.ts";
import { Sandbox } from "../process/sandbox/sandbox.ts";
import { chooseTier, type Tier } from "../process/sandbox/tiers.ts";
import { readText } from "../store/files.ts";
import { cachesFolder, cloneHomes, homeFolder, shortHash, stateFolder } from "../store/state-folder.ts";
import { UserError } from "../util/errors.ts";
import type { Env } from "../util/secrets.ts";
import { versionFiles } from "./ways-out.ts";

const PACKAGE = fileURLToPath(new URL("../..", import.meta.url));
const UNHELD = "Agents, setup and checks run here with your full rights.";
const MAX_TMPDIR_CHARS = 50;

/** All of a workspace that can be read from inside. */
export const SHOWN_TO_AGENTS = ["handoffs", "plans", "plan.json"];

export interface SandboxWish {
  /** Of the clones. */
  folder: string;
  workspace: string | null;
  /** The run goes on without, if this machine has none. */
  isOptional: boolean;
}

export async function sandboxFor(repository: Repository, settings: Settings, wish: SandboxWish): Promise<Sandbox> {
  const { env } = repository;
  const mode = modeIn(env);
  const given = settings.sandbox || {};
  // A store that the user has chosen is inherited by each clone, and is a cache like those in `allowWrite`.
  const lfsStore = repository.config.findLast(([key, value]) => key === "lfs.storage" && isAbsolute(value))?.[1];
  const allowances = { ...given, allowWrite: [...(given.allowWrite ?? []), ...(lfsStore ? [lfsStore] : [])] };
  const isOff = mode === "off" || settings.sandbox === false;
  const [choice, places] = await Promise.all([
    isOff
      ? { mechanism: null, description: `off, as ${mode === "off" ? "ORCHESTRATE_SANDBOX says" : "set"}. ${UNHELD}` }
      : chooseTier(env).then((tier) => decide(tier, allowances, wish.isOptional || mode === "optional")),
    sandboxPathsOf(repository, settings.copy, wish, isOff),
  ]);
  const tmp = env.TMPDIR?.startsWith("/") && env.TMPDIR.length <= MAX_TMPDIR_CHARS ? env.TMPDIR : "/tmp";
  return new Sandbox({
    ...choice,
    places,
    allowances,
    env,
    caches: cachesFolder(repository),
    temporary: join(tmp, `orch-${shortHash(wish.folder)}`),
  });
}

function modeIn({ ORCHESTRATE_SANDBOX: mode }: Env): string {
  if (!mode || ["on", "off", "optional"].includes(mode)) return mode || "on";
  throw new UserError(`ORCHESTRATE_SANDBOX is "${mode}".`, "Set it to on, off or optional, or unset it.");
}

/** Throws a UserError if the tier falls short of what the run needs. */
function decide(
  { mechanism, faults, cure }: Tier,
  { allowHosts }: Allowances,
  isOptional: boolean,
): { mechanism: Mechanism | null; description: string } {
  const why = faults.join("; ");
  if (!mechanism) {
    if (isOptional) return { mechanism, description: `none works here (${why}). ${UNHELD}` };
    throw new UserError(
      `No sandbox works on this machine (${why}).`,
      `${cure} Or give --no-sandbox, which runs agents and checks with your full rights.`,
    );
  }
  if (allowHosts && !mechanism.proxyOn && !isOptional)
    throw new UserError(
      `sandbox.allowHosts needs bubblewrap (${why}).`,
      `${cure} Or take allowHosts out of orchestrate.json.`,
    );
  const network = allowHosts && mechanism.proxyOn ? "only the allowed hosts can be reached" : "the network is open";
  const weakness = cure ? ` It does not shut local sockets, such as Docker's; bubblewrap does. ${cure}` : "";
  return { mechanism, description: `${mechanism.name}; ${network}.${weakness}` };
}

async function sandboxPathsOf(
  repository: Repository,
  copy: readonly string[],
  wish: SandboxWish,
  isOff: boolean,
): Promise<SandboxPaths> {
  const { folder, workspace } = wish;
  const { env, root, commonDir } = repository;
  const [checkouts, envFiles] = await Promise.all([checkoutsOf(repository), findEnvFiles(repository)]);
  const objects = join(commonDir, "objects");
  const lenders = readText(join(objects, "info/alternates"))?.match(/^\/.*/gm) ?? [];
  // Git borrows a submodule's objects only from what looks like a repository.
  const forSubmodules = existsSync(join(commonDir, "modules")) ? ["modules", "HEAD", "refs"] : [];
  const [home, state] = [homeFolder(env), [stateFolder(env), ...cloneHomes(env)]];
  const files = [...envFiles, ...(isOff ? [] : secretsOfOtherProjects({ home, checkouts, state }))];
  const isWithheld = (path: string) => !copy.some((entry) => isWithin(path, resolve(root, entry)));
  const laterEnvFiles = watchEnvFiles(isOff ? [] : checkouts);
  return {
    home,
    state,
    programs: [PACKAGE.replace(/(?<=\/node_modules)\/.*|\/$/, ""), process.execPath],
    checkout: root,
    checkouts,
    gitDir: commonDir,
    lent: [objects, ...lenders, ...["lfs", ...forSubmodules].map((name) => join(commonDir, name))],
    secret: [
      ...checkouts.map((checkout) => join(checkout, WORKSPACES)),
      ...files.filter(isWithheld),
      ...(workspace ? [workspace] : []),
      ...submoduleConfigs(join(commonDir, "modules")),
    ],
    laterSecrets: () => laterEnvFiles().filter((path) => isWithheld(path) && !isWithin(path, folder)),
    shown: [
      ...(workspace ? SHOWN_TO_AGENTS.map((name) => join(workspace, name)) : []),
      ...versionFiles(root, folder).map(([name]) => join(folder, name)),
    ],
  };
}

/** Those that hold a token, as a CI checkout's do. A submodule's name may have slashes. */
function submoduleConfigs(folder: string): string[] {
  let entries;
  try {
    entries = readdirSync(folder, { withFileTypes: true });
  } catch {
    return [];
  }
  if (!entries.some((entry) => entry.name === "HEAD" && entry.isFile()))
    return entries.flatMap((entry) => (entry.isDirectory() ? submoduleConfigs(join(folder, entry.name)) : []));
  const config = join(folder, "config");
  const hasToken = /extraheader|https?:\/\/[^\s/]+@/i.test(readText(config) ?? "");
  return [...(hasToken ? [config] : []), ...submoduleConfigs(join(folder, "modules"))];
}
