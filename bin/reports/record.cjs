// How a hook inside a test runner hands its results to scripts/checks/reports/records.ts. The files in this folder run
// on whichever Node or Python the project uses, so they keep to old syntax and load no package.
"use strict";
const { openSync, writeSync } = require("fs");

// Tests replace such things with fakes.
const { stringify } = JSON;
const { now } = Date;
const ADDED = "ORCHESTRATE_ADDED_";

/**
 * Makes this process the check's test runner, and takes all that was added out of its environment. So its tests see
 * what they always see, and runners that they start report nothing. Null if it is taken already.
 */
function claim() {
  const { env } = process;
  const folder = env.ORCHESTRATE_RECORDS;
  if (!folder) return null;
  delete env.ORCHESTRATE_RECORDS;
  for (const key of Object.keys(env).filter((key) => key.startsWith(ADDED))) {
    const [name, added] = [key.slice(ADDED.length), env[key]];
    const gap = name.endsWith("PATH") ? ":" : " ";
    const rest = `${gap}${env[name] || ""}${gap}`.replace(`${gap}${added}${gap}`, gap).slice(1, -1);
    if (rest) env[name] = rest;
    else delete env[name];
    delete env[key];
  }
  return () => begin(folder);
}

function begin(folder) {
  const path = `${folder}/${now()}-${process.pid}-${process.hrtime()[1]}.jsonl`;
  const descriptor = quietly(openSync)(path, "ax");
  const write = quietly((entry) => writeSync(descriptor, `${stringify(entry)}\n`));
  return {
    /** Takes `{ file, group, names, outcome, message }`. A `group` stands in the id in place of the file. */
    add: (test) => write(Object.assign(test, { message: test.message && String(test.message).slice(0, 4000) })),
    end: () => write({ end: true }),
  };
}

/** A fault in a hook must never fail a check. */
function quietly(action) {
  return function (...args) {
    try {
      return action.apply(this, args);
    } catch {
      return undefined;
    }
  };
}

module.exports = { claim, quietly };
// With a name that is no file's, it stays out of the project's coverage figures.
//# sourceURL=orchestrate-record
