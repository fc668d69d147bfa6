import { readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "@jest/globals";
import { identify, sendSignal, sightOf } from "../../scripts/process/identity.ts";
import { onCleanup, Scratch, until } from "../rig/scratch.js";
import { forever, runPlan, scriptedAgent } from "../rig/scripted-agent.js";

/** A line that hangs, deaf to SIGTERM, and a way to wait until `count` processes have run it. */
function hanging(box) {
  const folder = join(box.root, "pids");
  box.sh(`mkdir '${folder}'`);
  writeFileSync(join(box.bin, "hang"), `#!/bin/sh\ntrap "" TERM; : > '${folder}'/$$; exec sleep 1000\n`, {
    mode: 0o755,
  });
  const running = () => readdirSync(folder).flatMap((pid) => identify(Number(pid)) ?? []);
  onCleanup(() => sendSignal(running(), "SIGKILL"));
  return { running, started: (count = 1) => until(() => running().length >= count && running()) };
}

/** The `kind` filter of data.bin hangs until `mend` is called. */
function withHangingFilter(kind) {
  const box = new Scratch({ files: { ".gitattributes": "*.bin filter=slow\n", "data.bin": "data\n" } });
  const broken = join(box.root, "broken");
  const isMeant = kind === "clean" ? "test %f = new.bin" : "true";
  box.git("config", `filter.slow.${kind}`, `if test -e '${broken}' && ${isMeant}; then hang; else cat; fi`);
  writeFileSync(broken, "");
  box.writePlan(["a"]);
  return { box, ...hanging(box), mend: () => box.sh(`rm '${broken}'`) };
}

test("a smudge filter that hangs is stopped at the run's limit", async () => {
  const { box, running } = withHangingFilter("smudge");
  const env = { ORCHESTRATE_GIT_MIN_LIMIT_MS: "2500" };
  const { code } = await runPlan(box, {}, ["--check-timeout-sec", "1"], { env });
  expect([code, running()]).toEqual([1, []]);
  expect(box.row("a").note).toContain("git read-tree ran past its limit of 2.5 s");
});

test("SIGTERM ends a run whose clean filter hangs, and resume saves the agent's work", async () => {
  const { box, started, running, mend } = withHangingFilter("clean");
  const agent = await scriptedAgent(box, {
    a: (turn) => (turn.number === 1 ? turn.write({ "new.bin": "work" }) : undefined),
  });
  const run = box.start(["run", "job", ...agent.flags]);
  await started();
  run.child.kill("SIGTERM");
  expect([(await run.done).code, running()]).toEqual([130, []]);

  mend();
  expect((await box.cli(["resume", "job"])).code).toBe(0);
  expect([box.resultFile("new.bin"), box.row("a").attempts]).toEqual(["work", 1]);
});

test("resume stops the git and the filter that a killed engine left, also if its watchdog died too", async () => {
  const { box, started, running, mend } = withHangingFilter("smudge");
  const agent = await scriptedAgent(box);
  const run = box.start(["run", "job", ...agent.flags]);
  await started();
  const children = box
    .sh("ps -A -ww -o ppid= -o pid= -o args=")
    .split("\n")
    .map((line) => line.trim().split(/\s+/));
  const watchdogs = children.filter(([parent, , ...args]) => +parent === run.child.pid && /watchdog/.test(args.join()));
  for (const [, pid] of watchdogs) process.kill(+pid, "SIGKILL");
  run.child.kill("SIGKILL");
  await run.done;

  mend();
  expect([(await box.cli(["resume", "job"])).code, running()]).toEqual([0, []]);
  expect(watchdogs).toHaveLength(1);
});

test("with no engine, agents and checks run until their limits and no further, and resume keeps the edits", async () => {
  const limit = ["--timeout-sec", "5"];
  const ways = {
    command: [
      "--agent-command",
      "test -e draft && echo Status: success && exit; echo half > draft; hang & hang",
      ...limit,
    ],
    acp: ["--agent", "gemini", ...limit],
    setup: ["--agent-command", "true", "--setup", "hang & hang", "--check-timeout-sec", "5"],
    check: ["--agent-command", "touch a; echo Status: success", "--check", "hang & hang", "--check-timeout-sec", "5"],
  };
  const [box] = await Promise.all(
    Object.values(ways).map(async (flags) => {
      const box = new Scratch();
      const { started, running } = hanging(box);
      writeFileSync(join(box.bin, "gemini"), "#!/bin/sh\nhang & hang\n", { mode: 0o755 });
      box.writePlan(["a"]);
      const before = Date.now();
      const run = box.start(["run", "job", ...flags]);
      await started(2);
      run.child.kill("SIGKILL");
      await until(() => running().length === 0);
      expect(Date.now() - before).toBeGreaterThan(5000);
      return box;
    }),
  );
  expect((await box.cli(["resume", "job", "--timeout-sec", "600"])).code).toBe(0);
  expect(box.resultFile("draft")).toBe("half");
});

test("a resume that cannot see a killed engine's agent has it stopped before the next starts", async () => {
  const box = new Scratch();
  box.writePlan(["a"]);
  let first;
  const agent = await scriptedAgent(box, {
    a(turn) {
      if (turn.number === 1) return forever();
      expect(sightOf(first)).not.toBe("alive");
      turn.write({ "a.txt": "a" });
    },
  });
  const run = box.start(["run", "job", ...agent.flags]);
  first = identify((await agent.reaches("a")).pid);
  run.child.kill("SIGKILL");
  await run.done;
  box.sh("touch -t 202001010000 .orchestrate/job/owner.json");
  const env = { BLIND: "namespace", NODE_OPTIONS: `--import=${new URL("blind.js", import.meta.url)}` };
  expect((await box.cli(["resume", "job"], { env })).code).toBe(0);
});
