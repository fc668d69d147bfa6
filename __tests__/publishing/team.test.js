// Two people share a remote: each sees the other's runs, and changes or cleans only their own.
import { join } from "node:path";
import { expect, test } from "@jest/globals";
import { hook, Remote } from "../rig/remote.js";
import { Scratch } from "../rig/scratch.js";
import { blocked, scriptedAgent } from "../rig/scripted-agent.js";

/** A clone, with the commands of a person who is not the scratch folder's own. */
function colleague(box, remote) {
  const cwd = remote.clone("colleague");
  box.sh("git config user.name Colleague; git config user.email colleague@example.com", cwd);
  const env = { HOME: join(box.root, "colleague-home") };
  return { cwd, cli: (...args) => box.cli(args, { cwd, env }) };
}

test("a colleague's run is listed, never guessed at, and changed under their own name once they name it", async () => {
  const box = new Scratch();
  const remote = new Remote(box);
  box.git("branch", "--set-upstream-to=origin/main");
  remote.commit("main", { "newer.txt": "x" });
  box.git("fetch", "--quiet");
  const agent = await scriptedAgent(box, { a: (turn) => (turn.number === 1 ? blocked("No") : turn.write({ a: "a" })) });
  box.writePlan(["a", "b", { name: "c", dependsOn: ["b"] }]);
  expect(await box.cli(["run", "job", "--push", "--max-agents", "2", ...agent.flags])).toMatchObject({
    code: 3,
    stderr: expect.stringContaining("main is 1 commit behind origin/main"),
  });
  remote.commit("orch/damaged/_state", { "state.json": '{ "goal": 7 }' }, "main");

  const other = colleague(box, remote);
  const [here, there, data, killed] = await Promise.all([
    other.cli("runs"),
    other.cli("runs", "--remote"),
    box.cli(["runs", "--remote", "--json"]),
    other.cli("kill", "-y"),
  ]);
  expect(here.stdout).toMatch(/origin had 2 runs .*`orchestrate runs --remote`/);
  expect(there.stdout).toMatch(/\njob +paused +1\/3 .* Test +Do the job\ndamaged +unreadable/);
  expect(JSON.parse(data.stdout)[0]).toMatchObject({ live: false, startedBy: { email: "test@example.com" } });
  expect(killed).toMatchObject({ code: 2, stderr: expect.stringMatching(/you started none .* job \(by Test\)/) });

  expect((await box.cli(["status", "job"], { env: { PATH: "" } })).stdout).toContain("run: paused");

  // This brings the run here, and stops at the question of consent.
  expect((await other.cli("resume", "job")).code).toBe(2);
  expect(await other.cli("kill", "-y")).toMatchObject({ code: 2, stderr: expect.stringMatching(/started by Test/) });
  await other.cli("respawn", "job", "a");
  await other.cli("spawn", "job", "--name", "d", "--goal", "More");
  expect((await other.cli("resume", "job", "--trust", "--max-agents", "9")).code).toBe(0);
  // The clone that began the run knows of its end, and merges all of it, though its own branch is behind.
  const { stdout: status } = await box.cli(["status", "job"]);
  expect(status).toContain("run: succeeded");
  box.sh(`${/git merge \S+/.exec(status)[0]} && test -e d.txt`);
  expect((await box.cli(["clean"])).stdout).toContain("removed the records of job");

  box.repo = other.cwd;
  expect(box.events()).toEqual(
    expect.arrayContaining([
      expect.objectContaining({ type: "task_respawned", by: "Colleague" }),
      expect.objectContaining({ type: "plan_changed", spawnedBy: "Colleague" }),
      expect.objectContaining({ type: "run_resumed", by: "Colleague" }),
    ]),
  );

  const before = remote.branches();
  const { stdout } = await other.cli("clean", "--branches", "--force");
  expect(stdout).toContain("kept orch/job/ on origin: started by Test");
  expect(remote.branches()).toEqual(before);
});

test("clean --branches deletes on the remote what is merged there, and says what stays and why", async () => {
  const box = new Scratch();
  const remote = new Remote(box);
  const agent = await scriptedAgent(box);
  for (const slug of ["squashed", "unpushed", "offered"]) box.writePlan([`${slug}-task`], {}, slug);
  await Promise.all(
    ["squashed", "unpushed", "offered"].map((slug) => box.cli(["run", slug, "--push", ...agent.flags])),
  );
  const site = remote.clone("site");
  box.sh("git merge --squash origin/orch/squashed/_result && git commit -qm Squash && git push -q", site);
  expect((await box.cli(["pull", "squashed"])).stdout).toMatch(/holds all of the result\n$/);
  box.git("merge", "--quiet", "orch/unpushed/_result");
  remote.git("update-ref", "refs/pull/1/head", "orch/offered/_result");
  const before = remote.branches();

  const dry = await box.cli(["clean", "--branches", "--dry-run"]);
  expect(dry.stdout).toContain("would remove orch/squashed/_result on origin");
  expect(remote.branches()).toEqual(before);

  hook(remote.path, "update", 'case "$1" in */squashed-task) echo "it is protected"; exit 1;; esac');
  const { stdout } = await box.cli(["clean", "--branches"]);
  expect(remote.branches()).toEqual(before.filter((branch) => branch !== "orch/squashed/_result"));
  expect(stdout).toContain("removed orch/squashed/_result here\n");
  expect(stdout).toContain("removed orch/unpushed/_result here\n");
  expect(stdout.match(/^removed .* on origin.*/gm)).toEqual(["removed orch/squashed/_result on origin"]);
  expect(stdout).toMatch(/kept orch\/squashed\/squashed-task on origin: it could not be deleted: .*it is protected/);
  expect(stdout).toContain("kept orch/unpushed/_result on origin: it is not merged there");

  // The same person, in a clone that has never seen these runs.
  hook(remote.path, "update", "exit 0");
  const unpushed = remote.git("rev-parse", "orch/unpushed/_result");
  const forced = await box.cli(["clean", "--branches", "--force"], { cwd: site });
  expect(forced.stdout).toContain(`removed orch/unpushed/_result on origin, NOT merged (it is at ${unpushed})`);
  expect(forced.stdout).toContain("kept orch/offered/_result on origin: it may have an open pull request");
  expect(remote.branches()).toEqual(expect.arrayContaining(["orch/offered/_result", "orch/offered/_state"]));
  expect(remote.branches().filter((branch) => !branch.startsWith("orch/offered/"))).toEqual([]);
  expect((await box.cli(["clean", "nosuch", "--branches"], { cwd: site })).code).toBe(2);

  box.git("remote", "set-url", "origin", join(box.root, "gone.git"));
  expect((await box.cli(["clean", "--branches"])).stdout).toContain("kept all branches on origin: git could not read");
});
