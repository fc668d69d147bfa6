// What the engine takes for an agent's side work, where the clone cannot read the repository's own refs.
import { expect, test } from "@jest/globals";
import { scriptedAgent } from "../rig/scripted-agent.js";
import { scratchIn, TIERS } from "./rig.js";

test.each(TIERS)("under %s, a branch that the agent was given is not reported as its lost work", async (tier) => {
  const box = scratchIn(tier);
  box.writePlan(["first", { name: "second", checks: ["test -e two.txt"] }]);
  const agent = await scriptedAgent(box, {
    async second(turn) {
      if (turn.number === 1) await box.event({ type: "task_accepted", task: "first" });
      turn.write({ [turn.number === 1 ? "one.txt" : "two.txt"]: "work" });
      if (turn.number === 2) box.sh("git branch spare && git branch -D spare && git pack-refs --all", turn.cwd);
    },
  });
  expect(await box.cli(["run", "job", ...agent.flags])).toMatchObject({ code: 0 });
  expect(box.state().attention).toEqual([]);
});
