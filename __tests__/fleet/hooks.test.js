import { expect, test } from "@jest/globals";
import { Scratch } from "../rig/scratch.js";
import { Fleet, sharedServer, succeeds } from "./fleet.js";

const server = sharedServer();

test("a runner sends back what pre-commit refuses, and the run notes a hook that it has turned off", async () => {
  const files = {
    "hooks/pre-commit": "#!/bin/sh\nif git diff --cached | grep -q '^+BAD'; then echo 'no BAD here'; exit 1; fi\n",
    "hooks/commit-msg": "#!/bin/sh\nexit 1\n",
  };
  const a = (turn) => turn.write({ "a.txt": turn.prompt.includes("no BAD here") ? "mended" : "BAD" });
  const fleet = await Fleet.of(server, { a }, new Scratch({ files }));
  const { box } = fleet;
  box.writePlan(["a"], { setup: "mkdir -p .git/hooks; cp hooks/* .git/hooks; chmod +x .git/hooks/*" });
  await fleet.runner("one");
  await succeeds(fleet.engine("run", "job"));
  expect(box.resultFile("a.txt")).toBe("mended");
  expect(box.state().observations).toMatchObject([{ kind: "hook-off", detail: expect.stringContaining("commit-msg") }]);
});
