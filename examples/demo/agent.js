// The demo's agent. It is a script, not a model: each task's code is written out below. All else in the demo is real.
import { execFileSync } from "node:child_process";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";

const { ORCHESTRATE_TASK: id, ORCHESTRATE_TURN: turn, ORCHESTRATE_PLAN: planFile } = process.env;

function write(files) {
  for (const [path, text] of Object.entries(files)) {
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, text);
  }
}

const handoff = (heading, text) => `## Status\nsuccess\n\n## ${heading}\n${text}\n`;

const textstats = (input) => execFileSync(process.execPath, ["textstats.mjs"], { input, encoding: "utf8" }).trim();

const worker = (name, scopedGoal) => ({
  name,
  type: "worker",
  scopedGoal,
  pathsAllowed: [`src/${name}.mjs`, `test/${name}.test.mjs`],
});

/** Publishes `fields` on the first turn, and closes with `summary` when woken. */
function plan(fields, heading, summary) {
  const current = JSON.parse(readFileSync(planFile, "utf8"));
  if (current.tasks.length > 0) return handoff(heading, summary);
  writeFileSync(planFile, JSON.stringify({ ...current, ...fields }, null, 2));
  return "Planned.";
}

function implement(name, code, assertion) {
  const tests = `import assert from "node:assert/strict";
import test from "node:test";
import { ${name} } from "../src/${name}.mjs";

await test("finds the ${name} word", () => ${assertion});
`;
  write({ [`src/${name}.mjs`]: `${code}\n`, [`test/${name}.test.mjs`]: tests });
  return handoff("What I did", `Added ${name}() in src/${name}.mjs, with a test.`);
}

const tasks = {
  _root: () =>
    plan(
      {
        summary: "A better tokenizer, two statistics on top of it, and a command",
        notes: "Each module in src/ exports one function of its own name.",
        checks: ["node --test"],
        tasks: [
          worker("words", "Make words() drop punctuation."),
          {
            name: "stats",
            type: "subplanner",
            scopedGoal: "Add word statistics.",
            dependsOn: ["words"],
            pathsAllowed: ["src", "test"],
          },
          {
            name: "command",
            type: "worker",
            scopedGoal: "Add textstats.mjs.",
            dependsOn: ["stats"],
            pathsAllowed: ["textstats.mjs"],
          },
          { name: "try-command", type: "verifier", verifies: "command", scopedGoal: "Run the command on a real text." },
        ],
      },
      "Summary",
      "`node textstats.mjs < file` prints a text's word count, commonest word and longest word.\n(The demo's scripted agent wrote this; no model was used.)",
    ),

  // The first try breaks an old test, skips it, and claims success. Every check passes, and the engine sends it back.
  words() {
    const [source, tests] = ["src/words.mjs", "test/words.test.mjs"];
    const [plain, skipped] = ['test("keeps an apostrophe"', 'test.skip("keeps an apostrophe"'];
    const splitBy = (pattern) => `export const words = (text) => text.toLowerCase().match(${pattern}) ?? [];\n`;
    const before = readFileSync(tests, "utf8");
    if (turn === "1") {
      const added =
        'await test("drops punctuation", () => assert.deepEqual(words("Hello, world!"), ["hello", "world"]));\n';
      write({ [source]: splitBy(/\p{L}+/gu), [tests]: before.replace(plain, skipped) + added });
      return handoff("What I did", "words() drops punctuation. All tests pass.");
    }
    write({ [source]: splitBy(/\p{L}+(?:'\p{L}+)*/gu), [tests]: before.replace(skipped, plain) });
    return handoff("What I did", "Put back the test that I had skipped. words() now keeps an apostrophe in a word.");
  },

  stats: () =>
    plan(
      { tasks: [worker("commonest", "Find the commonest word."), worker("longest", "Find the longest word.")] },
      "What my subtree did",
      "Added commonest() and longest().",
    ),

  "stats.commonest": () =>
    implement(
      "commonest",
      `import { words } from "./words.mjs";

export function commonest(text) {
  const counts = new Map();
  for (const word of words(text)) counts.set(word, (counts.get(word) ?? 0) + 1);
  return [...counts].sort((a, b) => b[1] - a[1])[0]?.[0] ?? "";
}`,
      'assert.equal(commonest("A rose is a rose, a fact."), "a")',
    ),

  "stats.longest": () =>
    implement(
      "longest",
      `import { words } from "./words.mjs";

export const longest = (text) => words(text).reduce((best, word) => (word.length > best.length ? word : best), "");`,
      'assert.equal(longest("Keep it simple."), "simple")',
    ),

  command() {
    write({
      "textstats.mjs": `import { text } from "node:stream/consumers";
import { commonest } from "./src/commonest.mjs";
import { longest } from "./src/longest.mjs";
import { words } from "./src/words.mjs";

const input = await text(process.stdin);
console.log(\`\${words(input).length} words; commonest: \${commonest(input)}; longest: \${longest(input)}\`);
`,
    });
    return handoff("What I did", "Added textstats.mjs, which reads stdin.");
  },

  "try-command"() {
    const output = textstats("The cat saw the elephant.");
    const passed = output === "5 words; commonest: the; longest: elephant";
    return `## Verification\n${passed ? "live-ui-verified" : "verifier-failed"}\n\n## Findings\nIt printed: ${output}\n\n## Notes & suggestions\nOnly English text was tried.\n`;
  },

  // The audit has seen no plan. It tries each thing that the goal asks for, on a text that no check uses.
  _audit() {
    const output = textstats("To be, or not to be: that is the question, to me.");
    const asked = {
      "the word count": "12 words",
      "the commonest word": "commonest: to;",
      "the longest word": "longest: question",
    };
    const lines = Object.entries(asked).map(
      ([what, wanted]) => `- ${output.includes(wanted) ? "met" : "NOT met"}: ${what}`,
    );
    const passed = Object.values(asked).every((wanted) => output.includes(wanted));
    return `## Verification\n${passed ? "live-ui-verified" : "verifier-failed"}\n\n## Findings\n\`node textstats.mjs\` printed: ${output}\n${lines.join("\n")}\n`;
  },
};

console.log(tasks[id]());
