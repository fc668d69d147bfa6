// The journal alone says what a run is, and holds no secret.
import { readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "@jest/globals";
import { openFrozen } from "../release/frozen.js";
import { Scratch } from "../rig/scratch.js";
import { kickoff, plans, runPlan, scriptedAgent, success } from "../rig/scripted-agent.js";

const SECRET = "orders-db-7";

function withDotEnv(password) {
  const box = new Scratch({ files: { ".gitignore": ".env\n" } });
  box.write({ ".env": `POSTGRES_PASSWORD=${password}\n` });
  return box;
}

/** Readers start from state.json if it is there, and else from the journal's first line. */
async function expectReplayToBeLive(box) {
  const live = (await box.cli(["tree", "job", "--json"])).stdout;
  box.sh("rm .orchestrate/job/state.json");
  expect((await box.cli(["tree", "job", "--json"])).stdout).toBe(live);
}

test.each(["postgres", SECRET])(
  "names, a context and a measurement that hold the password %s stay whole",
  async (word) => {
    const box = withDotEnv(word);
    box.write({ "../notes.txt": `The database is ${word} 16.` });
    const schema = `${word}-schema`;
    const measurements = [{ name: `${word} rows`, command: "cat seed.txt" }];
    const tasks = [schema, { name: "review", verifies: schema }, { name: "seed", dependsOn: [schema], measurements }];
    const seed = (turn) => (
      turn.write({ "seed.txt": "one\n" }),
      `${success()}\n## Measurements\n${word} rows: 0 -> 1\n`
    );
    const { agent, code } = await kickoff(
      box,
      { _root: plans(tasks), seed, [schema]: (turn) => turn.write({ "schema.sql": "" }) },
      ["--context", "../notes.txt", "--max-agents", "3"],
    );
    expect(code).toBe(3);

    expect(await box.cli(["resume", "job", "--max-agents", "9"])).toMatchObject({ code: 0 });
    expect(box.outcomes()).toEqual({ [schema]: "accepted", review: "accepted", seed: "accepted" });
    expect(agent.of("seed")[0].prompt).toContain(`The database is ${word} 16.`);
    await expectReplayToBeLive(box);
  },
);

test("a journal that the release garbled by masking opens, and its agents get the whole text", async () => {
  const seed = (turn) => (
    turn.write({ "seed.txt": "one\n" }),
    `${success()}\n## Measurements\npostgres rows: 0 -> 1\n`
  );
  const { box, agent } = await openFrozen("masked", { seed });
  const before = box.read(".orchestrate/job/events.jsonl");

  expect(await box.cli(["resume", "job", "--max-agents", "9"])).toMatchObject({ code: 0 });
  expect(Object.values(box.outcomes())).toEqual(["accepted", "accepted", "accepted"]);
  expect(agent.of("postgres-schema")).toEqual([]);
  expect(agent.of("seed")[0].prompt).toContain("The database is postgres 16.");
  expect(agent.of("seed")[0].prompt).not.toContain("The database is [redacted]");
  expect(box.read(".orchestrate/job/events.jsonl").startsWith(before)).toBe(true);
  expect(box.state().version).toBe(2);
  await expectReplayToBeLive(box);
});

test("such a journal can be killed too", async () => {
  const { box } = await openFrozen("masked");
  expect(await box.cli(["kill", "job", "-y"])).toMatchObject({ code: 0 });
  expect(box.state().status).toBe("cancelled");
});

test("a check's secret reaches the check after a resume, and is only in the private files", async () => {
  const box = withDotEnv(SECRET);
  const line = (file) => `echo ${SECRET} >> ${box.root}/${file}`;
  box.writePlan(["a", { name: "b", dependsOn: ["a"], checks: [line("own")] }]);
  await runPlan(box, {}, ["--check", line("required"), "--max-agents", "1"]);
  box.sh("rm ../required");

  expect(await box.cli(["resume", "job", "--max-agents", "9"])).toMatchObject({ code: 0 });
  for (const file of ["own", "required"]) expect(readFileSync(join(box.root, file), "utf8")).toMatch(`${SECRET}\n`);
  expect(box.sh(`grep -rl ${SECRET} .orchestrate | sort`)).toBe(
    ".orchestrate/job/local.json\n.orchestrate/job/plan.json",
  );
  expect(statSync(join(box.repo, ".orchestrate/job/local.json")).mode & 0o777).toBe(0o600);
  expect(box.git("log", "-p", "orch/job/_state")).not.toContain(SECRET);
});

test("a planner cannot get at a secret by naming its placeholder", async () => {
  const box = withDotEnv(SECRET);
  const planner = (turn) => {
    const [placeholder] = box.read(".orchestrate/job/events.jsonl").match(/\[redacted:\w+\]/);
    return plans([{ name: "a", checks: [`echo '${placeholder}' > ${box.root}/seen`] }])(turn);
  };
  expect((await kickoff(box, { _root: planner }, ["--setup", `true ${SECRET}`])).code).toBe(0);
  expect(box.read("../seen")).toBe("[redacted]\n");
});

test("editing settings.json changes nothing", async () => {
  const box = new Scratch();
  box.writePlan(["a", { name: "b", dependsOn: ["a"], maxAttempts: 1 }]);
  await runPlan(box, {}, ["--check", "test ! -e b.txt", "--max-agents", "1"]);
  const settings = JSON.parse(box.read(".orchestrate/job/settings.json"));
  box.write({ ".orchestrate/job/settings.json": { ...settings, requiredChecks: [], repo: box.home } });

  expect((await box.cli(["resume", "job", "--max-agents", "9"])).code).toBe(1);
  expect(box.outcomes()).toEqual({ a: "accepted", b: "rejected" });
});

test("`resume --check` adds to the run's checks", async () => {
  const box = new Scratch();
  box.writePlan(["a", { name: "b", dependsOn: ["a"], maxAttempts: 1 }]);
  await runPlan(box, {}, ["--check", "test ! -e b.txt", "--max-agents", "1"]);

  expect((await box.cli(["resume", "job", "--max-agents", "9", "--check", "test -e README.md"])).code).toBe(1);
  expect(box.resultFiles()).not.toContain("b.txt");
  expect(
    box
      .row("b")
      .evidence.filter(({ gate }) => gate === "landing")
      .map(({ name }) => name),
  ).toEqual(["test ! -e b.txt", "test -e README.md"]);
});

test("a mistyped --check can be taken back by its line, and the run then succeeds with no work done again", async () => {
  const box = new Scratch();
  box.writePlan(["a"]);
  const { code, agent } = await runPlan(box, {}, ["--check", "tset -e a.txt", "--check", "true"]);
  expect(code).toBe(1);
  expect(await box.cli(["resume", "job", "--drop-check", "tset"])).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("It has: 'tset -e a.txt', true."),
  });
  const resumed = await box.cli(["resume", "job", "--drop-check", "tset -e a.txt", "--check", "test -e a.txt"]);
  expect(resumed).toMatchObject({ code: 0, stdout: expect.stringContaining("Grade: proven") });
  expect([box.state().settings.requiredChecks, agent.turns.length]).toEqual([["true", "test -e a.txt"], 1]);
});

test.each([
  ["a solo worker that asked", ["--solo"], "blocked", 3],
  ["a solo worker that gave up", ["--solo"], "partial", 1],
  ["a planner that asked", [], "blocked", 3],
  ["a planner that gave up", [], "partial", 1],
])("once a mistyped --check is taken back, %s goes on", async (_who, flags, status, code) => {
  const box = new Scratch();
  const givesUp = ({ prompt }) =>
    prompt.includes("I have taken back") ? `${success()}\n## Branch\n(no branch)\n` : `## Status\n${status}\n`;
  const script = { _root: (turn) => (turn.number === 1 ? plans(["a"])(turn) : givesUp(turn)), "solo-2": givesUp };
  expect((await kickoff(box, script, [...flags, "--check", "tset -e README.md"])).code).toBe(code);
  const resumed = await box.cli(["resume", "job", "--drop-check", "tset -e README.md", "--check", "test -e README.md"]);
  expect(resumed).toMatchObject({ code: 0, stdout: expect.stringContaining("Grade: guarded") });
});

test.each([
  ["a plan", (box, line) => box.writePlan([{ name: "a", checks: [line] }]), "tasks[0].checks[0]: this line is over"],
  [
    "orchestrate.json",
    (box, line) => (box.writePlan(["a"]), box.write({ "orchestrate.json": { checks: [line] } })),
    "is over the limit of 128 kB",
  ],
])("a check's line of 140 kB in %s is refused before any turn", async (_where, write, message) => {
  const box = new Scratch();
  write(box, `true ${"x".repeat(140_000)}`);
  const agent = await scriptedAgent(box);
  expect(await box.cli(["run", "job", ...agent.flags])).toMatchObject({
    code: 2,
    stderr: expect.stringContaining(message),
  });
  expect(agent.turns).toEqual([]);
});
