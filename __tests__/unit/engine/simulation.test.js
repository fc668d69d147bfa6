import { expect, test } from "@jest/globals";
import { simulate } from "../../simulation/world.js";

test("a short simulation finds nothing lost, doubled or wedged", async () => {
  const counts = await simulate({ firstSeed: 1, isEnough: (sofar) => sofar.get("crashes") >= 60 });
  const expected = ["a landing", "a stop: succeeded", "a power cut takes events", "git gc takes an object"];
  expect(expected.filter((what) => !counts.has(what))).toEqual([]);
});

test("a seed gives the same run each time", async () => {
  const traces = [[], []];
  for (const lines of traces)
    await simulate({ firstSeed: 2, isEnough: (sofar) => sofar.has("crashes"), onTrace: (line) => lines.push(line) });
  expect(traces[0].join("\n")).toContain("-- crashes");
  expect(traces[1]).toEqual(traces[0]);
});
