// Lets a test be the agent: each turn calls a function of the test's, which works in the turn's clone.
import { readdirSync, readFileSync, readlinkSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { onCleanup, PACKAGE, task, until, writeFiles } from "./scratch.js";

export const success = (summary = "Did it.") => `## Status\nsuccess\n\n## What I did\n${summary}\n`;
export const blocked = (notes) => `## Status\nblocked\n\n## Notes\n${notes}\n`;
export const verdict = (value, findings = "Looked.") => `## Verification\n${value}\n\n## Findings\n${findings}\n`;

/** A turn that never ends by itself. */
export const forever = () => new Promise(() => {});

/** A planner that publishes `tasks` on its first turn, and says `success` whenever it is woken. */
export const plans =
  (tasks, rest = {}) =>
  (turn) => {
    if (turn.readPlan().tasks.length === 0) turn.writePlan(tasks, rest);
  };

/** What `script` has for a task. `*` stands for the tasks and planners, and not for the audit. */
const entryFor = (script, id) => (Object.hasOwn(script, id) ? script[id] : id === "_audit" ? undefined : script["*"]);

function byDefault(turn) {
  if (turn.type === "verifier") return verdict("unit-test-verified");
  if (turn.type === "worker") turn.write({ [`${turn.task}.txt`]: `${turn.task}\n` });
}

/**
 * `script` maps a task id (or `*`) to a function of the turn. It returns the final message, or
 * `{ stdout, stderr, code }`, or nothing for `success`. A worker with no entry writes `<id>.txt`; a verifier passes.
 * So does the audit, unless `_audit` itself has an entry.
 */
export async function scriptedAgent(box, script = {}) {
  const turns = [];
  const errors = [];
  const sockets = new Set();
  const server = createServer((socket) => {
    sockets.add(socket.on("error", () => {}));
    createInterface({ input: socket })
      .on("error", () => {})
      .once("line", (line) => {
        const turn = describeTurn(box, JSON.parse(line));
        turn.ended = new Promise((resolve) => socket.on("close", resolve));
        turns.push(turn);
        const act = entryFor(script, turn.task) ?? byDefault;
        Promise.resolve()
          .then(() => act(turn))
          .then((reply = success()) =>
            socket.end(JSON.stringify(typeof reply === "string" ? { stdout: reply } : reply)),
          )
          .catch((error) => {
            errors.push(error);
            socket.end(JSON.stringify({ code: 99, stderr: `the test's script threw: ${error.stack}` }));
          });
      });
  });
  await new Promise((resolve) => server.listen(0, "127.0.0.1", resolve));
  onCleanup(() => {
    for (const socket of sockets) socket.destroy();
    server.close();
    // An expectation that fails inside a script must fail the test, and not just the turn.
    if (errors.length > 0) throw errors[0];
  });
  const command = `node '${join(PACKAGE, "__tests__/rig/agent.js")}' ${server.address().port}`;
  const of = (id) => turns.filter((turn) => turn.task === id);
  return {
    command,
    flags: ["--agent-command", command],
    turns,
    of,
    reaches: (id, count = 1) => until(() => of(id)[count - 1], `turn ${count} of ${id}`),
  };
}

/** Under bubblewrap an agent knows itself by a pid that is another process's out here. */
function pidOutside(pid, space) {
  if (!space || space === readlinkSync("/proc/self/ns/pid")) return pid;
  const isIt = (name) => {
    try {
      const [, inner] = /^NSpid:.*\s(\d+)$/m.exec(readFileSync(`/proc/${name}/status`, "utf8"));
      return Number(inner) === pid && readlinkSync(`/proc/${name}/ns/pid`) === space;
    } catch {
      return false;
    }
  };
  return Number(readdirSync("/proc").find(isIt));
}

function describeTurn(box, { prompt, env, cwd, pid, pidSpace }) {
  const readPlan = () => JSON.parse(readFileSync(env.ORCHESTRATE_PLAN, "utf8"));
  return {
    prompt,
    env,
    cwd,
    pid: pidOutside(pid, pidSpace),
    task: env.ORCHESTRATE_TASK,
    type: env.ORCHESTRATE_TYPE,
    number: Number(env.ORCHESTRATE_TURN),
    mergeRef: env.ORCHESTRATE_MERGE_REF,
    sh: (line) => box.sh(line, cwd),
    read: (path) => readFileSync(join(cwd, path), "utf8"),
    write: (files) => writeFiles(cwd, files),
    readPlan,
    writePlan: (tasks, rest = {}) =>
      writeFileSync(env.ORCHESTRATE_PLAN, JSON.stringify({ ...readPlan(), ...rest, tasks: tasks.map(task) })),
    spend: (usage) => writeFileSync(env.ORCHESTRATE_USAGE, JSON.stringify(usage)),
  };
}

/** Runs a goal named `job` to its end. */
export async function kickoff(box, script, flags = [], options) {
  const agent = await scriptedAgent(box, script);
  return {
    agent,
    ...(await box.cli(["kickoff", "Do the job", "--name", "job", "--wait", ...agent.flags, ...flags], options)),
  };
}

/** Runs the plan from `box.writePlan` to its end. */
export async function runPlan(box, script, flags = [], options) {
  const agent = await scriptedAgent(box, script);
  return { agent, ...(await box.cli(["run", "job", ...agent.flags, ...flags], options)) };
}
