// What people on other machines can and cannot do to a hosted run.
import { expect, test } from "@jest/globals";
import { Remote } from "../rig/remote.js";
import { Scratch, signal, until } from "../rig/scratch.js";
import { forever, plans } from "../rig/scripted-agent.js";
import { FakeSlack } from "../slack/fake-slack.js";
import { hostingCloud } from "./cloud-host.js";

const KICKOFF = ["kickoff", "Do the job", "--name", "job", "--host", "cloud"];

test("tail and inspect answer at once with the agent's link, and a comment reaches the thread", async () => {
  const box = new Scratch();
  const remote = new Remote(box);
  const [slack, cloud] = [await FakeSlack.start(), await hostingCloud(box, { _root: plans(["a"]), a: forever })];
  const started = await cloud.cli(KICKOFF, { env: slack.env });
  expect(JSON.parse(started.stdout).slackUrl).toMatch(/archives/);
  const url = await until(() => remote.pushed("state.json").tasks[0]?.agent?.url);

  const cwd = remote.clone("other");
  const cli = (...args) => box.cli(args, { cwd });
  expect(await cli("tail", "job", "a")).toMatchObject({ code: 1, stderr: expect.stringContaining(url) });
  expect(JSON.parse((await cli("inspect", "job", "a")).stdout)).toMatchObject({
    url,
    summary: expect.stringContaining("on the machine of the run's engine"),
  });
  expect(await cli("comment", "Staging is back")).toMatchObject({ code: 0, stdout: expect.stringMatching(/^posted/) });
  expect(slack.saying(/\*Test\*: Staging is back/)).toHaveLength(1);
  expect(await cli("comment", "--file", "README.md")).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("but no file"),
  });
});

test("the thread of a host that has died says so once, when a command sees that its lease has run out", async () => {
  const box = new Scratch();
  const remote = new Remote(box);
  const [slack, cloud] = [await FakeSlack.start(), await hostingCloud(box, { _root: plans(["a"]), a: forever })];
  const { env } = slack;
  await cloud.cli(KICKOFF, { env });
  await slack.says(/\*a\* running/);
  await until(() => remote.pushed("state.json").tasks.some(({ slackTs, turn }) => slackTs && turn?.agentStartedAt));
  await cloud.hosts[0].freeze();
  const at = new Date(Date.now() - 10 * 60_000).toISOString();
  remote.commit("orch/job/_state", { "lease.json": { ...remote.pushed("lease.json"), at } });

  for (const command of ["status", "tree"]) await box.cli([command], { env });

  expect(slack.saying(/The run's engine is gone[^]*orchestrate resume job/)).toHaveLength(1);
  // The task's own agent is in the cloud, and does go on.
  expect(slack.kickoffs[0].text).toMatch(/Its engine is gone[^]* · stopped · [^]*1 running/);
});

test("a host refuses settings that were pushed to the state branch after its run was handed over", async () => {
  const box = new Scratch();
  const remote = new Remote(box);
  const cloud = await hostingCloud(box, { _root: plans(["a"]) });
  const booted = signal();
  cloud.hostOptions.booted = booted.opened;
  const kickoff = cloud.cli(KICKOFF);
  await until(() => cloud.hosts.length === 1);
  const journal = remote.git("show", "orch/job/_state:events.jsonl").replace('"passEnv":[]', '"passEnv":["NPM_TOKEN"]');
  remote.commit("orch/job/_state", { "events.jsonl": `${journal}\n` });
  booted.open();

  expect(await kickoff).toMatchObject({ code: 3, stderr: expect.stringMatching(/without checking in[^]*NPM_TOKEN/) });
  expect(cloud.of("a")).toEqual([]);
});
