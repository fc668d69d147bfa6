// Against the stand-in for Cursor's service. The test starts the agents there, as the plugin would have.
import { expect, test } from "@jest/globals";
import { cursorCloud } from "../rig/cursor-cloud.js";
import { Scratch, signal, writeFiles } from "../rig/scratch.js";
import { forever, success, verdict } from "../rig/scripted-agent.js";
import { FOLDER, inTheCloud, pluginFiles, pluginRow } from "./plugin-workspace.js";

/** Returns the fields that the plugin would have saved in the task's row. */
async function startAgent(cloud, name) {
  const response = await fetch(`${cloud.url}/v1/agents`, {
    method: "POST",
    headers: { authorization: `Bearer ${cloud.env.CURSOR_API_KEY}` },
    body: JSON.stringify({ name, prompt: { text: "Work." }, repos: [{ url: cloud.remote, startingRef: "main" }] }),
  });
  const { agent, run } = await response.json();
  await cloud.reaches(name);
  return { status: "running", agentId: agent.id, runId: run.id };
}

test("run takes over the plugin's running agents, starts none of them again, and goes on with the plan", async () => {
  const box = new Scratch({ files: { ".cursor/agents/pilot.md": "---\nmodel: retired\nskills: mine\n---\nFly." } });
  writeFiles(box.home, { ".claude/skills/mine/SKILL.md": "Personal." });
  const go = signal();
  const finish = (branch, file) => async (turn) => {
    await go.opened;
    turn.write({ [file]: "done\n" });
    turn.pushTo(branch);
    return success("The word is PLUM.");
  };
  const cloud = await cursorCloud(box, {
    "merge-a": finish("orch/job/a", "a.txt"),
    sub: finish("cursor/sub-1f", "sub.txt"),
    async judge(turn) {
      await go.opened;
      turn.tool("shell", { command: "npm test" }, "ok");
      return verdict("unit-test-verified");
    },
  });
  const [a, sub] = [await startAgent(cloud, "merge-a"), await startAgent(cloud, "sub")];
  const judge = await startAgent(cloud, "judge");
  inTheCloud(box, cloud.remote, "work orch/job/done main done.txt");
  // The base moves on under the agents, and their work must not undo that.
  box.commit({ "later.txt": "later\n" });
  box.git("push", "--quiet", "origin", "main");
  box.write(
    pluginFiles([
      { name: "merge-a", row: a },
      { name: "sub", type: "subplanner", row: sub },
      { name: "done" },
      { name: "judge", verifies: "done", row: judge },
      { name: "forgotten", row: { ...a, agentId: "bc-00000000-0000-4000-8000-000000000000" } },
      { name: "next", role: "pilot", dependsOn: ["merge-a", "sub"], row: { status: "pending" } },
    ]),
  );

  const running = cloud.start(["run", FOLDER, "--root", "--exit-on-all-done"]);
  await Promise.race([box.event({ type: "agent_started", task: "sub" }), running.done]);
  go.open();
  const { code, stderr } = await running.done;
  expect({ code, stderr }).toMatchObject({ code: 1, stderr: expect.stringMatching(/cannot reach the skill "mine"/) });
  expect(box.outcomes()).toEqual({
    "merge-a": "accepted",
    sub: "accepted",
    done: "accepted",
    judge: "accepted",
    forgotten: "error",
    next: "accepted",
  });
  expect(box.resultFiles()).toEqual([
    ".cursor/agents/pilot.md",
    "a.txt",
    "done.txt",
    "later.txt",
    "next.txt",
    "sub.txt",
  ]);
  expect(cloud.turns.map(({ task }) => task)).toEqual(["merge-a", "sub", "judge", "next"]);
  expect(box.row("merge-a")).toMatchObject({ agentId: a.agentId, runId: a.runId });
  expect(cloud.of("next")[0].prompt).toMatch(/Fly\.[^]*mine: not found[^]*PLUM/);
  expect(box.read(`${FOLDER}/attention.log`)).toContain("role pilot: the model retired is not available");
});

test("cancel stops a cloud agent of the plugin's, with no run before it", async () => {
  const box = new Scratch();
  const cloud = await cursorCloud(box, { a: forever });
  box.write(pluginFiles([{ name: "a", row: await startAgent(cloud, "a") }]));
  expect(await cloud.cli(["cancel", FOLDER, "a"])).toMatchObject({ code: 0, stdout: "cancelled a\n" });
  expect(cloud.of("a")[0].isLive()).toBe(false);
  expect(box.outcomes()).toEqual({ a: "cancelled" });
});

test("crawl and kill-tree follow the plugin's state from the root's branch into a subplanner's", async () => {
  const box = new Scratch();
  const cloud = await cursorCloud(box, { "*": forever });
  const [a, sub, kid] = await Promise.all(["a", "sub", "kid"].map((name) => startAgent(cloud, name)));
  box.commit(
    pluginFiles([
      { name: "a", row: a },
      { name: "sub", type: "subplanner", row: sub },
    ]),
  );
  const tasks = [pluginRow("kid", { ...kid, parentAgentId: sub.agentId })];
  box.commit({ ".orchestrate/sub/state.json": { rootSlug: "sub", tasks, attention: [] } });
  box.git("push", "--quiet", "origin", "HEAD~1:refs/heads/root", "HEAD:refs/heads/orch/job/sub");

  const killTree = (...flags) => cloud.cli(["kill-tree", ".", "root", "job", "--no-fetch", ...flags]);
  const crawled = await box.cli(["crawl", ".", "root", "job"]);
  expect(
    crawled.stdout
      .replace(/(?<=\S) +/g, " ")
      .trimEnd()
      .split("\n"),
  ).toEqual([
    "job/ (2 tasks, on root)",
    `  a worker running ${a.agentId}`,
    `  sub subplanner running ${sub.agentId}`,
    "    sub/ (1 tasks, on orch/job/sub)",
    `      kid worker running ${kid.agentId} parent=${sub.agentId}`,
  ]);
  const refused = await Promise.all([killTree(), killTree("-y", "--agent-id", "bc-nobody")]);
  expect(refused.map(({ code }) => code)).toEqual([1, 1]);
  expect(await killTree("-y", "--agent-id", sub.agentId)).toMatchObject({
    code: 0,
    stdout: "killed 2 cloud agent(s); 0 failed.\n",
  });
  expect([a, sub, kid].map(({ agentId }) => cloud.agents.get(agentId).runs[0].isLive)).toEqual([true, false, false]);

  box.git("remote", "set-url", "origin", `${box.root}/missing.git`);
  expect((await box.cli(["crawl", ".", "root", "job"])).code).toBe(2);
});
