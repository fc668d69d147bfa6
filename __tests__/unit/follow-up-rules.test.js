import { expect, test } from "@jest/globals";
import { completeSettings } from "../../scripts/backends/registry.ts";
import { gistOf } from "../../scripts/model/handoff.ts";
import { started } from "../../scripts/runs/setting-sources.ts";
import { hasTakenSome, leftOutOf, marksIn } from "../../scripts/runs/taken-work.ts";
import { inheritedSettings, joinContexts } from "../../scripts/runs/inherited-settings.ts";

let version = 0;
/** A patch of one hunk, whose lines begin with their signs. */
const patch = (path, ...lines) =>
  [
    `diff --git a/${path} b/${path}`,
    `index 0..${++version} 100644`,
    `--- a/${path}`,
    `+++ b/${path}`,
    `@@ -1,1 +1,${lines.filter((line) => line[0] === "+").length} @@`,
    ...lines,
    "",
  ].join("\n");
const code = ["+import os", "+def export():", "+  rows = read()", "+  write(rows)"];
const others = patch("b.py", "+import os") + patch("uv.lock", "+x 1", "+y 2", "+z 3") + patch("c.py", "-old()");
const byTask = new Map([
  ["api", marksIn(patch("a b.py", ...code) + others + patch("d.py", "+one", "+two", "+three", "+four", "+five"))],
  ["limit", marksIn(patch("e.py", "-MAX = 1", "+MAX = 2"))],
  ["tidy", marksIn(patch("f.py", "-unused()"))],
]);

test.each([
  ["one file of a task", patch("a b.py", ...code), true],
  [
    "that file, formatted and with a line edited",
    patch("a b.py", "+import io", "+def export( ):", "+\trows=read()", "+\twrite(rows)"),
    true,
  ],
  ["a task of one line", patch("e.py", "-MAX = 1", "+MAX = 2"), true],
  ["a task that only removes", patch("f.py", "-unused()"), true],
  ["their own edit of the same line", patch("e.py", "-MAX = 1", "+MAX = 3"), false],
  ["their own edit of a line that it removes", patch("f.py", "-unused()", "+used()"), false],
  ["the same import, by chance", patch("b.py", "+import os"), false],
  ["the same lines in a lockfile", patch("uv.lock", "+x 1", "+y 2", "+z 3"), false],
  ["the same lines in another file", patch("other.py", ...code), false],
])("whether the user has taken some of the work, with %s", (_, history, isTaken) => {
  expect(hasTakenSome(byTask, marksIn(history))).toBe(isTaken);
});

test("what is left out was neither undone by the run, nor taken and then edited or renamed", () => {
  const files = ["kept", "refused", "undone", "edited", "renamed", "reverted"];
  const patches = (names) => marksIn(names.map((name) => patch(name, `+${name}`)).join(""));
  const leftOut = leftOutOf({
    byTask: new Map([["a", patches(files)]]),
    inResult: patches(files.filter((name) => name !== "undone")),
    history: patches(["kept", "edited", "renamed", "reverted"]),
    inBase: marksIn(patch("kept", "+kept") + patch("edited", "+mine") + patch("refused", "+mine")),
    renamed: new Set(["renamed"]),
  });
  expect([...leftOut]).toEqual([["a", ["refused", "reverted"]]]);
});

test("flags are inherited and yield to flags; the file and the guesses are read afresh", () => {
  const file = { checks: ["lint"], limits: { maxAgents: 7 }, passEnv: ["KEY"] };
  const given = { requiredChecks: ["test"], limits: { maxCostUsd: 5, timeoutSec: 9 }, sandbox: false, push: true };
  const { settings } = completeSettings(started({ file, environment: {}, given }));
  const saved = { ...settings, setup: "npm ci", guessed: ["setup"] };
  const inherited = (flags, hasFile) => {
    const { limits, requiredChecks, checks, setup, passEnv, sandbox, push } = inheritedSettings(saved, flags, hasFile);
    return { limits, requiredChecks, checks, setup, passEnv, sandbox, push };
  };
  expect(inherited({}, true)).toEqual({ requiredChecks: ["test"], limits: { maxCostUsd: 5, timeoutSec: 9 } });
  expect(inherited({ requiredChecks: ["new"], limits: { maxCostUsd: 1 } }, false)).toEqual({
    checks: ["lint"],
    limits: { maxAgents: 7, timeoutSec: 9 },
  });
});

test("a context file that is given again is not doubled, and the whole stays within the limit", () => {
  expect(joinContexts("Use tabs.\n\nBe brief.", ["Be brief.", "Use"])).toEqual(["Use tabs.\n\nBe brief.", "Use"]);
  expect(() => joinContexts("x".repeat(150_000), ["y".repeat(60_000)])).toThrow(/over the limit/);
});

test("a handoff's gist has no empty heading, and all that was said", () => {
  const said = "## Status: success\n\n## What I did\n### Code\n```md\n## Notes\n```\n\n";
  const empty =
    "## Reply\nDone.\n\n## Branch\norch/job/a\n\n## Measurements\n(none)\n\n## Notes\n### Risks\nNone.\n\n## Suggested follow-ups\n";
  expect(gistOf(`${said}${empty}## Later\nNo tests can run.`)).toBe(`${said}## Later\nNo tests can run.`);
});
