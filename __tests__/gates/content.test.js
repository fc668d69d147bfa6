import { expect, test } from "@jest/globals";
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
  const history = box.git("log", "--branches", "-p");
  for (const text of [own, "huge.bin"]) expect(history).not.toContain(text);

  box.writePlan([{ name: "a", pathsAllowed: ["golden/a"] }], {}, "other");
  const { stdout, stderr } = await box.cli(["validate", "other"]);
  expect(stdout + stderr).toContain('"protect" covers all of "golden/a"');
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
