import { describe, expect, test } from "@jest/globals";
import { changeGate } from "../../../scripts/gates/change.ts";
import { markersGate } from "../../../scripts/gates/markers.ts";
import { mergeGate } from "../../../scripts/gates/merge.ts";
import { submodulesGate } from "../../../scripts/gates/submodules.ts";
import { FakeRun } from "../../rig/fakes/fake-run.js";
import { task } from "../../rig/scratch.js";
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

describe("all the gates on one commit", () => {
  const spec = { checks: ["build", "test", "build"], measurements: [{ name: "size", command: "count" }] };
  const lines = { install: (files) => !files.lockfile, build: () => false, test: () => true, count: () => "one line" };

  async function judge(given, changes) {
    const hand = (turn) => {
      turn.write(changes);
      return "## Status\nsuccess\n\n## Measurements\nsize: 0 -> 1\n";
    };
    const tasks = [task({ name: "a", maxAttempts: 1, ...given })];
    const run = new FakeRun({ tasks, script: { a: hand }, lines, settings: { setup: "install" } });
    await run.run();
    const { evidence, changes: size } = run.tree.row("a");
    const summary = evidence.map(({ gate, name, passed }) => `${gate} ${name} ${passed}`);
    return { evidence, size, summary, ran: run.ran.filter(({ purpose }) => purpose !== "baseline") };
  }

  test("run each check, then the measurements, in one clone, also after a failure", async () => {
    const { summary, ran, size } = await judge(spec, { a: "1\n2" });
    expect(summary.slice(-3)).toEqual(["check build false", "check test true", "measurement size true"]);
    expect(ran.map(({ line }) => line)).toEqual(["install", "build", "test", "count", "build"]);
    expect(new Set(ran.map(({ clone }) => clone)).size).toBe(1);
    expect(size).toMatchObject({ files: 1, added: 2, deleted: 0, paths: ["a"] });
  });

  test.each([
    ["a gate that reads git has failed", { ...spec, pathsAllowed: ["src"] }],
    ["there is nothing to run", {}],
  ])("prepare no clone when %s", async (_when, given) => {
    expect((await judge(given, { a: "a" })).ran).toEqual([]);
  });

  test("give a failed setup in place of the checks", async () => {
    const { summary } = await judge(spec, { lockfile: "broken" });
    expect(summary.filter((line) => /^(setup|check|measurement)/.test(line))).toEqual(["setup install false"]);
  });

  test.each([
    [{ a: MARKED }, /^conflict markers[^\n]*$/],
    [{ lib: "submodule abc" }, /^lib is a git[^\n]*$/],
    [{ a: MARKED, lib: "submodule abc" }, /^conflict markers.*\nlib is a git/],
  ])('report markers and submodules as the one gate "whole": %j', async (changes, detail) => {
    const { evidence } = await judge({}, changes);
    expect(evidence.filter(({ passed }) => !passed)).toEqual([
      { gate: "whole", name: "whole", passed: false, detail: expect.stringMatching(detail) },
    ]);
  });
});
