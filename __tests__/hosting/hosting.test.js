import { existsSync, rmSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "@jest/globals";
import { hostingCloud } from "./cloud-host.js";
import { madeUp } from "../rig/made-up-secrets.js";
import { hook, Remote } from "../rig/remote.js";
import { endProcess, Scratch, signal, until } from "../rig/scratch.js";
import { blocked, forever, plans, success } from "../rig/scripted-agent.js";

const KICKOFF = ["kickoff", "Do the job", "--name", "job", "--host", "cloud"];

async function hosted(script) {
  const box = new Scratch();
  const remote = new Remote(box);
  return { box, remote, cloud: await hostingCloud(box, script) };
}

const agentCounts = (cloud, ...tasks) => tasks.map((task) => cloud.agentsOf(task).length);

test.each([
  [[], false],
  [["--pr"], true],
])("with the flags %j, whether a host gets GITHUB_TOKEN is %j", async (flags, isSent) => {
  const { box, remote, cloud } = await hosted({ _root: forever });
  box.git("remote", "set-url", "origin", "git@github.com:acme/shop.git");
  box.git("config", "--global", `url.${remote.path}.insteadOf`, "git@github.com:acme/shop.git");
  box.git("config", "--global", "--add", `url.${remote.path}.insteadOf`, "https://github.com/acme/shop");
  cloud.hostOptions.booted = forever();
  const env = { ...cloud.env, GITHUB_TOKEN: "dummy-github-token" };
  const run = box.start([...KICKOFF, ...flags], { env });
  await run.prints(/Secrets sent to it/);
  expect(run.output.stderr.match(/Secrets sent to it.*/)[0].includes("GITHUB_TOKEN")).toBe(isSent);
});

test("a plan whose command holds a secret is not handed to a host, which could not run it", async () => {
  const { box, cloud } = await hosted({});
  box.writePlan(["first", { name: "a", dependsOn: ["first"], checks: [`PGPASSWORD=${madeUp("host")} true`] }]);
  expect(await cloud.cli(["run", "job", "--max-agents", "1"])).toMatchObject({ code: 3 });
  const refused = await cloud.cli(["resume", "job", "--host", "cloud"]);
  expect(refused).toMatchObject({ code: 2, stderr: expect.stringMatching(/a: checks[^]*passEnv/) });
  expect(cloud.hosts).toEqual([]);
});

test("a hosted run outlives the machine that started it, obeys another clone, and a third pulls its result", async () => {
  const go = signal();
  const { box, remote, cloud } = await hosted({
    _root(turn) {
      if (turn.number === 1) return blocked("Tabs or spaces?");
      if (turn.number === 2) turn.writePlan(["a", "doomed", { name: "b", dependsOn: ["a"] }]);
      if (turn.prompt.includes("doomed") && turn.number > 2) turn.writePlan(["a", { name: "b", dependsOn: ["a"] }]);
      return success("Tabs it is.");
    },
    a: (turn) => go.opened.then(() => turn.write({ "a.txt": "a" })),
    doomed: forever,
  });
  const mark = join(box.root, "checked-in");
  box.write({ "orchestrate.json": { copy: [".env"] } });
  const kickoff = [...KICKOFF, "--check", `echo "$HOME" >> ${mark}`];
  const started = await cloud.cli(kickoff, {
    env: { SLACK_BOT_TOKEN: "of-no-use-to-this-run" },
  });
  expect(started).toEqual(expect.objectContaining({ code: 0 }));
  const [host] = cloud.hosts;
  expect(JSON.parse(started.stdout)).toMatchObject({
    url: `https://cursor.com/agents/${cloud.agentsOf("_root")[0].id}`,
    hostUrl: `https://cursor.com/agents/${host.turn.agent.id}`,
  });
  expect(started.stderr).toMatch(/Secrets sent to it, .*: CURSOR_API_KEY\.\nIt will not have the files in copy/);
  expect(Object.keys(host.turn.agent.body.envVars).join()).not.toContain("SLACK");
  expect(host.turn.prompt).not.toContain(cloud.env.CURSOR_API_KEY);
  expect(JSON.parse((await cloud.cli(kickoff)).stdout)).toMatchObject({ rootSlug: "job", adopted: true });
  const second = remote.clone("second");
  rmSync(box.repo, { recursive: true });
  box.repo = second;

  // None of these is given a key.
  expect(await box.cli(["wait", "job"])).toMatchObject({ code: 3, stdout: expect.stringContaining("Tabs or spaces?") });
  expect(await box.cli(["steer", "job", "Tabs"])).toMatchObject({ code: 0, stdout: "told the root planner\n" });
  const doomed = await cloud.reaches("doomed");
  const status = await box.cli(["status"]);
  const [raised, killed] = await Promise.all([
    box.cli(["andon", "raise", "--workspace", "job", "--reason", "Look"]),
    box.cli(["kill", "job", "doomed", "-y"]),
  ]);
  expect(status.stdout).toMatch(/run: running\nengine: a cloud host \(https:\S+\), last heard from/);
  expect([raised.code, killed.code, doomed.run.status]).toEqual([0, 0, "CANCELLED"]);
  expect(remote.pushed("state.json").andon.reason).toBe("Look");

  // The host starts its engine again after a crash, and after a last push that was refused.
  const refusal = join(box.root, "refused");
  const isLast = `git show "$3:lease.json" 2>&1 | grep -q '"left"'`;
  hook(remote.path, "update", `if ${isLast} && [ ! -e ${refusal} ]; then touch ${refusal}; exit 1; fi`);
  await endProcess(host.engine, "SIGKILL");
  go.open();
  expect((await box.cli(["andon", "clear", "--workspace", "job"])).code).toBe(0);
  expect((await box.cli(["watch", "job"])).stdout).toMatch(/succeeded/);
  await until(() => cloud.unarchived().length === 0);

  expect(existsSync(refusal)).toBe(true);

  const third = remote.clone("third");
  box.sh(/To merge it: (.*)/.exec((await box.cli(["pull"], { cwd: third })).stdout)[1], third);
  expect(box.sh("ls *.txt", third)).toBe("a.txt\nb.txt");
  expect(new Set(box.sh(`cat ${mark}`).split("\n"))).toEqual(new Set([host.env.HOME]));
  expect(agentCounts(cloud, "_root", "a", "b", "doomed")).toEqual([1, 1, 1, 1]);
  expect(remote.git("log", "-p", "orch/job/_state", "orch/job/_inbox")).not.toContain(cloud.env.CURSOR_API_KEY);
  expect(box.git("status", "--porcelain", "--ignored")).toBe("");
});

test("when the host dies, two clones race for the run: one owns it, and finishes it with no agent doubled", async () => {
  const go = signal();
  const { box, remote, cloud } = await hosted({
    _root: plans(["a", { name: "b", dependsOn: ["a"] }]),
    a: (turn) => go.opened.then(() => turn.write({ "a.txt": "a" })),
  });
  expect((await cloud.cli(KICKOFF)).code).toBe(0);
  await cloud.reaches("a");
  const early = await cloud.cli(["resume", "job"]);
  expect(early).toMatchObject({ code: 2, stderr: expect.stringMatching(/run by a cloud host [^]*--take-over/) });
  await cloud.hosts[0].destroy();
  await cloud.hosts[0].turn.ended;

  // Both have found the run free, and neither has claimed it, when their keys are checked.
  const [both, arrived] = [signal(), []];
  cloud.intercept({ name: "me", times: 2 }, async (serve) => {
    if (arrived.push(1) === 2) both.open();
    return both.opened.then(serve);
  });
  const racers = [box.repo, remote.clone("other")].map((cwd) => cloud.cli(["resume", "job"], { cwd }));
  expect(await Promise.race(racers)).toMatchObject({
    code: 2,
    stderr: expect.stringMatching(/run by Test's engine on/),
  });
  go.open();
  expect((await Promise.all(racers)).map(({ code }) => code).sort((a, b) => a - b)).toEqual([0, 2]);
  expect(remote.files("orch/job/_result")).toEqual(["README.md", "a.txt", "b.txt"]);
  expect(agentCounts(cloud, "_root", "a", "b")).toEqual([1, 1, 1]);
  expect(cloud.of("a")).toHaveLength(1);
  expect(cloud.unarchived()).toEqual([]);
});

test("a host without its keys fails kickoff; the run can be handed over again, taken back, and pauses if it cannot push", async () => {
  const go = signal();
  const { box, remote, cloud } = await hosted({
    _root: plans(["a", { name: "b", dependsOn: ["a"] }]),
    a: (turn) => go.opened.then(() => turn.write({ "a.txt": "a" })),
  });
  cloud.hostOptions.dropsVariables = true;
  const failed = await cloud.cli(KICKOFF);
  expect(failed).toMatchObject({ code: 3, stdout: "" });
  expect(failed.stderr).toMatch(/did not reach the host: CURSOR_API_KEY[^]*resume job\n.*resume job --host cloud/);
  expect(cloud.hosts[0].turn.agent.isArchived).toBe(true);

  cloud.hostOptions.dropsVariables = false;
  expect((await cloud.cli(["resume", "job", "--host", "cloud"])).code).toBe(0);
  await cloud.reaches("a");
  const here = cloud.start(["resume", "job", "--take-over"]);
  // The stand-in leaves a cancelled agent's processes alone, so this engine has stopped by itself.
  await until(() => !cloud.hosts[1].engine);
  hook(remote.path, "update", 'case "$1" in */_state) echo "frozen"; exit 1;; esac');
  go.open();
  expect(await here.done).toMatchObject({ code: 3, stdout: expect.stringMatching(/must push its state.*frozen/) });
  expect(cloud.agentsOf("b")).toEqual([]);
  expect(remote.files("orch/job/_result")).toEqual(["README.md"]);

  hook(remote.path, "update", "exit 0");
  expect((await cloud.cli(["resume", "job"])).code).toBe(0);
  expect(agentCounts(cloud, "_root", "a", "b")).toEqual([1, 1, 1]);
  expect(box.resultFiles()).toEqual(["README.md", "a.txt", "b.txt"]);
});

test("a host's own spend counts once, also across a crash, and at the cost limit it stops waiting for an answer", async () => {
  const { box, remote, cloud } = await hosted({ _root: () => blocked("Tabs or spaces?") });
  box.env.ORCHESTRATE_CURSOR_POLL_MS = "300";
  expect((await cloud.cli([...KICKOFF, "--max-cost-usd", "3"])).code).toBe(0);
  const [host] = cloud.hosts;
  const spent = () => remote.pushed("state.json").root.usage.costUsd;
  host.turn.spend({ costUsd: 2 });
  await until(() => spent() === 2 && remote.pushed("state.json").status === "paused");
  await endProcess(host.engine, "SIGKILL");
  await until(() => host.engine);
  host.turn.spend({ costUsd: 3.5 });
  await until(() => host.turn.agent.isArchived);

  expect(spent()).toBe(3.5);
  expect([remote.pushed("state.json").stop.reason, cloud.of("_root").length]).toEqual(["question", 1]);
});
