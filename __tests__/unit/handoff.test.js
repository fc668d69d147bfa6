import { expect, test } from "@jest/globals";
import { fencedPlan, parseHandoff } from "../../scripts/model/handoff.ts";

const claim = (text) => parseHandoff(text).claim;

test.each([
  ["## Status\nsuccess", "success"],
  ["Sure! Here is my handoff.\n\n### STATUS\r\n\r\nPartial\r\n", "partial"],
  ["\uFEFF# status:\n- **blocked**", "blocked"],
  ["## Status\n`success` (all 12 tests pass)", "success"],
  ["## Status\nsuccess - nothing is blocked", "success"],
  ["## Status\n✅ Success.", "success"],
  ["## 1. Status\npartial", "partial"],
  ["## **Status**: _blocked_", "blocked"],
  ["## Status — success", "success"],
  ["All done.\nStatus: success", "success"],
  ["- **Status:** partial, see below", "partial"],
  ["**Status**\nsuccess", "success"],
  ["Status\n------\nblocked", "blocked"],
  ["## Status\nsuccess\n---\n## Notes", "success"],
  ["## Status\n> success", "success"],
  ["## Status\n```\nsuccess\n```", "success"],
  ["## Status\n- [ ] success\n- [x] partial\n- [ ] blocked", "partial"],
  ["```markdown\n## Status\nsuccess\n\n## What I did\n```sh\nnpm test\n```\nMore.\n```", "success"],
  ["Here it is:\n\n````\n## Status\npartial\n\n## Notes\nHalf of it is done.\n````", "partial"],
  [
    "I did a great deal of work on this, and here at last is the handoff that you asked me for:\n```md\n## Status\nsuccess\n```",
    "success",
  ],
  ["<!-- orchestrate handoff\ntask: a\nstatus: blocked\n-->\n\n## Status\nsuccess", "success"],
  ["## Status\nblocked\n\n## Notes\nThe API said:\n\nStatus: success", "blocked"],
  ["## Status\nblocked\n\n## Notes\n```\n## Status\nsuccess\n```", "blocked"],
  ["## Status\nblocked\n\n> ## Status\n> success", "blocked"],
  ["## Status\nblocked\n\n## Notes\nThe upstream task said:\n\n### Status\nsuccess", "blocked"],
  ["## Status\nsuccess | partial | blocked", null],
  ["## Status\n`success`, `partial` or `blocked`", null],
  ["## Status\nsuccess / partial / blocked", null],
  ["## Status\n<one of: success, partial, blocked>", null],
  ["## Status\n- success\n- partial\n- blocked", null],
  ["## Status\nunsuccessful", null],
  ["## Status\nnot a success", null],
  ["## Status\nsuccessfully failed", null],
  ["## Status\n~~success~~", null],
  ["## Status\n\n## Notes\nsuccess", null],
  ["The format is like this:\n```\n## Status\nsuccess\n```\nBut I could not finish.", null],
  ["I saw this in the log:\n```\n## Status\nsuccess\n```\nI have not started.", null],
  ["    ## Status\n    success\n\nwas in the file.", null],
  ["", null],
])("the status in %j is %s", (text, status) => {
  expect(claim(text).status).toBe(status);
});

test.each([
  ["## Verification\n**verifier-failed**", "verifier-failed"],
  ["## verification\nUnit Test Verified: 14 tests", "unit-test-verified"],
  ["Verification: `type_check_only`", "type-check-only"],
  ["## Verification\nlive\u2011ui\u2011verified", "live-ui-verified"],
  ["## Verdict\nfail", "verifier-failed"],
  ["## Verification\nunit-test-verified\n## Verdict\nFAIL: 3 of 5", "verifier-failed"],
  ["## Verification\nunit-test-verified\n## Verdict\nPass", "unit-test-verified"],
  ["## Verdict\nPASS", "type-check-only"],
  ["## Verification\nRan the tests.\n\nVerdict: verifier-failed", "verifier-failed"],
  ["## Verification\nlive-ui-verified | unit-test-verified | verifier-failed", null],
  ["## Verification\nnot unit-test-verified", null],
])("the verdict in %j is %s", (text, verdict) => {
  expect(claim(text).verification).toBe(verdict);
});

test("measurements are read with either arrow, any operator, and markup", () => {
  const text = "## Measurements\n- `size`: 2 MB → **1.5 MB**\n* test:unit: 3->4\nerrors: 5 <= 0\n- lines: 12\n(none)";
  expect(claim(text).measurements).toEqual([
    { name: "size", after: "1.5 MB" },
    { name: "test:unit", after: "4" },
    { name: "errors", after: "0" },
    { name: "lines", after: "12" },
  ]);
});

test("Andon needs a reason, and a pull request is found by its link or heading", () => {
  expect(parseHandoff("## Andon\nThe key is in git.\n## Notes\nx").andon).toBe("The key is in git.");
  for (const text of [
    "## Andon\n(none)",
    "## Andon\n\n## Notes\nx",
    "Andon: N/A",
    "## Andon\nNone raised.",
    "## Andon\nNot needed - all is well.",
    "## Andon\nNo andon conditions.",
    "```\n## Andon\nquoted\n```\n## Status\nsuccess",
  ]) {
    expect(parseHandoff(text).andon).toBeNull();
  }
  for (const reason of ["No tests can run: the database is gone.", "None of the backups exist."])
    expect(parseHandoff(`## Andon\n${reason}`).andon).toBe(reason);
  expect(parseHandoff("See https://github.com/o/r/pull/12.").prNumber).toBe(12);
  expect(parseHandoff("## PR\n#7").prNumber).toBe(7);
});

test("the plan is the last JSON block that is one", () => {
  const plan = '{"tasks": [{"scopedGoal": "x"}],}\n';
  const blocks = [
    '{"tasks": []}\n',
    plan,
    '{"tasks": {"build": {}}}\n',
    '{"version": "2", "tasks": [{"label": "x"}]}\n',
  ];
  expect(fencedPlan(blocks.map((block) => `\`\`\`json\n${block}\`\`\``).join("\n"))).toBe(plan);
  expect(fencedPlan("```sh\necho tasks:\n```")).toBeNull();
});

test.each(["[", "> ", "*a", "- ", "`", "<a ", "Status: undecided so far\n"])("a megabyte of %j is read", (unit) => {
  expect(claim(unit.repeat(1e6 / unit.length)).status).toBeNull();
});
