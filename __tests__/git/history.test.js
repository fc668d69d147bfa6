// A clone has what the checkout has of refs, history and submodules.
import { expect, test } from "@jest/globals";
import { gitServer } from "../rig/git-server.js";
import { randomText } from "../rig/planted.js";
import { Scratch } from "../rig/scratch.js";
import { kickoff, plans, runPlan } from "../rig/scripted-agent.js";

test("a shallow checkout's clones have its remote-tracking refs and tags, which gate, and cannot push", async () => {
  const lint = "set -o pipefail; git diff --name-only origin/main...HEAD | { ! grep bad; }";
  const box = new Scratch();
  box.commit({ "second.txt": "2" });
  box.sh(
    `git tag -am One v1; git branch orch/old/_state; git clone -q --depth 1 --no-single-branch file://$PWD ../own`,
  );
  box.repo = `${box.root}/own`;
  box.write({ "orchestrate.json": { checks: [lint] } });
  box.writePlan(["good", { name: "bad", maxAttempts: 1 }]);
  await runPlan(box, {
    good(turn) {
      expect(turn.sh("git describe origin/HEAD; git log --format=%s; git branch -r")).toBe(
        "v1\nChange\n  origin/HEAD -> origin/main\n  origin/main",
      );
      expect(() => turn.sh("git push origin HEAD:pushed")).toThrow();
      turn.write({ "good.txt": "" });
    },
  });
  expect(box.outcomes()).toEqual({ good: "accepted", bad: "rejected" });
});

test("in a sparse, partial checkout of a private remote, an agent has every file and can read their history", async () => {
  const box = new Scratch({ files: { "README.md": "", "deep/far.txt": "one\n" } });
  box.commit({ "deep/far.txt": "one\ntwo\n" }, "Second");
  const password = randomText();
  const host = await gitServer(box, `tester:${password}`);
  const remote = box.addRemote();
  box.sh(`git -C ${remote} config uploadpack.allowFilter true; git -C ${remote} config uploadpack.allowAnySHA1InWant true
    git clone -q --filter=blob:none --sparse file://${remote} ../own; cd ../own
    git remote set-url origin http://${host}/remote.git
    git config http.extraheader 'Authorization: Basic ${btoa(`tester:${password}`)}'`);
  box.repo = `${box.root}/own`;
  box.write({ "outside/new.txt": "new" });
  const config = box.read(".git/config");
  const agent = `case $ORCHESTRATE_TYPE in
    planner) grep -q blames $ORCHESTRATE_PLAN || echo '{"goal":"g","tasks":[{"name":"blames","type":"worker","scopedGoal":"Blame"}]}' > $ORCHESTRATE_PLAN;;
    *) git blame --porcelain deep/far.txt | grep ^summary > blame.txt; git push $(git remote) HEAD:pushed && touch pushed;;
    esac; printf '## Status\\nsuccess\\n'`;
  const flags = ["--name", "job", "--wait", "--include-changes", "--agent-command", agent];
  const { stderr } = await box.cli(["kickoff", "Do the job", ...flags]);

  expect(stderr).toMatch(/checkout is sparse/);
  expect(box.resultFiles()).toEqual(["README.md", "blame.txt", "deep/far.txt", "outside/new.txt"]);
  expect(box.resultFile("blame.txt")).toBe("summary Start\nsummary Second");
  expect(box.read(".git/config")).toBe(config);
});

function withSubmodule() {
  const box = new Scratch();
  box.sh(
    `git config --global protocol.file.allow always; git config --global safe.bareRepository explicit
     git init -q -b main inner; git -C inner commit -q --allow-empty -m Inner
     git init -q -b main lib; cd lib; echo 1 > v; git add v; git submodule add -q ../inner; git commit -qm One
     cd ../repo; git submodule add -q ../lib lib; git submodule update -q --init --recursive; git commit -qm Lib`,
    box.root,
  );
  return box;
}

test("a submodule bump lands under safe.bareRepository, beside a stray gitlink, and no new gitlink does", async () => {
  const box = withSubmodule();
  box.sh(`git update-index --add --cacheinfo 160000,$(git rev-parse HEAD),stray; mkdir stray; git commit -qm Stray
    git worktree add -q .claude/worktrees/one; git init -q empty; echo mine > mine.txt
    git clone -q ../inner staged; git add staged 2>/dev/null
    cd ../lib; echo 2 > v; git commit -qam Two`);
  const script = {
    _root: plans([
      { name: "bump", checks: ["grep -q 2 lib/v"] },
      { name: "nests", maxAttempts: 1 },
    ]),
    bump: (turn) => void turn.sh("cd lib; git fetch -q; git checkout -q origin/main"),
    nests: (turn) => void turn.sh("git worktree add -q .claude/worktrees/two"),
  };
  const { stderr } = await kickoff(box, script, ["--include-changes"]);

  expect(box.outcomes()).toEqual({ bump: "accepted", nests: "rejected" });
  expect(box.resultFiles()).toEqual([".gitmodules", "README.md", "lib", "mine.txt", "stray"]);
  expect(stderr).toMatch(/repositories of their own: \.claude\/worktrees\/one, empty, staged/);
});

test("submodules whose remotes are gone come from the checkout, which may be a linked worktree", async () => {
  const box = withSubmodule();
  box.sh(`git worktree add -q ../linked; git -C ../linked submodule update -q --init --recursive
    rm -rf ../lib ../inner .git/modules`);
  box.repo = `${box.root}/linked`;
  box.writePlan([{ name: "a", checks: ["grep -q 1 lib/v && git -C lib/inner log | grep -q Inner"] }]);
  const { code, stderr } = await runPlan(box, {});
  expect(code === 0 && !stderr.includes("was kept") ? "" : stderr).toBe("");
});
