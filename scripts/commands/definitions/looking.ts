import { Option, type Command } from "commander";
import * as looking from "../looking.ts";
import { commandsIn, positiveInteger, wholeNumber } from "./parts.ts";

export function defineLookingCommands(program: Command): void {
  const command = commandsIn(program, async () => looking);
  const view = commandsIn(program, () => import("../watch.ts"));
  const transcript = commandsIn(program, () => import("../transcript.ts"));

  command("status [run]", "say where a run stands, in a few lines", ["status", "status add-csv-export --json"]).option(
    "--json",
    "print JSON",
  );

  command("tree [run]", "show a run's tasks as a tree", ["tree"]).option("--json", "print JSON");

  const statuses = ["pending", "running", "handed-off", "error", "cancelled", "pruned"];
  command("list [run]", "show a run's tasks as a table", ["list --status error", "list --json"])
    .option("--json", "print JSON")
    .addOption(new Option("--status <status>", "only these").choices(statuses));

  command("handoff <run> <task>", "print a task's latest final message", [
    "handoff add-csv-export export-api",
    "handoff add-csv-export _root",
  ]).option("--json", "print JSON");

  command("prompt <run> <task>", "print the prompt that a task would be given now", [
    "prompt .orchestrate/my-plan export-api",
  ]);

  command("runs", "list this repository's runs, the latest first", ["runs", "runs --remote"])
    .option("--remote", "list the runs that you and others have pushed, instead")
    .option("--json", "print JSON");

  command("validate", "check a plan, and name the place and cause of every error", [
    "validate .orchestrate/my-plan/plan.json",
  ])
    .argument("<plan>", "a plan file, a workspace's path or a slug")
    .option("--json", "print JSON");

  view("watch [run]", "follow a run as a live tree, in the terminal or a browser", [
    "watch",
    "watch add-csv-export --web",
    "watch | tee run.log",
  ])
    .option("--web", "serve a live page to this machine, and print its URL")
    .option("--port <number>", "the page's port (default: any free one)", wholeNumber)
    .addOption(new Option("--json", "print each event as a line of JSON").conflicts("web"));

  view("report [run]", "write what happened, what was proven and what it cost to report.md, and print its path", [
    "report",
    "report add-csv-export --html",
    "report --stdout | less",
  ])
    .option("--html", "write report.html instead: one page, with each task's handoff, gate output and diff")
    .option("--stdout", "print the report, and write no file")
    .addOption(new Option("--json", "print the report's data, and write no file").conflicts("html"));

  transcript("tail <run> <task>", "print what a task's agent says in its latest turn, until that turn ends", [
    "tail add-csv-export export-api",
    "tail add-csv-export _root --turn 1 --only-text",
  ])
    .option("--only-text", "leave out the tool and status markers, which go to stderr")
    .option("--turn <number>", "an earlier turn; the first is 1", positiveInteger)
    .option("--json", "print each line of the transcript as JSON");

  transcript("inspect <run> <task>", "sum up a task's latest turn as JSON: its text and its tool calls", [
    "inspect add-csv-export export-api",
  ])
    .option("--timeout-sec <seconds>", "first listen to a turn in progress for this long", wholeNumber, 0)
    .option("--json", "print JSON, as it does anyway");

  command("roles", "list the specialists that planners can delegate to, with the file that defines each", [
    "roles",
    "roles --json",
    'kickoff "/security-reviewer Review my changes"',
  ]).option("--json", "print JSON, with each role's prompt");
}
