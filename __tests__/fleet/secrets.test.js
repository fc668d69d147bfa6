import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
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

test("a runner masks its own secret in a plan and in a text artifact, and leaves the plan's other lines to work", async () => {
  const own = randomText();
  const check = "DB_PASSWORD=for-tests-123 sh -c 'test \"${#DB_PASSWORD}\" = 13'";
  const picture = Buffer.from([0x89, 0x50, 0xff, 0xfe]);
  const fleet = await Fleet.of(server, {
    _root(turn) {
      if (turn.number === 1) turn.writePlan([{ name: "a", scopedGoal: `Log in with ${own}`, checks: [check] }]);
    },
    a(turn) {
      writeFileSync(join(turn.env.ORCHESTRATE_ARTIFACTS, "session.log"), `sent ${own}\n`);
      writeFileSync(join(turn.env.ORCHESTRATE_ARTIFACTS, "shot.png"), picture);
      turn.write({ "a.txt": "a" });
    },
  });
  const { box } = fleet;
  await fleet.runner("one", { env: { SHOP_PASSWORD: own } });
  await succeeds(fleet.engine("kickoff", "Do the job", "--name", "job", "--wait"));

  expect(box.outcomes()).toMatchObject({ a: "accepted" });
  expect(box.row("a").spec.scopedGoal).toBe("Log in with [redacted]");
  expect(box.read(".orchestrate/job/events.jsonl") + allObjects(box, fleet.remote)).not.toContain(own);
  const artifact = (name) => readFileSync(join(box.repo, ".orchestrate/job/logs/turns/a/1/artifacts", name));
  expect([String(artifact("session.log")), artifact("shot.png")]).toEqual(["sent [redacted]\n", picture]);
});
