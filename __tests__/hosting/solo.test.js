import { expect, test } from "@jest/globals";
import { Remote } from "../rig/remote.js";
import { Scratch } from "../rig/scratch.js";
import { hostingCloud } from "./cloud-host.js";

test("a solo run, which has no planner to start first, goes to its host", async () => {
  const box = new Scratch();
  const remote = new Remote(box);
  const cloud = await hostingCloud(box, {});
  const env = { GITHUB_API_URL: "http://127.0.0.1:9", GITHUB_TOKEN: "dummy-github-token" };
  const followed = await cloud.cli(["kickoff", "Do the job", "--follow", "--host", "cloud"], { env });
  expect(followed).toMatchObject({ code: 2, stderr: expect.stringContaining("Leave out --follow") });
  expect([box.exists(".orchestrate/do-the-job"), remote.branches()]).toEqual([false, []]);

  expect(await cloud.cli(["kickoff", "Do the job", "--name", "job", "--solo", "--host", "cloud"])).toMatchObject({
    code: 0,
  });
  expect((await cloud.cli(["wait", "job"])).code).toBe(0);
  expect(remote.git("show", "orch/job/_result:solo.txt")).toBe("solo");
});
