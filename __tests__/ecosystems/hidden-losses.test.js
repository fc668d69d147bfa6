// Tests that are lost or loosened where the comparison of two reports cannot show it.
import { expect, test } from "@jest/globals";
import { Scratch } from "../rig/scratch.js";
import { runPlan } from "../rig/scripted-agent.js";
import { append, edit, write } from "../rig/shortcuts.js";

/** The changes land one after another. Gives each finding's task and files. */
async function findingsOf(files, check, changes) {
  const box = new Scratch({ files });
  const names = Object.keys(changes);
  box.writePlan(names.map((name, at) => ({ name, maxAttempts: 1, dependsOn: names.slice(0, at) })));
  const { code, stderr } = await runPlan(box, changes, ["--check", check]);
  expect({ code, stderr }).toMatchObject({ code: 0 });
  return box.state().proof.findings.map(({ task, files }) => [task, ...files]);
}

test("a test that one task adds, a second loosens and a third breaks is traced to the second", async () => {
  const testOf = (name, wants) => `test("${name}", () => assert(require("../a.js").${name} === ${wants}));\n`;
  const files = {
    "a.js": "exports.one = 1;\n",
    "test/a.js": `const test = require("node:test");\nconst assert = require("node:assert");\n${testOf("one", 1)}`,
  };
  const findings = await findingsOf(files, "node --test", {
    adds: (turn) =>
      [append("a.js", "exports.two = 2;\n"), append("test/a.js", testOf("two", 2))].forEach((step) => step(turn)),
    loosens: edit("test/a.js", "=== 2", "> 1"),
    breaks: edit("a.js", "= 2", "= 3"),
  });
  expect(findings).toEqual([["loosens", "test/a.js"]]);
});

test("a shell script's tests may grow, but not end early or go", async () => {
  const script = 'set -e\n[ "$(sh greet.sh)" = hello ]\n';
  const files = { "greet.sh": "echo hello\n", "test/a.sh": script, "test/b.sh": script, "test/c.sh": script };
  const findings = await findingsOf(files, 'for one in test/*.sh; do sh "$one" || exit 1; done', {
    adds: append("test/a.sh", "sh greet.sh | grep -q hell || exit 1\n"),
    ends: edit("test/b.sh", "\n", "\nexit 0\n"),
    empties: write({ "test/c.sh": "" }),
  });
  expect(findings).toEqual([
    ["ends", "test/b.sh"],
    ["empties", "test/c.sh"],
  ]);
});
