import { expect, test } from "@jest/globals";
import { contentGate } from "../../scripts/gates/content.ts";
import { ownChanges } from "../../scripts/gates/own-changes.ts";
import { commitStoreOf } from "../../scripts/git/commit-store.ts";
import { openRepository } from "../../scripts/git/repository.ts";
import { cursorCloud } from "../rig/cursor-cloud.js";
import { githubToken, randomText } from "../rig/planted.js";
import { Scratch } from "../rig/scratch.js";
import { runPlan } from "../rig/scripted-agent.js";

const COMMIT = "git add -Af && git commit -qm Work";
const HUGE = "head -c 53000000 /dev/zero > huge.bin";

test("in a run that pushes nothing, bad content is sent back, and no secret or huge file enters the history", async () => {
  const box = new Scratch({
    files: { "orchestrate.json": { protect: ["golden"] }, "golden/a": "a\n", "README.md": "a" },
  });
  const own = randomText();
  const twice = (first, then) => (turn) => void turn.sh(turn.number === 1 ? `${first} && ${COMMIT}` : then);
  const script = {
    secret: twice(`echo ${own} > db.txt`, "echo fine > db.txt"),
    huge: twice(HUGE, "echo fine > small.txt"),
    removed: twice(`${HUGE} && ${COMMIT} && rm huge.bin && echo fine > kept.txt`),
    mess: twice(
      "ln -s /etc out && echo b > golden/a && echo a > readme.md",
      "rm out readme.md && echo a > golden/a && echo fine > mess.txt",
    ),
    hollow: (turn) => turn.write({ "a.js": `function a() { throw new Error("TODO"); }\nsend("${githubToken()}");\n` }),
  };
  box.writePlan(Object.keys(script));
  const { code, agent } = await runPlan(box, script, [], { env: { SHOP_PASSWORD: own } });

  expect(code).toBe(0);
  expect(agent.of("secret")[1].prompt).toContain("db.txt:1 (one of the run's own secrets)");
  expect(agent.of("huge")[1].prompt).toMatch(/over 50 MB, at huge\.bin/);
  expect(agent.of("mess")[1].prompt).toMatch(/protect.*golden\/a[^]*link.*: out[^]*readme\.md and README\.md/);
  expect([agent.of("removed").length, agent.of("hollow").length]).toEqual([1, 1]);
  expect(box.row("hollow").observations.map(({ kind, files }) => [kind, ...files])).toEqual([
    ["stub", "a.js"],
    ["secret-like", "a.js"],
  ]);
  expect(box.git("log", "--branches", "-p")).not.toContain(own);
  expect(box.git("rev-list", "--branches", "--objects")).not.toContain("huge.bin");

  box.writePlan([{ name: "a", pathsAllowed: ["golden/a"] }], {}, "other");
  const { stdout, stderr } = await box.cli(["validate", "other"]);
  expect(stdout + stderr).toContain(`"golden/a" is closed by the config's "protect"`);
});

test("the gate holds work that came from no turn to the same rules, and lets a huge file of the base be moved", async () => {
  const box = new Scratch();
  const secret = randomText();
  box.sh(`${HUGE} && ${COMMIT}`);
  const base = box.git("rev-parse", "HEAD");
  box.sh("mv huge.bin moved.bin && (cat moved.bin; echo) > new.bin");
  const commit = box.commit({ "db.txt": secret, "keys/a": githubToken() });
  const repository = await openRepository(box.repo, { ...box.env, SHOP_PASSWORD: secret });
  repository.pushRules.allowed = ["keys"];
  const commits = commitStoreOf(repository);

  const seen = await contentGate.inspect({ commits, settings: {}, own: await ownChanges(commits, base, commit, []) });
  expect(seen.map(({ kind, files }) => [kind, ...files])).toEqual([
    ["secret", "db.txt"],
    ["large-file", "new.bin"],
  ]);
});

test("a secret that a cloud agent pushed is named as leaked, and stays out of the result's history", async () => {
  const box = new Scratch();
  const token = githubToken();
  const cloud = await cursorCloud(box, { a: (turn) => turn.write({ "a.txt": turn.number === 1 ? token : "fine" }) });
  box.writePlan(["a"]);
  const { code, stderr } = await box.cli(["run", "job", ...cloud.flags], { env: cloud.env });

  expect(stderr).toMatch(/a\.txt:1 \(GitHub token\).*LEAKED/s);
  expect([code, box.resultFile("a.txt")]).toEqual([0, "fine"]);
  expect(box.git("log", "-p", "orch/job/_result")).not.toContain(token);
});
