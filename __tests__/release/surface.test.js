// All that the release offered is still there. More is fine.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "@jest/globals";
import { PACKAGE, Scratch } from "../rig/scratch.js";
import { FIXTURES, openFrozen } from "./frozen.js";
import { agentVariables, outputKeys, readHelp, schemaKeys } from "./observe.js";

const readJson = (...path) => JSON.parse(readFileSync(join(...path), "utf8"));
const frozen = readJson(FIXTURES, "surface.json");
const missing = (then, now) => then.filter((item) => !now.includes(item));

/** Each spelling of each flag, with whether it takes a value, and with each of its choices. Value names may change. */
const spellings = (flags) =>
  Object.entries(flags).flatMap(([flag, choices]) =>
    flag
      .match(/(?<=^| )-[\w-]+/g)
      .flatMap((name) => [flag.includes("<") ? `${name} <value>` : name, ...choices.map((one) => `${name} ${one}`)]),
  );

/** An argument may be renamed or become optional, and optional ones may follow. */
const stillTakes = (then, now) =>
  now.length >= then.length &&
  now.every((word, index) => word.startsWith("[") || then[index]?.startsWith("<")) &&
  then.every((word, index) => !word.includes("...") || now[index].includes("..."));

test("every command has its arguments and flags", async () => {
  const box = new Scratch();
  const lost = [];
  for (const [name, then] of Object.entries(frozen.commands)) {
    const command = `orchestrate ${name}`.trim();
    const { stdout } = await box.cli([...command.split(" ").slice(1), "--help"]);
    // An unknown command gets the help of its parent.
    if (!new RegExp(`^Usage: ${command}[ |]`).test(stdout)) {
      lost.push(command);
      continue;
    }
    const now = readHelp(stdout);
    if (!stillTakes(then.arguments, now.arguments)) lost.push(`${command} ${then.arguments.join(" ")}`);
    lost.push(...missing(spellings(then.flags), spellings(now.flags)).map((flag) => `${command} ${flag}`));
  }
  expect(lost).toEqual([]);
});

test.each(frozen.hiddenFlags)("`%s` is understood, though the help leaves its flag out", async (line) => {
  // The parser names the first flag that it does not know.
  const { stderr } = await new Scratch().cli([...line.split(" "), "--no-such-flag"]);
  expect(stderr).toContain("unknown option '--no-such-flag'");
});

test.each(["config", "plan"])("the %s schema has every key", (name) => {
  expect(missing(frozen[name].keys, schemaKeys(readJson(PACKAGE, `schemas/${name}.schema.json`)))).toEqual([]);
});

test("a config and a plan that use every key are valid", async () => {
  const box = new Scratch({ files: { ...frozen.files, "orchestrate.json": frozen.config.example } });
  box.write({ ".orchestrate/job/plan.json": frozen.plan.example });
  const { code, stdout } = await box.cli(["validate", "job", "--json"]);
  expect(JSON.parse(stdout)).toMatchObject({ valid: true, errors: [] });
  expect(code).toBe(0);

  // That says something of the config only as long as `validate` reads it.
  box.write({ "orchestrate.json": { ...frozen.config.example, noSuchKey: true } });
  const refused = await box.cli(["validate", "job"]);
  expect(refused.code).toBe(2);
  expect(refused.stderr).toContain("noSuchKey");
});

test("a command agent gets its variables in every kind of turn", async () => {
  const now = await agentVariables(new Scratch());
  const lost = Object.entries(frozen.variables).flatMap(([kind, names]) =>
    missing(names, now[kind]).map((name) => `${kind}: ${name}`),
  );
  expect(lost).toEqual([]);
});

test.each(Object.keys(frozen.outputs))("each output has its exit code and JSON keys on the %s run", async (name) => {
  const { box } = await openFrozen(name, {
    _root: (turn) => {
      if (turn.readPlan().tasks.length === 0) turn.writePlan(["greeting"]);
    },
  });
  box.write(frozen.files);
  let isResumed = false;
  for (const [line, { exitCode, keys }] of Object.entries(frozen.outputs[name])) {
    const { code, stdout, stderr } = await box.cli(line.split(" "));
    expect({ line, code, stderr }).toMatchObject({ line, code: exitCode });
    isResumed ||= name === "paused" && line.startsWith("resume");
    // The pause leaves `attention` once the run is resumed, and an empty list has no keys to show.
    const due = isResumed ? keys.filter((key) => !key.startsWith("attention[]")) : keys;
    expect({ line, lost: missing(due, outputKeys(stdout)) }).toEqual({ line, lost: [] });
  }
});
