// Shipping a run that carries an earlier one's work.
import { expect, test } from "@jest/globals";
import { Scratch } from "../rig/scratch.js";
import { scriptedAgent } from "../rig/scripted-agent.js";
import { proposes, seriesOf } from "../rig/shipping.js";

/** The run `a` adds a line, and its follow-up `b` adds the next. Neither has been merged. */
async function twoRuns(flagsOfFirst = [], uncommitted = {}) {
  const box = new Scratch({ files: { list: "start\n" } });
  box.write(uncommitted);
  const adds = [proposes("Add a", { list: "start\na\n" }), proposes("Add b", { list: "start\na\nb\n" })];
  const agent = await scriptedAgent(box, { solo: (turn) => adds.shift()(turn) });
  const kickoff = (name, ...flags) =>
    box.cli(["kickoff", "Add a line", "--solo", "--wait", "--name", name, ...agent.flags, ...flags]);
  expect((await kickoff("a", ...flagsOfFirst)).code).toBe(0);
  expect((await kickoff("b", "--from", "a")).code).toBe(0);
  return { box, agent };
}

test.each([
  ["not shipped", []],
  ["shipped", ["--ship"]],
])(
  "what an earlier run, %s, took along uncommitted keeps a commit of its own, also in a squash",
  async (_how, flags) => {
    const { box } = await twoRuns(["--include-changes", ...flags], { "notes.txt": "mine\n" });
    const changes = "Add the changes that were not yet committed | notes.txt";
    await box.cli(["ship", "b"]);
    expect(seriesOf(box, "orch/b/_ship")).toEqual([changes, "Add a | list", "Add b | list"]);

    const { next } = JSON.parse((await box.cli(["ship", "b", "--squash", "--json"])).stdout);
    expect(seriesOf(box, "orch/b/_ship")).toEqual([changes, "Add b | list"]);
    box.sh(next.actions[0].command);
    expect([box.read("list"), box.git("status", "--porcelain")]).toEqual(["start\na\nb\n", ""]);
  },
);

test.each([
  ["not shipped", []],
  ["shipped", ["--ship"]],
])(
  "the printed merge of a follow-up works over what an earlier run, %s, took along and edited",
  async (_how, flags) => {
    const { box } = await twoRuns(["--include-changes", ...flags], { list: "start\nmine\n", "notes.txt": "mine\n" });
    box.sh(JSON.parse((await box.cli(["wait", "b", "--json"])).stdout).mergeCommand);
    expect([box.read("list"), box.git("status", "--porcelain")]).toEqual(["start\na\nb\n", ""]);
  },
);

test("once the earlier run has been shipped and merged, its follow-up ships with no agent, and both count as merged", async () => {
  const { box, agent } = await twoRuns();
  await box.cli(["ship", "a"]);
  box.git("merge", "--ff-only", "orch/a/_ship");
  expect((await box.cli(["ship", "b"])).code).toBe(0);
  expect([seriesOf(box, "orch/b/_ship"), agent.turns.length]).toEqual([["Add b | list"], 2]);

  box.git("merge", "--ff-only", "orch/b/_ship");
  box.commit({ list: "all rewritten\n" });
  await box.cli(["clean", "--branches"]);
  expect(box.git("branch", "--list", "orch/*")).toBe("");
});
