// What every backend must do, seen through the real CLI. See scripts/backends/contract.ts.
import { describe, expect, test } from "@jest/globals";
import { Scratch, signal, until, writeFiles } from "../rig/scratch.js";
import { forever, plans, success, verdict } from "../rig/scripted-agent.js";

/**
 * `setUp(box, script)` readies the backend, with agents that follow `script` (see rig/scripted-agent.js) and have a
 * model called `small`. It returns `{ agent, flags, env }`: the scripted agent, and what the CLI needs to use it.
 * `outlivesEngine` says that turns outlive the engine.
 */
export function backendContract({ name, outlivesEngine, setUp }) {
  async function prepare(script) {
    const box = new Scratch();
    const { agent, flags, env = {} } = await setUp(box, script);
    return { box, agent, start: (...args) => box.start([...args, ...flags], { env }) };
  }

  describe(`the ${name} backend keeps the contract`, () => {
    test("a turn takes a prompt and refs, and gives a message, a commit, a plan, usage and artifacts", async () => {
      const bothStarted = signal();
      const { box, agent, start } = await prepare({
        _root(turn) {
          turn.write({ "planner.txt": "never kept\n" });
          const a = { name: "a", model: "small", checks: ["test -f mended.txt"] };
          return plans([a, "b", { name: "check-a", verifies: "a" }])(turn);
        },
        async a(turn) {
          if (turn.number === 1) {
            await bothStarted.opened;
            turn.write({ "shared.txt": "from a\n" });
            writeFiles(turn.env.ORCHESTRATE_ARTIFACTS, { "shots/page.txt": "a picture" });
          } else {
            expect(turn.read("shared.txt")).toBe("from a\n");
            turn.write({ "mended.txt": "yes\n" });
            turn.sh("git add --all && git commit --quiet --amend -m 'Rewrite the first try'");
          }
          turn.spend({ costUsd: 0.25, inputTokens: 100, outputTokens: 10 });
          return success("The word is PLUM, or 李子.");
        },
        "check-a"(turn) {
          expect(turn.read("mended.txt")).toBe("yes\n");
          return verdict("unit-test-verified");
        },
        async b(turn) {
          if (!turn.mergeRef) {
            bothStarted.open();
            await box.event({ type: "task_accepted", task: "a" });
            return turn.write({ "shared.txt": "from b\n" });
          }
          expect(turn.sh(`git merge ${turn.mergeRef} || true`)).toContain("CONFLICT");
          turn.write({ "shared.txt": "from a\nfrom b\n" });
          turn.sh("git commit --quiet --all --no-edit");
        },
      });
      const { code, stderr } = await start("kickoff", "Do the job", "--name", "job", "--wait").done;

      expect({ code, stderr }).toMatchObject({ code: 0 });
      expect(box.resultFiles()).toEqual(["README.md", "mended.txt", "shared.txt"]);
      expect(box.resultFile("shared.txt")).toBe("from a\nfrom b");
      expect(agent.of("a")[0].prompt).toContain("Do a");
      expect(agent.of("a")[1].prompt).toContain("test -f mended.txt");
      expect(agent.of("a")[0].env.ORCHESTRATE_MODEL).toBe("small");
      expect(box.row("a")).toMatchObject({
        agents: 1,
        turns: 2,
        agentId: expect.any(String),
        runId: expect.any(String),
        usage: { costUsd: 0.5, inputTokens: 200, outputTokens: 20 },
      });
      const [first, second] = box.events().filter(({ type, task }) => type === "turn_ended" && task === "a");
      expect(box.git("merge-base", first.commit, second.commit)).toBe(first.commit);
      expect(box.read(".orchestrate/job/handoffs/a.md")).toContain("The word is PLUM, or 李子.");
      expect(box.read(".orchestrate/job/logs/turns/a/1/transcript.jsonl")).toContain("PLUM");
      expect(box.read(".orchestrate/job/logs/turns/a/1/artifacts/shots/page.txt")).toBe("a picture");
      expect(box.state().releases).toEqual([]);
    });

    test("a turn that crashes keeps its work and its cause, and one past its time limit is stopped", async () => {
      const { box, agent, start } = await prepare({
        crashes(turn) {
          turn.write({ "half.txt": "half\n" });
          return { code: 1, stderr: "the disk caught fire" };
        },
        hangs: forever,
      });
      box.writePlan(["crashes", { name: "hangs", timeoutSec: 1 }]);
      const { code } = await start("run", "job", "--exit-on-all-done").done;

      expect(code).toBe(1);
      expect(box.outcomes()).toEqual({ crashes: "error", hangs: "error" });
      expect(box.row("crashes").note).toContain("the disk caught fire");
      expect(box.git("show", "orch/job/crashes:half.txt")).toBe("half");
      expect(box.row("hangs").failureMode).toBe("cap-hit");
      await Promise.all(agent.of("hangs").map(({ ended }) => ended));
    });

    test("a steer stops a worker's turn, and the same agent goes on with its files and the words, at no attempt", async () => {
      const written = signal();
      const { box, agent, start } = await prepare({
        a(turn) {
          if (turn.number > 1) return turn.write({ "after.txt": turn.read("loose.txt") });
          turn.write({ "committed.txt": "committed\n" });
          turn.sh("git add --all && git commit --quiet -m Begin");
          turn.write({ "loose.txt": "uncommitted\n" });
          written.open();
          return forever();
        },
      });
      box.writePlan([{ name: "a", maxAttempts: 1 }]);
      const run = start("run", "job");
      await Promise.all([written.opened, box.event({ type: "agent_started" })]);
      expect(await box.cli(["steer", "job", "Use semicolons", "--task", "a"])).toMatchObject({ code: 0 });

      expect(await run.done).toMatchObject({ code: 0 });
      const [stopped, redirected] = agent.of("a");
      await stopped.ended;
      expect(redirected.prompt).toContain("Use semicolons");
      expect(box.resultFiles()).toEqual(["README.md", "after.txt", "committed.txt", "loose.txt"]);
      expect(box.row("a")).toMatchObject({ agents: 1, attempts: 1, turns: 2 });
    });

    test("a turn whose engine is killed, and whose next is interrupted, loses no edit and never runs twice at once", async () => {
      const go = signal();
      const written = [signal(), signal(), signal()];
      const { box, agent, start } = await prepare({
        async a(turn) {
          await Promise.all(agent.of("a").flatMap((other) => (other === turn ? [] : other.ended)));
          turn.write({ [`turn-${turn.number}.txt`]: "edit\n" });
          written[turn.number - 1].open();
          await go.opened;
        },
      });
      box.writePlan(["a"]);
      const killed = start("run", "job");
      await Promise.all([written[0].opened, box.event({ type: "agent_started" })]);
      killed.child.kill("SIGKILL");
      await killed.done;

      const reports = () => box.events().filter(({ type }) => type === "agent_started");
      const earlier = reports().length;
      const interrupted = start("resume", "job");
      await (outlivesEngine ? until(() => reports().length > earlier) : written[1].opened);
      interrupted.child.kill("SIGINT");
      expect((await interrupted.done).code).toBe(130);

      go.open();
      expect((await start("resume", "job").done).code).toBe(0);
      const turns = outlivesEngine ? [1] : [1, 2, 3];
      expect(agent.of("a").map(({ number }) => number)).toEqual(turns);
      expect(box.resultFiles()).toEqual(["README.md", ...turns.map((number) => `turn-${number}.txt`)]);
      expect(box.row("a")).toMatchObject({ agents: 1, attempts: 1 });
    });
  });
}
