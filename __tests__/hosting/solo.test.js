import { expect, test } from "@jest/globals";
import { Remote } from "../rig/remote.js";
import { Scratch, writeFiles } from "../rig/scratch.js";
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

test("a host with no sandbox runs no check beside its keys, unless the user lifts the sandbox", async () => {
  const box = new Scratch({ sandbox: "none" });
  const mark = `${box.root}/checked`;
  // The host's engine is as on a processor for which there is no Landlock launcher.
  const noLandlock = 'Object.defineProperty(process, "arch", { value: "riscv64" });';
  writeFiles(box.root, { "arch.cjs": `if (process.env.ORCHESTRATE_HOST_TICKET) ${noLandlock}` });
  box.env.NODE_OPTIONS = `--require ${box.root}/arch.cjs`;
  box.addRemote();
  const cloud = await hostingCloud(box, {});
  const flags = ["--name", "job", "--solo", "--host", "cloud", "--check", `touch ${mark}`];
  const refused = await cloud.cli(["kickoff", "Do the job", ...flags]);
  expect(refused).toMatchObject({ code: 3, stderr: expect.stringMatching(/No sandbox works[^]*--no-sandbox/) });
  expect(box.exists("../checked")).toBe(false);
  expect(refused.stderr.match(/No sandbox works/g)).toHaveLength(1);

  expect((await cloud.cli(["resume", "job", "--host", "cloud", "--no-sandbox"])).code).toBe(0);
  expect((await cloud.cli(["wait", "job"])).code).toBe(0);
  expect(box.exists("../checked")).toBe(true);
});
