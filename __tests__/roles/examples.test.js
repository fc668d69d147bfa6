import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "@jest/globals";
import { PACKAGE, Scratch } from "../rig/scratch.js";

/** Runs the README's commands as they stand, then `after` in the same shell. */
function followReadme(example, after) {
  const readme = readFileSync(join(PACKAGE, "examples", example, "README.md"), "utf8");
  const [commands, promised] = ["sh", "text"].map(
    (kind) => new RegExp(`\`\`\`${kind}\n([^]*?)\n\`\`\``).exec(readme)[1],
  );
  const output = new Scratch({ files: null, tools: ["mktemp"] }).sh(`${commands}\necho @@@\n${after}`, PACKAGE);
  const [printed, afterwards] = output.split("@@@\n");
  return { promised, printed, afterwards };
}

test("the review team finds bugs that exist only in an uncommitted file, and changes nothing", () => {
  const { promised, printed, afterwards } = followReadme(
    "review-team",
    "git status --porcelain; git diff --name-only main orch/review-team-review-my-changes/_result",
  );
  expect(promised).toContain("src/search.mjs:2 SQL injection");
  expect(printed).toContain(promised);
  expect(printed).toContain("security-reviewer (read-only)");
  expect(afterwards).toBe("?? src/search.mjs\nsrc/search.mjs");
});

test("the trip planner's researchers run their skills' scripts, and the run ends in a Markdown plan", () => {
  const { promised, printed, afterwards } = followReadme("trip-planner", "git diff --name-only main orch/trip/_result");
  expect(promised).toContain("Total: 450 EUR");
  expect(printed).toContain(promised);
  expect(printed).toContain("skill: flight-search (.agents/skills/flight-search/SKILL.md)");
  expect(afterwards).toBe("trip.md");
});
