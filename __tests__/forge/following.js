// For tests that follow the pull request of a run called `job`.
import { Scratch, until } from "../rig/scratch.js";
import { scriptedAgent } from "../rig/scripted-agent.js";
import { GitHub } from "./github.js";

const summary = (words) => `## Status\nsuccess\n\n## Summary\n${words}\n`;

/** A planner that starts with `first`, and adds the task that `tasks` names for each phrase that it is told. */
export const planner =
  (first, tasks = {}, words = "Done.") =>
  (turn) => {
    const plan = turn.readPlan().tasks;
    const [, news = ""] = turn.prompt.split("is reopened");
    const wanted = [first, ...Object.keys(tasks).filter((name) => news.includes(tasks[name]))];
    const added = wanted.filter((name) => !plan.some((task) => task.name === name));
    if (added.length > 0) turn.writePlan([...plan, ...added]);
    return summary(words);
  };

export const settlesConflict = (turn) =>
  void turn.sh(`git merge ${turn.mergeRef} || true; echo "3 euros" > price.txt; git commit -qam Merge`);

export async function setUp(script) {
  const box = new Scratch({ files: { "README.md": "# Shop\n", "price.txt": "1\n" } });
  const github = await GitHub.start(box);
  const agent = await scriptedAgent(box, script);
  const start = (...args) => box.start(args, { env: github.env });
  const kickoff = (...flags) => start("kickoff", "Do the job", "--name", "job", "--wait", ...agent.flags, ...flags);
  const notes = () => box.events().flatMap(({ type, note }) => (type === "followed" && note) || []);
  const noted = (kind, count = 1) =>
    until(() => notes().filter((one) => one.kind === kind)[count - 1], `${count} ${kind}`);
  const status = async () => (await box.cli(["status", "job"])).stdout;
  return { box, github, agent, start, kickoff, notes, noted, status };
}
