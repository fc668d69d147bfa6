import { readFileSync } from "node:fs";
import { expect, test } from "@jest/globals";
import { suggest } from "../../scripts/util/suggest.ts";
import { parsePlan } from "../../scripts/model/plan.ts";
import { configSchema } from "../../scripts/model/settings.ts";
import { Plan } from "../../scripts/model/schemas/plan.ts";
import { State } from "../../scripts/model/schemas/state.ts";
import { FleetMessages } from "../../scripts/model/schemas/turn.ts";
import { createMask } from "../../scripts/util/secrets.ts";
import { slugOf } from "../../scripts/util/slug.ts";
import { keepBothEnds, keepEnd, keepStart } from "../../scripts/util/text.ts";
import { Capture } from "../../scripts/process/capture.ts";

const read = (path) => readFileSync(new URL(`../../${path}`, import.meta.url), "utf8");
const parse = (text, scope = "_root") =>
  parsePlan(typeof text === "string" ? text : JSON.stringify(text), "p", { scope, maxDepth: 2 });
const worker = (name, more) => ({ name, type: "worker", scopedGoal: "x", ...more });

test.each(Object.entries({ plan: Plan, state: State, config: configSchema(), fleet: FleetMessages }))(
  "the %s schema is as `npm run schemas` writes it",
  (name, source) => {
    const { $schema: _draft, ...committed } = JSON.parse(read(`schemas/${name}.schema.json`));
    expect(committed).toEqual(JSON.parse(JSON.stringify(source)));
  },
);

test("the planner's manual has a valid example, and names every key of a task", () => {
  const manual = read("references/planner.md");
  expect(parse(/```json\n([^]*?)```/.exec(manual)[1]).ok).toBe(true);
  const keys = Object.keys(Plan.properties.tasks.items.properties).filter((key) => key !== "slackTs");
  expect(keys.filter((key) => !manual.includes(`\`${key}\``))).toEqual([]);
});

test("a plan's errors all come at once, each with its line, column, cause and the nearest name", () => {
  const text = `{ // a comment
  "goal": "g", "goal": "h",
  "tasks": [
    { "name": "Api", "type": "wroker", "scopedGoal": "x", "dependOn": [], },
    { "name": "web", "type": "worker", "dependsOn": ["wbe2", "web"] },
    { "name": "v", "type": "verifier", "scopedGoal": "x", "checks": "pytest, ruff" },
  ],
  "__proto__": {},
}`;
  expect(parse(text).errors).toEqual([
    'p:2:16: "goal" is given twice; keep one',
    'p:4:15: tasks[0].name: "Api" may hold only lowercase letters, digits and hyphens',
    'p:4:30: tasks[0].type: "wroker" is not allowed. Did you mean "worker"?',
    'p:4:59: tasks[0].dependOn: unknown key. Did you mean "dependsOn"?',
    'p:5:5: tasks[1]: "scopedGoal" is missing',
    expect.stringContaining('p:5:54: tasks[1].dependsOn[0]: no task is called "wbe2".'),
    "p:5:62: tasks[1].dependsOn[1]: a task cannot name itself; remove this",
    'p:6:5: tasks[2]: a verifier needs "verifies", the name of the task to judge',
    'p:6:69: tasks[2].checks: "pytest, ruff" may be one item or several; write a list, as in ["a", "b"]',
    expect.stringContaining("p:8:3: __proto__: unknown key."),
  ]);
});

test.each(
  [
    ['{"goal": "g" "tasks": []}', "_root", /1:14: a comma is missing/],
    [{ goal: "g", checks: ["a\0"], tasks: [worker("a")] }, "_root", /holds \\u0000/],
    ["{“goal”: 1}", "_root", /straight double quotes \(found U\+201C\)/],
    ["[".repeat(100_000), "_root", /nest more than/],
    [
      { goal: "g", tasks: [worker("a", { dependsOn: ["b"] }), worker("b", { dependsOn: ["a"] })] },
      "_root",
      /cycle: a -> b -> a/,
    ],
    [{ goal: "g", tasks: [worker("lock")] }, "sub", /git refuses/],
    [{ goal: "g", tasks: [worker("s", { type: "subplanner" })] }, "a.b", /may nest 2 deep \(--max-depth\)/],
    [
      { goal: "g", tasks: Array.from({ length: 10_001 }, (_, n) => worker(`t${n}`)) },
      "_root",
      /over the limit of 10,000/,
    ],
    [{ goal: "g".repeat(10_000_001), tasks: [] }, "_root", /over the limit of 10 MB/],
  ].map(([plan, scope, error]) => ({ plan, scope, error })),
)("a plan is refused with $error", ({ plan, scope, error }) => {
  expect(parse(plan, scope).errors[0]).toMatch(error);
});

test("a chain of 10,000 tasks is valid", () => {
  const tasks = Array.from({ length: 10_000 }, (_, n) => worker(`t${n}`, n < 9999 ? { dependsOn: [`t${n + 1}`] } : {}));
  expect(parse({ goal: "g", tasks }).ok).toBe(true);
});

test("secrets are masked by name and by shape, and plain text is left alone", () => {
  const mask = createMask({ DB_PASSWORD: "correct-horse", SSH_KEY_PATH: "/keys/my-own-key", A_TOKEN: "short" });
  const shaped = [
    `xoxb-${"1".repeat(20)}`,
    `ghp_${"a".repeat(36)}`,
    `sk-ant-${"b".repeat(30)}`,
    `AKIA${"C".repeat(16)}`,
  ];
  expect(mask(`correct-horse ${shaped.join(" ")} https://me:pw@host/x`)).toBe(
    `${"[redacted] ".repeat(5)}https://me:[redacted]@host/x`,
  );
  const plain = "short /keys/my-own-key task-with-a-very-long-name-of-its-own http://host:80/a@b";
  expect(mask(plain)).toBe(plain);
});

test.each([
  ["!!!", "run"],
  ["Ünï ́códe", "uni-code"],
  ["x".repeat(99), "x".repeat(40)],
])("the slug of %j is %s", (goal, slug) => {
  expect(slugOf(goal)).toBe(slug);
});

test.each([
  ["words", "one two key=QQQ-QQ/QQQQ three four five QQQ-QQ/QQQQ six seven"],
  ["compact JSON", JSON.stringify(Array.from({ length: 40 }, () => ({ key: "QQQ-QQ/QQQQ" })))],
])("no cut of %s leaves part of a secret for the mask to miss", (_kind, text) => {
  const mask = createMask({ MY_TOKEN: "QQQ-QQ/QQQQ" });
  const captured = (chars) => {
    const capture = new Capture({ headChars: chars, tailChars: chars });
    for (const chunk of text.match(/.{1,7}/g)) capture.add(chunk);
    return capture.text;
  };
  for (let chars = 1; chars <= text.length; chars++) {
    const cuts = [keepStart(text, chars), keepEnd(text, chars), keepBothEnds(text, chars), captured(chars)];
    expect(cuts.map(mask).join()).not.toContain("Q");
  }
});

test("a cut falls between words, unless there is only one", () => {
  const text = "one two three-four-five six seven";
  expect([keepStart(text, 12), keepEnd(text, 12), keepStart("unbroken", 3)]).toEqual([
    "one two …",
    "… six seven",
    "unb…",
  ]);
});

test("a name that shares nothing with the valid ones gets the list, not a guess", () => {
  expect([suggest("zz", ["a", "b"]), suggest("ab", ["a", "xyz"])]).toEqual(["Valid: a, b.", 'Did you mean "a"?']);
});
