import { expect, test } from "@jest/globals";
import { madeUp } from "../rig/made-up-secrets.js";
import { Scratch } from "../rig/scratch.js";
import { blocked, kickoff, plans, scriptedAgent, success } from "../rig/scripted-agent.js";

const ALL = ["README.md", "api.txt", "docs.txt", "solo.txt", "today.txt"];

test("after a merge, a squash, a part, no merge and a ship, --from starts from the right tree, and its diff is true", async () => {
  const box = new Scratch();
  const { agent } = await kickoff(box, { _root: plans(["api", "docs"]) }, ["--no-audit"]);
  const today = box.commit({ "today.txt": "" });
  const squash = "git merge -q --squash orch/job/_result";
  const cases = [
    ["merged", "git merge -q --no-edit orch/job/_result", ["solo.txt"]],
    ["squashed", `${squash} && git commit -qm All`, ["solo.txt"]],
    ["part", `${squash} && git rm -qf docs.txt && git commit -qm Part`, ["solo.txt"]],
    ["none", "true", ["api.txt", "docs.txt", "solo.txt"]],
    ["shipped", "true", ["api.txt", "solo.txt"]],
    ["landed", "git merge -q --ff-only orch/job/_ship", ["solo.txt"]],
  ];
  for (const [name, take, paths] of cases) {
    box.sh(`git reset -q --hard ${today} && ${take}`);
    if (name === "shipped") expect((await box.cli(["ship", "job", "--without", "docs"])).code).toBe(0);
    const lacksDocs = ["part", "shipped", "landed"].includes(name);
    const flags = ["--from", "job", "--solo", "--name", name, "--wait", "--json", ...agent.flags];
    const { stdout, stderr } = await box.cli(["kickoff", "More", ...flags]);
    const { diff, mergeCommand } = JSON.parse(stdout);
    expect(stderr.includes("left out: docs: ")).toBe(lacksDocs);
    expect(agent.turns.at(-1).prompt.includes("- docs: ")).toBe(lacksDocs);
    expect(diff).toEqual({ into: "main", files: paths.length, added: paths.length, deleted: 0, paths, conflicts: [] });
    box.sh(`${mergeCommand} --no-edit`);
    expect(box.git("diff", "--name-only", "ORIG_HEAD").split("\n")).toEqual(paths);
    expect(box.git("ls-files").split("\n")).toEqual(ALL.filter((path) => !lacksDocs || path !== "docs.txt"));
    if (paths.length === 1) expect(box.git("rev-list", "--count", "ORIG_HEAD..")).toBe("2");
  }

  // The base has since taken one part of the result, and changed another.
  box.sh(`git reset -q --hard ${today} && git checkout orch/none/_result -- api.txt`);
  box.commit({ "docs.txt": "mine\n" });
  expect((await box.cli(["wait", "none"])).stdout).toContain(
    "Diff: a merge into main would change 2 files, +1 -0 (docs.txt, solo.txt); it conflicts in docs.txt, whose lines are not counted",
  );
});

test("a follow-up inherits the user's words and settings, and only its planner hears the earlier agents", async () => {
  const box = new Scratch({ files: { "web/page.txt": "page\n" } });
  const secret = madeUp("token");
  box.write({ "../notes.md": "Use tabs." });
  const check = `test -n ${secret} -a -f ready`;
  const agent = await scriptedAgent(box, {
    _root(turn) {
      if (turn.prompt.includes("follows up")) return plans(["b"])(turn);
      if (!turn.prompt.includes("Use `Postgres` {{x}}")) return blocked("Which database?");
      plans(["a"], { checks: ["test -f a.txt"] })(turn);
      return `${success("ANSWER")}\n## Notes\n(none)\n`;
    },
    a(turn) {
      turn.write({ "a.txt": "theirs\n" });
      return `${success("HANDOFF")}\n## Suggested follow-ups\n`;
    },
    "_merge-1"(turn) {
      turn.sh(`git merge ${turn.mergeRef} || true`);
      turn.write({ "a.txt": "mine\ntheirs\n" });
      turn.sh("git commit -qam Merge");
    },
  });
  const flags = ["--context", "../../notes.md", "--setup", "touch ready", "--check", check, "--timeout-sec", "700"];
  const first = ["kickoff", "Use MySQL", "--name", "job", "--wait", "--max-agents", "9", ...flags, ...agent.flags];
  const options = { cwd: `${box.repo}/web`, env: { API_TOKEN: secret } };
  const asked = await box.cli(first, options);
  expect(asked).toMatchObject({ code: 3, stdout: expect.stringMatching(/orchestrate steer job/) });
  expect(asked.stdout).toContain("Which database?");
  expect((await box.cli(["steer", "job", "Use `Postgres` {{x}}"], options)).code).toBe(0);
  expect((await box.cli(["wait"])).code).toBe(0);
  expect(await box.cli(["steer", "job", "More"])).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("kickoff --from job"),
  });

  // Today's base conflicts with the result, and the secret is no longer in the environment.
  box.commit({ "a.txt": "mine\n" });
  const before = agent.turns.length;
  const more = await box.cli(["kickoff", "More", "--from", "job", "--wait", "--max-agents", "5", ...agent.flags]);
  expect(more).toMatchObject({ code: 0, stderr: expect.stringContaining("limits.timeoutSec: 700") });
  expect(box.resultFile("a.txt", "more")).toBe("mine\ntheirs");
  const { settings, root } = box.state("more");
  expect(settings).toMatchObject({ setup: "touch ready", limits: { timeoutSec: 700, maxAgents: 5 } });
  expect(root.evidence.map(({ name, passed }) => [name.replace(/\[redacted.*\]/, "…"), passed])).toEqual([
    ["test -n … -a -f ready", true],
    ["test -f a.txt", true],
  ]);
  expect(box.read(".orchestrate/more/events.jsonl") + more.stdout + more.stderr).not.toContain(secret);

  const turns = agent.turns.slice(before);
  expect(turns.map(({ task }) => task)).toEqual(["_merge-1", "_root", "b", "_root", "_audit"]);
  for (const { task, prompt } of turns) {
    expect(prompt).toMatch(/Use tabs\.[^]*during earlier runs[^]*Use `Postgres` \{\{x\}\}/);
    expect(prompt).not.toContain("The user gave the goal in the folder");
    expect([task, /ANSWER|HANDOFF|MySQL/.test(prompt)]).toEqual([task, task === "_root"]);
  }
  expect(turns[1].prompt).toMatch(
    /the user said more while it ran[^]*Use MySQL[^]*"web"[^]*ANSWER\n```[^]*HANDOFF\n```/,
  );
});

test("a follow-up fails if its merge does, and the next takes that up, with the findings, on the base of its own day", async () => {
  const box = new Scratch();
  const ci = ".github/workflows/ci.yml";
  const { agent } = await kickoff(
    box,
    {
      solo: (turn) => turn.write(turn.prompt.includes("follows up") ? { "more.txt": "" } : { [ci]: "theirs\n" }),
      "_merge-1"(turn) {
        if (!box.exists("today.txt")) return blocked("I cannot settle it.");
        turn.sh(`git merge ${turn.mergeRef} || echo both > ${ci} && git commit -qam Merge`);
      },
    },
    ["--solo"],
  );
  const follow = (name, from) => box.cli(["kickoff", name, "--from", from, "--solo", "--wait", ...agent.flags]);
  // With the base's history rewritten, the work cannot simply be merged.
  box.sh("git commit -q --amend -m Reworded");
  box.commit({ [ci]: "mine\n", "mine.txt": "" });
  expect((await follow("second", "job")).code).toBe(1);
  box.commit({ "today.txt": "" });
  const { code, stdout } = await follow("third", "second");
  expect([code, box.resultFile(ci, "third")]).toEqual([0, "both"]);
  expect(box.resultFiles("third")).toEqual([ci, "README.md", "mine.txt", "more.txt", "today.txt"]);
  expect(stdout).toContain("The task solo of the run job changes how the project is checked");
});
