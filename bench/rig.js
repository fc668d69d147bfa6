// Scratch repositories and clocks for the benchmark. Nothing here touches the user's own git config or state.
import { execFileSync, spawn } from "node:child_process";
import {
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  rmSync,
  statSync,
  writeFileSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";

const LAUNCHER = fileURLToPath(new URL("../bin/orchestrate.js", import.meta.url));

export const root = mkdtempSync(join(tmpdir(), "orchestrate-bench-"));
export const env = { PATH: process.env.PATH, HOME: root, GIT_CONFIG_NOSYSTEM: "1" };
writeFileSync(
  join(root, ".gitconfig"),
  "[user]\nname = Bench\nemail = bench@example.com\n[init]\ndefaultBranch = main\n",
);
process.on("exit", () => rmSync(root, { recursive: true, force: true }));

/** Writes one file and hands off, using only the shell's builtins. */
export const INSTANT_AGENT = 'echo $ORCHESTRATE_TASK > $ORCHESTRATE_TASK.txt; echo "Status: success"';

export const sh = (line, cwd) =>
  execFileSync("bash", ["--norc", "-ec", line], { cwd, env, encoding: "utf8", stdio: "pipe" }).trim();

export const row = (work, figure, baseline, target, holds) =>
  console.log(`| ${work} | ${figure} | ${baseline} | ${target} | ${holds ? "yes" : "no"} |`);

export const median = (values) => values.toSorted((a, b) => a - b)[Math.floor(values.length / 2)];

export async function timed(work) {
  const start = performance.now();
  await work();
  return performance.now() - start;
}

export async function medianTime(times, work) {
  const values = [];
  for (let round = 0; round < times; round++) values.push(await timed(work));
  return median(values);
}

export function repository(fileCount = 1) {
  const repo = mkdtempSync(join(root, "repo-"));
  for (let n = 0; n < fileCount; n++) {
    const file = join(repo, `folder-${Math.floor(n / 100)}`, `file-${n}.txt`);
    mkdirSync(dirname(file), { recursive: true });
    writeFileSync(file, `${n}\n`);
  }
  sh("git init -q; git add -A; git -c gc.auto=0 commit -qm Start; git gc -q", repo);
  return repo;
}

/** `count` workers, each allowed its own file only. `more(n)` adds fields to the nth. */
export function writePlan(repo, count, more = () => ({})) {
  const task = (_, n) => ({
    name: `t${n}`,
    type: "worker",
    scopedGoal: "Write a file",
    pathsAllowed: [`t${n}.txt`],
    ...more(n),
  });
  mkdirSync(join(repo, ".orchestrate/job"), { recursive: true });
  writeFileSync(
    join(repo, ".orchestrate/job/plan.json"),
    JSON.stringify({ goal: "Benchmark", tasks: Array.from({ length: count }, task) }, null, 2),
  );
}

/** A file beside the repository, to which its agents and checks may write. */
export function writableFile(repo, ending) {
  const file = `${repo}.${ending}`;
  writeFileSync(file, "");
  writeFileSync(join(repo, "orchestrate.json"), JSON.stringify({ sandbox: { allowWrite: [file] } }));
  return file;
}

/**
 * A shell line that notes the time, as that of a new file in `folder`, and starts no program. macOS's bash has no clock
 * finer than seconds. `times` gives the moments so far in ms, the earliest first.
 */
export function stampsBeside(repo) {
  const folder = `${repo}.stamps`;
  mkdirSync(folder);
  writeFileSync(join(folder, "none"), "");
  writeFileSync(join(repo, "orchestrate.json"), JSON.stringify({ sandbox: { allowWrite: [folder] } }));
  const times = () =>
    readdirSync(folder)
      .flatMap((name) => (name === "none" ? [] : statSync(join(folder, name)).mtimeMs))
      .sort((a, b) => a - b);
  return { folder, stamp: `set -- ${folder}/*; echo > ${folder}/$#.$ORCHESTRATE_TASK`, times };
}

export const chained = (n) => (n > 0 ? { dependsOn: [`t${n - 1}`] } : {});

/** Rejects unless it exits 0, so that a broken run cannot pass for a quick one. */
export function node(args, cwd, moreEnv = {}) {
  const child = spawn(process.execPath, args, {
    cwd,
    env: { ...env, ...moreEnv },
    stdio: ["ignore", "ignore", "pipe"],
  });
  let stderr = "";
  child.stderr.on("data", (chunk) => (stderr += chunk));
  return new Promise((resolve, reject) =>
    child.on("close", (code) =>
      code === 0 ? resolve(stderr) : reject(new Error(`exit ${code}: ${stderr.slice(-4000)}`)),
    ),
  );
}

export const start = (args, cwd) => spawn(process.execPath, [LAUNCHER, ...args], { cwd, env, stdio: "ignore" });

export const cli = (args, cwd, moreEnv) => node([LAUNCHER, ...args], cwd, moreEnv);

/** Runs the plan to a merged result. Returns its time and the engine's peak memory, and the sandbox that it got. */
export async function runPlan(repo, flags, moreEnv) {
  const report = 'data:text/javascript,process.on("exit",()=>console.error("peak",process.resourceUsage().maxRSS))';
  let stderr;
  const ms = await timed(async () => {
    stderr = await node(["--import", report, LAUNCHER, "run", "job", "--max-agents", "2000", ...flags], repo, moreEnv);
  });
  const { tasks } = JSON.parse(readFileSync(join(repo, ".orchestrate/job/state.json"), "utf8"));
  const landed = sh("git ls-tree --name-only orch/job/_result", repo).match(/^t\d+\.txt$/gm).length;
  const planned = tasks.filter(({ parent }) => parent === "_root").length;
  if (landed !== planned) throw new Error(`${landed} of ${planned} tasks are in the result`);
  const [, sandbox] = /^sandbox: (\w+)/m.exec(stderr);
  return { ms, sandbox, peakMb: Number([...stderr.matchAll(/^peak (\d+)/gm)].at(-1)[1]) / 1024 };
}

/** So far. A line that is being written is left out. */
export function events(repo) {
  const file = join(repo, ".orchestrate/job/events.jsonl");
  const lines = existsSync(file) ? readFileSync(file, "utf8").split("\n").slice(0, -1) : [];
  return lines.map((line) => JSON.parse(line));
}
