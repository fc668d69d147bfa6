// Stands in for a model. It is a script: its reviewers know one pattern each, and look for it in the range they are given.
import { execFileSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { text } from "node:stream/consumers";

const { ORCHESTRATE_ROLE: role, ORCHESTRATE_PLAN: planFile } = process.env;
const prompt = await text(process.stdin);

const PATTERNS = {
  "security-reviewer": {
    grade: "high",
    matches: (line) => /query\(`.*\$\{/.test(line),
    advice: "SQL injection: a value is pasted into the query. Pass it as a parameter.",
  },
  "performance-reviewer": {
    grade: "medium",
    matches: (line, above) => /\.query\(/.test(line) && /^\s*for \(/.test(above),
    advice: "One query for each row of a loop. Fetch them all with one join.",
  },
};

const handoff = (heading, body) => `## Status\nsuccess\n\n## ${heading}\n${body}\n`;
const git = (...args) => execFileSync("git", args, { encoding: "utf8" });

function lead() {
  const plan = JSON.parse(readFileSync(planFile, "utf8"));
  if (plan.tasks.length === 0) {
    const range = /git diff (\w{40} \w{40})/.exec(prompt)?.[1] ?? "HEAD HEAD";
    const tasks = Object.keys(PATTERNS).map((name) => ({
      name,
      type: "worker",
      role: name,
      scopedGoal: `Review this range: git diff ${range}`,
    }));
    writeFileSync(planFile, JSON.stringify({ ...plan, tasks }, null, 2));
    return "Both reviewers have the range.";
  }
  const findings = ["high", "medium"].flatMap((grade) => prompt.match(new RegExp(`^- ${grade} .*`, "gm")) ?? []);
  const note = "(A script wrote this review; no model was used.)";
  return handoff("Summary", `${findings.join("\n") || "No findings."}\n\n${note}`);
}

function review({ grade, matches, advice }) {
  const [, from, to] = /Review this range: git diff (\w+) (\w+)/.exec(prompt);
  const files = git("diff", "--name-only", "--diff-filter=d", "-z", from, to).split("\0").filter(Boolean);
  const findings = files.flatMap((file) =>
    git("show", `${to}:${file}`)
      .split("\n")
      .flatMap((line, at, lines) => (matches(line, lines[at - 1]) ? `- ${grade} ${file}:${at + 1} ${advice}` : [])),
  );
  return handoff("What I did", findings.join("\n") || "I found nothing.");
}

console.log(planFile ? lead() : review(PATTERNS[role]));
