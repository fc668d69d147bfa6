// Yarn reads its settings at fixed paths, and gives up on one that it cannot read. In a sandbox that cannot put a copy
// in a hidden file's place, this preload leads it to the copy.
"use strict";
const fs = require("fs");

if (/(^|\/)(yarn|corepack)[^/]*$/.test(process.argv[1] || "")) {
  const copies = new Map(JSON.parse(process.env.ORCHESTRATE_STAND_INS || "[]"));
  /** @param {Function} read */
  const ofCopies =
    (read) =>
    (/** @type {unknown[]} */ ...args) =>
      read(copies.get(args[0]) || args[0], ...args.slice(1));
  Object.assign(fs, { readFile: ofCopies(fs.readFile), readFileSync: ofCopies(fs.readFileSync) });
}
