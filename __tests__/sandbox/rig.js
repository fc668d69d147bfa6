// Runs whose agents are shell lines, so that all they do happens inside the sandbox.
import { join } from "node:path";
import { shellWord } from "../../scripts/util/text.ts";
import { LAUNCHER, Scratch, writeFiles } from "../rig/scratch.js";

export const TIERS = ["bubblewrap", "Landlock"];
export const CLI = `node ${shellWord(LAUNCHER)}`;

export const scratchIn = (sandbox, options = {}) => new Scratch({ ...options, sandbox });

/** The flags for an agent that runs `lines` and says `success`. */
export function agentThat(box, lines) {
  writeFiles(box.root, { "agent.sh": `cat >/dev/null\n${lines}\nprintf '## Status\\nsuccess\\n'\n` });
  return ["--agent-command", `bash ${join(box.root, "agent.sh")}`];
}

/** Shell lines that try each line, and print `<name> yes` or `<name> no`. */
export const attempts = (lines) =>
  Object.entries(lines)
    .map(([name, line]) => `if (${line}) >/dev/null 2>&1; then echo "${name} yes"; else echo "${name} no"; fi`)
    .join("\n");

export const answersIn = (text) =>
  Object.fromEntries([...text.matchAll(/^(\w+) (yes|no)$/gm)].map(([, name, answer]) => [name, answer === "yes"]));

export const all = (lines, answer) => Object.fromEntries(Object.keys(lines).map((name) => [name, answer]));

/** Has an agent and then a check try `lines`, and gives what each found. */
export async function tryInside(box, lines, { flags = [], env, agentOnly = {} } = {}) {
  writeFiles(box.root, { "attempts.sh": attempts(lines) });
  const script = `bash ${join(box.root, "attempts.sh")}`;
  box.writePlan([{ name: "a", checks: [script] }]);
  const agent = agentThat(box, `{ ${script}\n${attempts(agentOnly)}\n} > found.txt`);
  const { code, stderr } = await box.cli(["run", "job", ...agent, ...flags], { env });
  if (code !== 0) throw new Error(`exit ${code}: ${stderr}`);
  const check = answersIn(box.read(".orchestrate/job/logs/turns/a/1/gates.log"));
  return { agent: answersIn(box.resultFile("found.txt")), check, stderr };
}
