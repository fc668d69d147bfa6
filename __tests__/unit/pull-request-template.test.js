import { expect, test } from "@jest/globals";
import { fitted } from "../../scripts/github/description.ts";
import { fillTemplate, refreshed, templateAmong } from "../../scripts/github/template.ts";
import { prose } from "../../scripts/views/markdown-text.ts";

const PARTS = { grade: "GRADE", what: "WHAT", why: "WHY", ran: "RAN", details: "DETAILS" };
const shown = (body) =>
  body
    .replace(/<!--[^]*?-->/g, "")
    .trim()
    .split(/\n+/)
    .join(" / ");

test.each([
  ["", "GRADE / ## What / WHAT / ## Why / WHY / ## What was run / RAN / DETAILS"],
  [
    "\uFEFF# Motivation\r\n\r\n<!--\r\n## Summary\r\n-->\r\n**Test plan**\r\n\r\nWhat changed\r\n---\r\nSay it.",
    "GRADE / # Motivation / WHY / **Test plan** / RAN / What changed / --- / WHAT / Say it. / DETAILS",
  ],
  [
    "## Summary\nSay it.\n## Types of changes\n- [ ] Fix",
    "GRADE / ## Summary / WHAT / Say it. / ## Why / WHY / ## Types of changes / - [ ] Fix / ## What was run / RAN / DETAILS",
  ],
])("the template %j is filled in", (template, expected) => {
  expect(shown(fillTemplate(template, PARTS))).toBe(expected);
});

test("a refresh keeps a person's edits, and a mark in an agent's code ends no part", () => {
  const details = "```\n<!-- /orchestrate:details -->\n<img>\n```";
  const edited = fillTemplate("- [ ] Read", { ...PARTS, details })
    .replace("[ ]", "[x]")
    .replace("WHAT", "MINE");
  expect(shown(refreshed(edited, { ...PARTS, grade: "$& NEW" }))).toBe(
    "$& NEW / ## What / MINE / ## Why / WHY / - [x] Read / ## What was run / RAN / DETAILS",
  );
  expect(refreshed("All a person's own", PARTS)).toBe("All a person's own");
});

test("the template is found where GitHub looks", () => {
  const paths = ["docs/pull_request_template.md", "src/pull_request_template.md", ".github/Pull_Request_Template.txt"];
  expect([paths, paths.slice(0, 2), paths.slice(1, 2)].map(templateAmong)).toEqual([paths[2], paths[0], undefined]);
});

test.each([300, 5000])("a text that escaping makes longer still fits in %d characters", (room) => {
  const written = fitted(prose, "<@a ".repeat(50_000), room);
  expect(written.length).toBeLessThanOrEqual(room);
  expect(written.length).toBeGreaterThan(room / 2);
});
