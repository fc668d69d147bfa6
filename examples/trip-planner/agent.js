// Stands in for a model. It is a script, and understands one form of goal: "<n> nights in <city> from <city>".
import { execFileSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { text } from "node:stream/consumers";

const { ORCHESTRATE_TASK: id, ORCHESTRATE_ROLE: role, ORCHESTRATE_PLAN: planFile } = process.env;
const prompt = await text(process.stdin);
const trip = /(?<nights>\d+) nights in (?<to>\w+) from (?<from>\w+)/.exec(prompt)?.groups;

const handoff = (status, body) => `## Status\n${status}\n\n## Summary\n${body}\n`;
const task = (name, role, scopedGoal, more) => ({ name, type: "worker", role, scopedGoal, ...more });

function coordinate() {
  if (!trip) return handoff("blocked", 'Say it as "<n> nights in <city> from <city>".');
  const plan = JSON.parse(readFileSync(planFile, "utf8"));
  if (plan.tasks.length > 0) {
    if (!prompt.includes("itinerary is accepted")) return handoff("partial", "The skills have no offer for this trip.");
    return handoff("success", `${readFileSync("trip.md", "utf8").replace(/^#.*\s*/, "")}\nThe plan is in trip.md.`);
  }
  const wanted = `${trip.nights} nights in ${trip.to} from ${trip.from}`;
  const tasks = [
    task("flights", "flight-researcher", `Find a flight for ${wanted}.`),
    task("hotels", "hotel-researcher", `Find a hotel for ${wanted}.`),
    task("itinerary", "itinerary-writer", "Write trip.md.", {
      dependsOn: ["flights", "hotels"],
      pathsAllowed: ["trip.md"],
    }),
  ];
  writeFileSync(planFile, JSON.stringify({ ...plan, tasks }, null, 2));
  return "The researchers have their tasks.";
}

/** Runs the script that the prompt names, with the arguments that it names. */
function research() {
  const [, script, template] = /script: (\S+); arguments: (.*)/.exec(prompt);
  const args = [...template.matchAll(/--(\w+)/g)].flatMap(([flag, name]) => [flag, trip[name]]);
  const [cheapest] = execFileSync(process.execPath, [script, ...args], { encoding: "utf8" }).split("\n");
  return cheapest ? handoff("success", cheapest) : handoff("blocked", "There is no offer.");
}

function write() {
  const offers = [...prompt.matchAll(/^(?:Flight|Hotel) .*: (\d+) EUR$/gm)];
  const total = offers.reduce((sum, [, euros]) => sum + Number(euros), 0);
  const lines = offers.map(([offer]) => `- ${offer}`).join("\n");
  writeFileSync("trip.md", `# ${trip.nights} nights in ${trip.to}\n\n${lines}\n\nTotal: ${total} EUR\n`);
  return handoff("success", "Wrote trip.md.");
}

/** Holds trip.md to the goal: the stay that was asked for, a flight, a hotel, and a total that adds up. */
function audit() {
  const page = readFileSync("trip.md", "utf8");
  const [flight, hotel, total] = ["- Flight", "- Hotel", "Total"].map((start) =>
    Number(new RegExp(`^${start}.* (\\d+) EUR$`, "m").exec(page)?.[1]),
  );
  const isMet = page.includes(`${trip.nights} nights in ${trip.to}`) && flight + hotel === total;
  const found = `trip.md has a flight for ${flight} EUR, a hotel for ${hotel} EUR and a total of ${total} EUR.`;
  return `## Verification\n${isMet ? "type-check-only" : "verifier-failed"}\n\n## Findings\n${found}\n`;
}

if (id === "_audit") console.log(audit());
else console.log(planFile ? coordinate() : role === "itinerary-writer" ? write() : research());
