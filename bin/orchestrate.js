#!/usr/bin/env node
import { existsSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

// Node has resolved links by now, so this is the real folder also when a skill is reached through one.
const root = fileURLToPath(new URL("..", import.meta.url));
const unfinishedInstall = join(root, ".installing");

function hasDependencies() {
  const { dependencies } = JSON.parse(readFileSync(join(root, "package.json"), "utf8"));
  const folders = createRequire(import.meta.url).resolve.paths("commander") ?? [];
  return Object.keys(dependencies).every((name) => folders.some((folder) => existsSync(join(folder, name))));
}

// A fresh clone, or a copy made by `skills add`, has no node_modules.
if (existsSync(unfinishedInstall) || !hasDependencies()) {
  const { spawnSync } = await import("node:child_process");
  console.error(`orchestrate: installing dependencies in ${root} (first use only)`);
  try {
    writeFileSync(unfinishedInstall, "");
    const verb = existsSync(join(root, "package-lock.json")) ? "ci" : "install";
    const flags = ["--omit=dev", "--ignore-scripts", "--no-audit", "--no-fund", "--loglevel=error"];
    // stdout is for results, so npm writes to stderr.
    const { status, error } = spawnSync("npm", [verb, ...flags], { cwd: root, stdio: ["ignore", 2, 2] });
    if (status !== 0) throw error ?? new Error(`npm exited with ${status}`);
    rmSync(unfinishedInstall, { force: true });
  } catch (error) {
    console.error(`orchestrate: could not install dependencies (${String(error)}).`);
    console.error(`Check that npm works and that you can write to ${root}, then run this command again.`);
    process.exit(2);
  }
}

await import("./register.js");
await import("../scripts/cli.ts");
