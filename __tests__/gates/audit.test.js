import { expect, test } from "@jest/globals";
import { acpAgent } from "../backends/acp-agent.js";
import { cursorCloud } from "../rig/cursor-cloud.js";
import { Scratch, writeFiles } from "../rig/scratch.js";
import { kickoff, runPlan, success, verdict } from "../rig/scripted-agent.js";

const voidNotes = (box) => box.events().flatMap(({ next, note }) => (next?.reason === "void" ? note : []));

test("the audit fails half of a goal, passes the whole, and shows beside the tasks without being one", async () => {
  const box = new Scratch();
  writeFiles(box.root, { "notes.md": "Files are UTF-8." });
  const { code, stdout, agent } = await kickoff(
    box,
    {
      async _root(turn) {
        if (turn.number === 4)
          expect((await box.cli(["status"])).stdout).toContain("audit: failed on an earlier result");
        turn.writePlan(turn.prompt.includes("Nothing imports.") ? ["export", "import"] : ["export"], {
          notes: "Mine.",
        });
      },
      async _audit(turn) {
        turn.spend({ costUsd: 0.5 });
        if (turn.number === 1) return verdict("verifier-failed", "Nothing imports.");
        // It leaves a test of its own, and the first time a mend too.
        turn.write({ "scratch.test.js": "", ...(turn.number === 2 && { "import.txt": "mended\n" }) });
        if (turn.number === 3) expect((await box.cli(["status"])).stdout).toContain("audit: holding the result");
        return verdict("live-ui-verified", `It holds ${turn.read("import.txt")}`);
      },
    },
    ["--context", `${box.root}/notes.md`, "--max-agents", "3"],
  );
  expect(code).toBe(0);
  const [first, second] = agent.of("_audit");
  expect(first.prompt).toMatch(/Do the job[^]*Files are UTF-8\.[^]*\+\+\+ b\/export\.txt\n@@.*\n\+export/);
  expect(second.prompt).not.toMatch(/Mine\.|Did it\./);
  expect([first.type, first.env.ORCHESTRATE_WORKSPACE]).toEqual(["verifier", undefined]);
  expect(voidNotes(box)).toEqual([expect.stringContaining("it changed the code that it was judging: import.txt")]);
  expect(box.resultFiles()).toEqual(["README.md", "export.txt", "import.txt"]);

  expect(stdout).toMatch(/Tasks: 2 accepted\n[^]*Audit: passed\nCost: .*\$1\.50/);
  const [status, tree, handoff, report] = await Promise.all(
    [["status", "--json"], ["tree"], ["handoff", "job", "_audit"], ["report", "job"]].map((args) => box.cli(args)),
  );
  expect(JSON.parse(status.stdout)).toMatchObject({
    states: { accepted: 2 },
    audit: { outcome: "accepted", attempts: 2 },
  });
  expect(tree.stdout).toMatch(/\(2 tasks\)[^]*└─ import .*\n_audit +verifier .*accepted +verified by running it/);
  expect(handoff.stdout).toContain("It holds import");
  expect(report.code).toBe(0);
  expect(box.read(".orchestrate/job/report.md")).toContain("**the audit**");
});

test("--audit and --no-audit outrank the file's key", async () => {
  const box = new Scratch({ files: { "orchestrate.json": { audit: true } } });
  box.writePlan(["a"]);
  const script = { _audit: () => verdict("verifier-failed", "Half is missing.") };
  const [byFile, off, on] = [
    await runPlan(box, script),
    await runPlan(box, script, ["--no-audit"]),
    await runPlan(box, script, ["--audit"]),
  ];
  expect([byFile.code, off.code, on.code]).toEqual([1, 0, 1]);
  expect(on.stdout).toContain("Audit: failed: Half is missing.");
});

test("an ACP verifier's pass counts only after a tool call", async () => {
  const box = new Scratch();
  await acpAgent(box, "codex-acp", {
    v: (turn) => (turn.number === 1 ? turn.say(verdict("unit-test-verified")) : turn.finish()),
  });
  box.writePlan(["a", { name: "v", verifies: "a" }]);
  expect(await box.cli(["run", "job"])).toMatchObject({ code: 0 });
  expect(voidNotes(box)).toEqual([expect.stringContaining("no tool call")]);
});

test("a cloud verifier's pass is void with no tool call, and a cloud audit's after a mend", async () => {
  const box = new Scratch();
  const cloud = await cursorCloud(box, {
    a: (turn) => (turn.write({ "a.txt": "as given\n" }), success()),
    v: (turn) => ((turn.isIdle = turn.number === 1), verdict("unit-test-verified")),
    _audit(turn) {
      expect(turn.read("a.txt")).toBe("as given\n");
      if (turn.number === 1) turn.write({ "a.txt": "mended\n" });
      return verdict("unit-test-verified");
    },
  });
  box.writePlan(["a", { name: "v", verifies: "a" }]);
  const { code, stdout } = await cloud.cli(["run", "job", "--audit", ...cloud.flags]);
  expect({ code, stdout }).toMatchObject({ code: 0, stdout: expect.stringContaining("Audit: passed") });
  expect(voidNotes(box)).toEqual([expect.stringContaining("no tool call"), expect.stringContaining("judging: a.txt")]);
});
