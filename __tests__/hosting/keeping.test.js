// A host is a model with a shell tool, and neither can be relied on to wait.
import { expect, test } from "@jest/globals";
import { Remote } from "../rig/remote.js";
import { Scratch, until } from "../rig/scratch.js";
import { forever, plans } from "../rig/scripted-agent.js";
import { hostingCloud } from "./cloud-host.js";

test("a host whose model quits is called back, restarts its engine meanwhile, and passes a steer to a worker", async () => {
  const box = new Scratch();
  const remote = new Remote(box);
  const cloud = await hostingCloud(box, {
    _root: plans(["a"]),
    a: (turn) => (turn.number === 1 ? forever() : turn.write({ "a.txt": "a" })),
  });
  box.env.ORCHESTRATE_CURSOR_POLL_MS = "1000";
  // The first engine to call the host back is killed before its call arrives.
  cloud.intercept({ name: "followUp" }, () => (process.kill(cloud.hosts[0].engine.pid, "SIGKILL"), {}));
  expect((await cloud.cli(["kickoff", "Do the job", "--name", "job", "--host", "cloud"])).code).toBe(0);
  // Only now, since kickoff gives up on a host that quits before its engine has checked in.
  cloud.hostOptions.quits = (turn) => turn.number === 1;
  const [host] = cloud.hosts;
  await until(() => host.turn.number === 2);

  // Its first run has ended, which does not make it a dead host.
  expect(await cloud.cli(["resume", "job"])).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("a cloud host"),
  });
  await cloud.reaches("a");
  expect(await box.cli(["steer", "job", "Use semicolons", "--task", "a"])).toMatchObject({ code: 0 });
  expect((await cloud.reaches("a", 2)).prompt).toContain("Use semicolons");
  expect(await host.lastWords).toContain("job is succeeded");
  expect(remote.files("orch/job/_result")).toEqual(["README.md", "a.txt"]);
  expect([cloud.hosts.length, host.keeper]).toEqual([1, null]);
});

test("the command of a host's prompt returns before a shell tool's 30 s are up", async () => {
  const { stdout } = await new Scratch().cli(["host", "--help"]);
  expect(Number(/default:\s+(\d+)/.exec(stdout)[1])).toBeLessThanOrEqual(25);
});
