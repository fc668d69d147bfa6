import { spawn } from "node:child_process";
import { existsSync, mkdirSync, utimesSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "@jest/globals";
import { identify } from "../../scripts/process/identity.ts";
import { onCleanup, Scratch, signal, until } from "../rig/scratch.js";
import { forever, scriptedAgent } from "../rig/scripted-agent.js";

const OWNER = ".orchestrate/job/owner.json";
const RAISE = ["andon", "raise", "--workspace", "job", "--reason", "Wait"];
const blind = (how) => ({ env: { BLIND: how, NODE_OPTIONS: `--import=${new URL("blind.js", import.meta.url)}` } });

async function liveRun(act, options) {
  const box = new Scratch();
  box.writePlan(["a"]);
  const agent = await scriptedAgent(box, { a: act });
  const run = box.start(["run", "job", ...agent.flags], options);
  return { box, run, agent, turn: await agent.reaches("a") };
}

function stopHeartbeat(box) {
  const then = new Date(Date.now() - 60_000);
  utimesSync(join(box.repo, OWNER), then, then);
}

function takeLockElsewhere(box) {
  const theirs = JSON.stringify({ ...JSON.parse(box.read(OWNER)), pid: 1, space: "elsewhere" });
  box.write({ theirs });
  box.sh(`mv theirs ${OWNER}`);
  return theirs;
}

function expectOneWriter(box) {
  const numbers = box.events().map(({ seq }) => seq);
  expect(numbers).toEqual(numbers.map((_, index) => index + 1));
}

test.each(["namespace", "refused"])("a command that cannot see the engine (%s) leaves it the run", async (how) => {
  const go = signal();
  const { box, run } = await liveRun((turn) => go.opened.then(() => turn.write({ "a.txt": "a" })));
  const owner = box.read(OWNER);
  const waiting = box.start(["wait", "job"], blind(how));

  expect(await box.cli(RAISE, blind(how))).toMatchObject({ code: 0 });
  expect(box.read(OWNER)).toBe(owner);
  expect(await box.cli(["resume", "job"], blind(how))).toMatchObject({
    code: 2,
    stderr: expect.stringMatching(/is being run by[^]*cannot be seen from here/),
  });
  await box.cli(["andon", "clear", "--workspace", "job"]);
  go.open();
  expect([(await run.done).code, (await waiting.done).code]).toEqual([0, 0]);
  expectOneWriter(box);
});

test("an engine that can see no process keeps its heartbeat going, and stops its agent", async () => {
  const { box, run, turn } = await liveRun(forever, blind("refused"));
  stopHeartbeat(box);
  await until(async () => !(await box.cli(["status", "job"])).stdout.includes("engine is gone"));
  run.child.kill("SIGTERM");
  expect((await run.done).code).toBe(130);
  expect(identify(turn.pid)).toBeNull();
});

test("an engine that lost its lock while suspended writes nothing more, and leaves clones and branches alone", async () => {
  const go = signal();
  const { box, run, turn } = await liveRun((one) => go.opened.then(() => one.write({ "draft.txt": "half" })));
  // A write that is past its look at the lock would still be made, so the engine must have none under way.
  await until(() => box.git("branch", "--list", "orch/job/a"));
  await until(() => box.exists(".orchestrate/job/state.json") && box.state().journal.seq === box.events().length);
  onCleanup(() => run.child.kill("SIGCONT"));
  run.child.kill("SIGSTOP");
  go.open();
  await turn.ended;
  stopHeartbeat(box);
  expect(await box.cli(RAISE, blind("namespace"))).toMatchObject({ code: 0 });
  const everything = () => [
    box.sh("cd .orchestrate/job; cat events.jsonl state.json; ls . handoffs; git for-each-ref"),
    turn.sh("git status --porcelain"),
  ];
  const before = everything();

  run.child.kill("SIGCONT");
  const { code, stderr } = await run.done;
  expect({ code, stderr }).toMatchObject({ code: 3, stderr: expect.stringMatching(/took over[^]*orchestrate resume/) });
  expect(everything()).toEqual(before);

  await box.cli(["andon", "clear", "--workspace", "job"]);
  expect((await box.cli(["resume", "job"])).code).toBe(0);
  expect(box.resultFiles()).toContain("draft.txt");
  expectOneWriter(box);
});

test("an engine whose lock is taken stops at once, and does not release the new owner's", async () => {
  const { box, run, turn } = await liveRun(forever);
  const theirs = takeLockElsewhere(box);
  expect(await run.done).toMatchObject({ code: 3, stderr: expect.stringContaining("took over") });
  expect([box.read(OWNER), identify(turn.pid), existsSync(turn.cwd)]).toEqual([theirs, null, true]);
});

test("an engine that loses its lock during `setup` does not discard the clone, which is now the new owner's", async () => {
  const box = new Scratch();
  box.writePlan(["a"]);
  const setup = `[[ $PWD = */agent-* ]] || exit 0; pwd > '${box.repo}/clone'; sleep 1000`;
  const run = box.start(["run", "job", "--agent-command", "true", "--setup", setup]);
  const clone = await until(() => box.exists("clone") && box.read("clone").trim());
  takeLockElsewhere(box);
  expect([(await run.done).code, existsSync(join(clone, "README.md"))]).toEqual([3, true]);
});

test("a malformed owner file, lock folder or process record holds up no run, and harms no process", async () => {
  const { box, run, agent } = await liveRun((turn) => (turn.number > 1 ? turn.write({ "a.txt": "a" }) : forever()));
  run.child.kill("SIGTERM");
  await run.done;

  for (const text of ['{"pid": -1, "started": 5}', '"text"', '{"until": {}}']) {
    box.write({ [OWNER]: text });
    expect(await box.cli(["status", "job"])).toMatchObject({ code: 0, stderr: "" });
  }
  box.sh(`rm ${OWNER}; mkdir -p ${OWNER}/inner ${OWNER}.lock/inner`);
  const records = join(agent.turns[0].cwd, "../processes");
  mkdirSync(join(records, "folder"), { recursive: true });
  // A stray file's name is no mark, though some process's environment holds it.
  const stray = `notes-${process.pid}-${Date.now()}`;
  box.sh(`cd '${records}'; echo 'x y' > ${crypto.randomUUID()}; echo '1 ${identify(process.pid).started}' > ${stray}`);
  const innocent = spawn(join(box.bin, "sleep"), ["1000"], { env: { NOTE: stray }, detached: true, stdio: "ignore" });
  onCleanup(() => innocent.kill("SIGKILL"));

  expect(await box.cli(["resume", "job"])).toMatchObject({ code: 0 });
  expect(identify(innocent.pid)).not.toBeNull();
});
