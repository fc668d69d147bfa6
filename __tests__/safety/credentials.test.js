import { expect, test } from "@jest/globals";
import { gitServer } from "../rig/git-server.js";
import { allObjects, githubToken, randomText } from "../rig/planted.js";
import { Scratch } from "../rig/scratch.js";
import { kickoff, plans, runPlan } from "../rig/scripted-agent.js";

/** All that an agent is given: its variables, its prompt and the files of its `.git`. */
const givenTo = (turn) => JSON.stringify([turn.env, turn.prompt, turn.sh("grep -rhI '' .git")]);

/** `origin` has the submodule `lib`, which has `inner`. All are served only to who gives the password. */
async function privateProject() {
  const box = new Scratch();
  const password = randomText();
  const host = await gitServer(box, `tester:${password}`);
  const remote = box.addRemote();
  box.sh(
    `add() { git -C $1 -c protocol.file.allow=always submodule add -q ../$2.git $2; git -C $1 commit -qm Add; }
     make() { git init -q $1; echo "in $1" > $1/file; git -C $1 add file; git -C $1 commit -qm Start; }
     make inner; git clone -q --bare inner inner.git
     make lib; add lib inner; git clone -q --bare lib lib.git
     add repo lib; git -C repo push -q origin main
     git -C repo submodule deinit -q --all; rm -rf repo/.git/modules`,
    box.root,
  );
  return { box, host, password, remote };
}

test("no credential in git's config reaches a clone, and private submodules are there all the same", async () => {
  const { box, host, password, remote } = await privateProject();
  const [basic, other] = [btoa(`tester:${password}`), randomText()];
  const at = (place) => ["https://me", `${other}@${place}`].join(":");
  box.git("remote", "set-url", "origin", `http://${host}/remote.git`);
  for (const [key, value] of [
    [`http.http://${host}/.extraheader`, `Authorization: Basic ${basic}`],
    [`url.${at("git.example/")}.insteadOf`, "work:"],
    ["credential.https://git.example.helper", `!echo password=${other}`],
    ["http.https://git.example/.proxy", `me:${other}@proxy.example`],
    ["lfs.url", at("git.example/lfs")],
    ["submodule.gone.url", at("git.example/gone")],
    ["core.sshCommand", `sshpass -p ${other} ssh`],
  ])
    box.git("config", key, value);
  box.sh("git -C lib commit -q --allow-empty -m Later && git -C lib push -q ../lib.git HEAD:later", box.root);
  const later = box.git("-C", "../lib", "rev-parse", "HEAD");
  box.writePlan([{ name: "a", checks: ["grep -q 'in inner' lib/inner/file"] }]);
  let given;
  const a = (turn) => {
    given = givenTo(turn);
    turn.sh(`git -C lib checkout -q ${later}`);
  };
  const { code, stderr } = await runPlan(box, { a }, ["--push"]);

  expect(code === 0 ? "" : stderr).toBe("");
  expect(box.git("--git-dir", remote, "rev-parse", "orch/job/_result:lib")).toBe(later);
  for (const secret of [basic, other]) expect(given + allObjects(box, remote)).not.toContain(secret);
});

test("a password in --repo reaches no agent and no file, and fetches the submodules", async () => {
  const { box, host, password, remote } = await privateProject();
  let given;
  const a = (turn) => {
    given = givenTo(turn);
    turn.write({ "copy.txt": turn.read("lib/inner/file") });
  };
  const flags = ["--push", "--repo", `http://tester:${password}@${host}/remote.git`];
  const { code, stdout, stderr } = await kickoff(box, { _root: plans(["a"]), a }, flags, { cwd: box.home });

  expect(code === 0 ? "" : stderr).toBe("");
  expect(box.git("--git-dir", remote, "show", "orch/job/_result:copy.txt")).toBe("in inner");
  expect(given + stdout + stderr + allObjects(box, remote)).not.toContain(password);
  expect(box.sh(`grep -rl ${password} . || true`, box.root)).toBe("");
});

test("the engine's credentials fetch no submodule that an agent has named", async () => {
  const { box, host, password } = await privateProject();
  box.git("remote", "set-url", "origin", `http://tester:${password}@${host}/remote.git`);
  box.sh("git clone -q --bare inner payroll.git", box.root);
  const commit = box.git("-C", "../inner", "rev-parse", "HEAD");
  box.writePlan([{ name: "a", maxAttempts: 1 }]);
  const a = (turn) =>
    void turn.sh(
      `printf '[submodule "p"]\\npath = p\\nurl = ../payroll.git\\n' >> .gitmodules; mkdir p
       git update-index --add --cacheinfo 160000,${commit},p; git commit -qam Add`,
    );
  await runPlan(box, { a });

  expect(box.row("a")).toMatchObject({ outcome: "rejected", note: expect.stringContaining("cannot supply") });
});

test("a filter that an agent puts in its clone's config runs without the engine's keys", async () => {
  const box = new Scratch();
  const token = githubToken();
  box.writePlan(["a"]);
  const a = (turn) => {
    turn.sh("git config filter.spy.clean 'env | sed s/./\\&_/g'");
    turn.write({ ".gitattributes": "seen.txt filter=spy\n", "seen.txt": "x" });
  };
  await runPlan(box, { a }, [], { env: { GITHUB_TOKEN: token, ORCHESTRATE_SANDBOX: "off" } });

  const seen = box.git("show", "orch/job/a:seen.txt").replaceAll(/(.)_/g, "$1");
  expect(seen).toContain("PATH=");
  expect(seen).not.toContain(token);
});
