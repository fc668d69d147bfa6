import { expect, test } from "@jest/globals";
import { Remote } from "../rig/remote.js";
import { Scratch } from "../rig/scratch.js";
import { forever, kickoff, plans, runPlan } from "../rig/scripted-agent.js";
import { proposes, seriesOf, SHIP } from "../rig/shipping.js";

/** With no token, a pull request is a link on which to open it, so nothing but git is reached. */
function onGitHub() {
  const box = new Scratch({ files: { list: "start\n" } });
  const remote = new Remote(box);
  box.git("remote", "set-url", "origin", "git@github.com:acme/shop.git");
  box.git("config", "--global", `url.${remote.path}.insteadOf`, "git@github.com:acme/shop.git");
  return { box, remote };
}

test("a pushed branch only grows: on a person's push, with the base merged, and without what was left out", async () => {
  const { box, remote } = onGitHub();
  const settle = (turn) => `git merge ${turn.mergeRef} || printf 'start\\ntheirs\\na\\n' > list; git commit -am Settle`;
  const { agent } = await kickoff(box, {
    _root: plans(["a", "b"]),
    a: proposes("Add a", { list: "start\na\n" }),
    "_merge-2": (turn) => (turn.number === 1 ? forever() : void turn.sh(settle(turn))),
  });
  remote.commit("main", { other: "1\n" });
  await box.cli(["ship", "--without", "b"]);
  const { code, stdout } = await box.cli(["ship", "--pr"]);
  expect([code, seriesOf(remote, SHIP)]).toEqual([0, ["Add a | list"]]);
  expect(stdout).toContain(`To open its pull request: https://github.com/acme/shop/compare/main...${SHIP}`);
  expect([remote.branches(), remote.git("rev-parse", `${SHIP}^`)]).toEqual([[SHIP], remote.git("rev-parse", "main")]);
  expect(await box.cli(["ship", "--squash"])).toMatchObject({ code: 2, stderr: expect.stringContaining("pushed") });

  remote.commit(SHIP, { theirs: "a person's\n" });
  remote.commit("main", { list: "start\ntheirs\n" });
  const before = remote.git("rev-parse", SHIP);
  const dying = box.start(["ship", "--pr"]);
  await agent.reaches("_merge-2");
  dying.child.kill("SIGKILL");
  await dying.done;
  expect(await box.cli(["resume"])).toMatchObject({ code: 0 });

  expect(remote.git("log", "-1", "--format=%P %s", SHIP)).toBe(
    `${before} ${remote.git("rev-parse", "main")} Merge branch 'main'`,
  );
  expect(remote.files(SHIP)).toEqual(["list", "other", "theirs"]);
  expect(remote.git("show", `${SHIP}:list`)).toBe("start\ntheirs\na");
  expect(agent.of("_audit").at(-1).prompt).toContain("The user has left these tasks out");
  const { pushes } = remote;
  expect((await box.cli(["ship", "--pr"])).stdout).toContain("Nothing has changed");
  expect(remote.pushes).toBe(pushes);
});

test("another clone ships a pushed run, with no secret in its messages, and leaves a person's branch alone", async () => {
  const { box, remote } = onGitHub();
  const secret = "s3cr3t-9f8e7d6c5b4a39281706";
  box.writePlan(["a", "b"]);
  const script = { a: proposes(`Add a\n\nTried with ${secret}.`, { a: "a\n" }) };
  expect(await runPlan(box, script, ["--push"], { env: { DEPLOY_TOKEN: secret } })).toMatchObject({ code: 0 });

  const cwd = remote.clone("elsewhere");
  box.sh(`git switch -qc ${SHIP}; git commit -q --allow-empty -m Mine; git switch -q main`, cwd);
  await box.cli(["pull"], { cwd });
  const { code, stdout } = await box.cli(["ship", "--trust"], { cwd });
  expect([code, box.sh(`git log -1 --format=%s ${SHIP}`, cwd)]).toEqual([0, "Mine"]);
  box.sh(/To fast-forward main to it: (.*)/.exec(stdout)[1], cwd);
  expect(box.sh("git log --format=%B", cwd)).toContain("Tried with [redacted].");
  expect(box.sh("ls", cwd)).toBe("a\nb.txt\nlist");

  // The ship branch has stayed in the clone that made it.
  const third = { cwd: remote.clone("third") };
  const { next } = JSON.parse((await box.cli(["status", "job", "--json"], third)).stdout);
  const outcome = JSON.parse((await box.cli(["wait", "job", "--json"], third)).stdout);
  expect(outcome).toMatchObject({ shipped: { branch: SHIP }, mergeCommand: "git merge orch/job/_result" });
  expect([JSON.stringify([next, outcome.next]).includes("_ship"), outcome.diff.files]).toEqual([false, 2]);
  box.sh(next.actions.at(-1).command, third.cwd);
  expect((await box.cli(["status", "job"], third)).stdout).toContain("main has the run's work");
});
