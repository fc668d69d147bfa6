import childProcess from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "@jest/globals";
import { Git } from "../../scripts/git/git.ts";
import { remoteGit } from "../../scripts/git/remote.ts";
import { runCommand } from "../../scripts/process/command.ts";
import { identify } from "../../scripts/process/identity.ts";
import { NO_ENCLOSURE } from "../../scripts/process/sandbox/enclosure.ts";
import { runShell } from "../../scripts/process/shell.ts";
import { Supervisor } from "../../scripts/process/supervisor.ts";
import { onCleanup, Scratch } from "../rig/scratch.js";
import { success } from "../rig/scripted-agent.js";

/** As a loaded engine does, it keeps the event loop from turning. */
const block = (ms) => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms);
function blockUntil(probe) {
  while (!probe()) block(5);
}

function supervised() {
  const box = new Scratch({ files: null });
  const supervisor = new Supervisor(join(box.root, "records"));
  return { box, supervisor, options: { cwd: box.repo, env: box.env } };
}

/** Starts `line` out of the supervisor's reach, with the caller's stdout. Its pid goes to `pidFile`. */
function escaping(box, line) {
  const pidFile = join(box.root, "escaped");
  const spawn = `child_process.spawn("sh", ["-c", process.argv[1]], { detached: true, stdio: "inherit", env: { PATH: process.env.PATH } })`;
  onCleanup(() => box.sh(`kill -9 $(cat '${pidFile}') || true`));
  return `node -e 'fs.writeFileSync("${pidFile}", String(${spawn}.pid)); process.exit()' '${line}'`;
}

test("a program's output is whole though its exit is seen first, and the engine then stalls", async () => {
  const { box, supervisor, options } = supervised();
  const line = "until test -e go; do sleep 0.01; done; echo the handoff";
  const { child, exited } = supervisor.start({ command: "sh", args: ["-c", line], limitSec: 60, ...options });
  let output = "";
  child.stdout.on("data", (chunk) => (output += chunk));
  child.on("exit", () => setImmediate(() => block(1200)));
  // It prints and ends while another program's end is being handled, and so is reaped before its pipe is read.
  const other = childProcess.spawn(join(box.bin, "echo"));
  other.stdout.once("data", () => {
    writeFileSync(join(box.repo, "go"), "");
    blockUntil(() => !identify(child.pid));
  });
  blockUntil(() => !identify(other.pid));

  expect([await exited, output]).toEqual([0, "the handoff\n"]);
});

test("a program that ended in time has not timed out, however late the engine looks", async () => {
  const { box, supervisor, options } = supervised();
  await new Promise(setImmediate);
  const listeners = { onStdout() {}, onStderr() {}, signal: new AbortController().signal };
  const shell = runShell(supervisor, {
    line: "echo $$ > one",
    enclosure: NO_ENCLOSURE,
    timeoutSec: 0.1,
    ...options,
    ...listeners,
  });
  const command = runCommand("sh", ["-c", `echo $$ > '${box.repo}/two'`], { env: box.env, deadlineMs: 100 });
  const hasEnded = (name) => box.exists(name) && box.read(name).endsWith("\n") && !identify(Number(box.read(name)));
  blockUntil(() => ["one", "two"].every(hasEnded));
  block(400);
  const inTime = { code: 0, timedOut: false };
  expect([await shell, await command]).toMatchObject([inTime, inTime]);
});

test("a process that escaped with the pipes does not hold up a command", async () => {
  const box = new Scratch({ files: null });
  const line = `${escaping(box, "exec sleep 1000")}; echo whole`;
  const finished = await runCommand("sh", ["-c", line], { env: box.env, deadlineMs: 15_000 });
  expect(finished).toMatchObject({ stdout: "whole\n", code: 0, timedOut: false });
});

test("an answer of a remote that was not read to its end is an error", async () => {
  const box = new Scratch();
  box.git("config", "alias.late", `!${escaping(box, "exec sleep 1000")}; echo part`);
  await expect(remoteGit(new Git({ folder: box.repo, env: box.env })).raw(["late"])).rejects.toThrow("read whole");
});

test("a false measurement fails though its output comes through a slow relay, and an escaped process hangs no turn", async () => {
  const box = new Scratch();
  // The relay passes the output on only once the command has ended, as `tee` may on a loaded machine.
  const command = 'exec > >(text=$(cat); sleep 0.5; echo "$text"); seq 5';
  box.writePlan([{ name: "a", maxAttempts: 1, measurements: [{ name: "errors", command }] }]);
  const agent = `${escaping(box, "exec sleep 1000")}; touch a; echo '${success()}\n## Measurements\n- errors: 5 -> 0'`;
  expect((await box.cli(["run", "job", "--agent-command", agent])).code).toBe(1);
  expect(box.row("a").note).toContain("claimed 0, measured 5");
});
