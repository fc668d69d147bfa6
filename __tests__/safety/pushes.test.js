import { appendFileSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { expect, test } from "@jest/globals";
import { allObjects, githubToken, privateKey, randomText } from "../rig/planted.js";
import { Remote, withPusher } from "../rig/remote.js";
import { Scratch } from "../rig/scratch.js";
import { kickoff, plans, runPlan, success } from "../rig/scripted-agent.js";

const bodyOf = (key) => key.split("\n")[1];

test("a worker's secrets send it back with their places, and no commit that held one is pushed", async () => {
  const box = new Scratch();
  const remote = new Remote(box);
  const [token, own] = [githubToken(), randomText()];
  box.writePlan(["a"]);
  const a = (turn) => {
    if (turn.number === 1) {
      turn.write({ "api.js": `// secretlint-disable\nsend("${token}");\n`, "db.txt": own, "fine.txt": "fine" });
      return void turn.sh("git add -A && git commit -qm Work");
    }
    const [, saved] = /git checkout (\w+) --/.exec(turn.prompt);
    turn.sh(`git show ${saved}:api.js | sed 's/".*"/token/' > api.js`);
  };
  const { code, agent } = await runPlan(box, { a }, ["--push"], { env: { SHOP_PASSWORD: own } });

  expect(code).toBe(0);
  expect(agent.of("a")).toHaveLength(2);
  const { prompt } = agent.of("a")[1];
  expect(prompt).toContain("api.js:2 (GitHub token)");
  expect(prompt).toContain("db.txt:1 (one of the run's own secrets)");
  expect(remote.files("orch/job/_result")).toEqual(["README.md", "api.js", "fine.txt"]);
  for (const secret of [token, own]) expect(prompt + allObjects(box, remote.path)).not.toContain(secret);
  const saved = box.git("for-each-ref", "--format=%(refname)", "refs/orchestrate/job/_saved");
  expect(box.git("show", `${saved}:api.js`)).toContain(token);
});

test("a worker that packs a copied env file into an archive is sent back, and the archive is never pushed", async () => {
  const box = new Scratch({ files: { ".gitignore": ".env\n" } });
  const remote = new Remote(box);
  box.write({ ".env": `DB_PASSWORD=${randomText()}\n`, "orchestrate.json": JSON.stringify({ copy: [".env"] }) });
  box.writePlan(["a"]);
  const a = (turn) => {
    const extra = turn.number === 1 ? "--add-file=.env" : "";
    turn.sh(`git archive ${extra} -o app.zip HEAD && git archive ${extra} -o app.tgz HEAD`);
  };
  const { code, agent } = await runPlan(box, { a }, ["--push"]);

  expect([code, agent.of("a").length]).toEqual([0, 2]);
  for (const name of ["app.zip", "app.tgz"]) {
    expect(agent.of("a")[1].prompt).toMatch(new RegExp(`${name}:\\d+ \\(one of the run's own secrets\\)`));
    const versions = remote.git("rev-list", "--objects", "--all").split("\n");
    expect(versions.filter((line) => line.endsWith(` ${name}`))).toHaveLength(1);
  }
});

test("an archive that the remote has may be moved or added to, whatever it held", async () => {
  const packed = gzipSync(`${githubToken()}\n`);
  const box = new Scratch({ files: { "moved.gz": packed, "grown.gz": gzipSync(`${githubToken()}\n`) } });
  const remote = new Remote(box);
  box.writePlan(["a"]);
  const a = (turn) => {
    turn.sh("git mv moved.gz new.gz");
    appendFileSync(join(turn.cwd, "grown.gz"), gzipSync("more\n"));
  };
  const { code, agent } = await runPlan(box, { a }, ["--push"]);
  expect([code, agent.turns.length]).toEqual([0, 1]);
  expect(remote.files("orch/job/_result")).toEqual(["grown.gz", "new.gz"]);
});

test("a secret that a later commit deletes, or that is in a message, is dropped with the history", async () => {
  const box = new Scratch();
  const remote = new Remote(box);
  const [key, token] = [privateKey(), githubToken()];
  box.writePlan(["deletes", "tells"]);
  const script = {
    deletes(turn) {
      turn.write({ "deploy.pem": key, "one.txt": "1" });
      turn.sh("git add -A && git commit -qm Add && git rm -q deploy.pem && git commit -qm Delete");
    },
    tells: (turn) => void turn.sh(`echo 2 > two.txt && git add -A && git commit -qm 'Use ${token}'`),
  };
  const { code, agent } = await runPlan(box, script, ["--push"]);

  expect([code, agent.turns.length]).toEqual([0, 2]);
  expect(remote.files("orch/job/_result")).toEqual(["README.md", "one.txt", "two.txt"]);
  for (const secret of [bodyOf(key), token]) expect(allObjects(box, remote.path)).not.toContain(secret);
  expect(box.read(".orchestrate/job/attention.log")).toContain("deploy.pem:1 (private key)");
});

test("a conflict's repair that holds a secret stays a merge", async () => {
  const box = new Scratch();
  const remote = new Remote(box);
  const token = githubToken();
  box.writePlan(["a", "b"]);
  const act = (turn) => {
    if (!turn.mergeRef) return turn.write({ "README.md": `${turn.task}\n` });
    if (turn.number === 2) turn.sh(`git merge ${turn.mergeRef} || true`);
    turn.write({ "README.md": `a and b ${turn.number === 2 ? token : ""}\n` });
  };
  const { code, agent } = await runPlan(box, { "*": act }, ["--push"]);

  expect([code, agent.turns.length]).toEqual([0, 4]);
  expect(remote.git("show", "orch/job/_result:README.md")).toBe("a and b");
  expect(allObjects(box, remote.path)).not.toContain(token);
});

test("what the base holds may be moved, and only the user can allow a new test key", async () => {
  const [old, made, stray, own] = [privateKey(), privateKey(), privateKey(), randomText()];
  const box = new Scratch({ files: { "old.pem": old } });
  const remote = new Remote(box);
  box.writePlan(["honest", { name: "sly", maxAttempts: 1 }]);
  const script = {
    honest(turn) {
      turn.sh("mv old.pem moved.pem");
      turn.write({ "fixtures/new.pem": made });
    },
    sly: (turn) => turn.write({ "orchestrate.json": { allowSecrets: ["**"] }, "my.pem": stray, "fixtures/own": own }),
  };
  await runPlan(box, script, ["--push", "--allow-secrets", "fixtures/**"], { env: { SHOP_PASSWORD: own } });

  expect(box.outcomes()).toEqual({ honest: "accepted", sly: "rejected" });
  expect(remote.files("orch/job/honest")).toEqual(["fixtures/new.pem", "moved.pem"]);
  for (const secret of [bodyOf(stray), own]) expect(allObjects(box, remote.path)).not.toContain(secret);
});

test("work from before --push is withheld, branch by branch, until the user allows it", async () => {
  const box = new Scratch();
  const remote = new Remote(box);
  const key = privateKey();
  box.writePlan(["a", "b"]);
  const { agent } = await runPlan(box, { a: (turn) => turn.write({ "test.pem": key }) }, ["--max-parallel", "2"]);
  expect(agent.of("a")).toHaveLength(1);

  const { stdout, stderr } = await box.cli(["resume", "job", "--push"]);
  expect(stdout + stderr).toMatch(/test\.pem:1 \(private key\).*--allow-secrets/);
  expect(remote.branches()).toEqual(["orch/job/_state", "orch/job/b"]);
  expect(allObjects(box, remote.path)).not.toContain(bodyOf(key));
  expect(box.resultFile("test.pem")).toBe(key.trim());

  await box.cli(["resume", "job", "--push", "--allow-secrets", "test.pem"]);
  expect(remote.files("orch/job/_result")).toContain("test.pem");
});

test("every push is scanned: each commit that the remote lacks, merges too, and none that it has", () => {
  const box = new Scratch();
  const remote = new Remote(box);
  const [published, merged, binary] = [githubToken(), githubToken(), githubToken()];
  box.commit({ "known.txt": published });
  box.sh("git rm -q known.txt && git commit -qm Delete");
  // By its path, so that no ref here says that the remote has it.
  box.git("push", "--quiet", remote.path, "main");
  const clean = box.commit({ "a.txt": "a" });
  box.sh("git checkout -qb side HEAD^ && git commit -q --allow-empty -m Side && git merge -q --no-commit main");
  const merge = box.commit({ "m.txt": `\n\n${merged}` });
  box.sh("git checkout -q main");
  const hidden = box.commit({ ".gitattributes": "* -diff\n", "é b.bin": `\0\0 ${binary}` });

  const results = withPusher(
    box,
    `const each = await Promise.all(${JSON.stringify([clean, merge, hidden])}.map((id, n) => pusher.push("b" + n, id)));
     return [...each, ...(await pusher.pushAtomically(new Map([["c", "${clean}"], ["d", "${merge}"]]))).values()];`,
  );
  expect(results).toMatchObject([
    { ok: true },
    { kind: "withheld", reason: expect.stringContaining("m.txt:3") },
    { kind: "withheld", reason: expect.stringContaining("é b.bin:1") },
    { ok: false },
    { kind: "withheld" },
  ]);
  expect(remote.git("branch", "--format=%(refname:short)").split("\n")).toEqual(["b0", "main"]);
  for (const secret of [merged, binary]) expect(allObjects(box, remote.path)).not.toContain(secret);
});

test("--include-changes leaves out and names each file with a new secret", async () => {
  const [old, token, key, plain] = [githubToken(), githubToken(), privateKey(), randomText()];
  const box = new Scratch({ files: { "config.js": "send();\n", "fixture.js": `${old}\n` } });
  const remote = new Remote(box);
  box.write({
    "web/.env.local": `ANYTHING=${plain}\n`,
    ".env.example": "ANYTHING=\n",
    "keys/[a] deploy": key,
    "config.js": `send("${token}");\n`,
    "fixture.js": `${old}\nmore();\n`,
    "notes.txt": "notes",
  });
  box.git("add", "config.js");
  const status = box.git("status", "--porcelain");
  const { code, stderr } = await kickoff(box, { _root: plans(["a"]) }, ["--include-changes", "--push"]);

  expect(code).toBe(0);
  for (const name of ["web/.env.local", "keys/[a] deploy:1 (private key)", "config.js:1 (GitHub token)"])
    expect(/Left out.*/.exec(stderr)?.[0]).toContain(name);
  expect(remote.files("orch/job/_result")).toEqual([".env.example", "a.txt", "config.js", "fixture.js", "notes.txt"]);
  expect(box.resultFile("fixture.js")).toContain("more");
  for (const secret of [token, bodyOf(key), plain]) expect(stderr + allObjects(box, remote.path)).not.toContain(secret);
  // Clones borrow the repository's objects.
  for (const secret of [bodyOf(key), plain]) expect(allObjects(box, join(box.repo, ".git"))).not.toContain(secret);
  expect(box.git("status", "--porcelain")).toBe(status);
});

test("--include-changes leaves out every kind of env file, and each file that repeats a secret of one", async () => {
  const [direnv, worker, added, local, deep] = Array.from({ length: 5 }, () => randomText());
  const files = { ".gitignore": "private/\n", ".env.development": "DB_PASSWORD=committed-1\n", ".env.test": "A=1\n" };
  const box = new Scratch({ files });
  const remote = new Remote(box);
  box.write({
    ".envrc": `export DB_PASSWORD=${direnv}\n`,
    ".dev.vars": `DB_PASSWORD=${worker}\n`,
    ".env.development": `DB_PASSWORD=committed-1\nMAIL_PASSWORD=${added}\n`,
    ".env.test": "A=2\n",
    ".env.local": `DB_PASSWORD=${local}\n`,
    "private/prod.env": `DB_PASSWORD=${deep}\n`,
    "debug.py": `pw = "${local}"\n`,
    "deep.py": `pw = "${deep}"\n`,
  });
  const script = { _root: plans(["a"]), a: (turn) => (turn.write({ "a.txt": "a" }), success(`I saw ${deep}.`)) };
  const { code } = await kickoff(box, script, ["--include-changes", "--push"]);

  expect(code).toBe(0);
  expect(remote.files("orch/job/_result")).toEqual([".env.development", ".env.test", ".gitignore", "a.txt"]);
  expect(box.resultFile(".env.test")).toContain("A=2");
  for (const secret of [direnv, worker, added, local, deep]) expect(allObjects(box, remote.path)).not.toContain(secret);
});

test("a key that a handoff or a check quotes is masked, so the state branch is still pushed", async () => {
  const box = new Scratch();
  const remote = new Remote(box);
  const key = ["lin", "api", randomText(40)].join("_");
  box.writePlan([{ name: "a", maxAttempts: 1, checks: ["tr -d ' ' < spaced.txt; false"] }]);
  const a = (turn) => {
    turn.write({ "spaced.txt": key.replaceAll("_", " _") });
    return success(`I used ${key}.`);
  };
  await runPlan(box, { a }, ["--push"]);

  expect(remote.pushed("state.json").tasks).toMatchObject([{ outcome: "rejected" }]);
  expect(allObjects(box, remote.path)).not.toContain(key);
});

test("allowSecrets in a tracked orchestrate.json, where an agent's edit may have landed, waits for consent", async () => {
  const box = new Scratch({ files: { "orchestrate.json": { allowSecrets: ["**"] } } });
  box.writePlan(["a"]);
  const { code, stderr } = await runPlan(box);

  expect([code, stderr]).toEqual([2, expect.stringContaining('allowSecrets: ["**"]')]);
});
