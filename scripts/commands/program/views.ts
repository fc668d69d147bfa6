import { Option, type Command } from "commander";
import { examples, OPTIONAL_RUN_ARGUMENT, positiveInteger, RUN_ARGUMENT, wholeNumber } from "./parts.ts";

const TASK_ARGUMENT = "a task's id, or _root for the root planner";

export function defineViewCommands(program: Command): void {
  program
    .command("watch")
    .description("follow a run as a live tree, in the terminal or a browser")
    .argument("[run]", OPTIONAL_RUN_ARGUMENT)
    .option("--web", "serve a live page to this machine, and print its URL")
    .option("--port <number>", "the page's port (default: any free one)", wholeNumber)
    .addOption(new Option("--json", "print each event as a line of JSON").conflicts("web"))
    .addHelpText("after", examples("watch", "watch add-csv-export --web", "watch | tee run.log"))
    .action(async (run: string | undefined, flags: object) => (await import("../watch.ts")).watch(run, flags));

  program
    .command("report")
    .description("write what happened, what was proven and what it cost to report.md, and print its path")
    .argument("[run]", OPTIONAL_RUN_ARGUMENT)
    .option("--html", "write report.html instead: one page, with each task's handoff, gate output and diff")
    .option("--stdout", "print the report, and write no file")
    .addOption(new Option("--json", "print the report's data, and write no file").conflicts("html"))
    .addHelpText("after", examples("report", "report add-csv-export --html", "report --stdout | less"))
    .action(async (run: string | undefined, flags: object) => (await import("../report.ts")).report(run, flags));

  program
    .command("tail")
    .description("print what a task's agent says in its latest turn, until that turn ends")
    .argument("<run>", RUN_ARGUMENT)
    .argument("<task>", TASK_ARGUMENT)
    .option("--only-text", "leave out the tool and status markers, which go to stderr")
    .option("--turn <number>", "an earlier turn; the first is 1", positiveInteger)
    .option("--json", "print each line of the transcript as JSON")
    .addHelpText("after", examples("tail add-csv-export export-api", "tail add-csv-export _root --turn 1 --only-text"))
    .action(async (run: string, task: string, flags: object) =>
      (await import("../transcript.ts")).tail(run, task, flags),
    );

  program
    .command("inspect")
    .description("sum up a task's latest turn as JSON: its text and its tool calls")
    .argument("<run>", RUN_ARGUMENT)
    .argument("<task>", TASK_ARGUMENT)
    .option("--timeout-sec <seconds>", "how long to listen to a turn in progress; 0 answers at once", wholeNumber, 30)
    .option("--json", "print JSON, as it does anyway")
    .addHelpText("after", examples("inspect add-csv-export export-api --timeout-sec 0"))
    .action(async (run: string, task: string, flags: { timeoutSec: number }) =>
      (await import("../transcript.ts")).inspect(run, task, flags),
    );
}
