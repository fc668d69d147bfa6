// npm run simulate [-- --crashes N] [--from SEED] [--keep-going], or -- --seed N for one run and its events.
import { parseArgs } from "node:util";
import { SIGHTINGS } from "./sightings.js";
import { simulate } from "./world.js";

const { values } = parseArgs({
  options: {
    seed: { type: "string" },
    from: { type: "string", default: "1" },
    crashes: { type: "string", default: "10000" },
    "keep-going": { type: "boolean" },
  },
});

function integer(name) {
  if (/^\d{1,9}$/.test(values[name])) return Number(values[name]);
  console.error(`--${name} takes a whole number.`);
  process.exit(2);
}

function fail(message) {
  console.error(message);
  process.exitCode = 1;
}

async function one(firstSeed) {
  await simulate({ firstSeed, isEnough: (counts) => counts.has("runs"), onTrace: console.log });
}

async function many(firstSeed, crashes) {
  const counts = await simulate({
    firstSeed,
    isEnough: (sofar) => sofar.get("crashes") >= crashes,
    onFailure: values["keep-going"] && (({ message }) => fail(message.split("\n")[0])),
  });
  for (const what of ["runs", ...SIGHTINGS]) console.log(`${String(counts.get(what) ?? 0).padStart(7)}  ${what}`);
  const unseen = SIGHTINGS.filter((what) => !counts.has(what));
  if (unseen.length > 0) fail(`These never happened: ${unseen.join("; ")}`);
}

try {
  await (values.seed ? one(integer("seed")) : many(integer("from"), integer("crashes")));
} catch (error) {
  fail(values.seed ? `${error.message}\n${error.cause?.stack}` : error.message);
}
