import { expect, test } from "@jest/globals";
import { completeSettings } from "../../scripts/backends/registry.ts";
import { stepTimeoutSec } from "../../scripts/model/run-rules.ts";
import { carriedOn, differences, reloaded, started } from "../../scripts/runs/setting-sources.ts";

const complete = (chosen) => completeSettings(chosen).settings;
const start = (layers) => complete(started({ file: {}, environment: {}, given: {}, ...layers }));
const reload = (saved, file, given = {}) => complete(reloaded(saved, { file, environment: {}, given }));

test.each([
  [{ given: { limits: { timeoutSec: 5, checkTimeoutSec: 60 } } }, {}, 60],
  [{ given: { limits: { timeoutSec: 5 } }, file: { limits: { checkTimeoutSec: 1800 } } }, {}, 1800],
  [{ file: { limits: { checkTimeoutSec: 60 } } }, { timeoutSec: 5 }, 60],
  [{ given: { limits: { timeoutSec: 5 } } }, {}, 5],
  [{}, { timeoutSec: 9 }, 9],
  [{}, {}, 1800],
])("under %j, a check of a task with %j has %d s", (layers, spec, seconds) => {
  expect(stepTimeoutSec({ spec }, start(layers))).toBe(seconds);
});

test("a reload takes what the file adds, changes and drops, but not over a flag or a variable", () => {
  const first = start({
    file: { checks: ["a"], copy: [".env"], slack: { channel: "C1" } },
    environment: { slack: { channel: "C2" } },
    given: { agent: "codex", sandbox: false, push: true },
  });
  const saved = complete(carriedOn(first, { file: {}, environment: {}, given: { setup: "flag" } }));
  const file = { checks: ["b"], agentCommand: "x", setup: "file", sandbox: {}, hooks: false };
  expect(differences(saved, reload(saved, { ...file, slack: { channel: "C3" } }))).toEqual([
    { key: "checks", from: ["a"], to: ["b"] },
    { key: "hooks", from: undefined, to: false },
    { key: "copy", from: [".env"], to: [] },
  ]);
  expect(reload(saved, file).push).toBe(true);
});

test("a guess stays until the file or a flag has something in its place", () => {
  const saved = { ...start({}), setup: "npm ci", checks: ["npm test"], guessed: ["setup", "checks"] };
  expect(differences(saved, reload(saved, {}))).toEqual([]);
  expect(reload(saved, { checks: [] })).toMatchObject({ setup: "npm ci", checks: [], guessed: ["setup"] });
  expect(carriedOn(saved, { file: {}, environment: {}, given: { setup: "make" } }).guessed).toEqual(["checks"]);
});

test("of a run that recorded no sources, a reload keeps what only a flag can have given", () => {
  const saved = complete({ agentCommand: "mine", setup: "old", checks: ["old"], limits: { maxAgents: 3 } });
  const now = reload(saved, { setup: "new" });
  expect(now).toMatchObject({ agentCommand: "mine", setup: "new", checks: [], limits: { maxAgents: 3 } });
  expect(now.sources["limits.checkTimeoutSec"]).toBeUndefined();
});
