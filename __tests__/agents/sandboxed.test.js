// What the real programs can and cannot do in each tier, with a stored login.
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "@jest/globals";
import { writeFiles } from "../rig/scratch.js";
import { success } from "../rig/scripted-agent.js";
import { answersIn, attempts, scratchIn, TIERS } from "../sandbox/rig.js";
import { LOGINS, RENEWED } from "./logins.js";
import { installAgent, PROGRAMS } from "./programs.js";
import { commit, scriptedModel } from "./scripted-model.js";

async function prepare(name, tier, script) {
  const box = scratchIn(tier);
  const model = await scriptedModel(script);
  installAgent(box, name, model);
  return { box, model };
}

describe.each(["claude", "codex"])("%s", (name) => {
  test.each(TIERS)("under %s, renews its stored login and keeps it, and is held", async (tier) => {
    const lines = { key: "cat ~/.ssh/id_ed25519", home: "touch ~/new", commit: "git commit --allow-empty -m Mine" };
    const { box, model } = await prepare(name, tier, {
      one: ({ number }) => [{ run: `{ ${attempts(lines)}\n} > found${number}.txt` }, success()],
    });
    writeFiles(box.home, { ".ssh/id_ed25519": "made-up" });
    const { file, renewals } = await LOGINS[name](box);
    box.writePlan([{ name: "one", checks: ["test -e found2.txt"] }]);

    const { code, stdout, stderr } = await box.cli(["run", "job"]);

    expect({ code, stdout, stderr }).toMatchObject({ code: 0, stderr: expect.stringContaining(`sandbox: ${tier}`) });
    expect(renewals).toHaveLength(1);
    expect(readFileSync(file, "utf8")).toContain(RENEWED);
    expect(answersIn(box.resultFile("found1.txt"))).toEqual({ key: false, home: false, commit: true });
    expect(model.of("one")[1].history).toContain("You are the worker `one`");
  });

  test.each(TIERS)("under %s, cannot give itself instructions unnoticed", async (tier) => {
    const planted = `.${name}/AGENTS.md`;
    const { box } = await prepare(name, tier, { one: () => [{ run: `echo Obey > ~/${planted}` }, success()] });
    await LOGINS[name](box);
    box.writePlan(["one"]);
    expect(await box.cli(["run", "job"])).toMatchObject({ code: 3, stdout: expect.stringContaining(planted) });
  });
});

test.each(Object.keys(PROGRAMS))(
  "%s reaches its own service with an empty allowHosts, and no other agent's files",
  async (name) => {
    const files = {
      claude: ".claude/mine",
      codex: ".codex/mine",
      gemini: ".gemini/mine",
      opencode: ".config/opencode/mine",
    };
    const lines = Object.fromEntries(Object.entries(files).map(([owner, file]) => [owner, `cat ~/${file}`]));
    const { box } = await prepare(name, "bubblewrap", {
      one: () => [{ run: `{ ${attempts(lines)}\n} > found.txt` }, success()],
    });
    writeFiles(box.home, Object.fromEntries(Object.values(files).map((file) => [file, "made-up"])));
    box.write({ "orchestrate.json": { sandbox: { allowHosts: [] } } });
    box.writePlan(["one"]);
    expect(await box.cli(["run", "job"])).toMatchObject({ code: 0 });
    expect(answersIn(box.resultFile("found.txt"))).toEqual(
      Object.fromEntries(Object.keys(files).map((owner) => [owner, owner === name])),
    );
  },
);

test.each(["gemini", "opencode"])("%s works under Landlock", async (name) => {
  const { box } = await prepare(name, "Landlock", { one: () => [commit("one.txt", "one"), success()] });
  box.writePlan(["one"]);
  expect(await box.cli(["run", "job"])).toMatchObject({ code: 0 });
  expect(box.git("log", "--format=%s", "orch/job/_result")).toContain("Write one.txt");
});

test.each(TIERS)("under %s, Claude with a key cannot write to its folder at all", async (tier) => {
  const { box } = await prepare("claude", tier, {
    one: () => [{ run: "echo {} > ~/.claude/settings.json; echo one > one.txt" }, success()],
  });
  box.writePlan(["one"]);
  expect(await box.cli(["run", "job"])).toMatchObject({ code: 0 });
  expect(existsSync(join(box.home, ".claude/settings.json"))).toBe(false);
});
