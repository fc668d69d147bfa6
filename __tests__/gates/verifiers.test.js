import { expect, test } from "@jest/globals";
import { Scratch } from "../rig/scratch.js";
import { kickoff, runPlan, verdict } from "../rig/scripted-agent.js";

test("a failed verdict sends the target back, and all its verifiers judge the new commit", async () => {
  const box = new Scratch();
  box.writePlan([
    "a",
    { name: "strict", verifies: "a" },
    { name: "easy", verifies: "a" },
    { name: "next", dependsOn: ["a"] },
  ]);
  const seen = [];
  const { code, stdout, agent } = await runPlan(box, {
    a: (turn) => turn.write({ "a.txt": `version ${turn.number}` }),
    strict(turn) {
      seen.push(turn.read("a.txt"));
      turn.write({ "scratch.txt": "never lands" });
      if (turn.number === 1) return verdict("**verifier-failed**", "Zero breaks it.");
      return `${verdict("`live-ui-verified`")}\n## Notes & suggestions\nSafari was not tried.`;
    },
  });
  expect(code).toBe(0);
  expect(seen).toEqual(["version 1", "version 2"]);
  expect(agent.of("easy")).toHaveLength(2);
  expect(agent.of("easy")[0].prompt).toMatch(/Its handoff[^]*Did it\./);
  expect(agent.of("easy")[0].prompt).not.toContain("These tasks are accepted");
  expect(agent.of("a")[1].prompt).toContain("Zero breaks it.");
  expect(agent.turns.at(-1).task).toBe("next");
  expect(box.resultFiles()).toEqual(["README.md", "a.txt", "next.txt"]);
  expect(box.outcomes()).toEqual({ a: "accepted", strict: "accepted", easy: "accepted", next: "accepted" });
  expect(stdout).toMatch(/strict on a: verified by running it\n +Safari was not tried\./);
  expect((await box.cli(["tree"])).stdout).toMatch(/─ a .*verified by/);
  expect((await box.cli(["status"])).stdout).toContain("a verified by");
});

test("only a passing verdict passes, and a late verifier holds nothing back", async () => {
  const box = new Scratch();
  box.writePlan([
    "a",
    { name: "unsure", verifies: "a" },
    "b",
    { name: "c", dependsOn: ["b"] },
    { name: "late", verifies: "b", dependsOn: ["c"] },
    "d",
    { name: "harsh", verifies: "d" },
  ]);
  const { code, agent } = await runPlan(box, {
    unsure: () => verdict("verifier-blocked"),
    late: (turn) => verdict("verifier-failed", turn.read("c.txt")),
    harsh: () => verdict("verifier-failed"),
  });
  expect(code).toBe(1);
  expect(box.outcomes()).toMatchObject({
    unsure: "blocked",
    b: "accepted",
    c: "accepted",
    late: "rejected",
    d: "rejected",
  });
  expect(box.resultFiles()).toEqual(["README.md", "b.txt", "c.txt"]);
  expect(box.row("b").verification).toBe("verifier-failed");
  // Its author changed nothing, so the verdict on that commit stood.
  expect([agent.of("a").length, agent.of("d").length, agent.of("harsh").length]).toEqual([1, 3, 1]);
});

test("a planner cannot undo a failed verdict by removing the verifier, and what it drops is listed", async () => {
  const box = new Scratch();
  const { code, stdout } = await kickoff(box, {
    _root(turn) {
      if (turn.number === 1)
        turn.writePlan([
          { name: "a", maxAttempts: 1 },
          { name: "v", verifies: "a" },
        ]);
      if (turn.number === 2)
        turn.writePlan([{ name: "a", maxAttempts: 1 }, { name: "v", verifies: "a", retry: 1 }, "other"]);
      if (turn.number === 3) turn.writePlan([{ name: "a", maxAttempts: 1, retry: 1 }, "other"]);
      if (turn.number === 4) turn.writePlan(["other"]);
    },
    v: () => verdict("verifier-failed", "It leaks."),
  });
  expect(code).toBe(0);
  expect(box.row("a")).toMatchObject({ outcome: "rejected", verification: "verifier-failed", attempts: 2 });
  expect(box.resultFiles()).toEqual(["README.md", "other.txt"]);
  expect(stdout).toMatch(/ a +dropped[^]*v on a: failed verification\n +It leaks\./);
});
