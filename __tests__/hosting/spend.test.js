import { expect, test } from "@jest/globals";
import { Refusal } from "../rig/cursor-cloud.js";
import { Remote } from "../rig/remote.js";
import { Scratch, until } from "../rig/scratch.js";
import { blocked } from "../rig/scripted-agent.js";
import { hostingCloud } from "./cloud-host.js";

test("the user hears once that a host's spend cannot be read, and it counts as soon as it can", async () => {
  const box = new Scratch();
  const remote = new Remote(box);
  const cloud = await hostingCloud(box, { _root: () => blocked("Tabs or spaces?") });
  box.env.ORCHESTRATE_CURSOR_POLL_MS = "100";
  let refusals = 0;
  cloud.intercept({ name: "usage", times: 12 }, () => {
    refusals++;
    throw new Refusal(403, "forbidden");
  });
  expect((await cloud.cli(["kickoff", "Do the job", "--name", "job", "--host", "cloud"])).code).toBe(0);
  cloud.hosts[0].turn.spend({ costUsd: 2 });
  await until(() => refusals === 12 && remote.pushed("state.json").root.usage.costUsd === 2);

  const { attention } = remote.pushed("state.json");
  expect(attention.filter(({ message }) => message.includes("spend is not being counted"))).toHaveLength(1);
});
