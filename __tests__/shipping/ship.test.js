import { chmodSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "@jest/globals";
import { Scratch, writeFiles } from "../rig/scratch.js";
import { blocked, kickoff, plans, runPlan, scriptedAgent, success } from "../rig/scripted-agent.js";
import { proposes, seriesOf, SHIP } from "../rig/shipping.js";

function program(box, path, text) {
  writeFiles(box.root, { [path]: `#!/bin/sh\n${text}\n` });
  chmodSync(join(box.root, path), 0o755);
  return join(box.root, path);
}

/** Each line of `calls` names a function that `lib` must have. */
const CHECK = 'for name in $(cat calls*); do grep -qx "$name" lib || exit 1; done';

test("ships one commit for each task, follows a moving base, and folds each repair into the task that it mends", async () => {
  const box = new Scratch({ files: { lib: "open\n\n\nclose\n", calls: "open\n", list: "start\n" } });
  const subject = 'head -1 "$1" | grep -q "^[a-z]*: " || { echo "name a type" >&2; exit 1; }';
  program(box, "repo/.git/hooks/commit-msg", `${subject}\n! grep -q Run: "$1" || printf 'Change-Id: 1\\n' >> "$1"`);
  box.git("config", "format.signOff", "true");
  const tasks = [
    "rename",
    { name: "sub", type: "subplanner", dependsOn: ["rename"] },
    { name: "last", dependsOn: ["sub"] },
  ];
  const { agent, code, stdout } = await kickoff(
    box,
    {
      _root: (turn) => plans(tasks)(turn) ?? `${success()}\n## Commit message\nfeat: do the whole job\n`,
      rename: proposes("refactor: rename open to begin\n\nIt says more.\n\nSigned-off-by: Boss <boss@example.com>", {
        lib: "begin\n\n\nclose\n",
        calls: "begin\n",
      }),
      sub: plans(["entry"]),
      "sub.entry": proposes("```\nfeat: add an entry [skip ci]\n```", { list: "start\nentry\n" }),
      last: (turn) =>
        void turn.sh("echo 1 > x; git add x; git commit -m 'feat: add x'; git commit -n --allow-empty -m 'tidy up'"),
      "_merge-1": (turn) =>
        void turn.sh(`git merge ${turn.mergeRef} || printf 'start\\ntheirs\\nentry\\n' > list; git commit -nam m`),
      "_merge-2": (turn) => turn.write({ "calls-new": "begin\n" }),
    },
    ["--check", CHECK],
  );
  expect(code).toBe(0);
  expect(stdout).toContain("To ship it as clean commits: orchestrate ship job");
  expect(stdout).not.toContain("Commit message");
  const result = box.git("rev-parse", "orch/job/_result");
  const turns = agent.turns.length;

  box.commit({ other: "1\n" }, "docs: add another file");
  box.write({ list: "an edit of the user's\n" });
  const clean = await box.cli(["ship"]);
  const series = ["refactor: rename open to begin | calls | lib", "feat: add an entry | list", "feat: add x | x"];
  expect([clean.code, seriesOf(box)]).toEqual([0, series]);
  expect(box.git("log", "-1", "--format=%b", `${SHIP}~2`)).toBe(
    "It says more.\n\nOrchestrate-Run: job\nSigned-off-by: Test <test@example.com>\nChange-Id: 1",
  );
  expect(clean.stdout).toContain(`To fast-forward main to it: git merge --ff-only ${SHIP}`);
  expect([box.git("rev-parse", "orch/job/_result"), agent.turns.length]).toEqual([result, turns]);
  expect([box.git("status", "--short"), box.git("branch", "--show-current")]).toEqual([" M list", "main"]);

  const [tip, events] = [box.git("rev-parse", SHIP), box.events().length];
  expect((await box.cli(["ship"])).stdout).toContain("Nothing has changed");
  expect([box.git("rev-parse", SHIP), box.events().length]).toEqual([tip, events]);

  box.commit({ list: "start\ntheirs\n" }, "feat: add their entry");
  expect(await box.cli(["ship"])).toMatchObject({ code: 0 });
  expect([seriesOf(box), box.git("show", `${SHIP}~1:list`)]).toEqual([series, "start\ntheirs\nentry"]);

  box.commit({ "calls-new": "open\n" }, "feat: call it once more");
  expect(await box.cli(["ship"])).toMatchObject({ code: 0 });
  expect(seriesOf(box)).toEqual(series.with(0, "refactor: rename open to begin | calls | calls-new | lib"));
  expect(box.git("diff", SHIP, "orch/job/_result")).toBe("");
  expect(agent.of("_root")).toHaveLength(2);

  const squashed = JSON.parse((await box.cli(["ship", "--squash", "--json"])).stdout);
  expect(seriesOf(box)).toEqual(["feat: do the whole job | calls | calls-new | lib | list | x"]);
  box.sh(squashed.next.actions[0].command);
  expect(box.git("rev-parse", "HEAD")).toBe(squashed.shipped.commit);
  expect(await box.cli(["ship"])).toMatchObject({ code: 0, stdout: expect.stringContaining("Nothing to ship") });
});

test("--without leaves out a task, its dependents and their drafts, if the checks pass on what is left, and for good", async () => {
  const box = new Scratch({ files: { list: "start\n" } });
  box.writePlan([
    "a",
    { name: "draft", integrate: false },
    { name: "b", dependsOn: ["a", "draft"] },
    { name: "c", dependsOn: ["gate"] },
    { name: "d", checks: ["test -f d.txt"] },
    { name: "gate", readonly: true },
  ]);
  const { code } = await runPlan(
    box,
    {
      a: proposes("Add a", { list: "start\na\n" }),
      b: (turn) => void turn.sh("git merge --no-edit orch/job/draft; echo b > b.txt"),
      async gate() {
        for (const task of ["b", "d"]) await box.event({ type: "task_accepted", task });
      },
      c: proposes("Add c", { list: "start\na\nc\n", needs: "d\n" }),
    },
    ["--check", "! test -f needs || test -f d.txt"],
  );
  expect(code).toBe(0);

  const { stdout } = await box.cli(["ship", "job", "--without", "a"]);
  expect(stdout).toContain("Left out: a, draft, b");
  expect(seriesOf(box)).toEqual(["Do d | d.txt", "Add c | list | needs"]);
  expect([box.git("show", `${SHIP}:list`), box.resultFile("list")]).toEqual(["start\nc", "start\na\nc"]);

  // No command that is offered brings them back, and neither does shipping again.
  const tip = box.git("rev-parse", SHIP);
  const again = JSON.parse((await box.cli(["ship", "job", "--json"])).stdout);
  expect(again).toMatchObject({ changed: false, mergeCommand: `git merge ${SHIP}` });
  expect(again.diff.paths).toEqual(["d.txt", "list", "needs"]);
  expect((await box.cli(["pull", "job"])).stdout).toContain(`To merge it: git merge ${SHIP}`);

  // The base has moved, so this try also moves the result on from what was shipped.
  box.commit({ other: "1\n" });
  const red = await box.cli(["ship", "job", "--without", "d"]);
  expect(red).toMatchObject({ code: 1, stderr: expect.stringContaining("The final checks fail without d.") });
  expect(box.git("rev-parse", SHIP)).toBe(tip);
  const { actions } = JSON.parse((await box.cli(["status", "job", "--json"])).stdout).next;
  expect(actions.map(({ command }) => command)).toEqual(["orchestrate ship job --without d"]);
  const unknown = await box.cli(["ship", "job", "--without", "drfat"]);
  expect(unknown).toMatchObject({ code: 2, stderr: expect.stringContaining('Did you mean "draft"?') });

  // The user has taken nothing yet, so the follow-up starts with what was shipped.
  const agent = await scriptedAgent(box, { solo: proposes("Add e", { e: "e\n" }) });
  const next = ["kickoff", "Go on", "--from", "job", "--name", "next", "--solo", "--ship", "--wait", ...agent.flags];
  expect(await box.cli(next)).toMatchObject({ code: 0, stderr: expect.stringContaining("b: shipped without it") });
  expect(box.resultFiles("next")).toEqual(["d.txt", "e", "list", "needs", "other"]);
  expect(seriesOf(box, "orch/next/_ship")).toEqual(["Do d | d.txt", "Add c | list | needs", "Add e | e"]);

  expect(await box.cli(["ship", "job", "--without", ""])).toMatchObject({ code: 0 });
  expect(seriesOf(box)).toHaveLength(5);
});

test("a draft that a subplanner starts from is a commit of its own, before the tasks that build on it", async () => {
  const box = new Scratch();
  const sub = { name: "sub", type: "subplanner", dependsOn: ["draft"], startingRef: "orch/job/draft" };
  box.writePlan([sub, { name: "draft", integrate: false }]);
  expect((await runPlan(box, { sub: plans(["x"]) })).code).toBe(0);
  await box.cli(["ship", "job"]);
  expect(seriesOf(box)).toEqual(["Do draft | draft.txt", "Do x | sub.x.txt"]);
});

test("--without keeps a draft for as long as a task that is kept needs it, also across scopes", async () => {
  const box = new Scratch();
  const startsFrom = (draft) => ({ dependsOn: [draft], startingRef: `orch/job/${draft}` });
  box.writePlan([
    ...["shared", "inner", "outer"].map((name) => ({ name, integrate: false })),
    { name: "first", ...startsFrom("shared") },
    { name: "later", ...startsFrom("shared") },
    { name: "one", type: "subplanner", dependsOn: ["inner"] },
    { name: "two", type: "subplanner", ...startsFrom("outer") },
  ]);
  const script = {
    later: (turn) => box.event({ type: "task_accepted", task: "first" }).then(() => turn.write({ later: "" })),
    one: plans([{ name: "x", startingRef: "orch/job/inner" }, "y"]),
    two: plans(["x"]),
  };
  expect(await runPlan(box, script)).toMatchObject({ code: 0 });

  await box.cli(["ship", "job", ...["first", "one.x", "two.x"].flatMap((name) => ["--without", name])]);

  expect(seriesOf(box).sort()).toEqual(["Do later | later", "Do shared | shared.txt", "Do y | one.y.txt"]);
});

test("a run that waits for an answer is not shipped, and the error says how to answer", async () => {
  const box = new Scratch();
  await kickoff(box, { _root: () => blocked("Tabs?") });
  const stderr = expect.stringMatching(/job has not finished[^]*To answer: orchestrate steer job/);
  expect(await box.cli(["ship", "job"])).toMatchObject({ code: 2, stderr });
});

test("a hook that refuses, a locked key and a base beyond repair each say so, and lose nothing", async () => {
  const box = new Scratch();
  const script = { solo: proposes("Add a", { a: "a\n" }), "_merge-1": () => blocked("The two disagree.") };
  box.write({ wip: "the user's own\n" });
  program(
    box,
    "repo/.git/hooks/commit-msg",
    'grep -q "^Start\\|^chore\\|^JOB-1" "$1" || { echo "name a ticket"; exit 1; }',
  );
  const first = await kickoff(box, script, ["--solo", "--include-changes", "--ship"]);
  expect(first).toMatchObject({ code: 1, stdout: expect.stringContaining("name a ticket") });
  expect([box.state().status, box.git("branch", "--list", SHIP)]).toEqual(["succeeded", ""]);
  writeFiles("/", { [/Write one that it accepts in (\S+),/.exec(first.stdout)[1]]: "JOB-1 Add a\r\n" });

  const key = 'cat > /dev/null; test -f "$HOME/unlocked" || { echo "gpg: no passphrase" >&2; exit 2; }';
  const signature = "printf '\\n[GNUPG:] SIG_CREATED ' >&2; printf -- '-----BEGIN PGP SIGNATURE-----\\n'";
  box.git("config", "gpg.program", program(box, "gpg", `${key}\n${signature}`));
  box.git("config", "commit.gpgSign", "true");
  const locked = await box.cli(["ship"]);
  expect(locked).toMatchObject({ code: 1, stderr: expect.stringMatching(/signing failed[^]*Unlock the key/) });

  writeFiles(box.home, { unlocked: "" });
  box.sh("echo theirs > a; git add a; git commit -qm 'JOB-1 Add theirs'");
  const { result } = box.state();
  const stuck = await box.cli(["ship"]);
  expect(stuck).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/could not be brought together.*The two disagree/),
  });
  expect(box.state()).toMatchObject({ status: "succeeded", result });

  box.sh("git rm -q a; git commit -qm 'JOB-1 Take it back'");
  const { next } = JSON.parse((await box.cli(["ship", "--json"])).stdout);
  expect(seriesOf(box)).toEqual(["chore: add the changes that were not yet committed | wip", "JOB-1 Add a | a"]);
  expect(box.git("cat-file", "commit", SHIP)).toContain("gpgsig -----BEGIN PGP SIGNATURE");
  box.sh(next.actions[0].command);
  expect([box.git("rev-parse", "HEAD"), box.git("status", "--short")]).toEqual([box.git("rev-parse", SHIP), ""]);
});
