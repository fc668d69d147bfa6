// What Cursor's service, and the network in front of it, ask of a client.
import { expect, test } from "@jest/globals";
import { cursorCloud, HANG_UP } from "../rig/cursor-cloud.js";
import { startProxy } from "../rig/proxy.js";
import { Scratch, writeFiles } from "../rig/scratch.js";
import { forever, success } from "../rig/scripted-agent.js";

test("behind a proxy, a run completes its model's variant, and keeps cache tokens and late artifacts", async () => {
  const box = new Scratch();
  const proxy = await startProxy({ login: "me:pw" });
  const act = (words) => (turn) => {
    turn.write({ [`${turn.task}.txt`]: "done\n" });
    writeFiles(turn.env.ORCHESTRATE_ARTIFACTS, { "page.png": turn.task });
    turn.spend({ costUsd: 1, inputTokens: 1, cacheReadTokens: 200, cacheWriteTokens: 30, outputTokens: 4 });
    return success(words);
  };
  const cloud = await cursorCloud(box, {
    named: act("See ![it](/opt/cursor/artifacts/page.png)."),
    quiet: act("Done."),
  });
  cloud.intercept({ name: "artifacts", task: "named", times: 3 }, () => ({ items: [] }));
  cloud.intercept({ name: "artifacts", task: "quiet" }, () => ({ items: [] }));
  box.writePlan([{ name: "named", model: "gpt-5.5[reasoning=high]" }, "quiet"]);

  expect(await cloud.cli(["run", "job"], { env: proxy.env })).toMatchObject({ code: 0 });
  expect(cloud.of("named")[0].model.params.map(({ value }) => value)).toEqual(["high", "false"]);
  expect(box.row("quiet").usage).toEqual({ costUsd: 1, inputTokens: 231, outputTokens: 4 });
  for (const task of ["named", "quiet"])
    expect(box.read(`.orchestrate/job/logs/turns/${task}/1/artifacts/page.png`)).toBe(task);
  expect(cloud.requests.filter(({ name }) => name === "download")).toHaveLength(2);
  expect(cloud.requests.filter(({ port }) => !proxy.ports.has(port))).toEqual([]);

  const refused = await cloud.cli(["models"], { env: { HTTP_PROXY: proxy.url.replace(":pw", ":wrong") } });
  expect(refused).toMatchObject({ code: 2, stderr: expect.stringContaining("Proxy response (407)") });
});

test("a privacy-mode call that would never be answered holds up no command", async () => {
  const box = new Scratch();
  const cloud = await cursorCloud(box);
  cloud.intercept({ name: "privacyMode", times: Infinity }, forever);
  expect(await cloud.cli(["models"], { env: { ORCHESTRATE_CURSOR_DEADLINE_MS: "5000" } })).toMatchObject({ code: 0 });
  expect(cloud.requests.map(({ name }) => name)).toEqual(["models"]);
});

test("once an endpoint has refused a request, the others keep to its rate", async () => {
  const box = new Scratch();
  const cloud = await cursorCloud(box, {}, { rate: { limit: 2, windowMs: 1000 } });
  const names = ["a", "b", "c", "d", "e", "f", "g", "h"];
  box.writePlan(names);
  expect(await cloud.cli(["run", "job"], { env: { ORCHESTRATE_CURSOR_WINDOW_MS: "1300" } })).toMatchObject({ code: 0 });

  const creates = cloud.requests.filter(({ name }) => name === "create");
  const refused = creates.filter(({ isRefused }) => isRefused);
  const repeats = creates.filter((one) => refused.some(({ task, at }) => task === one.task && at < one.at));
  expect(repeats.length).toBeGreaterThan(0);
  // A request may arrive late, and so close to the next, but never early: a second's pause, then two in each window.
  for (const [index, { at }] of repeats.entries())
    expect(at - refused[0].at).toBeGreaterThanOrEqual(1000 + Math.floor(index / 2) * 1300);
  expect(cloud.unarchived()).toEqual([]);
});

test("a steer reaches a worker whose run could not be cancelled at first", async () => {
  const box = new Scratch();
  const cloud = await cursorCloud(box, {
    a: (turn) => (turn.number === 1 ? forever() : turn.write({ "a.txt": "a\n" })),
  });
  cloud.intercept({ name: "cancel", times: 5 }, () => HANG_UP);
  box.writePlan(["a"]);
  const run = cloud.start(["run", "job"]);
  await Promise.all([cloud.reaches("a"), box.event({ type: "agent_started" })]);
  expect(await box.cli(["steer", "job", "Use semicolons", "--task", "a"])).toMatchObject({ code: 0 });

  expect((await cloud.reaches("a", 2)).prompt).toContain("Use semicolons");
  expect(await run.done).toMatchObject({ code: 0 });
  expect(cloud.of("a").map((turn) => turn.run.status)).toEqual(["CANCELLED", "FINISHED"]);
});
