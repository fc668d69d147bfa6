import { expect, test } from "@jest/globals";
import { allObjects, privateKey, randomText } from "../rig/planted.js";
import { until } from "../rig/scratch.js";
import { Fleet, sharedServer, succeeds } from "./fleet.js";

const server = sharedServer();

test("a runner pushes its own secret neither as a checkpoint nor as an answer, and allows what the engine does", async () => {
  const [own, key] = [randomText(), privateKey()];
  const a = async (turn) => {
    if (turn.number > 1) return turn.write({ "db.txt": "from the environment" });
    turn.write({ "test.pem": key });
    turn.sh("git add -A && git commit -qm Key");
    await until(() => fleet.turnBranches().some((name) => name.endsWith("_work")));
    turn.write({ "db.txt": own });
    const commit = turn.sh("git add -A && git commit -qm Work && git rev-parse HEAD");
    // The runner has copied the commit for a checkpoint.
    await until(() => turn.sh(`git --git-dir "$(cat .git/objects/info/alternates)/.." cat-file -t ${commit} || true`));
  };
  const fleet = await Fleet.of(server, { a });
  const { box } = fleet;
  box.writePlan(["a"]);
  await fleet.runner("one", { env: { SHOP_PASSWORD: own } });
  await succeeds(fleet.engine("run", "job", "--allow-secrets", "test.pem"));

  expect(fleet.agent.of("a")[1].prompt).toContain("db.txt:1 (one of the run's own secrets)");
  expect(box.resultFiles()).toEqual(["README.md", "db.txt", "test.pem"]);
  expect(allObjects(box, fleet.remote)).not.toContain(own);
});
