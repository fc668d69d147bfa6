// A scratch folder with its own HOME, PATH and git config, in which the real CLI runs.
import { execFileSync, spawn } from "node:child_process";
import {
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  realpathSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { afterEach } from "@jest/globals";
import which from "which";

export const PACKAGE = fileURLToPath(new URL("../..", import.meta.url));
export const LAUNCHER = join(PACKAGE, "bin/orchestrate.js");

/** The only programs on a scratch folder's PATH, so that no agent installed on this machine can be reached. */
const TOOLS =
  "git bash sh env cat cp mv rm ln ls mkdir touch chmod grep sed awk head tail wc sort tr cut seq sleep true false test echo printf yes dirname basename uname expr ps setsid mkfifo tar gzip";

/** Root may write anywhere, which would hide what others meet, until it gives up that right. */
const asPlainUser = () =>
  process.getuid() === 0 ? [which.sync("setpriv"), "--inh-caps=-all", "--bounding-set=-dac_override"] : [];

const cleanups = [];

/** Runs after the current test, the latest first. */
export const onCleanup = (cleanup) => cleanups.push(cleanup);

afterEach(async () => {
  // One that fails must not leave the others' servers and processes running.
  const faults = [];
  for (const cleanup of cleanups.splice(0).reverse())
    await (async () => cleanup())().catch((error) => faults.push(error));
  if (faults.length > 0) throw faults[0];
});

/** Resolves to the first truthy value of `probe`. For facts that no process can signal, such as a file's content. */
export async function until(probe, what = String(probe)) {
  for (const deadline = Date.now() + 90_000; Date.now() < deadline; await sleep(25)) {
    const value = await probe();
    if (value) return value;
  }
  throw new Error(`gave up waiting for ${what}`);
}

/** Signals the process that a lock file names, unless it has just ended by itself, and waits until it is gone. */
export async function endProcess(owner, signalName) {
  const { sendSignal, sightOf } = await import("../../scripts/process/identity.ts");
  const isGone = () => sightOf(owner) !== "alive";
  if (!isGone()) sendSignal([owner], signalName);
  await until(isGone, `the end of process ${owner.pid}`);
}

/** A promise that the test fulfils: `await gate.opened` in an agent, `gate.open()` in the test. */
export function signal() {
  let open;
  const opened = new Promise((resolve) => (open = resolve));
  return { opened, open };
}

export function writeFiles(folder, files) {
  for (const [path, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, path)), { recursive: true });
    writeFileSync(
      join(folder, path),
      typeof content === "string" || Buffer.isBuffer(content) ? content : JSON.stringify(content, null, 2),
    );
  }
}

export class Scratch {
  /** `files` become the first commit of `repo`; with `files: null` there is no repository yet. `sandbox` names a tier. */
  constructor({
    files = { "README.md": "# Project\n" },
    repoName = "repo",
    branch = "main",
    identity = true,
    tools = [],
    sandbox = process.env.TEST_SANDBOX,
  } = {}) {
    // Landlock is what a run gets when it finds no bwrap.
    if (sandbox === "bubblewrap") tools = [...tools, "bwrap"];
    this.root = realpathSync(mkdtempSync(join(tmpdir(), "orchestrate-test-")));
    this.home = join(this.root, "home");
    this.bin = join(this.root, "bin");
    this.repo = join(this.root, repoName);
    for (const folder of [this.home, this.bin, this.repo, join(this.root, "tmp")])
      mkdirSync(folder, { recursive: true });
    symlinkSync(process.execPath, join(this.bin, "node"));
    for (const name of [...TOOLS.split(" "), ...tools]) {
      const path = which.sync(name, { nothrow: !tools.includes(name) });
      if (path) symlinkSync(path, join(this.bin, name));
    }
    this.env = {
      HOME: this.home,
      PATH: this.bin,
      TMPDIR: join(this.root, "tmp"),
      LANG: "C.UTF-8",
      USER: "tester",
      GIT_CONFIG_NOSYSTEM: "1",
      // The main suite must pass on a machine that has none.
      ...(!sandbox && { ORCHESTRATE_SANDBOX: "off" }),
    };
    if (identity) writeFiles(this.home, { ".gitconfig": "[user]\n\tname = Test\n\temail = test@example.com\n" });
    this.children = new Set();
    onCleanup(() => this.#dispose());
    if (!files) return;
    this.git("init", "--quiet", `--initial-branch=${branch}`);
    this.commit(files, "Start");
  }

  sh(line, cwd = this.repo) {
    return execFileSync("bash", ["--norc", "-ec", line], {
      cwd,
      env: this.env,
      encoding: "utf8",
      stdio: "pipe",
    }).trimEnd();
  }

  git(...args) {
    return execFileSync("git", args, { cwd: this.repo, env: this.env, encoding: "utf8", stdio: "pipe" }).trimEnd();
  }

  write(files) {
    writeFiles(this.repo, files);
  }

  read(path) {
    return readFileSync(join(this.repo, path), "utf8");
  }

  exists(path) {
    return existsSync(join(this.repo, path));
  }

  commit(files, message = "Change") {
    this.write(files);
    this.git("add", "--all");
    this.git(
      "-c",
      "user.name=Test",
      "-c",
      "user.email=test@example.com",
      "commit",
      "--quiet",
      "--allow-empty",
      "-m",
      message,
    );
    return this.git("rev-parse", "HEAD");
  }

  /** Adds a bare repository as `origin`, with the current branch pushed to it, and returns its path. */
  addRemote() {
    const remote = join(this.root, "remote.git");
    this.git("clone", "--quiet", "--bare", this.repo, remote);
    this.git("remote", "add", "origin", remote);
    this.git("fetch", "--quiet", "origin");
    return remote;
  }

  /** Starts the CLI. `done` gives `{ code, stdout, stderr }`, and `prints(pattern)` waits for its stderr to match. */
  start(args, { cwd = this.repo, env = {}, input = "", launcher = LAUNCHER, obeysPermissions = false } = {}) {
    const [command, ...rest] = [...(obeysPermissions ? asPlainUser() : []), process.execPath, launcher, ...args];
    const child = spawn(command, rest, { cwd, env: { ...this.env, ...env } });
    const output = { stdout: "", stderr: "" };
    for (const name of ["stdout", "stderr"])
      child[name].setEncoding("utf8").on("data", (chunk) => (output[name] += chunk));
    child.stdin.on("error", () => {}).end(input);
    const done = new Promise((resolve) => child.on("close", (code, signal) => resolve({ code, signal, ...output })));
    const running = {
      child,
      done,
      output,
      prints: (pattern) => until(() => pattern.test(output.stderr), `${pattern} on stderr`),
    };
    this.children.add(running);
    return running;
  }

  cli(args, options) {
    return this.start(args, options).done;
  }

  /** Writes `.orchestrate/<slug>/plan.json`. Each task is a worker unless it says otherwise. */
  writePlan(tasks, rest = {}, slug = "job") {
    this.write({ [`.orchestrate/${slug}/plan.json`]: { goal: "Do the job", ...rest, tasks: tasks.map(task) } });
  }

  state(slug = "job") {
    return JSON.parse(this.read(`.orchestrate/${slug}/state.json`));
  }

  row(name, slug = "job") {
    return this.state(slug).tasks.find((row) => row.name === name);
  }

  /** The folders that runs have for their clones. */
  cloneFolders() {
    const home = join(this.home, "orchestrate-clones");
    return existsSync(home) ? readdirSync(home) : [];
  }

  /** Each task's outcome, or its status if it has none. */
  outcomes(slug = "job") {
    return Object.fromEntries(this.state(slug).tasks.map((row) => [row.name, row.outcome ?? row.status]));
  }

  events(slug = "job") {
    const file = `.orchestrate/${slug}/events.jsonl`;
    return this.exists(file)
      ? this.read(file)
          .split("\n")
          .slice(0, -1)
          .map((line) => JSON.parse(line))
      : [];
  }

  /** Waits for an event that has these fields. */
  event(fields, slug = "job") {
    const matches = (event) => Object.entries(fields).every(([key, value]) => event[key] === value);
    return until(() => this.events(slug).find(matches), `the event ${JSON.stringify(fields)}`);
  }

  eventsOf(type, task) {
    return this.events().filter((event) => event.type === type && event.task === task);
  }

  resultFiles(slug = "job") {
    return this.git("ls-tree", "-r", "-z", "--name-only", `orch/${slug}/_result`).split("\0").filter(Boolean);
  }

  resultFile(path, slug = "job") {
    return this.git("show", `orch/${slug}/_result:${path}`);
  }

  async #dispose() {
    for (const { child, done } of this.children) {
      child.kill("SIGTERM");
      await done;
    }
    // A background engine is no child of the test, but its workspace names it.
    const owners = this.sh("cat */.orchestrate/*/owner.json 2>/dev/null || true", this.root).match(/\{.*?\}/g) ?? [];
    for (const text of owners) await endProcess(JSON.parse(text), "SIGTERM");
    rmSync(this.root, { recursive: true, force: true, maxRetries: 3 });
  }
}

/** A plan's task from a name, or from the fields that matter to the test. */
export function task(given) {
  const fields = typeof given === "string" ? { name: given } : given;
  return { type: fields.verifies ? "verifier" : "worker", scopedGoal: `Do ${fields.name}`, ...fields };
}
