// Measures the engine's own overhead, each figure beside its baseline: `npm run bench [-- name...]`.
import { readFileSync, writeFileSync } from "node:fs";
import { cpus, totalmem } from "node:os";
import { setTimeout as sleep } from "node:timers/promises";
import { CursorService } from "../__tests__/rig/cursor/service.js";
import { checkBenchmarks } from "./checks.js";
import {
  chained,
  cli,
  env,
  events,
  INSTANT_AGENT,
  median,
  medianTime,
  node,
  repository,
  root,
  row,
  runPlan,
  sh,
  timed,
  writableFile,
  stampsBeside,
  writePlan,
} from "./rig.js";

const seconds = (ms) => `${(ms / 1000).toFixed(1)} s`;
const millis = (ms) => `${Math.round(ms)} ms`;
const times = (ratio) => `${ratio.toFixed(2)}x`;

async function independent(count, flags = []) {
  const repo = repository();
  writePlan(repo, count);
  return { repo, ...(await runPlan(repo, ["--agent-command", INSTANT_AGENT, "--max-parallel", "8", ...flags])) };
}

/** The same work with no engine: clone and commit 8 at once, then fetch and merge each. */
function shellScript(count) {
  const repo = repository();
  const work = `git clone -q . ${repo}-{} && cd ${repo}-{} && echo {} > t{}.txt && git add -A && git commit -qm t{}`;
  const merge = `for n in $(seq ${count}); do git fetch -q ${repo}-$n main:t$n; git merge -q --no-edit t$n; done`;
  return timed(() => sh(`seq ${count} | xargs -P 8 -I {} sh -c '${work}'; ${merge}`, repo));
}

async function cloudRun({ holdsMachines }) {
  const repo = repository();
  sh(`git clone -q --bare . ${repo}.git; git remote add origin ${repo}.git; git fetch -q origin`, repo);
  // The stand-in's agents commit under a name of their own, which tells their pushes from ours.
  const hook = `#!/bin/sh\ncat >/dev/null\ntest -n "$GIT_AUTHOR_NAME" || echo >> ${repo}.pushes\n`;
  writeFileSync(`${repo}.git/hooks/pre-receive`, hook, { mode: 0o755 });
  writePlan(repo, 200);

  let release;
  const machinesWaitFor = holdsMachines && new Promise((resolve) => (release = resolve));
  const cloud = await CursorService.start({
    folder: `${repo}.cloud`,
    gitEnv: env,
    createMs: 200,
    runMs: 1000,
    machinesWaitFor,
  });
  let streams = 0;
  cloud.intercept({ name: "stream", times: 200 }, (serve) => {
    if (++streams === 200) release?.();
    return serve();
  });
  const began = Date.now();
  const { ms } = await runPlan(
    repo,
    ["--backend", "cursor", "--max-parallel", "200", "--max-cost-usd", "none"],
    cloud.env,
  ).finally(() => cloud.close());
  const starts = events(repo).filter(({ type }) => type === "agent_started");
  const firstStarts = new Map(starts.reverse().map(({ task, at }) => [task, Date.parse(at)]));
  return {
    ms,
    started: Math.max(...firstStarts.values()) - began,
    pushes: readFileSync(`${repo}.pushes`, "utf8").length,
  };
}

const benchmarks = {
  async chain() {
    const repo = repository();
    writePlan(repo, 20, chained);
    const { stamp, times } = stampsBeside(repo);
    await runPlan(repo, ["--agent-command", `${stamp}; ${INSTANT_AGENT}; ${stamp}`]);
    const stamps = times();
    const gap = median(stamps.flatMap((at, index) => (index > 0 && index % 2 === 0 ? at - stamps[index - 1] : [])));
    row(
      "Chain of 20: one agent's exit to the next one's start",
      `median ${millis(gap)}`,
      "none here",
      "under 300 ms",
      gap < 300,
    );
  },

  async steer() {
    const repo = repository();
    const { stamp, times } = stampsBeside(repo);
    const plan = JSON.stringify({ tasks: [{ name: "busy", type: "worker", scopedGoal: "Hold the only slot" }] });
    const planner = `${stamp}; echo '${plan}' > $ORCHESTRATE_PLAN; echo Heard`;
    const agent = `case $ORCHESTRATE_TYPE in planner) ${planner};; *) sleep 600;; esac`;
    await cli(["kickoff", "Benchmark", "--name", "job", "--max-parallel", "1", "--agent-command", agent], repo);
    const waits = [];
    try {
      while (!events(repo).some(({ type, task }) => type === "agent_started" && task === "busy")) await sleep(50);
      for (let round = 0; round < 9; round++) {
        const typedAt = Date.now();
        await cli(["steer", "job", `Steer ${round}`, "--wait"], repo);
        waits.push(times().at(-1) - typedAt);
      }
    } finally {
      await cli(["kill", "job", "-y"], repo);
    }
    const wait = median(waits);
    const work = "With every slot busy: from typing `steer` to its planner's start";
    row(work, `median ${millis(wait)}`, "none here", "under 1 s", wait < 1000);
  },

  async sandbox() {
    // The checks of one task run one after another, as do the turns of a chain. The time between two is all that one costs.
    const plans = {
      "a check": (repo, stamp) => {
        writePlan(repo, 1, () => ({ checks: Array.from({ length: 30 }, (_, n) => `${stamp} # ${n}`) }));
        return INSTANT_AGENT;
      },
      "a turn, with its checkout and the saving of its work": (repo, stamp) => {
        writePlan(repo, 30, chained);
        return `${stamp}; ${INSTANT_AGENT}`;
      },
    };
    for (const [work, plan] of Object.entries(plans)) {
      const gapWith = async (moreEnv) => {
        const repo = repository();
        const { stamp, times } = stampsBeside(repo);
        const agent = plan(repo, stamp);
        const { sandbox } = await runPlan(repo, ["--agent-command", agent], moreEnv);
        const stamps = times();
        return { sandbox, ms: median(stamps.slice(1).map((at, index) => at - stamps[index])) };
      };
      // The machine's speed drifts by more than the difference, so the two take turns.
      const pairs = [];
      for (let round = 0; round < 5; round++)
        pairs.push([await gapWith({ ORCHESTRATE_SANDBOX: "off" }), await gapWith({})]);
      const [[off, on]] = pairs;
      const added = median(pairs.map(([without, within]) => within.ms - without.ms));
      row(
        `What the sandbox (${on.sandbox}) adds to ${work}`,
        millis(added),
        `without: ${millis(off.ms)} in all`,
        "under 30 ms",
        added < 30,
      );
    }
  },

  async wide() {
    const script = await shellScript(200);
    const { ms } = await independent(200);
    row(
      "200 independent tasks, 8 at once",
      `${seconds(ms)}, ${times(ms / script)}`,
      `a shell script: ${seconds(script)}`,
      "at most 1.5x",
      ms <= 1.5 * script,
    );
  },

  async scale() {
    const small = await independent(100);
    const { ms, peakMb, repo } = await independent(1000);
    row(
      "1,000 such tasks",
      `${seconds(ms)}, ${times(ms / small.ms)}`,
      `100 tasks: ${seconds(small.ms)}`,
      "at most 14x",
      ms <= 14 * small.ms,
    );
    row(
      "The engine's peak memory in that run",
      `${Math.round(peakMb)} MB`,
      `100 tasks: ${Math.round(small.peakMb)} MB`,
      "under 200 MB",
      peakMb < 200,
    );
    const clones = sh("find . -path './orchestrate-clones/*' | wc -l", root);
    row("Files left in the pool of clones after it", clones, "none here", "0", clones === "0");
    const bare = await medianTime(15, () => node(["-e", "0"], repo));
    const status = await medianTime(15, () => cli(["status"], repo));
    row(
      "`status` on that run",
      `${millis(status)}, ${times(status / bare)}`,
      `\`node -e 0\`: ${millis(bare)}`,
      "at most 5x",
      status <= 5 * bare,
    );
  },

  async cloud() {
    const { ms, started, pushes } = await cloudRun({ holdsMachines: false });
    const figure = `${seconds(started)} (all merged: ${seconds(ms)})`;
    row("200 cloud tasks on the stand-in: all started", figure, "none here", "within 10 s", started <= 10_000);
    row("Our pushes in that run", pushes, "200 tasks", "at most 50", pushes <= 50);
    const held = (await cloudRun({ holdsMachines: true })).started;
    row(
      "The same start, with the stand-in's own git work put off",
      seconds(held),
      "none here",
      "within 10 s",
      held <= 10_000,
    );
  },

  async batch() {
    const repo = repository();
    writePlan(repo, 16);
    await runPlan(repo, [
      "--agent-command",
      INSTANT_AGENT,
      "--max-parallel",
      "16",
      "--check",
      `echo >> ${writableFile(repo, "runs")}; sleep 2`,
    ]);
    const runs = readFileSync(`${repo}.runs`, "utf8").length;
    row("16 tasks landing under a 2 s check", `${runs} check runs`, "16, one each", "at most 4", runs <= 4);
  },

  ...checkBenchmarks,

  async large() {
    const repo = repository(20_000);
    let clones = 0;
    const fresh = await medianTime(3, () => sh(`git clone -q . ${repo}-${clones++}`, repo));
    writePlan(repo, 12, chained);
    await runPlan(repo, ["--agent-command", INSTANT_AGENT]);
    const moments = (wanted) => events(repo).flatMap(({ type, at }) => (type === wanted ? Date.parse(at) : []));
    const asked = moments("turn_started");
    const start = median(
      moments("agent_started")
        .map((at, index) => at - asked[index])
        .slice(4),
    );
    row(
      "A task's start among 20,000 files, after the first four",
      `${millis(start)}, ${times(start / fresh)}`,
      `a fresh clone: ${millis(fresh)}`,
      "at most 0.5x",
      start <= fresh / 2,
    );
  },

  async memory() {
    const repo = repository(50_000);
    // 20,000 ignored files, with paths as long as those in node_modules.
    const install =
      "for n in {1..200}; do d=deps/package-$n/node_modules/inner/dist; mkdir -p $d; touch $d/module-{1..100}.js; done";
    writeFileSync(`${repo}/.git/info/exclude`, "deps\n");
    writePlan(repo, 4);
    const flags = ["--setup", `test -d deps || { ${install}; }`, "--check", "test -d deps"];
    const { peakMb } = await runPlan(repo, ["--agent-command", INSTANT_AGENT, ...flags]);
    row(
      "The engine's peak memory for 4 tasks among 50,000 files, and 20,000 more from `setup`",
      `${Math.round(peakMb)} MB`,
      "none here",
      "under 300 MB",
      peakMb < 300,
    );
  },

  async validate() {
    const repo = repository();
    const wide = (n) => ({ dependsOn: Array.from({ length: n < 10 ? 0 : 10 }, (_, other) => `t${other}`) });
    for (const [shape, more] of Object.entries({ "one chain": chained, "a wide graph": wide })) {
      const time = (count) => (writePlan(repo, count, more), medianTime(5, () => cli(["validate", "job"], repo)));
      const [small, large] = [await time(1000), await time(10_000)];
      row(
        `\`validate\` on 10,000 tasks in ${shape}`,
        `${millis(large)}, ${times(large / small)}`,
        `1,000 tasks: ${millis(small)}`,
        "at most 12x",
        large <= 12 * small,
      );
    }
  },
};

const names = process.argv.length > 2 ? process.argv.slice(2) : Object.keys(benchmarks);
const unknown = names.find((name) => !Object.hasOwn(benchmarks, name));
if (unknown) throw new Error(`No benchmark is called ${unknown}. Choose from: ${Object.keys(benchmarks).join(", ")}.`);
console.log(
  `${cpus().length} cores (${cpus()[0].model}), ${Math.round(totalmem() / 2 ** 30)} GiB, Node ${process.version}, ${sh("git version")}\n`,
);
console.log("| Work | Measured | Baseline | Target | Holds |\n|---|---|---|---|---|");
for (const name of names) await benchmarks[name]();
