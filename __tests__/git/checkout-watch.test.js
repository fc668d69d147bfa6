import { readFileSync } from "node:fs";
import { expect, test } from "@jest/globals";
import { Scratch } from "../rig/scratch.js";
import { runPlan } from "../rig/scripted-agent.js";

test("edits to the checkout during a turn and a move of its HEAD are named, and its index is not written", async () => {
  const box = new Scratch({ files: { clean: "", dirty: "", undone: "", left: "", gone: "", touched: "" } });
  box.write({ dirty: "1", undone: "1", left: "1", "new/old": "" });
  box.writePlan(["a"]);
  let index;
  const a = (turn) => {
    box.sh("echo 2 > committed; git add committed; git commit -qm Moved");
    box.sh("echo 2 | { cat > clean; }; echo 2 > dirty; : > undone; rm gone; touch new/file touched");
    index = readFileSync(`${box.repo}/.git/index`);
    turn.write({ "a.txt": "" });
  };
  const { stderr } = await runPlan(box, { a });

  const seen = (box.state().observations ?? []).filter(({ kind }) => kind === "checkout-changed");
  expect(seen.flatMap(({ files }) => files)).toEqual(["clean", "committed", "dirty", "gone", "new/file", "undone"]);
  expect(stderr).toMatch(/checkout changed.*HEAD moved.*clean, committed/);
  expect(readFileSync(`${box.repo}/.git/index`).equals(index)).toBe(true);
});
