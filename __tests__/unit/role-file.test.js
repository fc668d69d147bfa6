import { expect, test } from "@jest/globals";
import { calledRole } from "../../scripts/roles/called-role.ts";
import { rolesForRemoteAgents } from "../../scripts/roles/skills.ts";
import { parseRole } from "../../scripts/roles/role-file.ts";

const parse = (frontmatter) => parseRole(`---\n${frontmatter}\n---\n\nBe careful.\n`, "/agents/helper.md");

test("a file with no frontmatter is a role with the file's name", () => {
  expect(parseRole("Be careful.\n\n---\n\nMore.", "/agents/helper.md").value).toEqual({
    name: "helper",
    description: "",
    prompt: "Be careful.\n\n---\n\nMore.",
    model: "inherit",
    readonly: false,
    collaboratesWith: [],
    skills: [],
    source: "/agents/helper.md",
  });
});

const skill = { name: "fares", path: null };

test.each([
  ["description: Use when: a test fails. See #12", { description: "Use when: a test fails. See #12" }],
  ['description: "Fast" reviews: [beta]', { description: '"Fast" reviews: [beta]' }],
  ['description: "Quoted: yes"', { description: "Quoted: yes" }],
  ["description: >\n  Two\n  lines: here\nmodel: fast", { description: "Two lines: here", model: "fast" }],
  ["description: Like so.\n<example>\nuser: hi\nuser: ho\n</example>\nreadonly: true", { readonly: true }],
  ["name: 审查员\ndescription: Проверяет: код", { name: "审查员", description: "Проверяет: код" }],
  ["  name :  spaced  \n  readonly:true", { name: "spaced", readonly: true }],
  ["name:\u00a0a\nreadonly:\tYes # always", { name: "a", readonly: true }],
  ["read_only: True\ntools: [Read, *\ncolor: red", { readonly: true }],
  ["name:\nmodel:\nskills:", { name: "helper", model: "inherit", skills: [] }],
  ["description: Reviews\n readonly: true", { description: "Reviews", readonly: true }],
  ["description: |\n  readonly: true\nmetadata:\n  readonly: true", { readonly: false }],
  ["name：a\n\u200breadonly = true\n\u001b[31mmodel: b\u001b[0m", { name: "a", readonly: true, model: "b" }],
  ["model: 4.10", { model: "4.10" }],
  ["model: big[effort=high,context=300k]", { model: "big[effort=high,context=300k]" }],
  ["collaborates_with: a, b", { collaboratesWith: ["a", "b"] }],
  ["collaborates_with:\n- a\n# not c\n- b", { collaboratesWith: ["a", "b"] }],
  ["collaborates_with:\n\t- a\n\t- name: b", { collaboratesWith: ["a", "b"] }],
  ["skills: [fares]", { skills: [skill] }],
  ["uses_skills:\n  fares:\n    script: go.py", { skills: [{ ...skill, script: "go.py" }] }],
  [
    "uses_skills:\n  - skill: fares\n    arguments: [--to, New York]",
    { skills: [{ ...skill, arguments: "--to 'New York'" }] },
  ],
  ["skills:\n  - name: fares\n    arguments:\n      to: city", { skills: [{ ...skill, arguments: '{"to":"city"}' }] }],
])("%j is read, with any line ending", (frontmatter, fields) => {
  expect(parse(frontmatter).value).toMatchObject({ ...fields, prompt: "Be careful." });
  const crlf = `\n--- \n${frontmatter}\n---\n\nBe careful.\n`.replaceAll("\n", "\r\n");
  expect(parseRole(crlf, "/agents/helper.md")).toEqual(parse(frontmatter));
});

test.each([
  ["---\nname: a\n\nBody", "x.md:1: the frontmatter never ends"],
  ["---\nreadonly: maybe\n---\nBody", 'x.md:2: readonly: must be true or false, not "maybe"'],
  ["---\nreadonly: true\nreadonly: false\n---\nBody", "x.md:3: readonly: it is given twice"],
  ["---\nname: a\nskills: [b\n---\nBody", "x.md:3: skills: this is not valid YAML"],
  ["---\nname: *bold*\n---\nBody", "x.md:2: name: this is not valid YAML"],
  ["---\nname: [a]\n---\nBody", "x.md:2: name: must be text"],
  ["---\nskills:\n  - script: a.py\n---\nBody", 'x.md:2: skills: an entry has no "name"'],
  ["---\njust words\n---\nBody", 'x.md:2: a line such as "key: value" is expected'],
  ["-\0-\0-\0", "x.md:1: this is not UTF-8 text"],
  ["# Title\n---\nreadonly: true\n---\nBody", "x.md:3: this key is outside the frontmatter"],
  ["name: a\n---\nBody", "x.md:1: this key is outside the frontmatter"],
  [" \n", "x.md:1: the file is empty"],
])("%j is refused with its line and cause", (text, error) => {
  expect(parseRole(text, "x.md").errors).toEqual([expect.stringContaining(error)]);
});

const roles = new Map(["reviewer", "Data Scientist", "审查员"].map((name) => [name, { name }]));

test.each([
  ["/reviewer Look at this", "reviewer"],
  ["  /Reviewer: look\nat this", "reviewer"],
  ["/reviewer", "reviewer"],
  ["/data-scientist Plot it", "Data Scientist"],
  ["/审查员 看看", "审查员"],
  ["/orchestrate /reviewer Look", "reviewer"],
  ["/orchestrate Add export", null],
  ["/api/users returns 500", null],
  ["/reviewer/list is slow", null],
  ["/index.html is blank", null],
  ["/404 has no title", null],
  ["/* is no comment here", null],
  ["Ask /reviewer", null],
])("the goal %j calls %j", (goal, name) => {
  expect(calledRole(goal, roles)).toBe(name);
});

test("a remote agent keeps committed skills and loses the others, with a warning for each", () => {
  const skills = [
    { name: "ours", path: ".agents/skills/ours/SKILL.md", script: ".agents/skills/ours/go.py" },
    { name: "mine", path: "/home/me/.claude/skills/mine/SKILL.md", script: "/home/me/.claude/skills/mine/go.py" },
  ];
  const { roles, warnings } = rolesForRemoteAgents(new Map([["a", { name: "a", skills }]]));
  expect(roles.get("a").skills).toEqual([skills[0], { name: "mine", path: null }]);
  expect(warnings).toEqual([expect.stringMatching(/role a: remote agents cannot reach the skill "mine".*Commit it/)]);
});
