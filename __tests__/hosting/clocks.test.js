// What a hosted run does as minutes pass. Each program's clock is bent by a script that Node loads before it.
import { appendFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "@jest/globals";
import { CHECK_IN_MS, HEARTBEAT_MS } from "../../scripts/remote/lease.ts";
import { Remote } from "../rig/remote.js";
import { PACKAGE, Scratch, signal, until } from "../rig/scratch.js";
import { forever, plans } from "../rig/scripted-agent.js";
import { hostingCloud } from "./cloud-host.js";

const KICKOFF = ["kickoff", "Do the job", "--name", "job", "--host", "cloud"];

function preload(box, code) {
  const file = join(box.root, "clock.cjs");
  writeFileSync(file, code);
  return { NODE_OPTIONS: `--require ${file}` };
}

test("a host renews its lease while nothing happens", async () => {
  const box = new Scratch();
  const remote = new Remote(box);
  const cloud = await hostingCloud(box, { _root: plans(["a"]), a: forever });
  const quickBeat = `
    const every = setInterval;
    globalThis.setInterval = (run, ms, ...rest) => every(run, ms === ${HEARTBEAT_MS} ? 200 : ms, ...rest);`;
  Object.assign(box.env, preload(box, quickBeat));
  expect((await cloud.cli(KICKOFF)).code).toBe(0);
  await cloud.reaches("a");

  const tip = await until(() => {
    const commit = remote.git("rev-parse", "orch/job/_state");
    const lastPushes = remote.git("log", "-3", "--format=", "--name-only", commit).split(/\n+/);
    return lastPushes.join() === "lease.json,lease.json,lease.json" && commit;
  });

  const [newer, older] = ["", "~2"].map((back) => JSON.parse(remote.git("show", `${tip}${back}:lease.json`)));
  expect(newer).toMatchObject({ phase: "running", machine: null, engine: older.engine });
  expect(Date.parse(newer.at)).toBeGreaterThan(Date.parse(older.at));
});

test("kickoff gives up on a host that does not check in, which is shut out if it comes later", async () => {
  const box = new Scratch();
  const remote = new Remote(box);
  const cloud = await hostingCloud(box, { _root: plans(["a"]) });
  const boot = signal();
  cloud.hostOptions.booted = boot.opened;
  // Each time that kickoff asks after the host, its whole wait passes.
  const leaps = join(box.root, "leaps");
  writeFileSync(leaps, "");
  const leap = `
    const now = Date.now;
    Date.now = () => now() + require("node:fs").statSync(${JSON.stringify(leaps)}).size * ${CHECK_IN_MS};`;
  const kickoff = cloud.cli(KICKOFF, { env: preload(box, leap) });
  await until(() => cloud.hosts.length === 1);
  const [host] = cloud.hosts;
  cloud.intercept({ name: "listRuns", task: host.turn.task, times: Infinity }, (serve) => {
    appendFileSync(leaps, ".");
    return serve();
  });

  const { code, stderr } = await kickoff;
  expect(stderr).toMatch(/did not check in within 15 minutes[^]*resume job\n.*resume job --host cloud/);
  expect([code, host.turn.run.status, host.turn.agent.isArchived]).toEqual([3, "CANCELLED", true]);

  const state = remote.git("rev-parse", "orch/job/_state");
  boot.open();
  expect(await host.lastWords).toContain("job belongs to another engine now");
  expect(remote.git("rev-parse", "orch/job/_state")).toBe(state);
  expect(cloud.agentsOf("a")).toEqual([]);

  expect((await cloud.cli(["resume", "job"])).code).toBe(0);
  expect(remote.files("orch/job/_result")).toEqual(["README.md", "a.txt"]);
});

test("the library's signal ends the wait for a host, and dismisses it", async () => {
  const box = new Scratch();
  const cloud = await hostingCloud(box, { _root: plans(["a"]) });
  cloud.hostOptions.booted = forever();
  const launcher = join(box.root, "start.mjs");
  const script = `
    import { startRun } from ${JSON.stringify(join(PACKAGE, "bin/library.js"))};
    const stop = new AbortController();
    const onNotice = (text) => text.startsWith("Waiting for the host") && stop.abort();
    await startRun({ goal: "Do the job", name: "job", settings: { host: "cloud" }, signal: stop.signal, onNotice });`;
  writeFileSync(launcher, script);

  const { stderr } = await cloud.cli([], { launcher });

  expect(stderr).toContain("Interrupted before the host had checked in");
  expect(cloud.hosts[0].turn.agent.isArchived).toBe(true);
});
