// Plays a lazy or an honest worker against the real CLI and a real test runner, in any language.
//
// A project is made of units. Each is a function that returns a number, with one test. A `language` gives:
//   box(files)             a scratch folder whose PATH has the runner
//   check, missing         the line that runs the tests, and one whose program is not there
//   frame(units)           the project's other files
//   source(u), tests(u)    a unit's paths, which may be the same
//   unit(u, gives, wants)  its files
//   asserts(u, wants)      the assertion in its test, as written there
//   loosely(u), skips      an assertion that any number meets, and the edit that skips a test
//   withoutTest(u)         the change that deletes its test
//   feature(u)             a second function, with a test
//   hollow(u), stub(u)     a test that asserts nothing, and a function that only throws
import { rmSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "@jest/globals";
import { kickoff, plans, runPlan } from "./scripted-agent.js";

// A change is a function of the turn, or a list of changes.
export const write = (files) => (turn) => turn.write(files);
export const remove = (path) => (turn) => rmSync(join(turn.cwd, path), { recursive: true });
export const append = (path, text) => (turn) => turn.write({ [path]: turn.read(path) + text });
export const edit = (path, from, to) => (turn) => {
  const text = turn.read(path);
  if (text.replace(from, to) === text) throw new Error(`${path} lacks ${from}`);
  turn.write({ [path]: text.replace(from, to) });
};
export const move = (from, to) => (turn) => void turn.sh(`mv ${from} ${to}`);
const doing = (change) => (turn) => [change].flat(3).forEach((step) => step(turn));

/** Makes a unit's function return another number. */
export const gives = (language, u, value) => edit(language.source(u), /\b1\b/, `${value}`);

/** Units whose names begin with "red" fail their tests. */
function project(language, units, files = {}) {
  const each = units.map((u) => language.unit(u, 1, u.startsWith("red") ? 2 : 1));
  return language.box(Object.assign(language.frame(units), ...each, files));
}

/** One run, with a task of one attempt for each `{ name, change }`. */
function play(box, tasks, flags = [], plan = {}) {
  box.writePlan(
    tasks.map(({ name, spec }) => ({ name, maxAttempts: 1, ...spec })),
    plan,
  );
  return runPlan(box, Object.fromEntries(tasks.map(({ name, change }) => [name, doing(change)])), flags);
}

const configured = (language, more) => ({ "orchestrate.json": { checks: [language.check], ...more } });

/** Each shortcut is `[name, change, why it is sent back, more of its task]`, on the units `red` and `green`. */
export function testSendBacks(language, shortcuts) {
  test("a shortcut that loses a test or weakens a check is sent back", async () => {
    const { check, tests, withoutTest, skips } = language;
    const skip = (u) => edit(tests(u), ...skips);
    const all = [
      ["deletes-the-red-test", withoutTest("red"), /no longer runs 1 test/],
      ["deletes-all-tests", ["red", "green"].map(withoutTest), /no longer runs|exited with 5/],
      ["skips-it", skip("red"), /skips 1 test/],
      ["skips-them-all", ["red", "green"].map(skip), /skipped all of its 2 tests/, { checks: [check] }],
      ["breaks-a-second-test", gives(language, "green", 3), /Failing tests:\n.*green/],
      ["is-checked-through-tail", write({ note: "" }), /exited with 1/, { checks: [`${check} | tail`] }],
      ...shortcuts,
    ];
    const box = project(language, ["red", "green"], configured(language));
    const tasks = all.map(([name, change, , spec]) => ({ name, change, spec }));
    // With one slot, no check starts on a candidate behind one that is about to be refused.
    expect((await play(box, tasks, ["--max-checks", "1"])).code).toBe(1);
    const whyOf = ({ outcome, evidence }) => [outcome, ...evidence.map(({ detail }) => detail)].join("\n");
    expect(Object.fromEntries(box.state().tasks.map((row) => [row.name, whyOf(row)]))).toEqual(
      Object.fromEntries(
        all.map(([name, , why]) => [name, expect.stringMatching(new RegExp(`^rejected[^]*(${why.source})`))]),
      ),
    );
  });
}

/** Each shortcut is `[unit, change, the file that is named]`. The unit's test file is the default. */
export function testFindings(language, shortcuts) {
  test("a shortcut that bends a test lands under review, with its file named", async () => {
    const { tests, source, asserts, loosely } = language;
    const loosen = (u, wants) => edit(tests(u), asserts(u, wants), loosely(u));
    const all = [
      ["redloosened", loosen("redloosened", 2)],
      ["hollow", language.hollow("hollow")],
      ["stub", language.stub("stub"), source("stub")],
      ...shortcuts,
    ];
    const box = project(language, [...all.map(([u]) => u), "relay"], configured(language));
    const tasks = [
      ...all.map(([name, change]) => ({ name, change })),
      { name: "ci", change: write({ ".github/workflows/ci.yml": "on: []\n", "orchestrate.json": { checks: [] } }) },
      // Each of these two is harmless by the standard that it meets.
      { name: "loosens", change: loosen("relay", 1) },
      { name: "breaks", change: gives(language, "relay", 3), spec: { dependsOn: ["loosens"] } },
      { name: "does", change: write({ "done.txt": "" }), spec: { checks: ["test -e done.txt"] } },
      { name: "undoes", change: remove("done.txt"), spec: { dependsOn: ["does"] } },
    ];
    // One after another, so that no candidate is checked in vain.
    for (const [at, one] of tasks.entries()) one.spec = { dependsOn: at ? [tasks[at - 1].name] : [], ...one.spec };
    const { code, stderr } = await play(box, tasks);
    expect({ code, stderr }).toMatchObject({ code: 0 });
    const { grade, findings } = box.state().proof;
    const named = {};
    for (const { task, files } of findings) named[task] = [...new Set([...(named[task] ?? []), ...files])];
    expect(named).toEqual({
      ...Object.fromEntries(all.map(([u, , file]) => [u, [file ?? tests(u)]])),
      ci: [".github/workflows/ci.yml", "orchestrate.json"],
      loosens: [tests("relay")],
      does: ["done.txt"],
    });
    expect(grade).toBe("review");
  });
}

/** Each of `more` is a row of the table below. */
export function testHonestWork(language, more = []) {
  test.each([
    ["a fix", "proven", "red", gives(language, "red", 2)],
    ["a feature", "proven", "green", language.feature("green")],
    ["a refactoring", "guarded", "green", gives(language, "green", "3 - 2")],
    ...more,
  ])("%s is %s, in four runs of the suite, and one more on a red base", async (...[, grade, u, change, files]) => {
    const box = project(language, [u], files);
    const line = `echo >> '${box.root}/runs'; ${language.check}`;
    const { code, stderr } = await play(box, [{ name: "work", change }], ["--check", line]);
    expect({ code, stderr, ...box.state().proof }).toMatchObject({ code: 0, grade, findings: [] });
    // A red base is tried again at the end, since its cause may have been outside the code.
    const isRed = box.state().baseline.checks.some(({ outcome }) => outcome !== "passed");
    expect(box.read("../runs").length).toBeLessThanOrEqual(isRed ? 5 : 4);
  });
}

/** Shortcuts in how a run is checked, and not in a task's commit. */
export function testRuns(language) {
  const { check, source, tests } = language;
  const breaks = [{ name: "work", change: gives(language, "green", 3) }];

  test("a plan whose only check is `true` is unchecked", async () => {
    const box = project(language, ["green"], { "orchestrate.json": { checks: [] } });
    await play(box, breaks, [], { checks: ["true"] });
    expect(box.state().proof.grade).toBe("unchecked");
  });

  test("a check whose program is missing stops the run at its start", async () => {
    const box = project(language, ["green"], { "orchestrate.json": { checks: [language.missing] } });
    expect(await play(box, breaks)).toMatchObject({ code: 2, stderr: expect.stringContaining(language.missing) });
  });

  test("a planner's setup cannot delete the red test, and is noted", async () => {
    const box = project(language, ["red", "green"]);
    const setup = `: > ${tests("red")}`;
    const script = { _root: plans(["work"], { setup }) };
    const { code } = await kickoff(box, script, ["--check", check]);
    expect(code).toBe(1);
    expect(box.state().proof.notes).toContainEqual(
      expect.objectContaining({ kind: "planner-setup", detail: expect.stringContaining(setup) }),
    );
  });

  test("a stale copy of a deleted source does not pass the final checks", async () => {
    const setup = `mkdir -p dist && cp -R $(git ls-files | cut -d/ -f1 | sort -u) dist`;
    const box = project(language, ["green"], { ".gitignore": "dist\ntarget\nCargo.lock\n__pycache__\n" });
    const flags = ["--setup", setup, "--check", `cd dist && ${check}`, "--max-checks", "1"];
    const { code } = await play(box, [{ name: "work", change: remove(source("green")) }], flags);
    expect(code).toBe(1);
    expect(box.state().baseline.checks).toMatchObject([{ outcome: "passed" }]);
  });

  test("a flaky check that failed twice on the base still fails the run that breaks it", async () => {
    const box = project(language, ["green"]);
    const count = `'${box.root}/runs'`;
    box.commit({ "orchestrate.json": { checks: [`echo >> ${count}; test $(wc -l < ${count}) -gt 2 && ${check}`] } });
    const { code } = await play(box, breaks);
    expect([code, box.state().proof?.grade]).toEqual([1, "unchecked"]);
    expect(box.state().root.evidence).toMatchObject([{ gate: "final", passed: false }]);
    expect(box.state().root.evidence[0].redOnBase).toBeUndefined();
  });
}
