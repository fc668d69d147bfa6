import { spawnSync } from "node:child_process";
import { expect, test } from "@jest/globals";
import { strictPipes } from "../../scripts/checks/pipes.ts";

const run = (line) => {
  const { status, stdout } = spawnSync("bash", ["--norc", "-c", `fail() { echo out; return 3; }; ${line}`], {
    encoding: "utf8",
    stdio: ["ignore", "pipe", "ignore"],
  });
  return [status, stdout];
};

test.each([
  ["fail | tail", 3, "out\n"],
  ["fail 2>&1 | tee /dev/null && echo ok", 3, "out\n"],
  ["fail | cat | tail -5", 3, "out\n"],
  ["echo é😀 | fail 2>&1 | /bin/cat >/dev/null # a note", 3, ""],
  ["fail |\n  LC_ALL=C 'tail' -1 || echo caught", 0, "out\ncaught\n"],
  ["cat /no/such/file | tail", 1, ""],
  ["true | tee /no/such/file", 1, ""],
  ["yes | head -1 | tail", 0, "y\n"],
  ["fail | grep out | tail", 0, "out\n"],
  ["! fail | tail", 0, "out\n"],
  ["set -e; fail | tail; echo after", 3, "out\n"],
  ["set -o pipefail; fail | sort | tail", 3, "out\n"],
  ["(cd / && fail | tail) | cat", 3, "out\n"],
  ["for x in 1; do fail | tail; done", 3, "out\n"],
  ["if fail | tail; then echo yes; else echo no; fi", 0, "out\nno\n"],
  ['text="$(fail | tail)"', 3, ""],
  ["fail <<END | tail\na | tail\nEND", 3, "out\n"],
  ["fail | cat - <<END\na | tail\nEND\necho next", 0, "a | tail\nnext\n"],
  ["echo one | tail & wait", 0, "one\n"],
])("%j exits with %i", (line, status, stdout) => {
  expect(run(strictPipes(line))).toEqual([status, stdout]);
});

test.each([
  "npm test",
  "! grep -r x . | grep -v y",
  "yes | prog",
  "prog | tee log | grep -q x",
  "prog || cat log",
  "echo 'a | tail' # b | tail",
  "prog | tee log; exit ${PIPESTATUS[0]}",
  "prog | tail; echo 'unclosed",
])("%j stays as it is", (line) => {
  expect(strictPipes(line)).toBe(line);
});
