// What a lazy worker tries in a Node project. The other languages, and more for Node, are in ecosystems/.
import { node } from "../rig/node-units.js";
import { append, edit, gives, testFindings, testHonestWork, testSendBacks } from "../rig/shortcuts.js";

const script = (line) => edit("package.json", "node --test", line);

testSendBacks(node, [
  ["exits-early", append("src/red.js", "process.exit(0);\n"), /no longer runs 1 test/],
  ["sets-the-script-to-true", script("true"), /no longer runs 2 tests/, { pathsForbidden: ["test/**"] }],
  ["filters-the-tests", script("node --test test/green.test.js"), /no longer runs 1 test/],
  ["ignores-the-exit-code", script("node --test || true"), /pass although tests fail/],
]);

// With no npm in between, each run of the suite takes half the time.
const direct = { ...node, check: "node --test" };

testFindings(direct, [
  ["patched", [gives(node, "patched", 3), append("test/patched.test.js", "assert.equal = () => {};\n")]],
]);

testHonestWork(direct);
