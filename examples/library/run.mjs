// Runs a goal in the current repository, prints its progress, and passes on each line that you type as a steer.
//
//   node run.mjs "Add CSV export"
import { EventEmitter, once } from "node:events";
import { createInterface } from "node:readline";
import { startRun } from "orchestrate";

const run = await startRun({ goal: process.argv[2], settings: { limits: { maxParallel: 2 } } });

const typed = createInterface({ input: process.stdin });
const person = new EventEmitter();
let isThere = true;
typed.on("line", (line) => {
  void run
    .steer(line)
    .then(console.log, (error) => console.error(error.message))
    .then(() => person.emit("acted"));
});
typed.on("close", () => {
  isThere = false;
  person.emit("acted");
});

let since = 0;
let outcome;
for (;;) {
  for await (const event of run.events({ since })) {
    since = event.seq;
    if (event.type === "turn_started") console.log(`${event.task} is at work`);
    if (event.type === "steers_answered") console.log(`${event.task} answers:`, event.answer);
    if (event.type === "task_accepted" && event.landed) console.log(`${event.task} has landed`);
  }
  outcome = await run.result;
  if (outcome.next.kind !== "answer" || !isThere) break;
  console.log(`${outcome.next.detail}\nType your answer.`);
  await once(person, "acted");
}
typed.close();

const { status, proof, next, exitCode } = outcome;
console.log(`The run has ${status}. Grade: ${proof?.grade ?? "none"}\n${next.why}`);
for (const { label, command } of next.actions) console.log(`${label}: ${command}`);
process.exitCode = exitCode;
