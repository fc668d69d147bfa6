// A run's name is its own in every worktree, and only the very same request adopts it.
import { expect, test } from "@jest/globals";
import { Scratch } from "../rig/scratch.js";
import { blocked, forever, kickoff, plans, scriptedAgent } from "../rig/scripted-agent.js";

function withWorktree() {
  const box = new Scratch();
  box.git("worktree", "add", "--quiet", "../second");
  return { box, second: { cwd: `${box.root}/second` } };
}

test("kickoffs at once in two worktrees get two names, and a later one is told how the first goes on", async () => {
  const { box, second } = withWorktree();
  const agent = await scriptedAgent(box, { _root: () => blocked("Well?") });
  const start = (options) => box.cli(["kickoff", "Job", "--wait", "--json", ...agent.flags], options);
  const both = await Promise.all([start(), start(second)]);
  expect(both.map(({ stdout }) => JSON.parse(stdout).rootSlug).sort()).toEqual(["job", "job-2"]);
  const { rootSlug } = JSON.parse(both[0].stdout);
  expect((await start()).stderr).toContain(`To answer: orchestrate steer ${rootSlug} `);
});

test("of two plans of one name in two worktrees, one runs, and the other is refused then and later", async () => {
  const { box, second } = withWorktree();
  box.writePlan(["a"]);
  box.sh("cp -R .orchestrate ../second/");
  const agent = await scriptedAgent(box);
  const places = [{}, second];
  const start = (options) => box.cli(["run", "job", ...agent.flags], options);
  const codes = (await Promise.all(places.map(start))).map(({ code }) => code);
  expect([...codes].sort()).toEqual([0, 2]);
  expect(await start(places[codes.indexOf(2)])).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('has used the name "job"'),
  });
});

test("clean leaves a run that lives in another worktree, or whose workspace git clean took", async () => {
  const { box, second } = withWorktree();
  await kickoff(box, { _root: () => blocked("Well?") }, [], second);
  const look = () => [box.git("for-each-ref"), box.sh("ls -R .git/orchestrate ~/orchestrate-clones || true")];
  const clean = (args, options) => box.cli(["clean", ...args, "--branches", "--force"], options);
  const before = look();
  await clean([]);
  expect(look()).toEqual(before);
  expect(await clean(["job"])).toMatchObject({ code: 1, stderr: expect.stringContaining(second.cwd) });

  box.sh("git clean -qffdx", second.cwd);
  expect((await clean([], second)).stdout).toMatch(/kept .*job: its workspace was deleted/);
  expect(look()).toEqual(before);

  // A run of an earlier version has no spare.
  await box.cli(["kill", "job", "-y"], second);
  box.sh("mv .git/orchestrate ../aside");
  const refs = box.git("for-each-ref");
  await clean([]);
  expect(box.git("for-each-ref")).toBe(refs);
});

test("a cleaned run does not come back, and a landing's ref is no work to keep", async () => {
  const box = new Scratch();
  await kickoff(box, { _root: plans(["a"]) });
  box.git("merge", "--quiet", "orch/job/_result");
  box.sh("git update-ref refs/orchestrate/job/_landing/_root $(git commit-tree -m Candidate HEAD^{tree})");
  await box.cli(["clean", "--branches"]);
  expect(box.git("for-each-ref", "refs/orchestrate", "refs/heads/orch")).toBe("");
  expect([(await box.cli(["resume", "job"])).code, box.exists(".orchestrate/job")]).toEqual([2, false]);
});

test("a live run is adopted only by a kickoff with its base, changes, context, review and settings", async () => {
  const box = new Scratch();
  box.write({ "draft.txt": "one", "../one.md": "One", "../two.md": "Two" });
  box.git("branch", "other");
  const agent = await scriptedAgent(box, { _root: forever });
  const same = ["--include-changes", "--context", "../one.md", "--check", "true", ...agent.flags];
  const start = (...flags) => box.cli(["kickoff", "Job", ...same, ...flags]);
  const differs = async (...flags) => {
    const { stdout, stderr } = await start(...flags);
    expect(JSON.parse(stdout).adopted).toBeUndefined();
    return /^job is running with this goal too, but differs in its (.*?)\./m.exec(stderr)?.[1];
  };
  await start();
  expect(await differs("--ref", "other")).toBe("base");
  expect(await differs("--check", "false", "--context", "../two.md", "--review")).toBe(
    "folder or context, --review, settings",
  );
  expect(JSON.parse((await start()).stdout)).toMatchObject({ rootSlug: "job", adopted: true });
  box.write({ "draft.txt": "two" });
  expect(await differs()).toBe("starting files");
});
