import { expect, test } from "@jest/globals";
import { Scratch } from "../rig/scratch.js";
import { Fleet, sharedServer, succeeds } from "./fleet.js";

const server = sharedServer();

test("a runner sends back an ignored file that the task names, and the run says which runner has saved it", async () => {
  const a = (turn) => void turn.sh(turn.number === 1 ? "mkdir lib; echo money > lib/money.js" : "git add -f lib");
  const fleet = await Fleet.of(server, { a }, new Scratch({ files: { ".gitignore": "lib/\n" } }));
  const { box } = fleet;
  box.writePlan([{ name: "a", pathsAllowed: ["lib/money.js"] }]);
  await fleet.runner("one");
  await succeeds(fleet.engine("run", "job"));
  expect(box.resultFile("lib/money.js")).toBe("money");
  expect(box.state().attention.map(({ message }) => message)).toContainEqual(
    expect.stringMatching(/lib\/money\.js .* refs\/orchestrate\/job\/_saved\/a-\w+ \(on one\)$/),
  );
});
