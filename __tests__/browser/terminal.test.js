// The live tree in a real terminal, which is tmux on a socket of the test's own.
import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { expect, test } from "@jest/globals";
import { shellWord } from "../../scripts/util/text.ts";
import { LAUNCHER, onCleanup, Scratch, signal, until } from "../rig/scratch.js";
import { forever, plans, scriptedAgent } from "../rig/scripted-agent.js";

test("a foreground run and `watch` keep one tree on the screen, through other output and a resize", async () => {
  const box = new Scratch({ tools: ["tmux"] });
  const options = { cwd: box.repo, env: { ...box.env, SHELL: join(box.bin, "sh") }, encoding: "utf8" };
  const tmux = (...args) => execFileSync("tmux", ["-u", "-S", join(box.root, "tmux"), ...args], options);
  const open = (name, args, env = "") => {
    const line = `${env} node ${[LAUNCHER, ...args].map(shellWord).join(" ")}; echo "exit $?"; cat`;
    tmux("new-session", "-d", "-s", name, "-x", "100", "-y", "50", line);
  };
  const shows = (name, pattern) =>
    until(() => {
      const screen = tmux("capture-pane", "-p", "-t", name);
      return pattern.test(screen) && screen;
    }, `${pattern} on the screen`);

  const [mayPlan, mayFinish] = [signal(), signal()];
  const agent = await scriptedAgent(box, {
    _root: plans([
      { name: "part", type: "subplanner" },
      { name: "later", dependsOn: ["part"] },
    ]),
    async part(turn) {
      await mayPlan.opened;
      plans(["slow"])(turn);
    },
    async "part.slow"(turn) {
      await mayFinish.opened;
      turn.write({ "slow.txt": "done\n" });
    },
  });
  const command = `printf '\\033]0;taken\\007\\033[2J读取 files, and a line that is too long for a narrow window\\n' >&2; ${agent.command}`;
  open("run", ["kickoff", "Do the job", "--name", "job", "--wait", "--agent-command", command]);
  onCleanup(() => tmux("kill-server"));
  const running = /● slow +running .* 读取 files.*\n└ ○ later +pending +waits for part/;
  // A task that appears in the middle of the tree must push the lines below it down.
  await shows("run", /● part .*\n└ ○ later/);
  mayPlan.open();
  const screen = await shows("run", running);
  expect(screen).toMatch(/^run: job\n[^{]*\njob {2}running {2}Do the job\n/);
  expect(screen.match(/Do the job/g)).toHaveLength(1);
  expect(tmux("display-message", "-p", "-t", "run", "#{pane_title}")).not.toContain("taken");

  open("watch", ["watch"], "NO_COLOR=1");
  await shows("watch", running);
  expect(tmux("capture-pane", "-p", "-e", "-t", "run")).toContain("\u001B[");
  expect(tmux("capture-pane", "-p", "-e", "-t", "watch")).not.toContain("\u001B[");
  tmux("resize-window", "-t", "watch", "-x", "30", "-y", "12");
  await shows(
    "watch",
    /^job {2}running {2}Do the job\n.*…\n\n○ planner +waiting.*\n├ ○ part.*\n│ └ ● slow +running.*\n└ ○ later +pending\n+$/,
  );

  mayFinish.open();
  await shows("watch", /✓ later +accepted[^]*\nTo merge it: git merge orch\/jo\n?b\n?\/_result\nexit 0\n/);
  await shows("run", /✓ later +accepted[^]*\n\norchestrate summary[^]*exit 0\n/);
});

test("a background kickoff greets a person with the next step, and no JSON", async () => {
  const box = new Scratch({ tools: ["tmux"] });
  const options = { cwd: box.repo, env: { ...box.env, SHELL: join(box.bin, "sh") }, encoding: "utf8" };
  const tmux = (...args) => execFileSync("tmux", ["-u", "-S", join(box.root, "tmux"), ...args], options);
  const agent = await scriptedAgent(box, { _root: forever });
  const line = [LAUNCHER, "kickoff", "Do the job", "--name", "job", ...agent.flags].map(shellWord).join(" ");
  tmux("new-session", "-d", "-x", "100", "-y", "50", `node ${line}; echo "exit $?"; cat`);
  onCleanup(() => tmux("kill-server"));
  const screen = await until(() => /^[^]*exit 0/.exec(tmux("capture-pane", "-p"))?.[0]);
  expect(screen).toMatch(/goes on in the background[^]*orchestrate wait job\nTo watch it: orchestrate watch job/);
  expect(screen).not.toContain("{");
  await box.cli(["kill", "job", "-y"]);
});
