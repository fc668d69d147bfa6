import { describe, expect, test } from "@jest/globals";
import { changeGate } from "../../../scripts/gates/change.ts";
import { markersGate } from "../../../scripts/gates/markers.ts";
import { mergeGate } from "../../../scripts/gates/merge.ts";
import { submodulesGate } from "../../../scripts/gates/submodules.ts";
import { Submission } from "./submission.js";

const MARKED = "<<<<<<< HEAD";

test("the merge gate applies to a repair alone, which must descend from the result", async () => {
  const one = new Submission({}, { a: "a" });
  expect(await one.inspect(mergeGate)).toBeNull();
  one.row.repair = { commit: one.git.commit([one.base], { b: "b" }) };
  expect((await one.inspect(mergeGate)).passed).toBe(false);
  one.commit = one.git.commit([one.commit, one.row.repair.commit], { b: "b" });
  expect((await one.inspect(mergeGate)).passed).toBe(true);
});

describe("the change gate", () => {
  test.each([
    ["a plain task", {}, {}, false],
    ["a read-only task", {}, { readonly: true }, true],
    ["a merge task", { name: "merge-a" }, {}, true],
    ["a task that says it has no branch", {}, { noBranch: true }, true],
    ["one that says so, but was given paths", { pathsAllowed: ["src"] }, { noBranch: true }, false],
  ])("with no changes, judges %s", async (_who, spec, { readonly, noBranch }, passed) => {
    const one = new Submission({}, {}, { readonly });
    Object.assign(one.row.spec, spec);
    one.row.claim = { noBranch };
    expect((await one.inspect(changeGate)).passed).toBe(passed);
  });

  test("work that another task has landed meanwhile still counts", async () => {
    const one = new Submission({}, { a: "same" });
    one.result = one.git.commit([one.base], { a: "same" });
    expect(await one.inspect(changeGate)).toMatchObject({
      passed: true,
      detail: expect.stringContaining("already has"),
    });
  });
});

test("the markers gate looks at the task's files and those in conflict, and no others", async () => {
  const one = new Submission({}, { mine: MARKED }, { base: { clashed: MARKED, other: MARKED } });
  one.row.repair = { paths: ["clashed"] };
  expect((await one.inspect(markersGate)).detail).toBe("conflict markers are left in: mine:1, clashed:1");
});

test("the submodules gate wants a submodule listed, and its commit published", async () => {
  const one = new Submission({}, { lib: "submodule abc" });
  expect((await one.inspect(submodulesGate)).detail).toMatch(/^lib is a git repository of its own/);
  one.git.submodules.set("lib", { url: "../lib", commits: [] });
  expect((await one.inspect(submodulesGate)).detail).toMatch(/^submodule lib points at abc, which its remote cannot/);
  one.git.submodules.get("lib").commits.push("abc");
  expect((await one.inspect(submodulesGate)).passed).toBe(true);
});

describe("the judge", () => {
  const spec = { checks: ["build", "test", "build"], measurements: [{ name: "size", command: "count" }] };
  const lines = { install: () => true, build: () => false, test: () => true, count: () => "one line" };
  const summary = ({ evidence }) => evidence.map(({ gate, name, passed }) => `${gate} ${name} ${passed}`);

  test("runs each check once, then the measurements, all in one clone, also after a failure", async () => {
    const one = new Submission(spec, { a: "1\n2" });
    one.row.claim = { measurements: [{ name: "size", after: "1" }] };
    const judged = await one.judge(lines, "install");
    expect(summary(judged)).toEqual([
      "paths paths true",
      "change change true",
      "whole whole true",
      "content content true",
      "check build false",
      "check test true",
      "measurement size true",
    ]);
    expect(one.ran.map(({ clone, line }) => `${clone} ${line}`)).toEqual(["1 install", "1 build", "1 test", "1 count"]);
    expect(judged.changes).toMatchObject({ files: 1, added: 2, deleted: 0, paths: ["a"] });
  });

  test.each([
    ["a gate that reads git has failed", { ...spec, pathsAllowed: ["src"] }],
    ["there is nothing to run", {}],
  ])("prepares no clone when %s", async (_when, given) => {
    const one = new Submission(given, { a: "a" });
    expect((await one.judge(lines, "install")).evidence).toHaveLength(4);
    expect(one.ran).toEqual([]);
  });

  test("gives a failed setup in place of the checks", async () => {
    expect(summary(await new Submission(spec, { a: "a" }).judge(lines, "build")).slice(4)).toEqual([
      "setup build false",
    ]);
  });

  test.each([
    [{ a: MARKED }, /^conflict markers[^\n]*$/],
    [{ lib: "submodule abc" }, /^lib is a git[^\n]*$/],
    [{ a: MARKED, lib: "submodule abc" }, /^conflict markers.*\nlib is a git/],
  ])('reports markers and submodules as the one gate "whole": %j', async (changes, detail) => {
    const { evidence } = await new Submission({}, changes).judge();
    expect(evidence.slice(2, 3)).toEqual([
      { gate: "whole", name: "whole", passed: false, detail: expect.stringMatching(detail) },
    ]);
  });
});
