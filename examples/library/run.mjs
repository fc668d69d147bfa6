// Runs a goal in the current repository, prints its progress, and passes on each line that you type as a steer.
//
//   node run.mjs "Add CSV export"
import { createInterface } from "node:readline";
import { startRun } from "orchestrate";

const run = await startRun({ goal: process.argv[2], settings: { limits: { maxParallel: 2 } } });

const typed = createInterface({ input: process.stdin });
typed.on("line", (line) => {
  run.steer(line, { wait: true }).then(
    (answer) => console.log(`The planner answers: ${answer}`),
    (error) => console.error(error.message),
  );
});

for await (const event of run.events()) {
  if (event.type === "turn_started") console.log(`${event.task} is at work`);
  if (event.type === "task_accepted" && event.landed) console.log(`${event.task} has landed`);
}
typed.close();

const { status, proof, next, exitCode } = await run.result;
console.log(`The run has ${status}. Grade: ${proof?.grade ?? "none"}`);
for (const { label, command } of next.actions) console.log(`${label}: ${command}`);
process.exitCode = exitCode;
