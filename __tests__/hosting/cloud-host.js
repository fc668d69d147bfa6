// Plays the agent that `--host cloud` starts, on the stand-in for Cursor: it runs the commands in its prompt, in its
// own clone, with a home of its own and no variables but those that the service was sent.
import { spawn } from "node:child_process";
import { copyFileSync, mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { ownIdentity, processesSince } from "../../scripts/process/identity.ts";
import { liveOwner } from "../../scripts/store/lock.ts";
import { stateFolder } from "../../scripts/store/state-folder.ts";
import { cursorCloud } from "../rig/cursor-cloud.js";
import { endProcess, onCleanup, PACKAGE, until } from "../rig/scratch.js";

/**
 * As `cursorCloud`. `hosts` lists the hosts. In `hostOptions`, `dropsVariables` plays an account that has them off,
 * and a host does nothing until the promise `booted` is fulfilled. If `quits(turn)`, its model stops calling the command.
 */
export async function hostingCloud(box, script, options) {
  const hosts = [];
  const hostOptions = { dropsVariables: false, booted: Promise.resolve() };
  const play = (turn) => {
    // A follow-up finds the machine as it was left.
    const known = hosts.find((one) => one.turn.agent === turn.agent);
    turn.pushTo(null);
    if (known) return (known.lastWords = known.obey(turn));
    const host = new Host(box, turn, hostOptions);
    hosts.push(host);
    host.lastWords = hostOptions.booted.then(() => host.obey(turn));
    return host.lastWords;
  };
  const isHost = (task) => typeof task === "string" && task.includes("/_host ");
  const withHost = new Proxy(script, {
    get: (target, task) => (isHost(task) ? play : target[task]),
    getOwnPropertyDescriptor: (target, task) =>
      isHost(task) ? { value: play, configurable: true } : Object.getOwnPropertyDescriptor(target, task),
  });
  const cloud = await cursorCloud(box, withHost, options);
  onCleanup(() => Promise.all(hosts.map((host) => host.destroy())));
  return Object.assign(cloud, { hosts, hostOptions });
}

class Host {
  #options;
  #shell = null;
  #isDestroyed = false;
  #isFrozen = false;

  constructor(box, turn, options) {
    const { dropsVariables } = options;
    const home = join(dirname(turn.cwd), "home");
    mkdirSync(home);
    copyFileSync(join(box.home, ".gitconfig"), join(home, ".gitconfig"));
    // In the registry's place, this npm gives the launcher the dependencies that are installed here.
    const install = `#!/bin/sh\nrm -rf node_modules && ln -s '${join(PACKAGE, "node_modules")}' node_modules\n`;
    writeFileSync(join(home, "npm"), install, { mode: 0o755 });
    this.turn = turn;
    this.#options = options;
    this.env = { ...box.env, HOME: home, PATH: `${box.bin}:${home}`, ...(!dropsVariables && turn.agent.body.envVars) };
  }

  async obey(turn) {
    this.turn = turn;
    const [keep, unpack = "true"] = [...turn.prompt.matchAll(/```sh\n(.*)\n```/g)].map(([, line]) => line).reverse();
    // The one change to the prompt's words: the command asks to be run again sooner.
    let last = await this.#run(unpack);
    if (last.code === 0)
      do last = await this.#run(`exec ${keep} --max-runtime-sec 5`);
      while (last.code === 100 && !this.#options.quits?.(turn));
    if (this.#isFrozen) await this.turn.ended;
    return this.#isDestroyed ? { code: 1, stderr: "the machine is gone" } : last.output;
  }

  /** The engine's process, while it has one. */
  get engine() {
    return liveOwner(join(this.turn.cwd, ".orchestrate/job/owner.json"));
  }

  /** The process that restarts it. */
  get keeper() {
    const ticket = /--ticket (\S+)/.exec(this.turn.prompt)[1];
    return liveOwner(join(stateFolder(this.env), `host-${ticket}`, "owner.json"));
  }

  /** As `destroy`, but the service does not notice. */
  freeze() {
    this.#isFrozen = true;
    return this.destroy();
  }

  /** As when the VM is lost. A git that was at work there is left to finish, so that it leaves no lock on the remote. */
  async destroy() {
    this.#isDestroyed = true;
    this.#shell?.kill("SIGKILL");
    await until(async () => {
      // One that is just starting has yet to take its lock.
      for (const name of ["keeper", "engine"]) {
        const owner = this[name];
        if (owner) await endProcess(owner, "SIGKILL");
      }
      return !processesSince(ownIdentity()).some((one) => one.carries(`HOME=${this.env.HOME}`));
    }, "the end of the host's processes");
  }

  #run(line) {
    if (this.#isDestroyed) return { code: 1 };
    this.#shell = spawn("bash", ["--norc", "-c", line], { cwd: this.turn.cwd, env: this.env, stdio: "pipe" });
    let output = "";
    for (const stream of [this.#shell.stdout, this.#shell.stderr]) stream.on("data", (chunk) => (output += chunk));
    return new Promise((resolve) => this.#shell.on("close", (code) => resolve({ code, output })));
  }
}
