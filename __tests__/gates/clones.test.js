import { existsSync, readFileSync } from "node:fs";
import { expect, test } from "@jest/globals";
import { Scratch } from "../rig/scratch.js";
import { runPlan } from "../rig/scripted-agent.js";

const chain = (...tasks) =>
  tasks.map((task, index) => ({ maxAttempts: 1, ...(index > 0 && { dependsOn: [tasks[index - 1].name] }), ...task }));

test("clones get setup and the copied files, and neither is committed unless the agent touches what setup wrote", async () => {
  const setup = "mkdir -p gen; echo 1 > gen/untouched; echo 1 > gen/touched; echo by-setup >> tracked.txt";
  const box = new Scratch({ files: { "tracked.txt": "", "orchestrate.json": { setup, copy: ["local.cfg"] } } });
  box.write({ "local.cfg": "private" });
  box.writePlan([
    { name: "a", checks: ["grep -q private local.cfg && test -f gen/untouched"] },
    { name: "forces", maxAttempts: 1 },
  ]);
  await runPlan(
    box,
    {
      a: (turn) =>
        void turn.sh(
          "cat local.cfg; echo a > a.txt; git add $(git ls-files -o --exclude-standard); git commit -qm A; echo 2 > gen/touched; echo more >> local.cfg",
        ),
      forces: (turn) => void turn.sh("git add -f local.cfg; git commit -qm Oops"),
    },
    ["--trust"],
  );
  expect(box.git("diff", "--name-only", "main", "orch/job/_result")).toBe("a.txt\ngen/touched");
  expect(box.row("forces").note).toMatch(/never to be committed: local\.cfg/);
});

test("a check's clone keeps what setup made, and nothing that another task or its check left", async () => {
  const box = new Scratch({ files: { ".gitignore": "deps\nbuilt\n", "tracked.txt": "clean\n" } });
  const setup = `test -d deps || { mkdir deps; echo lib > deps/lib; echo $PWD >> ${box.root}/installs; }; if test -f source.txt; then mkdir -p built; cp source.txt built; fi`;
  const litter =
    "touch left deps/left; git update-index --skip-worktree tracked.txt; echo dirty > tracked.txt; git config my.key 1; git tag left";
  const isClean =
    "! test -e left && ! test -e deps/left && ! test -e built && grep -q clean tracked.txt && grep -q lib deps/lib && ! git config my.key && ! git rev-parse -q --verify left";
  box.writePlan(
    chain(
      { name: "source", integrate: false, checks: ["test -f built/source.txt", litter] },
      { name: "b", checks: [isClean, "echo tampered > deps/lib"] },
      { name: "c", checks: [isClean] },
    ),
    { setup },
  );
  expect((await runPlan(box, {})).code).toBe(0);
  // For the base, after a check had tampered with it, and in the new clone of the final checks.
  expect(box.read("../installs").match(/check-\d+(?=-\w+$)/gm)).toEqual(["check-1", "check-1", "check-2"]);
});

test("checks see no secrets, agents see only their model's, and passEnv lets one through", async () => {
  const box = new Scratch({ files: { "orchestrate.json": { passEnv: ["NPM_TOKEN"] } } });
  box.writePlan([
    {
      name: "a",
      maxAttempts: 1,
      checks: [
        'test "$NPM_TOKEN/$MY_API_KEY$OPENAI_API_KEY/$GITHUB_TOKEN/$PLAIN" = npm-secret-value///plain && test "$PORT" -gt 0',
      ],
    },
  ]);
  const env = {
    NPM_TOKEN: "npm-secret-value",
    MY_API_KEY: "project-secret-value",
    OPENAI_API_KEY: "model-secret-value",
    GITHUB_TOKEN: "github-secret-value",
    CURSOR_API_KEY: "cursor-secret",
    PLAIN: "plain",
  };
  const { code, agent } = await runPlan(box, {}, ["--worker-model", "small", "--trust"], { env });
  expect(code).toBe(0);
  const seen = agent.turns[0].env;
  expect(Object.keys(env).filter((name) => name in seen)).toEqual(["NPM_TOKEN", "OPENAI_API_KEY", "PLAIN"]);
  expect(seen).toMatchObject({
    ORCHESTRATE_WORKSPACE: `${box.repo}/.orchestrate/job`,
    ORCHESTRATE_MODEL: "small",
    PORT: expect.stringMatching(/^\d+$/),
  });
  expect(seen.ORCHESTRATE_ARTIFACTS).toBe(`${box.repo}/.orchestrate/job/logs/turns/a/1/artifacts`);
});

test("a worker's later turn finds its ignored files, and the next task in that clone does not", async () => {
  const box = new Scratch({ files: { ".gitignore": "cache\n" } });
  box.writePlan([
    { name: "a", checks: ["test -f a.txt"] },
    { name: "b", dependsOn: ["a"] },
  ]);
  const { code } = await runPlan(box, {
    a: (turn) => void turn.sh(turn.number === 1 ? "echo warm > cache; touch other" : "cp cache a.txt"),
    b: (turn) => void turn.sh("test ! -e cache; touch b.txt"),
  });
  expect(code).toBe(0);
  expect(box.resultFile("a.txt")).toBe("warm");
});

test("submodules are checked out; a published commit lands, and an unpublished one is refused and its clone kept", async () => {
  const box = new Scratch();
  box.sh(
    "git config --global protocol.file.allow always; git init -q -b main ../lib; cd ../lib; echo 1 > v; git add v; git commit -qm One",
  );
  box.sh("git submodule add -q ../lib lib; git commit -qm Lib; cd ../lib; echo 2 > v; git commit -qam Two");
  box.writePlan(chain({ name: "bump", checks: ["grep -q 2 lib/v"] }, { name: "hack" }));
  const { code, stderr } = await runPlan(box, {
    bump: (turn) => void turn.sh("grep -q 1 lib/v; cd lib; git fetch -q; git checkout -q origin/main"),
    hack: (turn) => void turn.sh("grep -q 2 lib/v; echo 3 > lib/v"),
  });
  expect(code).toBe(1);
  expect(box.outcomes()).toEqual({ bump: "accepted", hack: "rejected" });
  expect(box.row("hack").note).toMatch(/submodule lib points at \w+, which its remote cannot supply/);
  const kept = /was kept at (.*)/.exec(stderr)[1];
  expect(readFileSync(`${kept}/lib/v`, "utf8")).toBe("3\n");
  await box.cli(["clean"]);
  expect(box.exists(".orchestrate/job/events.jsonl")).toBe(true);
  await box.cli(["clean", "job"]);
  expect([existsSync(kept), box.sh("ls .orchestrate/job")]).toEqual([true, "plan.json"]);
});

test.each([[{}], [{ setup: "touch made", copy: ["config"] }]])(
  "no work is lost wherever the agent leaves it, with %j",
  async (config) => {
    const box = new Scratch({ files: { "config/app.json": "old", "orchestrate.json": config } });
    box.write({ "config/local.json": "private" });
    box.writePlan(["first", ...["looked", "moved", "nested"].map((name) => ({ name, dependsOn: ["first"] }))]);
    const lines = {
      first: "echo new > config/app.json",
      looked: "touch work; git add work; git commit -qm Work; git checkout -q main; touch loose",
      moved: "git checkout -qb mine; touch elsewhere; git add elsewhere; git commit -qm Work",
      nested: "git init -q app; touch app/main.js",
    };
    expect((await runPlan(box, { "*": (turn) => void turn.sh(lines[turn.task]) }, ["--trust"])).code).toBe(0);
    expect(box.git("diff", "--name-only", "main", "orch/job/_result").split("\n")).toEqual([
      "app/main.js",
      "config/app.json",
      "elsewhere",
      "loose",
      "work",
    ]);
  },
);

test("a sparse, partial clone gives agents every file", async () => {
  const box = new Scratch({ files: { "README.md": "", "deep/far.txt": "far" } });
  box.sh(
    `git config uploadpack.allowFilter true; git clone -q --filter=blob:none --sparse file://${box.repo} ../sparse`,
  );
  box.repo = `${box.root}/sparse`;
  const config = box.read(".git/config");
  box.writePlan(["a"]);
  expect((await runPlan(box, { a: (turn) => void turn.sh("cp deep/far.txt a.txt") })).code).toBe(0);
  expect([box.resultFile("a.txt"), box.read(".git/config")]).toEqual(["far", config]);
});

test.each([[{}], [{ setup: "touch made" }]])(
  "work survives a new or deleted .git, and odd names, with %j",
  async (config) => {
    const box = new Scratch({ files: { "README.md": "", "orchestrate.json": config } });
    // The clones lie below a home folder that is itself under git.
    box.sh("git init -q", box.home);
    box.writePlan(["deleted", "renewed", "latin", "vanished"]);
    const lines = {
      deleted: "rm -rf .git; touch one",
      renewed: "rm -rf .git; git init -q; touch two; git add two; git commit -qm New",
      latin: "touch $'caf\\xe9 [1]'",
      vanished: 'rm -rf "$PWD"',
    };
    await runPlan(box, { "*": (turn) => void turn.sh(lines[turn.task]) }, ["--trust"]);
    expect(box.git("diff", "--name-only", "main", "orch/job/_result")).toBe('"caf\\351 [1]"\none\ntwo');
    expect(box.row("vanished").note).toMatch(/its clone, \S+, was deleted during the turn/);
    expect(box.sh("git ls-files", box.home)).toBe("");
  },
);

test("a file that was committed before its attributes is nobody's change", async () => {
  const box = new Scratch({ files: { "old file.txt": "a\r\nb\r\n", "mixed.bat": "a\r\nb\n", zzz: "z" } });
  box.write({ ".gitattributes": "*.txt text\n*.bat text eol=crlf\nzzz filter=slow\n" });
  // As in a large repository, the index is written a second after the files, so git trusts their times.
  box.sh("git add .gitattributes; git commit -qm Attributes; git config filter.slow.smudge 'sleep 1; cat'");
  const task = (name) => ({ name, pathsAllowed: [`${name}.txt`], checks: ["git diff --exit-code"] });
  box.writePlan(chain(task("loose"), task("committed"), { name: "edits" }));
  const lines = {
    loose: "printf 'x\\r\\n' > loose.txt",
    committed: "touch committed.txt mixed.bat; git add -A; git commit -qm All",
    edits: "printf 'c\\r\\n' >> 'old file.txt'",
  };
  expect((await runPlan(box, { "*": (turn) => void turn.sh(lines[turn.task]) }, ["--trust"])).code).toBe(0);
  expect(box.git("diff", "--numstat", "main", "orch/job/_result")).toBe(
    "0\t0\tcommitted.txt\n1\t0\tloose.txt\n1\t0\told file.txt",
  );
  expect(box.git("cat-file", "-s", "orch/job/_result:loose.txt")).toBe("2");
});

test("read-only folders stop neither the next task in a clone nor the pool's removal", async () => {
  const box = new Scratch({ files: { ".gitignore": "cache*\n", "src/file": "" } });
  const lock = (name) => `mkdir -p ${name}/deep && touch ${name}/deep/file && chmod -R a-w ${name} src`;
  box.writePlan(chain({ name: "a" }, { name: "b" }, { name: "c" }), {
    setup: `test -d cache-setup || { ${lock("cache-setup")}; chmod -R u+w src; }`,
    checks: [`test ! -e cache-check && ${lock("cache-check")}`],
  });
  const work = (turn) => void turn.sh(`test ! -e cache-agent; echo ${turn.task} > src/file; ${lock("cache-agent")}`);
  const { code } = await runPlan(box, { "*": work }, [], { obeysPermissions: true });
  expect([code, box.resultFile("src/file")]).toEqual([0, "c"]);
  expect(box.cloneFolders()).toEqual([]);
});

test("a task cannot commit files over the run's own workspace", async () => {
  const box = new Scratch();
  box.writePlan([{ name: "a", maxAttempts: 1 }]);
  await runPlan(box, { a: (turn) => turn.write({ ".orchestrate/job/plan.json": "{}" }) });
  expect(box.row("a").note).toBe("in the run's own workspace: .orchestrate/job/plan.json");
});
