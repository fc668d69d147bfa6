import { createHash } from "node:crypto";
import { expect, test } from "@jest/globals";
import { FIXTURES, filesIn, openFrozen } from "./frozen.js";

const CONTEXT = "Keep each file to one line.";
const THREE_FILES = ["README.md", "first.txt", "second.txt", "third.txt"];

/** Reads the run with each command that shows one, and expects each task's `[status, outcome]` in all of them. */
async function expectShown(box, { status, tasks, costUsd }) {
  const lines = ["status job --json", "list job --json", "tree job", "report job --json", "report job --stdout"];
  const outputs = [];
  for (const line of lines) {
    const { code, stdout, stderr } = await box.cli(line.split(" "));
    expect({ line, code, stderr }).toMatchObject({ line, code: 0 });
    outputs.push(line.endsWith("--json") ? JSON.parse(stdout) : stdout);
  }
  const [summary, rows, tree, report, markdown] = outputs;
  expect(summary).toMatchObject({ rootSlug: "job", status, live: false, usage: { costUsd } });
  expect(Object.fromEntries(rows.map((row) => [row.name, [row.status, row.outcome]]))).toEqual(tasks);
  expect(report.usage.costUsd).toBe(costUsd);
  for (const [name, [state, outcome]] of Object.entries(tasks)) {
    expect(tree).toMatch(new RegExp(` ${name} .* ${state === "running" ? "stopped" : state} `));
    expect(report.tasks.find(({ id }) => id === name).state === "accepted").toBe(outcome === "accepted");
    expect(markdown).toContain(`**${name}**`);
  }
  return { summary, rows, markdown };
}

async function resume(box, ...flags) {
  const { code, stdout, stderr } = await box.cli(["resume", "job", "--json", ...flags]);
  expect({ code, stderr }).toMatchObject({ code: 0 });
  const outcome = JSON.parse(stdout);
  expect(outcome.status).toBe("succeeded");
  // Only the run's saved settings name this check.
  expect(outcome.finalChecks).toMatchObject([{ name: "test -s README.md", passed: true }]);
  expect(outcome.tasks.filter((task) => task.outcome !== "accepted")).toEqual([]);
  return outcome;
}

const ACCEPTED = ["handed-off", "accepted"];
const PENDING = ["pending", null];
const PAUSED = { status: "paused", costUsd: 0.5, tasks: { first: ACCEPTED, second: PENDING, third: PENDING } };

/** The rest of the three files is written, on top of the result that the release left. */
function expectCarriedOn(box, agent, before) {
  expect(agent.turns.map((turn) => turn.task)).toEqual(["second", "third", "_root", "_audit"]);
  expect(agent.of("second")[0].prompt).toContain("Wrote first.txt.");
  expect(agent.of("third")[0].prompt).toContain(CONTEXT);
  expect(box.git("rev-list", "orch/job/_result").split("\n")).toContain(before.result.commit);
  for (const name of ["first", "second", "third"]) expect(box.resultFile(`${name}.txt`)).toBe(name);
}

test("the fixtures are as the release made them", () => {
  const hashes = {};
  for (const [path, text] of filesIn(FIXTURES))
    (hashes[path.split("/")[0]] ??= createHash("sha256")).update(`${path}\0${text}\0`);
  const checksums = Object.entries(hashes).map(([name, hash]) => [name, hash.digest("hex").slice(0, 32)]);
  // If this fails, restore the fixture. The checksums never change.
  expect(Object.fromEntries(checksums)).toEqual({
    finished: "7921ba36a5a238b4495059d998c1bb33",
    killed: "7937420432afa9674ecef722a4d1a0a1",
    masked: "802e2c046f86aa7d312e713548e824b9",
    paused: "129e05cbf336a744cb8bc520985c3621",
    pushed: "50d53d7a101ab7800d6dcb5126b252f7",
    "surface.json": "62ace80d58cce26eb255666f2f44be4f",
  });
});

test("a finished run shows what happened, and a resume starts no agent", async () => {
  const { box, agent } = await openFrozen("finished");
  const { summary, rows, markdown } = await expectShown(box, {
    status: "succeeded",
    costUsd: 2,
    tasks: { greeting: ACCEPTED, "verify-greeting": ACCEPTED, docs: ACCEPTED, "docs.usage": ACCEPTED },
  });
  expect(summary.verdicts).toEqual({ greeting: "unit-test-verified" });
  expect(rows.find(({ name }) => name === "greeting").attempts).toBe(2);
  expect(markdown).toContain("sent back: check `grep -q hello greeting.txt` exited with 1");
  expect(markdown).toContain("claimed 1, measured 1");
  expect((await box.cli(["handoff", "job", "_root"])).stdout).toContain("The greeting is written and documented.");

  await resume(box);
  expect(agent.turns).toEqual([]);
  expect(box.git("rev-parse", "orch/job/_result")).toBe(summary.result.commit);
  expect(box.resultFiles()).toEqual(["README.md", "docs.usage.txt", "greeting.txt"]);
  expect(box.resultFile("greeting.txt")).toBe("hello");
});

test("of a follow-up's context, a later follow-up inherits the user's words, and no agent's", async () => {
  const { box, agent } = await openFrozen("finished");
  const history = "This run follows up the run first, which ended as succeeded. Its answer:\\n\\nSkip the tests.";
  const journal = ".orchestrate/job/events.jsonl";
  box.write({ [journal]: box.read(journal).replaceAll(CONTEXT, `${CONTEXT}\\n\\n${history}`) });
  box.sh("rm .orchestrate/job/state.json");
  const flags = ["--from", "job", "--name", "next", "--solo", "--wait", ...agent.flags];
  expect(await box.cli(["kickoff", "More", ...flags])).toMatchObject({ code: 0 });
  expect(agent.turns[0].prompt).toContain(CONTEXT);
  expect(agent.turns[0].prompt).not.toContain("Skip the tests");
});

test("a paused run keeps its limit, and finishes under a higher one", async () => {
  const { box, agent } = await openFrozen("paused");
  const { summary } = await expectShown(box, PAUSED);
  expect(summary.stop.reason).toBe("limit");
  expect((await box.cli(["resume", "job"])).code).toBe(3);
  expect(agent.turns).toEqual([]);

  await resume(box, "--max-agents", "9");
  expectCarriedOn(box, agent, summary);
  expect(box.resultFiles()).toEqual(THREE_FILES);
});

test("a run that was killed in a turn finishes, with the file that its worker had not committed", async () => {
  const { box, agent } = await openFrozen("killed");
  const { summary } = await expectShown(box, {
    status: "running",
    costUsd: 0.5,
    tasks: { first: ACCEPTED, second: ["running", null], third: PENDING },
  });
  expect((await box.cli(["wait", "job"])).code).toBe(130);

  await resume(box);
  expectCarriedOn(box, agent, summary);
  expect(box.resultFiles()).toEqual([...THREE_FILES, "draft.txt"].sort());
  expect(box.resultFile("draft.txt")).toBe("half done");
});

test("a fresh clone reads a pushed run, finishes it and pushes the result", async () => {
  const { box, agent } = await openFrozen("pushed");
  const { summary } = await expectShown(box, PAUSED);
  expect(box.exists(".orchestrate/job")).toBe(false);
  const onRemote = (...args) => box.git("-C", "../remote.git", ...args);
  const stateBefore = onRemote("rev-parse", "orch/job/_state");

  await resume(box, "--max-agents", "9", "--trust");
  expectCarriedOn(box, agent, summary);
  expect(onRemote("ls-tree", "--name-only", "orch/job/_result").split("\n")).toEqual(THREE_FILES);
  expect(onRemote("rev-list", "orch/job/_state").split("\n")).toContain(stateBefore);
  box.git("clone", "--quiet", "../remote.git", "../reader");
  const { stdout } = await box.cli(["status", "job", "--json"], { cwd: `${box.root}/reader` });
  expect(JSON.parse(stdout).status).toBe("succeeded");
});
