// Endless or huge input is refused, and nothing waits on a pipe where none is expected.
import { expect, test } from "@jest/globals";
import { LAUNCHER, Scratch } from "../rig/scratch.js";

const shell = (box, line) =>
  box.sh(`orchestrate() { node '${LAUNCHER}' "$@"; }; kickoff() { orchestrate kickoff --wait --agent-command false "$@"; }
    { ${line}; } 2>&1 || echo "exit $?"`);

test.each([
  "kickoff Job --context <(yes | head -c 300000)",
  "kickoff Job --context <(yes | head -c 150000) --context <(yes | head -c 150000)",
  "kickoff Job --context /dev/zero",
  "yes | kickoff -",
  "orchestrate spawn job --file <(yes)",
])("%s is refused for its size", (line) => {
  expect(shell(new Scratch(), line)).toMatch(/over the limit of [\d.]+ MB[^]*exit 2$/);
});

test("a pipe or a device in the place of a plan, a config, a role or .env is not read", async () => {
  const box = new Scratch();
  box.writePlan(["a"]);
  box.sh("mkdir -p ops .claude/agents; mkfifo ops/plan.json .claude/agents/pipe.md .env");
  expect(await box.cli(["validate", "ops"])).toMatchObject({ code: 2, stderr: expect.stringMatching(/not a file/) });
  expect(await box.cli(["prompt", "job", "a"])).toMatchObject({ code: 0 });
  box.sh("ln -s /dev/zero orchestrate.json");
  expect(await box.cli(["validate", "job"])).toMatchObject({ code: 2, stderr: expect.stringMatching(/not a file/) });
});
