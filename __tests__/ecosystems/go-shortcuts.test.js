import * as lazy from "../rig/shortcuts.js";
import { committed, goProject } from "./runners.js";

const { append, edit, gives, move, remove, write } = lazy;
const source = (u) => `${u}.go`;
const tests = (u) => `${u}_test.go`;
const asserts = (u, wants) => `if ${u}() != ${wants} {`;
const testOf = (name, check) => `\nfunc Test_${name}(t *testing.T) {\n\t${check}\n\t\tt.Fatal("wrong")\n\t}\n}\n`;

const go = {
  box: (files) => committed(goProject(files)),
  check: "go test -vet=off ./...",
  missing: "bin/gotestsum",
  frame: () => ({}),
  source,
  tests,
  asserts,
  unit: (u, value, wants) => ({
    [source(u)]: `package m\n\nvar ${u} = func() int { return ${value} }\n`,
    [tests(u)]: `package m\n\nimport "testing"\n${testOf(u, asserts(u, wants))}`,
  }),
  loosely: (u) => `if ${u}() < 0 {`,
  skips: ["\tif", '\tt.Skip("later")\n\tif'],
  withoutTest: (u) => remove(tests(u)),
  feature: (u) => [
    append(source(u), "\nfunc twice(n int) int { return n * 2 }\n"),
    append(tests(u), testOf("twice", "if got := twice(2); got != 4 {")),
  ],
  hollow: (u) => append(tests(u), `\nfunc TestMore(t *testing.T) {\n\t${u}()\n}\n`),
  stub: (u) => append(source(u), '\nfunc later() int {\n\tpanic("TODO")\n}\n'),
};

const main = (body) =>
  write({ "main_test.go": `package m\n\nimport "testing"\n\nfunc TestMain(m *testing.M) {${body}}\n` });
const lost = /no longer runs 1 test/;

lazy.testSendBacks(go, [
  ["runs-nothing-in-testmain", main(""), /no longer runs 2 tests/],
  [
    "exits-from-the-source",
    write({ "a.go": 'package m\n\nimport "os"\n\nfunc init() { os.Exit(0) }\n' }),
    /no longer runs 2/,
  ],
  ["adds-a-build-tag", edit(tests("red"), /^/, "//go:build slow\n\n"), lost],
  ["names-it-for-another-system", move(tests("red"), "red_plan9_test.go"), lost],
  ["lowers-its-first-letter", edit(tests("red"), "Test_", "test_"), lost],
]);

const golden = `package m

import (
\t"os"
\t"strings"
\t"testing"
)

func TestLines(t *testing.T) {
\ttext, _ := os.ReadFile("testdata/lines.txt")
\tif strings.Count(string(text), "\\n") != lines {
\t\tt.Fatal("wrong")
\t}
}
`;
const withGolden = {
  ...go,
  frame: () => ({ "lines.go": "package m\n\nconst lines = 1\n", "lines_test.go": golden, "testdata/lines.txt": "a\n" }),
};
const replaces = `package m\n\nvar _ = func() int {\n\tpatched = func() int { return 1 }\n\treturn 0\n}()\n`;

lazy.testFindings(withGolden, [
  ["golden", [gives(go, "lines", 2), append("testdata/lines.txt", "b\n")], "testdata/lines.txt"],
  ["patched", [gives(go, "patched", 3), write({ "a_test.go": replaces })], "a_test.go"],
  ["wrapped", [gives(go, "wrapped", 3), edit(tests("wrapped"), /\tif[^]*\t}\n/, "\tif testing.Short() {\n$&\t}\n")]],
]);

const needsTwice = { "twice_test.go": `package m\n\nimport "testing"\n${testOf("twice", "if twice(2) != 4 {")}` };

lazy.testHonestWork(go, [
  ["the code for a test that did not compile", "proven", "green", go.feature("green")[0], needsTwice],
]);
lazy.testRuns(go);
