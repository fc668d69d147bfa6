// The main path, against a Slack that others wrote.
import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "@jest/globals";
import { createEmulator } from "emulate";
import { diagnoseSlack, SCOPES } from "../../scripts/slack/diagnose.ts";
import { onCleanup, Scratch, signal, until } from "../rig/scratch.js";
import { plans, scriptedAgent, success } from "../rig/scripted-agent.js";

const CHANNEL = "C000000001";
const [BOT, PERSON, WEAK] = ["xoxb-dummy-1111111111", "xoxp-dummy-2222222222", "xoxb-dummy-3333333333"];
const IMAGE = Buffer.from("\x89PNG\0://a:b@", "latin1");

async function emulator() {
  const scopes = [...Object.keys(SCOPES), "files:read"];
  const slack = {
    strict_scopes: true,
    users: [{ name: "orchestrate" }, { name: "test", real_name: "Test User", email: "test@example.com" }],
    tokens: [
      { token: BOT, user: "orchestrate", scopes },
      { token: PERSON, user: "test", scopes },
      {
        token: WEAK,
        user: "orchestrate",
        scopes: scopes.filter((scope) => !/^(reactions:read|files:write)$/.test(scope)),
      },
    ],
  };
  const server = await createEmulator({ service: "slack", port: 0, seed: { slack } });
  onCleanup(() => server.close());
  const get = (url, token, body) =>
    fetch(url, { method: body ? "POST" : "GET", headers: { authorization: `Bearer ${token}` }, body });
  const call = async (method, args = {}, token = PERSON) =>
    (await get(`${server.url}/api/${method}`, token, new URLSearchParams({ channel: CHANNEL, ...args }))).json();
  return { call, get, env: { SLACK_BOT_TOKEN: BOT, SLACK_API_URL: `${server.url}/api/` } };
}

test("a run is one channel message and one reply per task; agents comment, and the dispatcher pauses and steers", async () => {
  const { call, get, env } = await emulator();
  const box = new Scratch();
  const [commented, go] = [signal(), signal()];
  const hostile = `<!channel> @here <https://evil.example|click> ${BOT}`;
  const comments = [];
  const agent = await scriptedAgent(box, {
    _root(turn) {
      plans(["a", { name: "sub", type: "subplanner", dependsOn: ["a"], scopedGoal: hostile }])(turn);
      return success(`All is done. ${hostile}\n${"<&> ".repeat(25_000)}`);
    },
    async a(turn) {
      const comment = (...args) => box.cli(["comment", ...args], { cwd: turn.cwd, env: turn.env });
      turn.write({ "a.log": `seen ${BOT}\n` });
      symlinkSync(join(box.home, ".gitconfig"), join(turn.cwd, "link"));
      comments.push(
        await comment("Halfway", "<!here>"),
        await comment("--file", "a.log"),
        await comment("--file", "link"),
      );
      turn.write({ "shot.png": IMAGE });
      await comment("--file", "shot.png", "--comment", "The dialog");
      turn.sh("rm link shot.png; echo seen > a.log");
      commented.open();
      await go.opened;
    },
    sub: plans(["x"]),
  });
  const started = await box.cli(
    ["kickoff", `Do it ${hostile}`, "--name", "job", "--slack-channel", CHANNEL, ...agent.flags],
    { env },
  );
  const kickoff = async () => (await call("conversations.history")).messages;
  const [{ ts }] = await until(async () => (await kickoff()).length > 0 && kickoff());
  const replies = async () => (await call("conversations.replies", { ts })).messages.slice(1);
  const says = (pattern) =>
    until(async () => (await replies()).find(({ text }) => pattern.test(text)), String(pattern));
  expect(JSON.parse(started.stdout).dispatcherFirstName).toBe("Test");
  expect(started.stderr).toContain(`/archives/${CHANNEL}/p${ts.replace(".", "")}`);

  await commented.opened;
  expect(agent.of("a")[0].env.SLACK_BOT_TOKEN).toBeUndefined();
  expect(comments).toMatchObject([
    { code: 0, stdout: `posted comment on slack:${CHANNEL}:${ts}\n` },
    { code: 0, stdout: `uploaded a.log to slack:${CHANNEL}:${ts}\n` },
    { code: 1, stderr: expect.stringContaining("outside the run's workspace and your clone") },
  ]);
  const { files } = await says(/attached a\.log/);
  expect(await (await get(files[0].url_private, PERSON)).text()).toBe("seen [redacted]\n");
  const [image] = (await says(/The dialog/)).files;
  expect(Buffer.from(await (await get(image.url_private, PERSON)).arrayBuffer())).toEqual(IMAGE);

  const [me, bot] = [await call("auth.test"), await call("auth.test", {}, BOT)];
  await call("reactions.add", { timestamp: ts, name: "rotating_light" });
  await says(/ANDON RAISED by Test User/);
  await call("chat.postMessage", { thread_ts: ts, text: `<@${bot.user_id}> prefer a &lt; b` });
  await says(/Passed on to the planner/);
  go.open();
  await says(/\*a\* checking/);
  expect(agent.turns.map(({ task }) => task)).toEqual(["_root", "a"]);
  await call("reactions.remove", { timestamp: ts, name: "rotating_light" });
  expect((await box.cli(["wait"])).code).toBe(0);
  expect(agent.of("_root")[1].prompt).toContain("prefer a < b");

  const [channel, thread] = [await kickoff(), await replies()];
  expect(channel).toMatchObject([
    { username: "Test's bot", text: expect.stringMatching(/^`job`: Do it .*\n👉 .*\n.*\n█{10} 3\/3 · succeeded/) },
  ]);
  const about = (name) => thread.filter(({ text }) => text.startsWith(`✓ *${name}* accepted`));
  expect(["a", "sub", "sub.x"].map((name) => about(name).length)).toEqual([1, 1, 1]);
  expect(about("a")[0].text).toMatch(/\nDo a\n1 file, \+1 -0 · `orch\/job\/a`$/);
  expect(thread).toHaveLength(12);
  expect(thread.at(-1).text).toMatch(
    /The run succeeded\..*\n\*To ship it.*:\* `orchestrate ship job`\n\*Grade: unchecked\.\* No check was set[^]*All is done/,
  );
  const ours = JSON.stringify(
    [...channel, ...thread].filter(({ user }) => user === bot.user_id).map(({ text, blocks }) => [text, blocks]),
  );
  expect(ours).not.toMatch(/<!|@here|<https:\/\/evil|xoxb-/);
  expect(thread.filter(({ text }) => text.includes(`<@${me.user_id}>`))).toEqual([thread.at(-1)]);
  expect(box.state().attention).toHaveLength(1);
});

test("the diagnosis names each scope that is missing", async () => {
  const { env } = await emulator();
  const faults = async (token) =>
    (await diagnoseSlack({ ...env, SLACK_BOT_TOKEN: token }, { channel: CHANNEL }, "test@example.com")).filter(
      ({ ok }) => !ok,
    );
  expect(await faults(BOT)).toEqual([]);
  expect((await faults(WEAK)).map(({ cure }) => cure.split(" ")[1])).toEqual(["reactions:read", "files:write"]);
});
