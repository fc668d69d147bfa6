// A scratch folder's bare remote, and more clones of it.
import { execFileSync } from "node:child_process";
import { chmodSync, existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { PACKAGE, writeFiles } from "./scratch.js";

export function hook(gitDir, name, body) {
  writeFiles(gitDir, { [`hooks/${name}`]: `#!/bin/sh\n${body}\n` });
  chmodSync(join(gitDir, "hooks", name), 0o755);
}

export class Remote {
  constructor(box, path = box.addRemote()) {
    Object.assign(this, { box, path });
    hook(path, "post-receive", "cat > /dev/null; echo >> pushes");
  }

  git = (...args) => this.box.git("-C", this.path, ...args);

  branches = () => this.git("for-each-ref", "--format=%(refname:short)", "refs/heads/orch").split("\n").filter(Boolean);

  files = (branch) => this.git("ls-tree", "-r", "--name-only", branch).split("\n");

  /** How many pushes have changed it. */
  get pushes() {
    return existsSync(join(this.path, "pushes")) ? readFileSync(join(this.path, "pushes"), "utf8").length : 0;
  }

  /** A JSON file of the state branch, or undefined while there is none. */
  pushed(file, slug = "job") {
    const branch = `orch/${slug}/_state`;
    return this.branches().includes(branch) ? JSON.parse(this.git("show", `${branch}:${file}`)) : undefined;
  }

  /** Returns the new clone's path. */
  clone(name, ...flags) {
    const path = join(this.box.root, name);
    this.git("clone", "--quiet", ...flags, `file://${this.path}`, path);
    return path;
  }

  /** Commits `files` to a branch from a clone of someone else's, starting the branch at `from` if it is new. */
  commit(branch, files, from = branch) {
    const clone = this.clone(`visitor-${(this.visitors = (this.visitors ?? 0) + 1)}`, "--branch", from);
    writeFiles(clone, files);
    this.box.sh(`git add -Af && git commit -qm Visit && git push -q origin HEAD:refs/heads/${branch}`, clone);
  }
}

/** Runs `body` with a pusher, in a process that has the scratch folder's environment, and returns its value. */
export function withPusher(box, body) {
  const script = `
    const { openRepository } = await import(${JSON.stringify(join(PACKAGE, "scripts/git/repository.ts"))});
    const { pusherFor } = await import(${JSON.stringify(join(PACKAGE, "scripts/git/pusher.ts"))});
    const pusher = pusherFor(await openRepository(".", process.env));
    console.log(JSON.stringify(await (async () => { ${body} })()));`;
  const args = ["--import", join(PACKAGE, "bin/register.js"), "--input-type=module", "-e", script];
  return JSON.parse(execFileSync(process.execPath, args, { cwd: box.repo, env: box.env, encoding: "utf8" }));
}
