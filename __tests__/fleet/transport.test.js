// What travels between an engine and its runners, and what does not.
import { randomBytes } from "node:crypto";
import { readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "@jest/globals";
import { acpAgent } from "../backends/acp-agent.js";
import { Scratch, signal, until, writeFiles } from "../rig/scratch.js";
import { success } from "../rig/scripted-agent.js";
import { Fleet, sharedServer, succeeds } from "./fleet.js";

const server = sharedServer();
/** Text that does not compress. */
const noise = (chars) => randomBytes(chars / 2).toString("hex");
const logOf = (box, path) => box.read(`.orchestrate/job/logs/turns/${path}`);

test("a plan, a prompt, a handoff and artifacts past Temporal's limit arrive whole, with secrets masked", async () => {
  const [notes, summary, video] = [noise(5e6), noise(9e5), randomBytes(5e6)];
  const secret = "the-runners-own-secret";
  const fleet = await Fleet.of(server, {
    _root(turn) {
      if (turn.number === 1) turn.writePlan(["a"], { notes });
      else expect(turn.readPlan().notes === notes).toBe(true);
    },
    a(turn) {
      const [order] = fleet.turnBranches().filter((name) => name.startsWith("a/1/1/order"));
      const stored = fleet.remoteGit("cat-file", "-s", `orch/job/_turns/${order}:parcel`);
      expect(Number(stored)).toBeGreaterThan(2e6);
      expect(turn.prompt.includes(notes)).toBe(true);
      expect(turn.prompt).not.toContain("git fetch");
      expect(turn.sh("git remote")).toBe("");
      turn.write({ "a.txt": "a\n" });
      writeFiles(turn.env.ORCHESTRATE_ARTIFACTS, { "video.webm": video, "huge.webm": Buffer.alloc(26e6) });
      symlinkSync(join(turn.env.HOME, ".gitconfig"), join(turn.env.ORCHESTRATE_ARTIFACTS, "link"));
      return success(`${turn.env.OPENAI_API_KEY} ${summary}`);
    },
  });
  const { box } = fleet;
  await fleet.runner("one", { env: { OPENAI_API_KEY: secret } });
  await succeeds(fleet.engine("kickoff", "Do the job", "--name", "job", "--wait"));

  expect(box.read(".orchestrate/job/handoffs/a.md").includes(`[redacted] ${summary}`)).toBe(true);
  expect(box.sh(`grep -rl ${secret} .orchestrate || true`)).toBe("");
  const artifacts = join(box.repo, ".orchestrate/job/logs/turns/a/1/artifacts");
  expect(box.sh("ls", artifacts)).toBe("video.webm");
  expect(readFileSync(join(artifacts, "video.webm")).equals(video)).toBe(true);
  expect(box.read(".orchestrate/job/attention.log")).toContain("artifacts past 25 MB were dropped: huge.webm");
});

test("activity and cost arrive during a turn; a follow-up keeps its conversation, or goes whole to another runner", async () => {
  const [heard, flooded] = [signal(), signal()];
  const fleet = await Fleet.of(server, {});
  const { box } = fleet;
  const agent = await acpAgent(box, "codex-acp", {
    async a(turn) {
      if (turn.number === 1) {
        await turn.say("Looking around.\n");
        await turn.spend(0.5);
        await heard.opened;
        for (let line = 0; line < 300; line++) await turn.say(`line ${line} ${"x".repeat(3000)}\n`);
        await flooded.opened;
      }
      if (turn.number === 3) turn.write({ "good.txt": "good\n" });
      await turn.finish();
    },
  });
  fleet.agent.flags = ["--agent", "codex"];
  const first = await fleet.runner("one");
  // After the second turn the check waits until the first runner has gone, so the third cannot go there.
  const hold = `test -d '${box.repo}/.orchestrate/job/logs/turns/a/2' || exit 1; until [ -e '${box.root}/gone' ]; do sleep 0.1; done`;
  box.writePlan([{ name: "a", checks: [`${hold}; test -f good.txt`] }]);
  const engine = fleet.engine("run", "job");

  const transcript = () =>
    box.exists(".orchestrate/job/logs/turns/a/1/transcript.jsonl") ? logOf(box, "a/1/transcript.jsonl") : "";
  await until(() => transcript().includes("Looking around."));
  heard.open();
  await until(() => transcript().includes("line 299 "));
  flooded.open();
  await until(() => box.events().filter(({ type }) => type === "turn_ended").length === 2);
  first.child.kill("SIGTERM");
  await first.done;
  writeFiles(box.root, { gone: "" });
  await fleet.runner("two");
  await succeeds(engine);

  const [one, two, three] = agent.of("a");
  expect([two.session, three.session]).toEqual([one.session, "a-3"]);
  expect([one, two, three].map(({ prompt }) => prompt.includes("You are the worker"))).toEqual([true, false, true]);
  expect(transcript().match(/Looking around/g)).toHaveLength(1);
  expect(transcript()).toContain("did not fit in a heartbeat");
  expect(logOf(box, "a/1/runner-transcript.jsonl").match(/line \d+ /g)).toHaveLength(300);
  expect(box.row("a").usage.costUsd).toBe(0.5);
});

test("a runner serves only its repositories, shares its slots among them, and keeps runs apart", async () => {
  const go = signal();
  let atWork = 0;
  const script = {
    async a(turn) {
      expect(++atWork).toBe(1);
      await go.opened;
      turn.write({ "a.txt": turn.read("README.md") });
      atWork--;
    },
  };
  const fleets = [];
  for (const name of ["shop", "api", "other"])
    fleets.push(await Fleet.of(server, script, new Scratch({ files: { "README.md": name } })));
  const [shop, api, other] = fleets;
  await shop.runner("one", { slots: 1, flags: ["--repo", api.remote] });
  for (const { box } of fleets) box.writePlan(["a"]);
  shop.box.writePlan(["a"], {}, "second");
  const engines = [...fleets.map((fleet) => fleet.engine("run", "job")), shop.engine("run", "second")];

  await until(async () => /No runner is polling .*orchestrate runner --temporal/.test(await other.status()));
  expect(engines[2].output.stderr).toContain("No runner is polling");
  await shop.agent.reaches("a");
  go.open();
  for (const index of [0, 1, 3]) await succeeds(engines[index]);
  const results = [shop.box.resultFile("a.txt"), shop.box.resultFile("a.txt", "second"), api.box.resultFile("a.txt")];
  expect(results).toEqual(["shop", "shop", "api"]);
  expect(shop.agent.turns).toHaveLength(3);

  // A turn that no runner has taken can be cancelled too.
  expect((await other.box.cli(["cancel", "job", "a"])).code).toBe(0);
  await engines[2].done;
  expect(other.box.outcomes()).toEqual({ a: "cancelled" });
});
