import { expect, test } from "@jest/globals";
import { allObjects, githubToken, randomText } from "../rig/planted.js";
import { Remote, withPusher } from "../rig/remote.js";
import { Scratch } from "../rig/scratch.js";
import { kickoff, plans, runPlan, success } from "../rig/scripted-agent.js";

function encrypted() {
  const box = new Scratch({ tools: ["git-crypt"] });
  const words = `the vault opens with ${randomText()}`;
  box.sh("git-crypt init");
  box.commit({ ".gitattributes": "secrets/** filter=git-crypt\n", "secrets/a": `${words}\n`, "secrets/pin": "4711\n" });
  return { box, words, remote: new Remote(box) };
}

test.each([[["--push"]], [[]]])("with %j, a move that would decrypt files is sent back", async (flags) => {
  const { box, words, remote } = encrypted();
  box.writePlan(["a"]);
  const a = (turn) => {
    turn.sh("mv secrets conf");
    if (turn.number === 2) turn.write({ ".gitattributes": turn.read(".gitattributes").replace(/secrets/g, "conf") });
  };
  const { code, agent } = await runPlan(box, { a }, flags);

  expect([code, agent.turns.length]).toEqual([0, 2]);
  expect(agent.turns[1].prompt).toContain("conf/a:1 (decrypted text of secrets/a)");
  expect(agent.turns[1].prompt).toContain("conf/pin:1 (decrypted text of secrets/pin)");
  expect(box.resultFile("conf/a")).toMatch(/^\0GITCRYPT\0/);
  box.git("push", "--quiet", "origin", "orch/job/_result", "orch/job/a");
  expect(allObjects(box, remote.path)).not.toContain(words);
});

test("a file is not pushed in plain text when its filter is switched off, or its attribute taken away", async () => {
  const { box, remote } = encrypted();
  const [one, two] = [randomText(), randomText()];
  box.writePlan(["filter", "attribute"].map((name) => ({ name, maxAttempts: 1 })));
  const script = {
    filter: (turn) => void turn.sh(`git config filter.git-crypt.clean cat && echo ${one} > secrets/new`),
    attribute: (turn) => turn.write({ ".gitattributes": "", "secrets/a": two }),
  };
  await runPlan(box, script, ["--push"]);

  expect(box.outcomes()).toEqual({ filter: "rejected", attribute: "rejected" });
  for (const secret of [one, two]) expect(allObjects(box, remote.path)).not.toContain(secret);
});

test("neither a failed check's output nor a handoff puts decrypted text in the record", async () => {
  const { box, words, remote } = encrypted();
  const added = randomText();
  box.writePlan([{ name: "a", maxAttempts: 1, checks: ["cat secrets/*; echo the rest is $((6*7)); false"] }]);
  const a = (turn) => {
    turn.write({ "secrets/new": `password: ${added}\n` });
    return success(`It says: ${words}, and I chose ${added}.`);
  };
  await runPlan(box, { a }, ["--push"]);

  const { tasks } = remote.pushed("state.json");
  expect(JSON.stringify(tasks)).toContain("the rest is 42");
  for (const secret of [words, added, "\\n4711\\n"]) expect(allObjects(box, remote.path)).not.toContain(secret);
});

test("what an agent prints of an encrypted file is in neither the logs nor the page", async () => {
  const { box, words } = encrypted();
  box.writePlan(["a"]);
  const a = (turn) => {
    turn.write({ "a.txt": "a" });
    return { stdout: success(`It says: ${words}.`), stderr: `I read ${words}\n` };
  };
  await runPlan(box, { a });
  await box.cli(["report", "job", "--html"]);

  expect(box.read(".orchestrate/job/logs/turns/a/1/transcript.jsonl")).toContain("I read [redacted]");
  expect(box.sh(`grep -rl '${words}' .orchestrate || true`)).toBe("");
});

test("--include-changes takes an encrypted file's edit, and leaves out its plain copy", async () => {
  const { box, words, remote } = encrypted();
  const token = githubToken();
  box.write({ "secrets/token": token, "copy.txt": `${words}\n` });
  const { stderr } = await kickoff(box, { _root: plans(["a"]) }, ["--include-changes", "--push"]);

  expect(stderr).toContain("copy.txt:1 (decrypted text of secrets/a)");
  expect(remote.files("orch/job/_result")).toContain("secrets/token");
  for (const secret of [words, token]) expect(allObjects(box, remote.path)).not.toContain(secret);
});

test("a secret in an LFS file is not uploaded", () => {
  const box = new Scratch({ tools: ["git-lfs"] });
  box.git("lfs", "install", "--skip-repo");
  const remote = box.addRemote();
  const commit = box.commit({ ".gitattributes": "*.bin filter=lfs -text\n", "big.bin": githubToken() });

  expect(withPusher(box, `return pusher.push("work", "${commit}");`)).toMatchObject({ kind: "withheld" });
  expect(box.sh("ls", remote)).not.toContain("lfs");
});

test("a file that was in plain text before git-crypt came may be edited", async () => {
  const box = new Scratch({ tools: ["git-crypt"], files: { "secrets/old": "public\n" } });
  box.commit({ ".gitattributes": "secrets/** filter=git-crypt\n" });
  box.sh("git-crypt init");
  const remote = new Remote(box);
  box.writePlan([{ name: "a", maxAttempts: 1 }]);
  await runPlan(box, { a: (turn) => turn.write({ "secrets/old": "still public\n" }) }, ["--push"]);

  expect(remote.git("show", "orch/job/_result:secrets/old")).toBe("still public");
});
