// A real Temporal dev server on loopback, and runners that share nothing with the engine but it and the git remote.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, rmSync } from "node:fs";
import { createRequire } from "node:module";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, beforeAll, expect } from "@jest/globals";
import getPort from "get-port";
import which from "which";
import { PACKAGE, Scratch, until, writeFiles } from "../rig/scratch.js";
import { scriptedAgent } from "../rig/scripted-agent.js";

/** Lets the CLI find Temporal's packages in this folder. */
export const PACKAGES = { NODE_PATH: join(PACKAGE, "__tests__/fleet/node_modules") };

const { Connection } = createRequire(import.meta.url)("@temporalio/client");

/** Keeps nothing on disk, so one that is started again has forgotten every turn. */
export class DevServer {
  /** The server picks more ports by itself, and exits if another process takes one of them first. */
  async start(triesLeft = 3) {
    const program = which.sync("temporal", { nothrow: true });
    if (!program) throw new Error("These tests need `temporal` on PATH; docs/fleet.md says how to install it.");
    const given = this.port;
    this.port ??= await getPort({ host: "127.0.0.1" });
    this.address = `127.0.0.1:${this.port}`;
    this.home = mkdtempSync(join(tmpdir(), "orchestrate-temporal-"));
    const args = ["server", "start-dev", "--headless", "--ip", "127.0.0.1", "--port", String(this.port)];
    this.child = spawn(program, args, { env: { HOME: this.home }, stdio: ["ignore", "ignore", "pipe"] });
    this.exited = once(this.child, "close");
    let said = "";
    this.child.stderr.on("data", (text) => (said += text));
    await until(async () => {
      if (this.child.exitCode !== null) return true;
      const connection = Connection.lazy({ address: this.address });
      const request = { namespace: "default", taskQueue: { name: "ready" } };
      const found = await connection.workflowService.describeTaskQueue(request).catch(() => null);
      await connection.close();
      return found;
    }, "the Temporal server");
    if (this.child.exitCode === null) return;
    await this.stop();
    if (triesLeft === 1) throw new Error(`the Temporal server exited: ${said}`);
    this.port = given;
    await this.start(triesLeft - 1);
  }

  async stop() {
    this.child.kill("SIGKILL");
    await this.exited;
    rmSync(this.home, { recursive: true, force: true });
  }
}

/** One server for the tests of a file. Each has a remote, and so a task queue, of its own. */
export function sharedServer() {
  const server = new DevServer();
  beforeAll(() => server.start());
  afterAll(() => server.stop());
  return server;
}

export async function succeeds(engine) {
  const { code, stderr } = await engine.done;
  expect(code === 0 ? "success" : `exit code ${code}\n${stderr}`).toBe("success");
}

export class Fleet {
  static async of(server, script, box = new Scratch()) {
    const fleet = Object.assign(new Fleet(), { box, remote: box.addRemote(), runners: {} });
    fleet.agent = await scriptedAgent(box, script);
    fleet.flags = ["--temporal", server.address];
    fleet.env = { ...PACKAGES };
    return fleet;
  }

  /** Its agents see its name as `RUNNER`. Two runners of one `machine` share a home folder. */
  async runner(name, { slots = 2, flags = [], env = {}, machine = name } = {}) {
    const home = join(this.box.root, `machine-${machine}`);
    mkdirSync(home, { recursive: true });
    writeFiles(home, { ".gitconfig": "[user]\n\tname = Runner\n\temail = runner@example.com\n" });
    const own = ["--repo", this.remote, "--name", name, "--slots", String(slots), ...this.agent.flags, ...flags];
    const options = { cwd: home, env: { ...PACKAGES, HOME: home, RUNNER: name, ...env } };
    const runner = this.box.start(["runner", ...this.flags, ...own], options);
    const exit = runner.done.then(({ stderr }) => Promise.reject(new Error(`the runner ${name} ended: ${stderr}`)));
    await Promise.race([until(() => /is taking turns/.test(runner.output.stderr) || runner.child.exitCode), exit]);
    if (runner.child.exitCode) await exit;
    return (this.runners[name] = runner);
  }

  engine(...args) {
    return this.box.start([...args, ...this.flags], { env: this.env });
  }

  /** Runs without Temporal's packages. */
  async status() {
    return (await this.box.cli(["status", "job"])).stdout;
  }

  remoteGit(...args) {
    return this.box.git("-C", this.remote, ...args);
  }

  /** The remote's branches that carry turns, without their common start. */
  turnBranches() {
    const names = this.remoteGit("for-each-ref", "--format=%(refname:lstrip=5)", "refs/heads/orch/job/_turns");
    return names.split("\n").filter(Boolean);
  }

  pushed(branch) {
    return until(() => this.turnBranches().includes(branch), `${branch} on the remote`);
  }
}
