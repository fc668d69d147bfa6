import { expect, test } from "@jest/globals";
import { agentThat, answersIn, attempts, scratchIn, TIERS } from "./rig.js";

test.each(TIERS)("under %s a verifier can read the handoffs and the plan, and the audit cannot", async (tier) => {
  const box = scratchIn(tier);
  box.writePlan(["a", { name: "v", verifies: "a" }]);
  const workspace = "${ORCHESTRATE_ARTIFACTS%/logs/*}";
  const tries = attempts({
    handoff: `grep -q Status "${workspace}/handoffs/a.md"`,
    plan: `grep -q tasks "${workspace}/plan.json"`,
  });
  const agent = agentThat(
    box,
    `echo new > "$ORCHESTRATE_TASK.txt"\n${tries}\nprintf '## Verification\\ntype-check-only\\n'`,
  );
  expect(await box.cli(["run", "job", "--audit", ...agent])).toMatchObject({ code: 0 });
  const [verifier, audit] = ["v", "_audit"].map((id) => answersIn(box.read(`.orchestrate/job/handoffs/${id}.md`)));
  expect({ verifier, audit }).toEqual({
    verifier: { handoff: true, plan: true },
    audit: { handoff: false, plan: false },
  });
});
