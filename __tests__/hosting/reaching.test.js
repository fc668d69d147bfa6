import { expect, test } from "@jest/globals";
import { cursorCloud, HANG_UP } from "../rig/cursor-cloud.js";
import { hook, Remote } from "../rig/remote.js";
import { Scratch, signal, until, writeFiles } from "../rig/scratch.js";
import { blocked, forever, plans } from "../rig/scripted-agent.js";
import { FakeSlack } from "../slack/fake-slack.js";
import { hostingCloud } from "./cloud-host.js";

const KICKOFF = ["kickoff", "Do the job", "--name", "job", "--host", "cloud"];

test("one host survives a lost reply, waits through a review and speaks in Slack; the first clone then reads and cleans the run", async () => {
  const box = new Scratch();
  const remote = new Remote(box);
  const [slack, cloud] = [await FakeSlack.start(), await hostingCloud(box, { _root: plans(["a"]) })];
  cloud.intercept({ name: "create", task: "_root" }, (serve) => serve());
  cloud.intercept({ name: "create" }, (serve) => serve().then(() => HANG_UP));
  const started = await cloud.cli([...KICKOFF, "--review"], { env: slack.env });
  expect(started).toMatchObject({ code: 0, stderr: expect.stringContaining("CURSOR_API_KEY, SLACK_BOT_TOKEN.") });
  expect(started.stderr).not.toContain("run on this machine");
  expect(cloud.hosts).toHaveLength(1);

  await slack.says(/waits for your review/);
  await until(() => remote.pushed("state.json").status === "paused");
  const other = remote.clone("other");
  const approved = await box.cli(["resume", "job"], { cwd: other });
  expect(approved).toMatchObject({ code: 0, stdout: expect.stringContaining("git merge orch/job/_result") });
  expect(box.sh("git show orch/job/_result:a.txt", other)).toBe("a");
  // An engine pushes for the last time before it leaves the thread.
  await slack.says(/succeeded/i);
  expect(slack.kickoffs).toHaveLength(1);

  // The workspace here is still as it was at the hand-over.
  expect((await box.cli(["report", "--stdout"])).stdout).toMatch(/succeeded/i);
  expect(JSON.parse((await box.cli(["runs", "--json"])).stdout)).toMatchObject([{ status: "succeeded" }]);
  await box.cli(["clean", "--branches", "--force"]);
  expect(box.git("for-each-ref", "refs/orchestrate", "refs/heads/orch")).toBe("");
  expect(box.exists(".orchestrate/job")).toBe(false);
});

test("a silent host shows in status, a request waits for the next engine, and that takes the run unasked", async () => {
  const box = new Scratch();
  const remote = new Remote(box);
  const cloud = await hostingCloud(box, { _root: plans(["a"]), a: forever });
  expect((await cloud.cli(KICKOFF)).code).toBe(0);
  const turn = await cloud.reaches("a");
  const [host] = cloud.hosts;
  // Cursor goes on saying that the host is at work.
  await host.freeze();
  const at = new Date(Date.now() - 10 * 60_000).toISOString();
  remote.commit("orch/job/_state", { "lease.json": { ...remote.pushed("lease.json"), at } });
  remote.commit("orch/job/_inbox", { "requests/0-broken.json": '{ "type": "steer" }' });

  expect((await box.cli(["status"])).stdout).toMatch(/silent for 10 min\. Most likely [^]*resume job --host cloud/);
  const killed = await box.cli(["kill", "job", "-y"]);
  expect(killed).toMatchObject({ code: 3, stderr: expect.stringContaining("The request is queued") });
  expect((await cloud.cli(["resume", "job"])).stdout).toContain("(job): cancelled");
  expect([turn.run.status, host.turn.run.status]).toEqual(["CANCELLED", "CANCELLED"]);
  expect(box.state().memos["reply:0-broken"].ok).toBe(false);
});

test("a host that cannot push fails kickoff with the reason, and a run that cannot be hosted is refused", async () => {
  const box = new Scratch();
  const remote = new Remote(box);
  const cloud = await hostingCloud(box, {});
  hook(remote.path, "update", `[ "$HOME" = '${box.home}' ] || { echo "the app may not write here"; exit 1; }`);
  const failed = await cloud.cli(KICKOFF);
  expect(failed).toMatchObject({ code: 3, stderr: expect.stringMatching(/without checking in[^]*may not write here/) });
  expect(remote.pushed("lease.json").phase).toBe("left");

  box.writePlan([{ name: "a", pathsAllowed: ["b.txt"], maxAttempts: 1 }], { syncStateToGit: false }, "quiet");
  await cloud.cli(["run", "quiet"]);
  const refused = await cloud.cli(["resume", "quiet", "--host", "cloud"]);
  expect(refused).toMatchObject({ code: 2, stderr: expect.stringContaining("sets syncStateToGit to false") });
  const local = await cloud.cli([...KICKOFF, "--backend", "local", "--agent-command", "true"]);
  expect(local).toMatchObject({ code: 2, stderr: expect.stringContaining("this run's backend is local") });
  expect(cloud.hosts).toHaveLength(1);
});

test("kill-tree in another clone stops a subtree, then the rest, with agents that the pushed state does not name", async () => {
  const box = new Scratch();
  const remote = new Remote(box);
  const cloud = await cursorCloud(box, { sub: plans(["x"]), other: plans(["y"]), "*": forever });
  box.writePlan(["a", { name: "sub", type: "subplanner" }, { name: "other", type: "subplanner" }]);
  const engine = cloud.start(["run", "job"]);
  const [a, x, y] = await Promise.all(["a", "sub.x", "other.y"].map((task) => cloud.reaches(task)));
  engine.child.kill("SIGTERM");
  await engine.done;
  const cwd = remote.clone("other");
  const killTree = (...flags) => cloud.cli(["kill-tree", ".", "orch/job/_state", "job", ...flags], { cwd });

  expect(await killTree()).toMatchObject({ code: 1, stderr: expect.stringContaining(`sub.x ${x.agent.id}`) });
  const subtree = await killTree("-y", "--agent-id", cloud.agentsOf("sub")[0].id);
  expect(subtree.stdout).toBe("killed 1 cloud agent(s); 0 failed.\n");
  expect([a.isLive(), x.isLive()]).toEqual([true, false]);

  const [first] = remote.git("rev-list", "--reverse", "orch/job/_state").split("\n");
  remote.git("update-ref", "refs/heads/orch/job/_state", first);
  expect(remote.pushed("state.json").tasks.map(({ agentId }) => agentId)).toEqual([null, null, null]);
  const { killed, failed } = JSON.parse((await killTree("-y", "--json")).stdout);
  expect([killed.sort(), failed]).toEqual([[a.agent.id, y.agent.id].sort(), []]);
});

test("spawn and respawn reach a host from another clone, and are refused once the run has succeeded", async () => {
  const box = new Scratch();
  const remote = new Remote(box);
  const go = signal();
  const cloud = await hostingCloud(box, {
    _root: plans(["slow", "stuck"]),
    slow: (turn) => go.opened.then(() => turn.write({ "slow.txt": "slow" })),
    stuck: (turn) => (turn.number === 1 ? blocked("Not yet") : turn.write({ "stuck.txt": "free" })),
  });
  expect((await cloud.cli(KICKOFF)).code).toBe(0);
  const cwd = remote.clone("other");
  const cli = (...args) => box.cli(args, { cwd });
  await until(() => remote.pushed("state.json").tasks.some(({ outcome }) => outcome === "blocked"));

  const [respawned, tooEarly, spawned] = await Promise.all([
    cli("respawn", "job", "stuck"),
    cli("respawn", "job", "slow"),
    cli("spawn", "job", "--name", "extra", "--goal", "Do more", "--wait"),
  ]);
  expect(respawned).toMatchObject({ code: 0, stdout: expect.stringContaining("respawned stuck") });
  expect(tooEarly).toMatchObject({ code: 1, stderr: expect.stringContaining("slow is running") });
  expect(spawned).toMatchObject({ code: 0, stdout: expect.stringContaining("Did it.") });
  go.open();
  expect((await cli("wait", "job")).code).toBe(0);
  expect(remote.files("orch/job/_result")).toEqual(["README.md", "extra.txt", "slow.txt", "stuck.txt"]);
  expect(["slow", "stuck", "extra"].map((task) => cloud.agentsOf(task).length)).toEqual([1, 2, 1]);

  const inbox = remote.git("rev-parse", "orch/job/_inbox");
  const late = await cli("spawn", "job", "--name", "late", "--goal", "Do more");
  expect(late).toMatchObject({ code: 1, stderr: expect.stringContaining("The run has ended") });
  expect(remote.git("rev-parse", "orch/job/_inbox")).toBe(inbox);
});

test("a host whose reply was lost, and which was listed too late to be adopted, is stopped", async () => {
  const box = new Scratch();
  const remote = new Remote(box);
  const go = signal();
  const cloud = await hostingCloud(box, {
    _root: plans(["a"]),
    a: (turn) => go.opened.then(() => turn.write({ "a.txt": "a" })),
  });
  cloud.intercept({ name: "create", task: "_root" }, (serve) => serve());
  cloud.intercept({ name: "create" }, async (serve) => {
    // The stand-in leaves a cancelled agent's processes alone, so this one's machine never comes up.
    cloud.hostOptions.booted = forever();
    await serve();
    await until(() => cloud.hosts.length === 1);
    cloud.hostOptions.booted = Promise.resolve();
    return HANG_UP;
  });
  cloud.intercept({ name: "listAgents" }, () => ({ items: [] }));
  const started = await cloud.cli(KICKOFF);
  expect(started.code).toBe(0);

  await until(() => cloud.hosts.length === 2);
  const twin = cloud.hosts.find(({ turn }) => !JSON.parse(started.stdout).hostUrl.endsWith(turn.agent.id));
  expect([twin.turn.run.status, twin.turn.agent.isArchived]).toEqual(["CANCELLED", true]);
  go.open();
  await until(() => cloud.unarchived().length === 0);
  expect(remote.files("orch/job/_result")).toEqual(["README.md", "a.txt"]);
  expect(cloud.of("a")).toHaveLength(1);
});

test("the config can ask for a host, which holds one of the account's places; tree reads the run from another clone", async () => {
  const files = { "orchestrate.json": { host: "cloud", passEnv: ["NPM_TOKEN"] } };
  const box = new Scratch({ files });
  writeFiles(box.home, { ".claude/agents/mine.md": "Personal." });
  const remote = new Remote(box);
  const cloud = await hostingCloud(box, { _root: plans(["a", "b"]) }, { maxAgents: 2 });

  const { code, stderr } = await cloud.cli(["kickoff", "Do the job", "--name", "job", "--trust"]);
  expect({ code, stderr }).toMatchObject({ code: 0, stderr: expect.stringMatching(/will not have .*NPM_TOKEN.*mine/) });

  const cwd = remote.clone("other");
  expect((await box.cli(["wait", "job"], { cwd })).code).toBe(0);
  expect((await box.cli(["tree", "job"], { cwd })).stdout).toMatch(/─ a .*accepted[^]*─ b .*accepted/);
  expect([cloud.hosts.length, cloud.peak]).toEqual([1, 2]);
});
