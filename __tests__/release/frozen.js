// Puts a run that the release stored into a scratch folder, as it stood on the machine that made it.
import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { chmodSync, existsSync, mkdirSync, readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { Scratch, writeFiles } from "../rig/scratch.js";
import { scriptedAgent } from "../rig/scripted-agent.js";

export const FIXTURES = fileURLToPath(new URL("fixtures", import.meta.url));

/** The content of each file below `folder`, by its path, in the order of the paths. */
export function filesIn(folder) {
  const paths = readdirSync(folder, { recursive: true }).filter((path) => statSync(join(folder, path)).isFile());
  return paths.sort().map((path) => [path, readFileSync(join(folder, path), "utf8")]);
}

/**
 * Returns `{ box, agent }`, with the run `job` in `box.repo`, or for `pushed` on its `origin` alone.
 * The run's saved agent command leads to `agent`, which follows `script` as in `scriptedAgent`.
 */
export async function openFrozen(name, script = {}) {
  const fixture = join(FIXTURES, name);
  const box = new Scratch({ files: null });
  if (existsSync(join(fixture, "remote.fast-export"))) cloneRemote(box, fixture);
  else restoreCheckout(box, fixture);
  if (existsSync(join(fixture, "state-folder"))) restoreStateFolder(box, fixture);

  const agent = await scriptedAgent(box, script);
  writeFiles(box.bin, { "fixture-agent": `#!/bin/sh\nexec ${agent.command}\n` });
  chmodSync(join(box.bin, "fixture-agent"), 0o755);
  return { box, agent };
}

function importHistory(box, folder, stream) {
  execFileSync("git", ["fast-import", "--quiet"], { cwd: folder, env: box.env, input: readFileSync(stream) });
}

function copy(from, to, edit = (text) => text) {
  const files = filesIn(from).map(([path, text]) => [path.replace(/(?<=^|\/)dot-/g, "."), edit(text)]);
  writeFiles(to, Object.fromEntries(files));
}

function cloneRemote(box, fixture) {
  const remote = join(box.root, "remote.git");
  box.git("init", "--quiet", "--bare", "--initial-branch=main", remote);
  importHistory(box, remote, join(fixture, "remote.fast-export"));
  box.git("clone", "--quiet", `file://${remote}`, ".");
}

function restoreCheckout(box, fixture) {
  box.git("init", "--quiet", "--initial-branch=main");
  importHistory(box, box.repo, join(fixture, "repository.fast-export"));
  box.git("reset", "--quiet", "--hard");
  // A stream holds only what a ref leads to, and the engine was killed before it had moved its branches.
  box.sh("git for-each-ref --format='delete %(refname)' refs/dangling | git update-ref --stdin");
  copy(join(fixture, "workspace"), join(box.repo, ".orchestrate/job"));
  // Git keeps no empty folder.
  for (const folder of ["inbox", "plans"]) mkdirSync(join(box.repo, ".orchestrate/job", folder), { recursive: true });
  if (existsSync(join(fixture, "dot-env"))) box.write({ ".env": readFileSync(join(fixture, "dot-env")) });
}

/** Where the release keeps a run's clones is part of what is frozen, so it is spelt out here. */
function restoreStateFolder(box, fixture) {
  const base = process.platform === "darwin" ? "Library/Application Support" : ".local/state";
  const hash = createHash("sha256").update(`${box.state().id} ${join(box.repo, ".orchestrate/job")}`);
  const folder = join(box.home, base, "orchestrate/runs", `job-${hash.digest("hex").slice(0, 12)}`);
  copy(join(fixture, "state-folder"), folder, (text) => text.replaceAll("{repo}", () => box.repo));
  for (const clone of readdirSync(folder).filter((entry) => /^agent-\d+$/.test(entry)))
    box.sh("mkdir -p .git/refs/heads .git/objects/pack .git/info && git read-tree HEAD", join(folder, clone));
}
