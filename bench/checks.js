// How long a run waits for slow checks. Each check sleeps for T, and there are six slots.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import {
  events,
  INSTANT_AGENT,
  repository,
  row,
  runPlan,
  sh,
  stampsBeside,
  start,
  writableFile,
  writePlan,
} from "./rig.js";

const T = 4;
const SLEEP = `sleep ${T}`;
const inT = (ms) => ms / 1000 / T;
const figure = (ms) => `${inT(ms).toFixed(2)} T`;

const momentOf = (repo, fits) => Date.parse(events(repo).findLast(fits).at);
const checkRuns = (repo) => events(repo).flatMap(({ step }) => step ?? []);

/** A shell line that ends once the journal holds such an event. Agents wait thus, so that they end together. */
const until = (repo, type) => `until grep -q ${type} ${repo}.journal; do sleep 0.1; done`;

/** Runs the plan with the checks in orchestrate.json. The agents can read the types of its events, and stamp their exits. */
async function play(repo, { checks, agent, flags = [] }) {
  const { stamp, times } = configure(repo, checks);
  const line = `${agent}; ${stamp}`;
  const playing = runPlan(repo, ["--agent-command", line, "--max-checks", "6", "--max-parallel", "12", ...flags]);
  const copy = setInterval(
    () =>
      writeFileSync(
        `${repo}.journal`,
        events(repo)
          .map(({ type }) => `${type}\n`)
          .join(""),
      ),
    50,
  );
  const { ms } = await playing.finally(() => clearInterval(copy));
  return { ms, exits: times() };
}

function configure(repo, checks) {
  const [stamps, journal] = [stampsBeside(repo), writableFile(repo, "journal")];
  writeFileSync(
    join(repo, "orchestrate.json"),
    JSON.stringify({ checks, sandbox: { allowWrite: [stamps.folder, journal] } }),
  );
  return stamps;
}

const afterBaseline = (repo) => `${until(repo, "baseline_measured")}; ${INSTANT_AGENT}`;
/** The task's first turn leaves bad.txt, and its second takes that away. */
const spoiledBy = (task) =>
  `[ $ORCHESTRATE_TASK != ${task} ] || if [ $ORCHESTRATE_TURN = 1 ]; then touch bad.txt; else rm bad.txt; fi`;
const NOT_BAD = `${SLEEP}; ! test -f bad.txt`;

export const checkBenchmarks = {
  async failure() {
    const repo = repository();
    writePlan(repo, 1, () => ({ pathsAllowed: undefined }));
    const { exits } = await play(repo, {
      checks: [SLEEP, NOT_BAD],
      agent: `${afterBaseline(repo)}; ${spoiledBy("t0")}`,
    });
    const ms = momentOf(repo, ({ type }) => type === "agent_started") - exits[0];
    row(
      "The second of two checks fails: from the agent's exit to its next turn",
      figure(ms),
      `T is ${T} s`,
      "at most 3.5 T",
      inT(ms) <= 3.5,
    );
  },

  async culprit() {
    let worst = 0;
    for (const bad of ["t0", "t6", "t11"]) {
      const repo = repository();
      writePlan(repo, 12, () => ({ pathsAllowed: undefined }));
      const { exits } = await play(repo, { checks: [NOT_BAD], agent: `${afterBaseline(repo)}; ${spoiledBy(bad)}` });
      const landed = momentOf(repo, ({ type, task }) => type === "task_accepted" && task !== bad && task !== "_root");
      worst = Math.max(worst, landed - exits[0]);
    }
    row(
      "One bad task among 12 that end together: the other 11 have landed",
      `${figure(worst)} at worst, in three runs`,
      "none here",
      "at most 5.5 T",
      inT(worst) <= 5.5,
    );
  },

  async together() {
    const repo = repository();
    writePlan(repo, 12);
    const { exits } = await play(repo, { checks: [SLEEP], agent: afterBaseline(repo) });
    const ms = momentOf(repo, ({ type }) => type === "result_moved") - exits[0];
    row("12 good tasks that end together: they have landed", figure(ms), "none here", "at most 1.5 T", inT(ms) <= 1.5);
  },

  async subplanner() {
    const repo = repository();
    writePlan(repo, 1, () => ({ type: "subplanner" }));
    const kid = { goal: "Write a file", tasks: [{ name: "kid", type: "worker", scopedGoal: "Write a file" }] };
    const plans = `echo '${JSON.stringify(kid)}' > $ORCHESTRATE_PLAN`;
    const agent = `if [ $ORCHESTRATE_TYPE = worker ]; then echo > t0.txt; else ${plans}; fi; echo "Status: success"`;
    await play(repo, { checks: [SLEEP], agent });
    const runs = checkRuns(repo).filter(({ task }) => task === "t0").length;
    row(
      "A subplanner's result lands on a parent that has not moved",
      `${runs} check runs`,
      "none here",
      "0",
      runs === 0,
    );
  },

  async resume() {
    const repo = repository();
    writePlan(repo, 1);
    const ends = writableFile(repo, "ends");
    const check = (name) => `${SLEEP}; echo ${name} $(ls) >> ${ends}`;
    const flags = [
      "--agent-command",
      INSTANT_AGENT,
      "--max-checks",
      "6",
      "--check",
      check("first"),
      "--check",
      check("second"),
    ];
    const engine = start(["run", "job", ...flags], repo);
    const isInSecond = () =>
      checkRuns(repo).some(({ purpose, run }) => purpose === "landing" && run === check("second"));
    while (!isInSecond()) await new Promise((resolve) => setTimeout(resolve, 50));
    engine.kill("SIGKILL");
    await new Promise((resolve) => engine.on("close", resolve));
    await runPlan(repo, flags);
    const runs = checkRuns(repo).filter(({ run }) => run === check("first"));
    const again = runs.length - new Set(runs.map(({ purpose }) => purpose)).size;
    row(
      "`resume` after a kill in the second of two checks",
      `${again} finished checks run again`,
      "none here",
      "0",
      again === 0,
    );
  },

  async chains() {
    const repo = repository();
    writePlan(repo, 8, (n) => (n % 3 > 0 ? { dependsOn: [`t${n - 1}`] } : {}));
    const { ms } = await play(repo, { checks: [SLEEP], agent: `sleep ${3 * T}; ${INSTANT_AGENT}` });
    const ratio = inT(ms) / 9;
    row(
      "8 tasks in chains of 3, whose agents take 3 T each: the whole run",
      `${figure(ms)}, ${ratio.toFixed(2)}x`,
      "the agents' critical path: 9 T",
      "at most 1.6x",
      ratio <= 1.6,
    );
  },

  async proof() {
    const repo = repository();
    const test = (body) => `require("node:test")("it", async () => { ${body} });`;
    writeFileSync(join(repo, "slow.test.js"), test(`await require("node:timers/promises").setTimeout(${T * 1000})`));
    sh("git add -A; git commit -qm Test", repo);
    writePlan(repo, 1, () => ({ pathsAllowed: undefined }));
    const adds = `echo 'exports.two = 2;' > two.js; echo '${test('require("node:assert").equal(require("./two.js").two, 2)')}' > two.test.js`;
    const { exits } = await play(repo, { checks: ["node --test"], agent: `${afterBaseline(repo)}; ${adds}` });
    const { proof } = events(repo).findLast(({ type }) => type === "graded");
    if (proof.grade !== "proven") throw new Error(`The run is ${JSON.stringify(proof)}`);
    const runs = checkRuns(repo).length;
    const [suite] = events(repo).find(({ baseline }) => baseline).baseline.checks;
    const ratio = (momentOf(repo, ({ type }) => type === "run_stopped") - exits[0]) / suite.ms;
    row(
      "One task that adds code and tests, to the grade `proven`",
      `${runs} runs of the suite`,
      "none here",
      "at most 4",
      runs <= 4,
    );
    row(
      "From its agent's exit to the run's end",
      `${ratio.toFixed(2)}x`,
      `the suite: ${(suite.ms / 1000).toFixed(1)} s`,
      "at most 2.5x",
      ratio <= 2.5,
    );
  },
};
