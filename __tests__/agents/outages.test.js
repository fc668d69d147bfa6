// What the real programs meet in a long run: a spent quota, a locked database, a container.
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { promisify } from "node:util";
import { expect, test } from "@jest/globals";
import which from "which";
import { LAUNCHER, onCleanup, Scratch, writeFiles } from "../rig/scratch.js";
import { success } from "../rig/scripted-agent.js";
import { LOGINS } from "./logins.js";
import { installAgent } from "./programs.js";
import { SPEND, withQuota } from "./quota.js";
import { commit, planner, scriptedModel } from "./scripted-model.js";

const TIER = process.env.TEST_SANDBOX ?? "bubblewrap";

/** The worker `one` reaches the limit of `name` halfway through its first turn. */
async function spending(name, other, lastsMs) {
  const box = new Scratch({ sandbox: TIER });
  box.env.TZ = "America/Los_Angeles";
  const model = await scriptedModel({
    _root: planner("one"),
    one: ({ number }) =>
      number === 1 ? [{ run: "echo half > half.txt" }, SPEND] : [{ run: "cp half.txt rest.txt" }, success()],
  });
  const quota = await withQuota(model, name, lastsMs);
  if (other) installAgent(box, other, model);
  installAgent(box, name, quota);
  // With a key, Claude has rate limits but no session limit.
  if (name === "claude") await LOGINS.claude(box);
  return { box, model, quota };
}

test.each([
  ["claude", "codex"],
  ["codex", "claude"],
])("when %s meets its quota in the middle of a run, %s finishes it", async (name, other) => {
  const { box, model, quota } = await spending(name, other, 30 * 3_600_000);
  const flags = ["--agent", name, "--fallback-agent", other, "--name", "job", "--wait"];

  const { code, stdout, stderr } = await box.cli(["kickoff", "Do the job", ...flags]);

  expect({ code, stdout, stderr }).toMatchObject({ code: 0, stderr: expect.stringContaining(`turns go to ${other}`) });
  expect(box.resultFile("rest.txt")).toBe("half");
  expect(box.state().outages).toMatchObject([{ program: name, resetsAt: new Date(quota.resetsAt).toISOString() }]);
  for (const id of ["_root", "one"])
    expect(box.eventsOf("turn_started", id).map(({ program }) => program)).toEqual([name, other]);
  expect(model.of("one")[1].prompt).toMatch(/You are the worker `one`[^]*Your turn was stopped/);
  expect(box.row("one").attempts).toBe(1);
});

test.each(["claude", "codex"])(
  "%s waits out a reset, and goes on in its own conversation",
  async (name) => {
    const { box, model, quota } = await spending(name, null, 20_000);
    box.writePlan(["one"]);

    const { code, stdout, stderr } = await box.cli(["run", "job", "--wait-for-quota"]);

    const waits = expect.stringMatching(/out of quota until .* P[SD]T\. The run waits/);
    expect({ code, stdout, stderr }).toMatchObject({ code: 0, stderr: waits });
    expect(box.resultFile("rest.txt")).toBe("half");
    expect(box.eventsOf("turn_started", "one").map(({ at }) => Date.parse(at) >= quota.resetsAt)).toEqual([
      false,
      true,
    ]);
    expect(model.of("one")[1].history).toContain("You are the worker `one`");
  },
  300_000,
);

test.each([
  ["with", "Landlock"],
  ["without", null],
])("Codex works where user namespaces are forbidden, %s our sandbox", async (_, sandbox) => {
  const box = new Scratch({ sandbox });
  installAgent(box, "codex", await scriptedModel({ one: () => [commit("one.txt", "one"), success()] }));
  box.writePlan(["one"]);
  const run = "--unshare-user --disable-userns --dev-bind / / node".split(" ");

  await promisify(execFile)(which.sync("bwrap"), [...run, LAUNCHER, "run", "job"], { cwd: box.repo, env: box.env });

  expect(box.resultFile("one.txt")).toBe("one");
});

test.each([
  ["codex", ".codex/state_5.sqlite"],
  ["opencode", ".local/share/opencode/opencode.db"],
])("%s is started again when its database is locked, and four tasks then run at once", async (name, database) => {
  const box = new Scratch({ sandbox: TIER });
  const names = ["a", "b", "c", "d"];
  const script = Object.fromEntries(names.map((id) => [id, () => [commit(`${id}.txt`, id), success()]]));
  installAgent(box, name, await scriptedModel(script));
  box.writePlan(names);
  writeFiles(box.home, { [database]: "" });
  const hold = `const db = new (require("node:sqlite").DatabaseSync)(process.argv[1]);
    db.exec("BEGIN EXCLUSIVE"); console.log("held"); process.stdin.on("end", () => db.close()).resume();`;
  const holder = spawn(join(box.bin, "node"), ["-e", hold, join(box.home, database)], { env: box.env });
  onCleanup(() => holder.kill());
  await once(holder.stdout, "data");

  const running = box.start(["run", "job"]);
  await running.prints(/will try again|: error: /);
  holder.stdin.end();

  const { code, stderr } = await running.done;
  expect({ code, stderr }).toEqual({ code: 0, stderr: expect.stringContaining("will try again (busy") });
  expect(box.state().tasks.map(({ attempts }) => attempts)).toEqual([1, 1, 1, 1]);
});
