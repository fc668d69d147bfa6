import { expect, test } from "@jest/globals";
import { mergedResult } from "../../scripts/checks/merged-result.ts";
import { splitCommitMessage, withoutClaims } from "../../scripts/model/commit-message.ts";
import { claimWithRepair } from "../../scripts/engine/handoff-file.ts";
import { parseHandoff } from "../../scripts/model/handoff.ts";
import { mergeLines } from "../../scripts/runs/ship/line-merge.ts";

const MESSAGE = "fix(csv): quote commas\n\nA name may hold one:\n\n    Last, First";
const indented = (text, by) => text.replace(/^/gm, by);

test.each([
  ["plain", `## Commit message\n${MESSAGE}\n\n## Notes\nNone.`],
  ["in a code block", `## Commit Message\n\n\`\`\`text\n${MESSAGE}\n\`\`\`\nThat is all.`],
  ["indented", `### Commit message:\n\n${indented(MESSAGE, "    ")}\n`],
  ["quoted", `**Commit message**\n${indented(MESSAGE, "> ")}\n\n**Notes**\nNone.`],
  ["after a label", `Commit message: ${MESSAGE}`],
  ["with its subject in backticks, and no blank line", `## Commit message\n${MESSAGE.replace(/^(.*)\n/, "`$1`")}`],
  ["with Windows' line ends", `## Commit message\n${MESSAGE}\n---\nDone.`.replaceAll("\n", "\r\n")],
  ["at the end of a handoff in a code block", `\`\`\`\n## Status\nsuccess\n\n## Commit message\n${MESSAGE}\n\`\`\``],
])("a commit message is read when it is %s", (_how, handoff) => {
  expect(splitCommitMessage(handoff).message).toBe(MESSAGE);
});

test.each(["", "(none)", "N/A", "No changes were made.", "<a subject, a blank line and a body>"])(
  "%j is no commit message",
  (text) => expect(splitCommitMessage(`## Commit message\n${text}\n\n## Notes\nA note.`).message).toBeNull(),
);

test("a subject that looks like a handoff's label is only a subject", () => {
  const { claim, andon } = parseHandoff("## Status\nsuccess\n\n## Commit message\nandon: show who raised it\n");
  expect([claim.status, claim.commitMessage, andon]).toEqual(["success", "andon: show who raised it", null]);
});

test("a repair that proposes no message keeps the task's", () => {
  const [first, repair] = [`## Status\nsuccess\n## Commit message\nAdd a`, "## Status\nsuccess"].map((one) =>
    parseHandoff(one),
  );
  expect(claimWithRepair(first.claim, repair.claim).commitMessage).toBe("Add a");
});

test("an agent cannot vouch for a commit, name another run, or turn CI off", () => {
  const claims = "Reviewed-by: A\nsigned-off-by: B\nOrchestrate-Run: other\nskip-checks: true";
  expect(withoutClaims(`Add a [CI skip]\n\nWhy.\n\n${claims}\nRefs: #1`)).toBe("Add a\n\nWhy.\n\nRefs: #1");
});

const side = (text, ...hunks) => ({ text, patch: hunks.map((hunk) => `@@ ${hunk} @@`).join("\n") });

test.each([
  [
    "a line taken out beside one that is added",
    side("a\nc\n", "-2 +1,0"),
    side("a\nb\nx\nc\n", "-2,0 +3"),
    "a\nx\nc\n",
  ],
  ["edits of two lines in a row", side("A\nb\nc\n", "-1 +1"), side("a\nB\nc\n", "-2 +2"), "A\nB\nc\n"],
  ["the same edit twice", side("a\nB\nc\n", "-2 +2"), side("x\na\nB\nc\n", "-0,0 +1", "-2 +3"), "x\na\nB\nc\n"],
  ["two edits of one line", side("a\nB\nc\n", "-2 +2"), side("a\nx\n", "-2,2 +2"), null],
  ["two additions at one place", side("a\nx\nb\nc\n", "-1,0 +2"), side("a\ny\nb\nc\n", "-1,0 +2"), null],
  ["an addition after a line that has lost its end", side("a\nb\nc", "-3 +3"), side("a\nb\nc\nd\n", "-3,0 +4"), null],
])("lines merge, or do not: %s", (_what, ours, theirs, merged) => {
  expect([mergeLines("a\nb\nc\n", ours, theirs), mergeLines("a\nb\nc\n", theirs, ours)]).toEqual([merged, merged]);
});

/** A check whose report has the test `t` with this outcome, beside one that always passes. */
const checkWith = (outcome) => ({
  outcome: outcome === "failed" ? "failed" : "passed",
  report: { isWhole: true, tests: { other: { outcome: "passed" }, ...(outcome && { t: { outcome } }) } },
});

test.each([
  ["the run has added", [null, "passed", null], "passed"],
  ["the base has added", [null, null, "passed"], "passed"],
  ["the run has mended", ["failed", "passed", "failed"], "passed"],
  ["the base has mended", ["failed", "failed", "passed"], "passed"],
  ["the base has removed", ["passed", "passed", null], null],
  ["the base has broken", ["passed", "passed", "failed"], "failed"],
  ["the run has mended and the base removed", ["failed", "passed", null], null],
])("a merge is held to what each side has done: a test that %s", (_what, sides, expected) => {
  const [fork, ours, theirs] = sides.map(checkWith);
  expect(mergedResult({ fork, ours, theirs })).toEqual(checkWith(expected));
});
