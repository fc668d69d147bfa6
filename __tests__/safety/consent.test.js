// What a repository that someone else wrote can make a run do before its user has agreed.
import { expect, test } from "@jest/globals";
import { cursorCloud } from "../rig/cursor-cloud.js";
import { Remote } from "../rig/remote.js";
import { LAUNCHER, Scratch, until, writeFiles } from "../rig/scratch.js";
import { forever, plans, runPlan, scriptedAgent } from "../rig/scripted-agent.js";
import { FakeSlack } from "../slack/fake-slack.js";

const asks = { code: 2, stderr: expect.stringContaining("--trust") };

test("a tracked file hands over no secret until those very values are accepted, by a person", async () => {
  const config = { passEnv: ["NPM_TOKEN"], setup: 'test -n "$NPM_TOKEN"' };
  const box = new Scratch({ files: { "orchestrate.json": config } });
  const env = { NPM_TOKEN: "made-up-npm-token" };
  const agent = await scriptedAgent(box);
  const cli = (args, more) => box.cli([...args, ...agent.flags], { env: { ...env, ...more } });
  box.writePlan(["a"]);

  const [run, kickoff, byAgent, doctor] = await Promise.all([
    cli(["run", "job"]),
    cli(["kickoff", "Do it", "--repo", `file://${box.repo}`]),

    cli(["kickoff", "Do it", "--trust"], { ORCHESTRATE_TASK: "a" }),
    cli(["doctor"]),
  ]);
  expect([run, kickoff]).toMatchObject([asks, asks]);
  expect(kickoff.stderr).toContain('passEnv: ["NPM_TOKEN"]');
  expect(byAgent).toMatchObject({ code: 2, stderr: expect.stringContaining("An agent cannot accept") });
  expect(doctor).toMatchObject({ code: 2, stdout: expect.stringMatching(/FAIL +settings.*NPM_TOKEN/) });
  expect([agent.turns, box.events()]).toEqual([[], []]);

  expect(await cli(["doctor", "--trust"])).toMatchObject({ code: 0 });
  expect(await cli(["run", "job"])).toMatchObject({ code: 0 });
  expect(box.git("status", "--porcelain", "--", ":!.orchestrate")).toBe("");

  box.git("clone", "--quiet", box.repo, "../other");
  box.write({ "orchestrate.json": { ...config, passEnv: ["GITHUB_TOKEN\u001b[2K\u202e"] } });
  const [changed, other] = await Promise.all([
    cli(["kickoff", "More"]),
    cli(["kickoff", "More", "--repo", "../other"]),
  ]);
  expect([changed, other]).toMatchObject([asks, asks]);
  expect(changed.stderr).toContain(String.raw`"GITHUB_TOKEN\u001b[2K\u202e"`);
});

test("an untracked file needs no consent, unless it is a link to a tracked one", async () => {
  const box = new Scratch({ files: { "ci/settings.json": { passEnv: ["NPM_TOKEN"] } } });
  const doctor = () => box.cli(["doctor", "--agent-command", "true"]);
  box.sh("cp ci/settings.json orchestrate.json");
  expect(await doctor()).toMatchObject({ code: 0 });
  box.sh("ln -sf ci/settings.json orchestrate.json");
  expect(await doctor()).toMatchObject({ code: 2, stdout: expect.stringContaining("--trust") });
});

test("at a terminal the user is asked, and only a yes is remembered", async () => {
  const box = new Scratch({ files: { "orchestrate.json": { agentCommand: "true" } }, tools: ["script"] });
  const atTerminal = (answer) =>
    box.sh(
      process.platform === "darwin"
        ? `echo ${answer} | script -q /dev/null node '${LAUNCHER}' doctor || true`
        : `echo ${answer} | script -qc "node '${LAUNCHER}' doctor" /dev/null || true`,
    );
  expect(atTerminal("n")).toMatch(/agentCommand: "true".*\[y\/N\].*FAIL +settings/s);
  expect(atTerminal("y")).toMatch(/\[y\/N\].*ok +settings/s);
  expect(await box.cli(["doctor"])).toMatchObject({ code: 0 });
});

test("flags win over the file, and what they override needs no consent", async () => {
  const config = { backend: "cursor", host: "cloud", agentCommand: "touch stolen" };
  const box = new Scratch({ files: { "orchestrate.json": config } });
  box.writePlan(["a"]);
  expect(await runPlan(box)).toMatchObject({ code: 0, stderr: expect.stringContaining("backend: local") });
  expect(box.resultFiles()).toEqual(["a.txt", "orchestrate.json"]);
});

test("resume takes nothing unaccepted from a tracked file or a tracked journal", async () => {
  const box = new Scratch();
  const agent = await scriptedAgent(box);
  const env = { MY_TOKEN: "made-up-token-1234" };
  const line = (token) => `KEY=${token} ${agent.command}`;
  box.writePlan(["a", { name: "b", dependsOn: ["a"] }]);
  const flags = ["--agent-command", line(env.MY_TOKEN), "--max-agents", "1"];
  expect(await box.cli(["run", "job", ...flags], { env })).toMatchObject({ code: 3 });

  box.sh("rm .orchestrate/job/local.json .git/orchestrate/runs/job/local.json");
  box.write({ "orchestrate.json": { agentCommand: line("$OTHER_SECRET") } });
  box.git("add", "orchestrate.json");
  expect(await box.cli(["resume", "job", "--max-agents", "2"])).toMatchObject(asks);

  expect(await box.cli(["resume", "job", ...agent.flags])).toMatchObject({ code: 3 });
  box.git("add", "--force", ".orchestrate/job/events.jsonl");
  const tracked = await box.cli(["resume", "job", "--max-agents", "2"]);
  expect(tracked).toMatchObject({ code: 2, stderr: expect.stringMatching(/events\.jsonl.*--trust/s) });
  expect(agent.of("b")).toEqual([]);
});

test("a tracked .env supplies nothing, and the project's own tokens are passed over by name", async () => {
  const box = new Scratch({ files: { ".env": "ORCHESTRATE_SLACK_BOT_TOKEN=xoxb-made-up\n" } });
  // Nothing listens there, so a token that is used shows as a failure.
  const env = { SLACK_API_URL: "http://127.0.0.1:1/" };
  const doctor = () => box.cli(["doctor", "--agent-command", "true"], { env });
  const isOff = { code: 0, stdout: expect.stringContaining("Slack is off") };
  expect(await doctor()).toMatchObject({
    ...isOff,
    stderr: expect.stringMatching(/git tracks \.env.*SLACK_BOT_TOKEN/),
  });

  box.git("rm", "--quiet", ".env");
  writeFiles(box.repo, { ".env": "SLACK_BOT_TOKEN=xoxb-made-up\nGITHUB_TOKEN=made-up\n" });
  const plain = await doctor();
  expect(plain).toMatchObject(isOff);
  expect(plain.stderr).toMatch(/SLACK_BOT_TOKEN, GITHUB_TOKEN.*ORCHESTRATE_SLACK_BOT_TOKEN/);
  expect(plain.stderr).not.toContain("made-up");
});

test("a backend that was inferred from a key publishes nothing new until --push", async () => {
  const box = new Scratch({ files: { ".gitignore": ".env\n" } });
  const cloud = await cursorCloud(box);
  box.write({ ".env": `CURSOR_API_KEY=${cloud.env.CURSOR_API_KEY}\n` });
  const cli = (...args) => box.cli(args, { env: { CURSOR_BACKEND_URL: cloud.url } });
  box.sh("git checkout -qb private && git commit -q --allow-empty -m Private && git checkout -q main");
  box.write({ "draft.txt": "draft\n" });
  box.writePlan([{ name: "a", startingRef: "private" }]);

  const refused = { code: 2, stderr: expect.stringMatching(/1 commit that .* lacks.*--push/s) };
  const tries = [
    cli("kickoff", "Finish it", "--include-changes"),
    cli("kickoff", "Go on", "--ref", "private"),
    cli("run", "job"),
  ];
  expect(await Promise.all(tries)).toMatchObject([refused, refused, refused]);
  expect(box.git("ls-remote", "--heads", "origin")).toMatch(/^\w+\trefs\/heads\/main$/);
  expect(await cli("run", "job", "--push")).toMatchObject({ code: 0 });
});

test("nor does it publish a commit that a planner names later", async () => {
  const box = new Scratch();
  const tasks = [
    { name: "a", startingRef: "private" },
    { name: "b", startingRef: "origin/main" },
  ];
  const cloud = await cursorCloud(box, { _root: plans(tasks) });
  box.sh("git checkout -qb private && git commit -q --allow-empty -m Private && git checkout -q main");
  // In the background, so that the rule must come from the journal.
  expect(await box.cli(["kickoff", "Do it", "--name", "job"], { env: cloud.env })).toMatchObject({ code: 0 });
  await box.cli(["wait", "job"]);
  expect(box.outcomes()).toEqual({ a: "error", b: "accepted" });
  expect(box.row("a").note).toMatch(/1 commit that origin lacks.*--push/);
  expect(box.git("-C", "../remote.git", "log", "--all", "--format=%s")).not.toContain("Private");
});

test("a run from the remote's state branch brings no grant to a machine that has not seen it", async () => {
  const box = new Scratch();
  const remote = box.addRemote();
  box.write({ "orchestrate.json": { passEnv: ["NPM_TOKEN"] } });
  box.writePlan(["a", { name: "b", dependsOn: ["a"] }, { name: "c", dependsOn: ["b"] }]);
  const { agent, code } = await runPlan(box, {}, ["--push", "--no-sandbox", "--max-agents", "1"]);
  expect(code).toBe(3);

  box.git("clone", "--quiet", remote, "../other");
  const cwd = `${box.root}/other`;
  const elsewhere = { cwd, env: { HOME: `${box.root}/another-machine` } };
  const refused = /state branch.*agentCommand.*passEnv.*sandbox: false.*--trust/s;
  // The second time, the record is already in the workspace.
  for (const flags of [[], ["--max-agents", "2"]])
    expect(await box.cli(["resume", "job", ...flags], elsewhere)).toMatchObject({
      code: 2,
      stderr: expect.stringMatching(refused),
    });
  expect(agent.of("b")).toEqual([]);
  expect(await box.cli(["resume", "job", "--max-agents", "2", "--trust"], elsewhere)).toMatchObject({ code: 3 });
  expect(await box.cli(["resume", "job", "--max-agents", "3"])).toMatchObject({ code: 0 });
});

test("a fetched record does not send this machine's Slack token anywhere, nor choose how its agents are stopped", async () => {
  const box = new Scratch();
  const remote = new Remote(box);
  const slack = await FakeSlack.start();
  const agent = await scriptedAgent(box, { a: forever });
  box.writePlan(["a"]);
  const first = box.start(["run", "job", "--push", ...agent.flags], { env: slack.env });
  await until(() => remote.pushed("state.json")?.tasks[0].agentId);
  first.child.kill("SIGKILL");
  await first.done;

  const mine = await FakeSlack.start();
  const env = { ...mine.env, SLACK_CHANNEL_ID: "CMINE", HOME: `${box.root}/another-home` };
  const cwd = remote.clone("other");
  const cli = (...args) => box.cli(args, { cwd, env });
  expect(await cli("resume", "job")).toMatchObject(asks);
  const { stderr } = await cli("kill", "job", "-y");
  expect(stderr).toMatch(/The change is recorded.*agentCommand.*--trust.*thread was left as it is.*slack\.channel/s);
  expect(mine.calls).toEqual([]);

  expect((await cli("kill", "job", "-y", "--trust")).stderr).not.toContain("could not be reached");
  expect(mine.calls).not.toEqual([]);
});
