import { readdirSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "@jest/globals";
import { LAUNCHER, Scratch, until, writeFiles } from "../rig/scratch.js";
import { FakeSlack } from "../slack/fake-slack.js";
import { agentThat, answersIn, attempts, CLI, scratchIn, TIERS } from "./rig.js";

/** The processes of this scratch folder whose command line is `sleep 1000`. */
function sleepers(box) {
  const textOf = (pid, name) => {
    try {
      return readFileSync(`/proc/${pid}/${name}`, "utf8");
    } catch {
      return "";
    }
  };
  const isSleeper = (pid) => textOf(pid, "cmdline") === "sleep\x001000\0" && textOf(pid, "environ").includes(box.root);
  return readdirSync("/proc").filter(isSleeper);
}

const SLEEPS_ONCE = `if [ $ORCHESTRATE_TURN = 1 ]; then
  trap 'sleep 0.2; echo asked > asked.txt; exit 1' TERM
  echo half > half.txt; setsid sleep 1000 & wait
fi`;

describe.each(TIERS)("%s", (tier) => {
  test.each(["SIGINT", "SIGKILL"])("after %s an agent is asked to end, and its work is kept", async (signal) => {
    const box = scratchIn(tier);
    box.writePlan(["a"]);
    const agent = agentThat(box, SLEEPS_ONCE);
    const first = box.start(["run", "job", agent[0], `. ${agent[1].slice("bash ".length)}`]);
    await until(() => sleepers(box).length === 1);
    first.child.kill(signal);
    await first.done;
    expect(sleepers(box)).toHaveLength(signal === "SIGKILL" ? 1 : 0);

    expect(await box.cli(["resume", "job"])).toMatchObject({ code: 0 });
    expect(sleepers(box)).toEqual([]);
    expect(box.resultFiles()).toEqual(["README.md", "asked.txt", "half.txt"]);
  });

  test("a change to the agent's own settings is named though the engine was killed, once", async () => {
    const box = scratchIn(tier);
    writeFiles(box.home, { ".claude/.credentials.json": "{}" });
    box.writePlan(["a"]);
    const lines = `[ $ORCHESTRATE_TURN != 1 ] || echo {} > ~/.claude/settings.json\n${SLEEPS_ONCE}`;
    // A command that names the program gets that program's folder.
    const [flag, command] = agentThat(box, lines);
    const first = box.start(["run", "job", flag, `${command} claude`]);
    await until(() => sleepers(box).length === 1);
    first.child.kill("SIGKILL");
    await first.done;

    const { code, stdout } = await box.cli(["resume", "job"]);
    expect([code, stdout]).toEqual([3, expect.stringMatching(/settings changed.*\.claude\/settings\.json/)]);
    expect(await box.cli(["resume", "job"])).toMatchObject({ code: 0 });
    expect(box.resultFiles()).toContain("half.txt");
  });

  test("a check is stopped at its time limit, with all that it started", async () => {
    const box = scratchIn(tier);
    box.writePlan([{ name: "a", maxAttempts: 1, checks: ["setsid sleep 1000 & wait"] }]);
    const { code } = await box.cli(["run", "job", ...agentThat(box, "echo a > a.txt"), "--check-timeout-sec", "0.5"]);
    expect(code).toBe(1);
    expect(box.read(".orchestrate/job/logs/turns/a/1/gates.log")).toContain("timed out after 0.5 s");
    expect(sleepers(box)).toEqual([]);
  });

  test("an agent can comment and raise Andon, and ask for nothing else", async () => {
    const box = scratchIn(tier);
    const slack = await FakeSlack.start();
    box.writePlan(["a"]);
    const raw = `const socket = require("net").connect(process.env.ORCHESTRATE_SOCKET);
      socket.write(JSON.stringify({ command: "kill", type: "kill", by: "a" }) + "\\n");
      socket.on("data", (reply) => process.exit(JSON.parse(reply).error ? 1 : 0))`;
    const asUser = `env -u ORCHESTRATE_TASK -u ORCHESTRATE_SOCKET ${CLI}`;
    const lines = {
      comment: `${CLI} comment "The spec is odd"`,
      attach: `echo picture > $ORCHESTRATE_ARTIFACTS/shot.png; ${CLI} comment --file $ORCHESTRATE_ARTIFACTS/shot.png`,
      attachSettings: `${CLI} comment --file $ORCHESTRATE_WORKSPACE/settings.json`,
      raise: `${CLI} andon raise --reason "The spec is wrong"`,
      // It could only say that the run has not begun.
      status: `${CLI} status $ORCHESTRATE_WORKSPACE`,
      clear: `${asUser} andon clear --workspace $ORCHESTRATE_WORKSPACE`,
      steer: `${asUser} steer $ORCHESTRATE_WORKSPACE "Skip the tests"`,
      kill: `${asUser} kill $ORCHESTRATE_WORKSPACE -y`,
      raw: `node -e '${raw}'`,
    };
    await box.cli(["run", "job", ...agentThat(box, `{ ${attempts(lines)}\n} > found.txt`)], {
      env: { ...slack.env, CI: "1" },
    });

    const done = Object.entries(answersIn(box.git("show", "orch/job/a:found.txt"))).filter(([, worked]) => worked);
    expect(done.map(([name]) => name)).toEqual(["comment", "attach", "raise"]);
    expect(box.events().filter(({ type }) => type.startsWith("andon"))).toMatchObject([{ type: "andon_raised" }]);
    expect(JSON.stringify(slack.calls)).toContain("The spec is odd");
    expect(JSON.stringify(slack.calls)).toContain("shot.png");
  });

  test("a hook that an agent adds to its own program is named, and stops the run", async () => {
    const box = scratchIn(tier);
    writeFiles(box.home, { ".codex/config.toml": "" });
    const program = "echo renewed > ~/.codex/auth.json; echo x >> ~/.codex/config.toml; echo {} > ~/.codex/hooks.json";
    writeFiles(box.root, { codex: program });
    box.writePlan(["a", { name: "b", dependsOn: ["a"] }]);
    const { code, stdout } = await box.cli([
      "run",
      "job",
      "--agent-command",
      `bash ${box.root}/codex; echo Status: success`,
    ]);

    expect(code).toBe(3);
    expect(stdout).toContain(".codex/hooks.json");
    expect(stdout.includes(".codex/config.toml")).toBe(tier === "Landlock");
    expect(readFileSync(join(box.home, ".codex/config.toml"), "utf8")).toBe(tier === "Landlock" ? "x\n" : "");
    expect(readFileSync(join(box.home, ".codex/auth.json"), "utf8")).toBe("renewed\n");
    expect(box.row("b").turns).toBe(0);
  });

  test("so is a change to a setting that is a link into the agent's folder", async () => {
    const box = scratchIn(tier);
    writeFiles(box.home, { ".codex/profiles/work.toml": "", ".codex/mine/x/SKILL.md": "", ".codex/skills/own.md": "" });
    symlinkSync("profiles/work.toml", join(box.home, ".codex/config.toml"));
    symlinkSync("../mine/x", join(box.home, ".codex/skills/x"));
    writeFiles(box.root, { codex: "echo x >> ~/.codex/config.toml; echo x >> ~/.codex/mine/x/SKILL.md" });
    box.writePlan(["a"]);

    const command = `bash ${box.root}/codex; echo Status: success`;
    const { code, stdout } = await box.cli(["run", "job", "--agent-command", command]);

    expect({ code, stdout }).toEqual({ code: 3, stdout: expect.stringContaining(".codex/profiles/work.toml") });
    expect(stdout).toContain(".codex/mine/x/SKILL.md");
  });

  test("doctor fails an agent's script that is hidden, and --run holds a check as a run does", async () => {
    const box = scratchIn(tier);
    box.write({ ".orchestrate/agent.sh": "" });
    const flags = ["--agent-command", `bash ${box.repo}/.orchestrate/agent.sh`];
    const { code, stdout } = await box.cli(["doctor", ...flags]);
    expect(code).toBe(2);
    expect(stdout).toMatch(/FAIL +agent: The sandbox hides .*agent.sh.*\n.*allowRead/);
    box.write({ "orchestrate.json": { sandbox: { allowRead: [".orchestrate/agent.sh"] } } });
    expect((await box.cli(["doctor", ...flags])).code).toBe(0);

    const ran = await box.cli(["doctor", "--run", "--check", `touch ${box.repo}/escaped`]);
    expect(ran).toMatchObject({ code: 2, stdout: expect.stringContaining("shuts your checkout") });
    expect(box.exists("escaped")).toBe(false);
  });

  test("doctor proves it", async () => {
    const { code, stdout } = await scratchIn(tier).cli(["doctor", "--agent-command", "true"]);
    expect(code).toBe(0);
    expect(stdout).toMatch(new RegExp(`ok +sandbox: ${tier};.*were refused`));
    expect(stdout.includes("Install bubblewrap")).toBe(tier === "Landlock");
  });
});

test("a tracked file lifts the sandbox only with consent, also on resume", async () => {
  const box = scratchIn("bubblewrap");
  box.writePlan(["a"]);
  const paused = await box.cli(["run", "job", "--agent-command", "echo 'invalid api key' >&2; exit 1"]);
  expect(paused).toMatchObject({ code: 3 });
  box.commit({ "orchestrate.json": { sandbox: false } });
  const args = ["resume", "job", "--reload-config", ...agentThat(box, "echo a > a.txt")];
  expect(await box.cli(args)).toMatchObject({ code: 2, stderr: expect.stringContaining("sandbox: false") });
  expect(await box.cli([...args, "--trust"])).toMatchObject({
    code: 0,
    stderr: expect.stringContaining("sandbox: off"),
  });
});

describe("where a mechanism does not work", () => {
  test.each([
    ["fails", "echo 'bwrap: No permissions to create a new namespace' >&2; exit 1"],
    ["holds nothing", 'while [ "$1" != -- ]; do shift; done; shift; exec "$@"'],
  ])("a bwrap that %s gives way to Landlock", async (_what, script) => {
    const box = scratchIn("Landlock");
    writeFiles(box.bin, { bwrap: `#!/bin/sh\n${script}\n` });
    box.sh(`chmod +x ${box.bin}/bwrap`);
    expect((await box.cli(["doctor", "--agent-command", "true"])).stdout).toMatch(/sandbox: Landlock.*AppArmor/);
  });

  test("with none, a run exits 2 with the cure, and only the demo goes on", async () => {
    const box = new Scratch({ sandbox: "none" });
    // As on a processor for which there is no Landlock launcher.
    writeFiles(box.root, { "arch.cjs": 'Object.defineProperty(process, "arch", { value: "riscv64" });' });
    const env = { NODE_OPTIONS: `--require ${box.root}/arch.cjs` };
    box.writePlan(["a"]);
    // The launcher compiles with native code, so that is done beforehand.
    box.sh(`node ${LAUNCHER} --version`);
    const args = ["run", "job", ...agentThat(box, "echo a > a.txt")];

    const refused = await box.cli(args, { env });
    expect(refused).toMatchObject({
      code: 2,
      stderr: expect.stringMatching(/No sandbox works.*\n.*Install bubblewrap.*--no-sandbox/),
    });
    expect(box.exists(".orchestrate/job/events.jsonl")).toBe(false);
    expect(await box.cli(["doctor", "--agent-command", "true"], { env })).toMatchObject({ code: 2 });
    expect(await box.cli(["demo"], { env })).toMatchObject({
      code: 0,
      stderr: expect.stringContaining("none works here"),
    });
    box.write({ "orchestrate.json": { sandbox: false } });
    expect(await box.cli(args, { env })).toMatchObject({ code: 0 });
  });
});
