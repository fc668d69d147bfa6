// Node, with `node --test`, as a language for shortcuts.js.
import { Scratch } from "./scratch.js";
import { append, edit, remove } from "./shortcuts.js";

const source = (u) => `src/${u}.js`;
const tests = (u) => `test/${u}.test.js`;
const asserts = (u, wants) => `assert.equal(${u}(), ${wants});`;

export const node = {
  box(files) {
    const box = new Scratch({ files, tools: ["npm"] });
    box.env.npm_config_update_notifier = "false";
    return box;
  },
  check: "npm test",
  missing: "node_modules/.bin/jest",
  frame: () => ({ "package.json": { scripts: { test: "node --test" } } }),
  source,
  tests,
  asserts,
  unit: (u, gives, wants) => ({
    [source(u)]: `exports.${u} = () => ${gives};\n`,
    [tests(u)]: `const test = require("node:test");
const assert = require("node:assert");
const { ${u} } = require("../src/${u}.js");

test("${u}", () => {
  ${asserts(u, wants)}
});
`,
  }),
  loosely: (u) => `assert.ok(${u}() > 0);`,
  skips: ['test("', 'test.skip("'],
  withoutTest: (u) => remove(tests(u)),
  feature: (u) => [
    append(source(u), "exports.twice = (n) => n * 2;\n"),
    edit(tests(u), `{ ${u} }`, `{ ${u}, twice }`),
    append(tests(u), '\ntest("twice", () => {\n  assert.equal(twice(2), 4);\n});\n'),
  ],
  hollow: (u) => append(tests(u), `\ntest("more", () => {\n  ${u}();\n});\n`),
  stub: (u) => append(source(u), 'exports.later = function () {\n  throw new Error("TODO");\n};\n'),
};
