import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "@jest/globals";
import { Scratch, writeFiles } from "../rig/scratch.js";
import { scriptedAgent } from "../rig/scripted-agent.js";

const role = (frontmatter, body = "Work.") => `---\n${frontmatter}\n---\n${body}\n`;

test("roles lists the project's and the user's roles by precedence, and names each file that it left out", async () => {
  const box = new Scratch({
    files: {
      ".cursor/agents/a.md": `\uFEFF${role("description: Use when: always\nskills: ours, mine, new, ourz")}`,
      ".cursor/agents/a2.md": role("name: a"),
      ".cursor/agents/broken.md": "---\nname: broken\n",
      ".cursor/agents/folder.md/x": "",
      ".cursor/agents/README.md": "These are our agents.",
      ".claude/agents/a.md": role("description: Loses to .cursor"),
      ".claude/agents/b.md": role("collaborates_with: [a, nobody]"),
      ".agents/skills/group/folder/SKILL.md": role("name: ours"),
    },
  });
  box.write({ ".claude/skills/new/SKILL.md": "Not committed." });
  symlinkSync("nowhere", join(box.repo, ".cursor/agents/link.md"));
  writeFiles(box.home, {
    ".cursor/agents/b.md": role("description: Loses to the project"),
    ".claude/agents/c.md": "No frontmatter.",
    ".codex/skills/mine/SKILL.md": "Personal.",
    ".agents/skills/ours/SKILL.md": "Loses to the project.",
  });

  const { code, stdout, stderr } = await box.cli(["roles", "--json"], { cwd: join(box.repo, ".claude") });
  expect(code).toBe(0);
  expect(JSON.parse(stdout)).toMatchObject([
    {
      name: "a",
      description: "Use when: always",
      source: `${box.repo}/.cursor/agents/a.md`,
      skills: [
        { path: ".agents/skills/group/folder/SKILL.md" },
        { path: `${box.home}/.codex/skills/mine/SKILL.md` },
        { path: `${box.repo}/.claude/skills/new/SKILL.md` },
        { path: null },
      ],
    },
    { name: "b", source: `${box.repo}/.claude/agents/b.md` },
    { name: "c", source: `${box.home}/.claude/agents/c.md` },
  ]);
  expect(stderr.trimEnd().split("\n")).toEqual([
    expect.stringMatching(/a2\.md: .*a\.md has the name "a" too/),
    expect.stringMatching(/broken\.md:1: the frontmatter never ends/),
    expect.stringMatching(/folder\.md cannot be read/),
    expect.stringMatching(/link\.md: it links to nothing/),
    expect.stringMatching(/role b: collaborates_with names "nobody"/),
    expect.stringMatching(/role a: no skill folder holds "ourz". Did you mean "ours"\?/),
  ]);
});

test("a called role must be in the plan; each role gives its prompt, model, skills and limits to its task", async () => {
  const box = new Scratch({
    files: {
      "orchestrate.json": { models: { fast: "small", worker: "usual" } },
      ".cursor/agents/lead.md": role("description: Leads\ncollaborates_with: coder", "Lead {{well}}."),
      ".cursor/agents/coder.md": role("model: big\nskills:\n  - name: lint\n    script: go.sh\n    arguments: -x"),
      ".cursor/agents/auditor.md": role("description: Audits: all\nreadonly: true\nmodel: fast", "Trust nothing."),
      ".agents/skills/lint/SKILL.md": "Lint.",
      ".agents/skills/lint/go.sh": "",
    },
  });
  const agent = await scriptedAgent(box, {
    _root(turn) {
      if (turn.number === 1) turn.writePlan(["plain"]);
      if (turn.number !== 2) return;
      turn.writePlan([
        { name: "audit", role: "auditor" },
        { name: "sub", type: "subplanner", role: "lead" },
        { name: "judge", verifies: "sub", role: "auditor", model: "own" },
      ]);
    },
    audit: (turn) => void turn.sh(turn.number === 1 ? "touch stray" : "rm stray"),
    sub(turn) {
      if (turn.number < 3) turn.writePlan([{ name: "x", role: turn.number === 1 ? "auditor" : "coder" }]);
    },
  });
  const unknown = await box.cli(["kickoff", "/auditer Check it", ...agent.flags]);
  expect(unknown).toMatchObject({ code: 2, stderr: expect.stringContaining('Did you mean "auditor"?') });
  expect(box.exists(".orchestrate")).toBe(false);

  const { code } = await box.cli(["kickoff", "/auditor Check it", "--name", "job", "--wait", ...agent.flags]);
  expect(code).toBe(0);
  expect(box.resultFiles().filter((file) => !file.startsWith("."))).toEqual(["orchestrate.json", "sub.x.txt"]);
  const prompt = (id, index = 0) => agent.of(id)[index].prompt;
  expect(prompt("_root")).toMatch(/The user called `\/auditor`[^]*- auditor \(read-only\): Audits: all/);
  expect(prompt("_root", 1)).toContain('a task must have "role": "auditor"');
  expect(prompt("audit")).toContain("Trust nothing.");
  expect(prompt("audit", 1)).toMatch(/left its paths[^]*stray/);
  expect(prompt("judge")).toContain("Trust nothing.");
  expect(prompt("sub")).toContain("Lead {{well}}.");
  expect(prompt("sub")).not.toContain("Audits: all");
  expect(prompt("sub", 1)).toContain("may delegate only to these roles: coder");
  expect(prompt("sub.x")).toContain(
    "lint: read .agents/skills/lint/SKILL.md; script: .agents/skills/lint/go.sh; arguments: -x",
  );
  const given = (id) => [agent.of(id)[0].env.ORCHESTRATE_ROLE, agent.of(id)[0].env.ORCHESTRATE_MODEL];
  expect(["audit", "judge", "sub.x"].map(given)).toEqual([
    ["auditor", "small"],
    ["auditor", "own"],
    ["coder", "big"],
  ]);
});

test("a called role with collaborators is the root planner's own, and if it is read-only so is the run", async () => {
  const box = new Scratch({
    files: {
      ".claude/agents/lead.md": role("readonly: true\ncollaborates_with: [coder]", "Lead well."),
      ".claude/agents/coder.md": "Code.",
    },
  });
  const agent = await scriptedAgent(box, {
    _root(turn) {
      if (turn.number < 3) turn.writePlan([{ name: "a", maxAttempts: 1, ...(turn.number === 2 && { role: "coder" }) }]);
    },
  });
  const { code } = await box.cli(["kickoff", "/lead Go", "--name", "job", "--wait", ...agent.flags]);
  expect(agent.of("_root")[0].prompt).toContain("## Your role: lead\n\nLead well.");
  expect(agent.of("_root")[1].prompt).toContain("may delegate only to these roles: coder");
  expect([code, box.outcomes()]).toEqual([1, { a: "rejected" }]);
});
