// A cloud agent's machine: a clone that is kept between runs, in which a script plays the model.
import { execFile, execFileSync } from "node:child_process";
import { existsSync, mkdirSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { promisify } from "node:util";

const SUCCESS = "## Status\nsuccess\n\n## What I did\nDid it.\n";
const IDENTITY = {
  GIT_AUTHOR_NAME: "Cloud Agent",
  GIT_AUTHOR_EMAIL: "agent@example.com",
  GIT_COMMITTER_NAME: "Cloud Agent",
  GIT_COMMITTER_EMAIL: "agent@example.com",
};

function byDefault(turn) {
  if (turn.type === "verifier") return "## Verification\nunit-test-verified\n\n## Findings\nLooked.\n";
  if (turn.type === "worker") turn.write({ [`${turn.task}.txt`]: `${turn.task}\n` });
}

/** Who the agent is, read from its first prompt as a model would. Any other prompt gives the agent's name. */
export function identify({ name, prompt }) {
  if (prompt.text.startsWith("# You are the root planner")) return { type: "planner", task: "_root" };
  const [, type = null, task = name] = /^# You are the (\w+) `(.+?)`/.exec(prompt.text) ?? [];
  return { type, task };
}

export class Machine {
  /** Branches that the agent has pushed. */
  pushed = new Set();
  /** A planner remembers the plan that it last saw or wrote, since a follow-up need not repeat it. */
  #plan = { tasks: [] };

  constructor({ folder, env, repo, branch, task, type }) {
    Object.assign(this, { repo, branch, task, type });
    this.cwd = join(folder, "workspace");
    this.artifactsFolder = join(folder, "artifacts");
    this.env = { ...env, ...IDENTITY };
    mkdirSync(this.artifactsFolder, { recursive: true });
  }

  async git(...args) {
    const cwd = existsSync(this.cwd) ? this.cwd : dirname(this.cwd);
    return (await promisify(execFile)("git", args, { cwd, env: this.env })).stdout.trim();
  }

  /** Rejects if the remote has no such branch. */
  async boot() {
    await this.git(
      "clone",
      "--quiet",
      "--template=",
      "--single-branch",
      "-b",
      this.repo.startingRef,
      this.repo.url,
      this.cwd,
    );
    if (this.branch !== this.repo.startingRef) await this.git("checkout", "--quiet", "-b", this.branch);
  }

  /**
   * Returns `{ stdout, stderr, code }`, as a script of rig/scripted-agent.js may, after pushing the work. A verifier
   * makes a tool call, unless the script sets its turn's `isIdle`.
   */
  async play(script, facts, onTurn) {
    await this.#obey(facts.prompt);
    const choices = { plan: null, pushTo: this.branch };
    const turn = this.#describe(facts, choices);
    onTurn(turn);
    const others = this.task === "_audit" ? null : script["*"];
    const act = Object.hasOwn(script, this.task) ? script[this.task] : (others ?? byDefault);
    const reply = (await act(turn)) ?? SUCCESS;
    if (this.type === "verifier" && !turn.isIdle) turn.tool("shell", { command: "git diff" }, "");
    const { stdout = "", ...rest } = typeof reply === "string" ? { stdout: reply } : reply;
    if (choices.pushTo && facts.isLive()) await this.#push(choices.pushTo);
    const plan = choices.plan ? `\n\`\`\`json\n${JSON.stringify(choices.plan)}\n\`\`\`\n` : "";
    return { stdout: stdout + plan, ...rest };
  }

  artifacts() {
    return readdirSync(this.artifactsFolder, { recursive: true }).flatMap((name) => {
      const stats = statSync(join(this.artifactsFolder, name));
      const updatedAt = stats.mtime.toISOString();
      return stats.isFile() ? [{ path: `artifacts/${name}`, sizeBytes: stats.size, updatedAt }] : [];
    });
  }

  artifact(path) {
    return readFileSync(join(dirname(this.artifactsFolder), path));
  }

  /** The clone learns of the remote only through the commands that the prompt gives. */
  async #obey(prompt) {
    const pull = /`git pull --no-rebase --autostash origin (\S+)`/.exec(prompt)?.[1];
    if (pull) await this.git("pull", "--quiet", "--no-rebase", "--autostash", "--no-edit", "origin", pull);
    const [, fetch, next] = /`git fetch origin (\S+) && git (checkout|merge)/.exec(prompt) ?? [];
    if (fetch) await this.git("fetch", "--quiet", "origin", `+${fetch}:refs/remotes/origin/${fetch}`);
    if (next === "checkout") await this.git("checkout", "--quiet", "--detach", "FETCH_HEAD");
  }

  async #push(branch) {
    if (await this.git("status", "--porcelain")) {
      await this.git("add", "--all");
      await this.git("commit", "--quiet", "-m", `Work on ${this.task}`);
    }
    await this.git("push", "--quiet", "--force", "origin", `HEAD:refs/heads/${branch}`);
    this.pushed.add(branch);
  }

  #describe({ prompt, model, ...facts }, choices) {
    const { cwd, task, type } = this;
    const [, , shown] = /## The plan in force\s+(`{3,})json\n([^]*?)\n\1/.exec(prompt) ?? [];
    if (shown) this.#plan = JSON.parse(shown);
    const readPlan = () => this.#plan;
    const asTask = (given) => {
      const fields = typeof given === "string" ? { name: given } : given;
      return { type: fields.verifies ? "verifier" : "worker", scopedGoal: `Do ${fields.name}`, ...fields };
    };
    return {
      ...facts,
      prompt,
      model,
      cwd,
      task,
      type,
      env: { ORCHESTRATE_ARTIFACTS: this.artifactsFolder, ORCHESTRATE_MODEL: model?.id },
      mergeRef: /`git fetch origin (\S+) && git merge/.exec(prompt)?.[1].replace(/^/, "origin/"),
      sh: (line) =>
        execFileSync("bash", ["--norc", "-ec", line], {
          cwd,
          env: this.env,
          encoding: "utf8",
          stdio: "pipe",
        }).trimEnd(),
      read: (path) => readFileSync(join(cwd, path), "utf8"),
      write(files) {
        for (const [path, content] of Object.entries(files)) {
          mkdirSync(dirname(join(cwd, path)), { recursive: true });
          const isRaw = typeof content === "string" || Buffer.isBuffer(content);
          writeFileSync(join(cwd, path), isRaw ? content : JSON.stringify(content, null, 2));
        }
      },
      readPlan,
      writePlan: (tasks, rest = {}) =>
        void (choices.plan = this.#plan = { ...readPlan(), ...rest, tasks: tasks.map(asTask) }),
      /** Another branch to push to when the turn ends, or null to push nothing. */
      pushTo: (branch) => void (choices.pushTo = branch),
    };
  }
}
