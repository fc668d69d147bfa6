// Reads the program's public surface from the outside, in the shapes that fixtures/surface.json holds.
import { scriptedAgent } from "../rig/scripted-agent.js";

/** The path of every key in a JSON value, such as `tasks[].name`. */
function keyPaths(value, prefix = "") {
  if (value === null || typeof value !== "object") return [];
  const paths = Array.isArray(value)
    ? value.flatMap((item) => keyPaths(item, `${prefix}[]`))
    : Object.entries(value).flatMap(([key, item]) => {
        const path = prefix ? `${prefix}.${key}` : key;
        return [path, ...keyPaths(item, path)];
      });
  return [...new Set(paths)].sort();
}

/** The same for an output, which is one document or one on each line. */
export function outputKeys(stdout) {
  const documents = /^[[{]\n/.test(stdout) ? [stdout] : stdout.trim().split("\n");
  return [...new Set(documents.flatMap((text) => keyPaths(JSON.parse(text))))].sort();
}

/** The path of every key that a JSON schema allows. `*` stands for a name of the user's. */
export function schemaKeys(schema, prefix = "") {
  const named = Object.values(schema.patternProperties ?? {}).map((child) => ["*", child]);
  const below = [...Object.entries(schema.properties ?? {}), ...named].flatMap(([key, child]) => {
    const path = prefix ? `${prefix}.${key}` : key;
    return [path, ...schemaKeys(child, path)];
  });
  return [...below, ...(schema.items ? schemaKeys(schema.items, `${prefix}[]`) : [])].sort();
}

/** A command's arguments, and its flags with the choices of each, from its `--help`. */
export function readHelp(help) {
  const usage = help.match(/^Usage: .*/m)[0];
  const entries = help.split(/\n(?! {3})/).map((entry) => entry.trim().match(/^(-.+?)(?: {2,}|\n|$)(.*)/s));
  const choicesIn = (text) => [...(text.match(/\(choices:([^)]*?)(default:|\))/)?.[1] ?? "").matchAll(/"(.+?)"/g)];
  return {
    arguments: (usage.match(/<.+?>|\[.+?\]/g) ?? []).filter((word) => !["[options]", "[command]"].includes(word)),
    flags: Object.fromEntries(
      entries.filter(Boolean).map(([, flag, text]) => [flag, choicesIn(text).map(([, choice]) => choice)]),
    ),
  };
}

/** Runs a goal with every kind of turn, and returns the names of the variables that each kind was given. */
export async function agentVariables(box, options) {
  box.commit({ ".claude/agents/writer.md": "Write plainly.\n" });
  const clash = async (turn) => {
    await Promise.all([agent.reaches("left"), agent.reaches("right")]);
    if (turn.mergeRef) turn.sh(`git merge ${turn.mergeRef} || true`);
    turn.write({ "shared.txt": turn.mergeRef ? "both\n" : `${turn.task}\n` });
  };
  const plan = (tasks) => (turn) => {
    if (turn.number === 1) turn.writePlan(tasks);
  };
  const agent = await scriptedAgent(box, {
    _root: plan(["left", "right", { name: "part", type: "subplanner" }]),
    part: plan([
      { name: "text", role: "writer", model: "small" },
      { name: "judge", verifies: "text" },
    ]),
    left: clash,
    right: clash,
  });
  const { code, stderr } = await box.cli(["kickoff", "Do the job", "--name", "job", "--wait", ...agent.flags], options);
  if (code !== 0) throw new Error(`the run exited with ${code}:\n${stderr}`);
  const turns = {
    planner: agent.of("_root")[0],
    subplanner: agent.of("part")[0],
    worker: agent.of("left")[0],
    "worker with a role and a model": agent.of("part.text")[0],
    "conflict repair": agent.turns.find((turn) => turn.mergeRef),
    verifier: agent.of("part.judge")[0],
  };
  const names = ({ env }) => Object.keys(env).filter((name) => /^(ORCHESTRATE_|PORT$)/.test(name));
  return Object.fromEntries(Object.entries(turns).map(([kind, turn]) => [kind, names(turn).sort()]));
}
