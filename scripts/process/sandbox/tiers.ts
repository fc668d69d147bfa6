// Chooses the strongest mechanism that works on this machine. None is believed until it has held a command.
import { readFileSync } from "node:fs";
import which from "which";
import { errorMessage } from "../../util/errors.ts";
import type { Env } from "../../util/secrets.ts";
import { oneLine } from "../../util/text.ts";
import { runCommand } from "../command.ts";
import { OwnFolder } from "../own-folder.ts";
import { bubblewrap } from "./bubblewrap.ts";
import { landlock, MAX_STARTS, PATH_HAS_GONE } from "./landlock.ts";
import { ROOT_KEEPS, type Mechanism } from "./mechanism.ts";
import { resolved } from "./real-paths.ts";
import { hide, read, write } from "./rules.ts";
import { seatbelt } from "./seatbelt.ts";

export interface Tier {
  mechanism: Mechanism | null;
  /** Why each stronger mechanism cannot be used. */
  faults: string[];
  /** How to get the strongest. Null if this is it. */
  cure: string | null;
}

const INSTALL = "Install bubblewrap, as with `sudo apt install bubblewrap`.";
const ALLOW_NAMESPACES =
  "Let bubblewrap, 0.5 or later, make namespaces: on Ubuntu with an AppArmor profile for bwrap, in Docker with a seccomp profile that allows them.";

const PROOF = 'echo > "$1/open/file" && ! (: < "$1/hidden/file") && ! (echo > "$1/file") && echo held';

/** Throws unless a command could write where it may, and could neither read nor write where it may not. */
function prove(mechanism: Mechanism, { PATH }: Env): Promise<void> {
  return OwnFolder.temporary(async (folder) => {
    folder.write("hidden/file", "");
    folder.makeFolder("open");
    const hidden = { ...hide(`${folder.path}/hidden`), isUnlisted: true };
    const { rules, links } = resolved([hide("/tmp"), read(folder.path), hidden, write(`${folder.path}/open`)], []);
    const launch = { command: "/bin/sh", args: ["-c", PROOF, "sh", folder.path], env: { PATH } };
    for (let tries = 1; ; tries++) {
      const { command, args, env } = mechanism.wrap(launch, { rules, links, standIns: new Map(), gateway: null });
      const { stdout, stderr } = await runCommand(command, args, { env, deadlineMs: 60_000 });
      if (stdout === "held\n") return;
      if (tries === MAX_STARTS || !PATH_HAS_GONE.test(stderr))
        throw new Error(oneLine(stderr) || "it did not hold a command");
    }
  });
}

const onPath = (name: string, env: Env, more: string[] = []) => {
  // A relative entry could lead to a program of the repository's.
  const folders = [...(env.PATH ?? "").split(":"), ...more].filter((folder) => folder.startsWith("/"));
  return folders.length > 0 ? which.sync(name, { path: folders.join(":"), nothrow: true }) : null;
};

/** Whether this process has the capability with that number. */
function hasRight(number: bigint): boolean {
  const [, rights = "0"] = /^CapEff:\s*(\w+)/m.exec(readFileSync("/proc/self/status", "utf8")) ?? [];
  return ((BigInt(`0x${rights}`) >> number) & 1n) === 1n;
}

/** CAP_SYS_ADMIN or CAP_PERFMON. Root has neither in a usual container. */
const mayReadAnyProcess = () => hasRight(21n) || hasRight(38n);

/** Only those that it has: asked to keep another, bubblewrap drops none at all, and says nothing. */
const rightsOfRoot = () =>
  process.getuid?.() === 0
    ? Object.entries(ROOT_KEEPS).flatMap(([name, number]) => (hasRight(number) ? name : []))
    : null;

async function findLandlock(env: Env): Promise<Mechanism> {
  const { launcherPath } = await import("@deepseek-ai/node-addon-system/landlock-run");
  if (!mayReadAnyProcess()) return landlock(launcherPath(), null);
  const setpriv = onPath("setpriv", env, ["/usr/bin", "/bin"]);
  if (!setpriv) throw new Error("as root, it needs setpriv from util-linux");
  return landlock(launcherPath(), setpriv);
}

export async function chooseTier(env: Env): Promise<Tier> {
  const faults: string[] = [];
  async function tried(name: string, find: () => Mechanism | Promise<Mechanism>): Promise<Mechanism | null> {
    try {
      const mechanism = await find();
      await prove(mechanism, env);
      return mechanism;
    } catch (error) {
      faults.push(`${name}: ${errorMessage(error)}`);
      return null;
    }
  }

  if (process.platform === "darwin") {
    const mechanism = await tried("Seatbelt", () => seatbelt);
    return {
      mechanism,
      faults,
      cure: mechanism ? null : "Seatbelt does not nest: run this outside any other sandbox.",
    };
  }
  const bwrap = onPath("bwrap", env);
  if (!bwrap) faults.push("bubblewrap: bwrap is not on PATH");
  const strongest = bwrap && (await tried("bubblewrap", () => bubblewrap(bwrap, rightsOfRoot())));
  if (strongest) return { mechanism: strongest, faults, cure: null };
  const mechanism = await tried("Landlock", () => findLandlock(env));
  return { mechanism, faults, cure: bwrap ? ALLOW_NAMESPACES : INSTALL };
}
