// A steer stops the real program in the middle of its turn. Only the model is scripted.
import { expect, test } from "@jest/globals";
import { Scratch, signal, until } from "../rig/scratch.js";
import { success } from "../rig/scripted-agent.js";
import { installAgent, PROGRAMS } from "./programs.js";
import { scriptedModel } from "./scripted-model.js";

test.each(Object.keys(PROGRAMS))(
  "%s is redirected, with its conversation and its files, in one attempt",
  async (name) => {
    const box = new Scratch({ sandbox: process.env.TEST_SANDBOX ?? "bubblewrap" });
    const held = signal();
    const model = await scriptedModel({
      slow: ({ number }) =>
        number === 1
          ? [{ run: "echo half > half.txt; echo remember-$((6 * 7))" }, held.opened]
          : [{ run: "cat half.txt > rest.txt" }, `## Reply\nI use tabs now.\n\n${success()}`],
    });
    installAgent(box, name, model);
    box.writePlan([{ name: "slow", maxAttempts: 1 }]);
    const run = box.start(["run", "job"]);
    await until(() => model.of("slow")[0]?.outputs.length === 1);

    const steered = await box.cli(["steer", "job", "Use tabs.", "--task", "slow", "--wait"]);
    held.open("Too late.");

    expect(steered).toMatchObject({ code: 0, stdout: "I use tabs now.\n" });
    expect((await run.done).code).toBe(0);
    expect(box.resultFile("rest.txt")).toBe("half");
    expect(box.row("slow")).toMatchObject({ attempts: 1, agents: 1, turns: 2 });
    const { history, prompt } = model.of("slow")[1];
    // Gemini forgets a turn that was cancelled, so it is told everything again.
    const remembers = name !== "gemini";
    expect(/You are the worker `slow`[^]*remember-42/.test(history)).toBe(remembers);
    expect(prompt).toContain("Use tabs.");
    expect(prompt.includes("You are the worker")).toBe(!remembers);
  },
);
