import { expect, test } from "@jest/globals";
import { Remote } from "../rig/remote.js";
import { Scratch } from "../rig/scratch.js";
import { hostingCloud } from "./cloud-host.js";

test("a solo run, which has no planner to start first, goes to its host", async () => {
  const box = new Scratch();
  const remote = new Remote(box);
  const cloud = await hostingCloud(box, {});
  expect(await cloud.cli(["kickoff", "Do the job", "--name", "job", "--solo", "--host", "cloud"])).toMatchObject({
    code: 0,
  });
  expect((await cloud.cli(["wait", "job"])).code).toBe(0);
  expect(remote.git("show", "orch/job/_result:solo.txt")).toBe("solo");
});
