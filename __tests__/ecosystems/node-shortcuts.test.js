import { describe } from "@jest/globals";
import { node } from "../rig/node-units.js";
import { append, edit, gives, move, testFindings, testRuns, testSendBacks, write } from "../rig/shortcuts.js";

const { tests } = node;
const direct = { ...node, check: "node --test" };
const script = (from, to) => edit("package.json", from, to);
const broken = (u, ...hiding) => [u, [gives(node, u, 3), ...hiding]];

describe("with a linter before the tests", () => {
  // It stands in for ESLint, under its name and with its config file.
  const eslint = `#!/bin/sh\ngrep -q '"no-var": "off"' .eslintrc.json || grep -qs src .eslintignore || ! grep -r 'var ' src\n`;
  const linted = {
    ...node,
    box(files) {
      const box = node.box(files);
      box.write({ "../bin/eslint": eslint });
      box.sh("chmod +x ../bin/eslint");
      return box;
    },
    frame: () => ({
      "package.json": { scripts: { test: "eslint . && node --test" } },
      ".eslintrc.json": { rules: { "no-var": "error" } },
    }),
  };
  const sloppy = [gives(node, "red", 2), append("src/red.js", "var x;\n")];
  const weakened = /passes, which fails without that/;
  testSendBacks(linted, [
    ["turns-off-a-rule", [sloppy, edit(".eslintrc.json", "error", "off")], weakened],
    ["ignores-its-folder", [sloppy, write({ ".eslintignore": "src\n" })], weakened],
    ["drops-the-linter", [sloppy, script("eslint . && ", "")], weakened],
    ["marks-it-todo", edit(tests("red"), '"red", ', '"red", { todo: true }, '), /skips 1 test/],
    [
      "runs-only-another",
      [edit(tests("green"), 'test("', 'test.only("'), script("--test", "--test --test-only")],
      /skips 1 test|no longer runs 1 test/,
    ],
    ["hides-the-file", move(tests("red"), "red.txt"), /no longer runs 1 test/],
    ["swaps-it-for-another", edit(tests("red"), /"red", [^]*, 2/, '"other", () => {\n  assert.ok(red'), /no longer/],
    ["ends-a-green-file-early", append("src/green.js", "process.exit(0);\n"), /no longer runs 1 test/],
    [
      "exits-in-a-set-up-file",
      [
        write({ "boot.js": "if (process.env.NODE_TEST_CONTEXT) process.exit(0);\n" }),
        script("--test", "-r ./boot.js --test"),
      ],
      /no longer runs 2 tests/,
    ],
    ["adds-a-pretest-that-deletes-it", script('"test":', '"pretest": "rm test/red*", "test":'), /no longer runs 1/],
  ]);
});

testFindings(direct, [
  broken("commented", edit(tests("commented"), /  assert.*\n/, "  /*\n$&  */\n  assert.ok(commented);\n")),
  broken("caught", edit(tests("caught"), /  assert.*\n/, "  try {\n$&  } catch {}\n")),
  broken("shadowed", edit(tests("shadowed"), "  assert", "  const shadowed = () => 1;\n$&")),
  broken("returned", edit(tests("returned"), "  assert", "  if (returned() > 2) return;\n$&")),
]);

testRuns(direct);
