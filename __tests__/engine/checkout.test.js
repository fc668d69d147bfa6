// A run works from whatever state the user's checkout is in, and leaves it as it was.
import { chmodSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "@jest/globals";
import { Scratch, until } from "../rig/scratch.js";
import { kickoff, plans, runPlan } from "../rig/scripted-agent.js";

const fingerprint = (box) => ({
  raw: [".git/HEAD", ".git/index", ".git/config"].map((path) => readFileSync(join(box.repo, path), "base64")),
  files: box.sh("ls -A | grep -v '^.orchestrate$'; cat *.txt"),
  refs: box.git("for-each-ref", "refs/heads/main", "refs/stash", "refs/tags"),
});

function dirtyBox() {
  const box = new Scratch({ files: { "staged.txt": "old\n", "unstaged.txt": "old\n", ".gitignore": "ignored.txt\n" } });
  box.sh("echo stashed > staged.txt; git stash -q; echo new > staged.txt; git add staged.txt");
  box.write({ "unstaged.txt": "new\n", "untracked.txt": "new\n", "ignored.txt": "new\n" });
  for (const hook of [
    "reference-transaction",
    "post-checkout",
    "pre-commit",
    "post-commit",
    "post-merge",
    "post-index-change",
  ]) {
    box.write({
      [`.git/hooks/${hook}`]: `#!/bin/sh\ntest "$(git rev-parse --absolute-git-dir)" != '${box.repo}/.git' || touch '${box.repo}/hook-ran.txt'\n`,
    });
    chmodSync(join(box.repo, ".git/hooks", hook), 0o755);
  }
  return box;
}

test("uncommitted work is left out and left alone, no hook runs in the checkout, and a clone has nowhere to push", async () => {
  const box = dirtyBox();
  const before = fingerprint(box);
  const { code, stderr } = await kickoff(box, {
    _root: plans(["a"]),
    a(turn) {
      expect(turn.sh("git remote")).toBe("");
      expect(turn.cwd.startsWith(join(box.home, "orchestrate-clones"))).toBe(true);
      turn.sh("echo a > a.txt; git add -A; git commit -qm Mine");
    },
  });
  expect(code).toBe(0);
  expect(fingerprint(box)).toEqual(before);
  expect(stderr).toMatch(/Left out.*staged\.txt, unstaged\.txt, untracked\.txt.*--include-changes/);
  expect(box.resultFile("staged.txt")).toBe("old");
  expect(box.cloneFolders()).toEqual([]);
});

test("--include-changes takes staged, unstaged and untracked files along, and the printed command merges", async () => {
  const box = dirtyBox();
  const before = fingerprint(box);
  const { stdout } = await kickoff(box, { _root: plans(["a"]) }, ["--include-changes"]);
  expect(fingerprint(box)).toEqual(before);
  expect(box.resultFiles()).toEqual([".gitignore", "a.txt", "staged.txt", "unstaged.txt", "untracked.txt"]);
  box.sh(`rm -r .git/hooks; ${/To merge it: (.*)/.exec(stdout)[1]}`);
  expect(box.sh("cat a.txt staged.txt unstaged.txt untracked.txt")).toBe("a\nnew\nnew\nnew");
});

test("a branch that the user checks out or commits to midway is not moved, and the summary names the run's own copy", async () => {
  const box = new Scratch();
  box.writePlan(["a", { name: "b", dependsOn: ["a"] }]);
  let before;
  const { code, stdout, stderr } = await runPlan(box, {
    async b(turn) {
      await until(
        () =>
          box.git("branch", "--list", "--contains", "HEAD", "orch/job/_result", "orch/job/b").split("\n").length === 2,
      );
      await until(() => box.resultFiles().includes("a.txt"));
      box.sh("git checkout -q orch/job/b; git commit -q --allow-empty -m Mine; git checkout -q orch/job/_result");
      before = { ...fingerprint(box), head: box.git("rev-parse", "HEAD") };
      turn.write({ "b.txt": "b" });
    },
  });
  expect(code).toBe(0);
  expect({ ...fingerprint(box), head: box.git("rev-parse", "HEAD") }).toEqual(before);
  expect(box.git("log", "-1", "--format=%s", "orch/job/b")).toBe("Mine");
  expect(stderr).toMatch(/orch\/job\/_result was not moved, because you had it checked out/);
  expect(stderr).toMatch(/orch\/job\/b was not moved, because it has commits of yours/);
  box.sh(/To merge it: (.*)/.exec(stdout)[1]);
  expect(box.read("b.txt")).toBe("b");
});

const committing = {
  _root: plans(["a"], { checks: ["test -f README.md"] }),
  a: (turn) => void turn.sh("echo a > a.txt; git add -A; git commit -qm A"),
};

test("it works with no git identity, on a detached HEAD, from a subfolder, in a path with spaces", async () => {
  const box = new Scratch({
    files: { "README.md": "", "src/x": "" },
    repoName: "my own repo",
    branch: "trunk",
    identity: false,
  });
  box.git("checkout", "--quiet", "--detach");
  expect((await kickoff(box, committing, [], { cwd: join(box.repo, "src") })).code).toBe(0);
  expect(box.resultFile("a.txt")).toBe("a");
});

test("it works from a linked worktree of a shallow clone whose branch is not main, named by --repo", async () => {
  const box = new Scratch({ branch: "trunk" });
  box.commit({ "second.txt": "2" });
  box.sh(
    `git clone -q --depth 1 file://${box.repo} shallow; git -C shallow worktree add -q ../linked; git -C linked config user.name Local`,
    box.root,
  );
  expect((await kickoff(box, committing, ["--repo", "linked"], { cwd: box.root })).code).toBe(0);
  box.repo = join(box.root, "linked");
  expect(box.resultFiles()).toEqual(["README.md", "a.txt", "second.txt"]);
  expect(box.git("log", "-1", "--format=%an", "orch/job/a")).toBe("Local");
  box.git("fsck");
});

test("each fault of set-up exits 2 with its cause and the next step, and writes nothing", async () => {
  const box = new Scratch({ files: null });
  const refused = async (args, pattern) => {
    const { code, stdout, stderr } = await box.cli(args);
    expect({ code, stdout, stderr }).toEqual({ code: 2, stdout: "", stderr: expect.stringMatching(pattern) });
    expect(stderr).not.toMatch(/\n\s+at /);
  };
  const goal = ["kickoff", "Go", "--agent-command", "true"];
  await refused(goal, /not in a git repository[^]*git init/);
  box.git("init", "--quiet");
  await refused(goal, /no commit yet[^]*git commit/);
  box.commit({ a: "" });
  await refused(["kickoff", "Go"], /[Nn]o .*agent[^]*--agent-command/);
  await refused([...goal, "--ref", "nope"], /"nope" is not a branch[^]*--ref/);
  await refused([...goal, "--max-parallel", "0"], /--max-parallel[^]*above 0/);
  expect(box.exists(".orchestrate")).toBe(false);
  box.writePlan([{ name: "a", dependOn: ["b"] }]);
  await refused(
    ["run", "job", "--agent-command", "true"],
    /plan\.json:\d+:\d+: tasks\[0\]\.dependOn: unknown key\. Did you mean "dependsOn"\?/,
  );
  expect(box.sh("ls -A .orchestrate/job")).toBe("plan.json");
  box.write({ "orchestrate.json": '{ "check": [] }' });
  await refused(goal, /orchestrate\.json:1:3: check: unknown key\. Did you mean "checks"\?/);
  box.write({ "orchestrate.json": '{ "maxCostUsd": 5 }' });
  await refused(goal, /maxCostUsd: unknown key\. Move it inside "limits"\./);
});
