// Runs a check's line in a small project, as the check runner does, and gives what its collector found.
import { spawn } from "node:child_process";
import { collectorFor } from "../../scripts/checks/reports/collect.ts";
import { Scratch } from "./scratch.js";

export class Project extends Scratch {
  constructor(files, { tools, env } = {}) {
    super({ files: null, repoName: "my repo", tools });
    this.write(files);
    Object.assign(this.env, typeof env === "function" ? env(this) : env);
  }

  /** `outcomes` has each test's outcome by its id. */
  async check(run, options = {}) {
    const collector = await collectorFor({ run, ...options }, { folder: this.repo, temporary: this.env.TMPDIR });
    const ending = await this.plain(run, collector);
    const report = await collector.read();
    return { ...ending, ...report, report, outcomes: outcomesOf(report) };
  }

  /** Without a collector, it shows what the line does by itself. */
  plain(line, collector) {
    const env = collector?.changeEnv(this.env) ?? this.env;
    const child = spawn("bash", ["--norc", "-c", line], { cwd: this.repo, env, stdio: ["ignore", "pipe", "pipe"] });
    const printed = { stdout: "", stderr: "" };
    for (const [name, hear] of Object.entries({ stdout: "onStdout", stderr: "onStderr" }))
      child[name].setEncoding("utf8").on("data", (chunk) => {
        printed[name] += chunk;
        collector?.[hear](chunk);
      });
    return new Promise((resolve) => child.on("close", (code) => resolve({ code, ...printed })));
  }
}

export const outcomesOf = (report) =>
  Object.fromEntries(Object.entries(report?.tests ?? {}).map(([id, { outcome }]) => [id, outcome]));

/** What a person sees of a run, but for its times. */
export const seen = ({ code, stdout, stderr }) => ({
  code,
  output: `${stdout}\n${stderr}`
    .replace(/ \(\d+ ?ms\)|, estimated \d+ s/g, "")
    .replace(/={3,}/g, "===")
    .replace(/\d+(?:\.\d+)?(?:m?s\b)?/g, "0"),
});
