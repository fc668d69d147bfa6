// A fresh clone, or a copy made by `skills add`, has no node_modules. Nothing here may import a package.
import { existsSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";

// Node has resolved links by now, so this is the real folder also when a skill is reached through one.
const root = fileURLToPath(new URL("..", import.meta.url));
/** Holds the installing process's id, and stays if the install does not finish. */
const marker = join(root, ".installing");
const POLL_MS = 250;

export async function ensureDependencies() {
  if (isInstalled()) return;
  try {
    if (isInstallerAlive()) console.error(`orchestrate: waiting for another first use to finish (${marker})`);
    while (!isInstalled()) {
      if (await claim()) return await install();
      await sleep(POLL_MS);
    }
  } catch (error) {
    console.error(`orchestrate: could not install dependencies (${String(error)}).`);
    console.error(`Check that npm works and that you can write to ${root}, then run this command again.`);
    process.exit(2);
  }
}

function isInstalled() {
  const { dependencies } = JSON.parse(readFileSync(join(root, "package.json"), "utf8"));
  // A skill may lie inside a project, whose own packages are other versions. Only a copy that a package manager
  // installed, and which so has no lockfile, shares them.
  const isManaged = !existsSync(join(root, "package-lock.json"));
  const folders = isManaged ? createRequire(import.meta.url).resolve.paths("commander") : [join(root, "node_modules")];
  const isThere = (/** @type {string} */ name) => folders?.some((folder) => existsSync(join(folder, name)));
  return Object.keys(dependencies).every(isThere) && !existsSync(marker);
}

/** Two installs at once would each delete the other's files. */
async function claim() {
  if (isInstallerAlive()) return false;
  writeFileSync(marker, String(process.pid));
  // Of those that wrote at the same moment, the last one wins.
  await sleep(POLL_MS);
  return readFileSync(marker, "utf8") === String(process.pid);
}

function isInstallerAlive() {
  try {
    const pid = Number(readFileSync(marker, "utf8"));
    // In a container, each run may get the same id.
    return pid > 0 && pid !== process.pid && process.kill(pid, 0);
  } catch {
    return false;
  }
}

async function install() {
  const { spawnSync } = await import("node:child_process");
  console.error(`orchestrate: installing dependencies in ${root} (first use only)`);
  const verb = existsSync(join(root, "package-lock.json")) ? "ci" : "install";
  // In a clone that is being developed, `npm ci` would otherwise take the tools away.
  const omit = existsSync(join(root, "node_modules/jest")) ? [] : ["--omit=dev"];
  const flags = [...omit, "--ignore-scripts", "--no-audit", "--no-fund", "--loglevel=error"];
  // stdout is for results, so npm writes to stderr.
  const { status, error } = spawnSync("npm", [verb, ...flags], { cwd: root, stdio: ["ignore", 2, 2] });
  if (status !== 0) throw error ?? new Error(`npm exited with ${status}`);
  rmSync(marker, { force: true });
}
