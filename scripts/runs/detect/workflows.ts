// What a repository's CI runs. That is evidence for a choice, and is never run as it stands: it counts on CI's machine.
import { parse } from "yaml";
import { at, entriesOf, parsed, stringsOf } from "./manifest-values.ts";
import type { Project } from "./project.ts";
import { commandsIn } from "./shell-words.ts";

const CI_FILE = /^(\.github\/workflows\/[^/]+\.ya?ml|\.gitlab-ci\.yml|\.circleci\/config\.yml)$/;
const NO_GATE = /release|publish|deploy|pages|docs|nightly|bench|codeql|autofix/i;
const COMMAND_KEYS = ["run", "script", "before_script", "command"];

/** The commands that judge a change, in their order, each with single spaces between its words. */
export function ciCommands(project: Project): string[] {
  return project
    .find(CI_FILE)
    .filter((path) => !NO_GATE.test(path) || /test|\bci\b/.test(path))
    .flatMap((path) => {
      const workflow = parsed((text) => parse(text, { logLevel: "error" }), project.text(path));
      const triggers = at(workflow, "on");
      const isGate = triggers === undefined || /push|pull_request|workflow_call/.test(JSON.stringify(triggers));
      const jobs = entriesOf(at(workflow, "jobs") ?? workflow).filter(([name]) => !NO_GATE.test(name));
      return isGate ? jobs.flatMap(([, job]) => linesIn(job, 0)) : [];
    })
    .flatMap(commandsIn)
    .map((words) => words.join(" "));
}

function linesIn(node: unknown, depth: number): string[] {
  // YAML's aliases can lead in a circle.
  if (depth > 6 || at(node, "continue-on-error") === true || at(node, "allow_failure") === true) return [];
  return entriesOf(node).flatMap(([key, value]) => [
    ...(COMMAND_KEYS.includes(key) ? stringsOf(value) : []),
    ...linesIn(value, depth + 1),
  ]);
}
