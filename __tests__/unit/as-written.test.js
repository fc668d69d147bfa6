// Plans and configs as people and agents write them.
import { expect, test } from "@jest/globals";
import { parsePlan } from "../../scripts/model/plan.ts";
import { configSchema } from "../../scripts/model/settings.ts";
import { parseDocument } from "../../scripts/util/json-document.ts";

const textOf = (value) => (typeof value === "string" ? value : JSON.stringify(value));
const plan = (value, more) => parsePlan(textOf(value), "p", { scope: "_root", maxDepth: 2, ...more });
const config = (value) => parseDocument(textOf(value), { file: "c", schema: configSchema() });
const withTask = (more) => ({ goal: "g", tasks: [{ name: "a", type: "worker", scopedGoal: "x", ...more }] });
const errorsOf = ({ errors }) => errors?.map((error) => error.replace(/^\w:\d+:\d+: /, ""));

test.each([
  [{ type: "Worker" }, {}],
  [{ type: " Sub-planner" }, { type: "subplanner" }],
  [
    { maxAttempts: "3", budgetUsd: "2.50" },
    { maxAttempts: 3, budgetUsd: 2.5 },
  ],
  [
    { readonly: "True", integrate: "no" },
    { readonly: true, integrate: false },
  ],
  [{ checks: "make a, b && make c" }, { checks: ["make a, b && make c"] }],
  [{ checks: "./run.sh tests/" }, { checks: ["./run.sh tests/"] }],
  [{ pathsAllowed: "src/*.{js,ts}" }, { pathsAllowed: ["src/*.{js,ts}"] }],
  [{ acceptance: "It loads, and is blue" }, { acceptance: ["It loads, and is blue"] }],
  [{ verifies: null, dependsOn: null, model: null }, {}],
  [
    { paths_allowed: "src", OpenPr: "true" },
    { pathsAllowed: ["src"], openPR: true },
  ],
  [
    { brief: "3", verify: "true" },
    { brief: "3", verify: "true" },
  ],
])("a task with %j is read as %j", (written, meant) => {
  expect(plan(withTask(written))).toEqual({ ok: true, value: withTask(meant) });
});

test.each([
  [{ maxAttempts: "1,000" }, 'maxAttempts: must be a whole number, not "1,000"'],
  [{ maxAttempts: "2.5" }, "maxAttempts: must be a whole number, not 2.5"],
  [{ maxAttempts: "" }, 'maxAttempts: must be a whole number, not ""'],
  [{ readonly: "maybe" }, 'readonly: must be true or false, not "maybe"'],
  [{ pathsForbidden: "src/a, b.txt" }, 'pathsForbidden: "src/a, b.txt" may be one item or several'],
  [{ pathsForbidden: "src/a *.sql" }, 'pathsForbidden: "src/a *.sql" may be one item or several'],
  [{ pathsForbidden: "['src']" }, "pathsForbidden: \"['src']\" may be one item or several"],
  [{ pathsAllowed: "" }, 'pathsAllowed: must be a list in [ ], not ""'],
  [{ pathsAllowed: [null] }, "pathsAllowed[0]: must be text in double quotes, not null"],
  [{ scopedGoal: null }, "scopedGoal: must be text in double quotes, not null"],
  [{ dependsOn: [], depends_on: [] }, 'depends_on: unknown key. Did you mean "dependsOn"?'],
  [{ dependOn: null }, 'dependOn: unknown key. Did you mean "dependsOn"?'],
])("a task with %j is refused", (written, error) => {
  expect(errorsOf(plan(withTask(written)))).toEqual([expect.stringContaining(`tasks[0].${error}`)]);
});

test("the plan's rules see what was meant, and an error points at what was written", () => {
  const text = `{ "goal": "g", "tasks": [
{ "name": "v", "type": "Verifier", "scopedGoal": "x",
"depends_on": "nobody" } ] }`;
  expect(plan(text).errors).toEqual([
    expect.stringMatching(/^p:2:1: tasks\[0\]: a verifier needs "verifies"/),
    expect.stringMatching(/^p:3:15: tasks\[0\]\.dependsOn\[0\]: no task is called "nobody"/),
  ]);
});

test("an error is one plain line, whatever the names that it quotes hold", () => {
  const { errors } = plan(withTask({ name: "\u001b[32ma\nb", dependsOn: ["a\nc"] }));
  expect(errors.length).toBeGreaterThan(1);
  expect(errors.filter((error) => /\p{Cc}/u.test(error))).toEqual([]);
});

const json = JSON.stringify(withTask({ brief: "```json\n{}\n```" }), null, 2);

test.each([
  `\`\`\`json\n${json}\n\`\`\`\n`,
  `\`\`\`\n${json}\`\`\``,
  `~~~~ JSONC\r\n// A comment\r\n${json}\r\n~~~~\r\n`,
  `\`\`\`json\n${json}\n`,
  `Here is "the" plan {as asked}:\n\n  \`\`\`json\n${json}\n  \`\`\`\n\nRun it:\n\`\`\`sh\n{ make; }\n\`\`\`\nThanks!`,
])("the JSON is found inside a fence (%#)", (text) => {
  expect(plan(text)).toEqual({ ok: true, value: JSON.parse(json) });
});

test("errors inside a fence keep their place, and no choice is made between two documents", () => {
  const block = '```json\n{ "setup": "a" }\n```\n';
  expect(config('Plan:\n```json\n{\n  "setpu": "a" }\n```').errors).toEqual([expect.stringMatching(/^c:4:3: setpu/)]);
  for (const text of [`${block}Or:\n${block}`, `${block}Or:\n\n{ "setup": "b" }`])
    expect(config(text).errors).toEqual([expect.stringMatching(/^c:6:1: this is a second JSON document/)]);
  // A line break in a text is a slip of the outer document, whose example must not take its place.
  expect(config(`{ "setup": "cat <<EOF\n${block}EOF" }`).errors[0]).toMatch(/^c:1:12: .*write a line break/);
});

test("a config is read through its sections and unions", () => {
  const written = {
    Backend: "Local",
    passEnv: "A_TOKEN",
    sandbox: "false",
    limits: { max_cost_usd: "25" },
    setup: null,
  };
  const meant = { backend: "local", passEnv: ["A_TOKEN"], sandbox: false, limits: { maxCostUsd: 25 } };
  expect(config(written).value).toEqual(meant);
  expect(
    config({ sandbox: { allowRead: "~/a" }, limits: { maxCostUsd: "None" }, agents: { My_Own: { Args: "-v" } } }).value,
  ).toEqual({ sandbox: { allowRead: ["~/a"] }, limits: { maxCostUsd: "none" }, agents: { My_Own: { args: ["-v"] } } });
  expect(errorsOf(config({ sandbox: true, limits: { maxCostUsd: "lots" } }))).toEqual([
    "sandbox: true is not allowed. Valid: false.",
    'limits.maxCostUsd: must be a number or "none", not "lots"',
  ]);
});

test("a union's error is that of the member which was meant", () => {
  const properties = { run: { type: "string" }, timeoutSec: { type: "number" } };
  const object = { type: "object", properties, required: ["run"], additionalProperties: false };
  const schema = { type: "array", items: { anyOf: [{ type: "string", pattern: "\\S" }, object] } };
  const read = (value) => parseDocument(JSON.stringify(value), { file: "c", schema });
  expect(read(["3", { Run: "b", timeoutSec: "5" }]).value).toEqual(["3", { run: "b", timeoutSec: 5 }]);
  expect(errorsOf(read([{ run: "a", timeoutSek: 1 }, " ", 7, {}]))).toEqual([
    '[0].timeoutSek: unknown key. Did you mean "timeoutSec"?',
    '[1]: " " must not be blank',
    "[2]: must be text in double quotes or an object in { }, not 7",
    '[3]: "run" is missing',
  ]);
});

test("a plan may not allow what no task may change", () => {
  const pathsAllowed = ["src", "./.orchestrate/job/notes.md", ".orchestrate/other/a", ".env", "data/**", "**"];
  const bans = { copy: [".env", "data"] };
  expect(errorsOf(plan(withTask({ pathsAllowed }), { slug: "job", bans }))).toEqual([
    expect.stringMatching(/pathsAllowed\[1\]: .*run's own workspace.*handoff/),
    expect.stringMatching(/pathsAllowed\[3\]: .*copied/),
    expect.stringMatching(/pathsAllowed\[4\]: .*copied/),
  ]);
});
