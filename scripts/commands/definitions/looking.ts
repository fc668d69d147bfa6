import { Option, type Command } from "commander";
import { examples, lazily, OPTIONAL_RUN_ARGUMENT, positiveInteger, RUN_ARGUMENT, wholeNumber } from "./parts.ts";

const actions = () => import("../looking.ts");
const watching = () => import("../watch.ts");
const transcripts = () => import("../transcript.ts");

const TASK_ARGUMENT = "a task's id, or _root for the root planner";

export function defineLookingCommands(program: Command): void {
  const about = (name: string, description: string) =>
    program
      .command(name)
      .description(description)
      .argument("[run]", OPTIONAL_RUN_ARGUMENT)
      .option("--json", "print JSON");

  about("status", "say where a run stands, in a few lines")
    .addHelpText("after", examples("status", "status add-csv-export --json"))
    .action(lazily(actions, "status"));

  about("tree", "show a run's tasks as a tree").addHelpText("after", examples("tree")).action(lazily(actions, "tree"));

  about("list", "show a run's tasks as a table")
    .addOption(
      new Option("--status <status>", "only these").choices([
        "pending",
        "running",
        "handed-off",
        "error",
        "cancelled",
        "pruned",
      ]),
    )
    .addHelpText("after", examples("list --status error", "list --json"))
    .action(lazily(actions, "list"));

  program
    .command("handoff")
    .description("print a task's latest final message")
    .argument("<run>", RUN_ARGUMENT)
    .argument("<task>", "a task's id, or _root for the run's answer")
    .option("--json", "print JSON")
    .addHelpText("after", examples("handoff add-csv-export export-api", "handoff add-csv-export _root"))
    .action(lazily(actions, "handoff"));

  program
    .command("prompt")
    .description("print the prompt that a task would be given now")
    .argument("<run>", RUN_ARGUMENT)
    .argument("<task>", "a task's id, or _root")
    .addHelpText("after", examples("prompt .orchestrate/my-plan export-api"))
    .action(lazily(actions, "prompt"));

  program
    .command("runs")
    .description("list this repository's runs, the latest first")
    .option("--json", "print JSON")
    .addHelpText("after", examples("runs"))
    .action(lazily(actions, "runs"));

  program
    .command("validate")
    .description("check a plan, and name the place and cause of every error")
    .argument("<plan>", "a plan file, a workspace's path or a slug")
    .option("--json", "print JSON")
    .addHelpText("after", examples("validate .orchestrate/my-plan/plan.json"))
    .action(lazily(actions, "validate"));

  program
    .command("watch")
    .description("follow a run as a live tree, in the terminal or a browser")
    .argument("[run]", OPTIONAL_RUN_ARGUMENT)
    .option("--web", "serve a live page to this machine, and print its URL")
    .option("--port <number>", "the page's port (default: any free one)", wholeNumber)
    .addOption(new Option("--json", "print each event as a line of JSON").conflicts("web"))
    .addHelpText("after", examples("watch", "watch add-csv-export --web", "watch | tee run.log"))
    .action(lazily(watching, "watch"));

  program
    .command("report")
    .description("write what happened, what was proven and what it cost to report.md, and print its path")
    .argument("[run]", OPTIONAL_RUN_ARGUMENT)
    .option("--html", "write report.html instead: one page, with each task's handoff, gate output and diff")
    .option("--stdout", "print the report, and write no file")
    .addOption(new Option("--json", "print the report's data, and write no file").conflicts("html"))
    .addHelpText("after", examples("report", "report add-csv-export --html", "report --stdout | less"))
    .action(lazily(watching, "report"));

  program
    .command("tail")
    .description("print what a task's agent says in its latest turn, until that turn ends")
    .argument("<run>", RUN_ARGUMENT)
    .argument("<task>", TASK_ARGUMENT)
    .option("--only-text", "leave out the tool and status markers, which go to stderr")
    .option("--turn <number>", "an earlier turn; the first is 1", positiveInteger)
    .option("--json", "print each line of the transcript as JSON")
    .addHelpText("after", examples("tail add-csv-export export-api", "tail add-csv-export _root --turn 1 --only-text"))
    .action(lazily(transcripts, "tail"));

  program
    .command("inspect")
    .description("sum up a task's latest turn as JSON: its text and its tool calls")
    .argument("<run>", RUN_ARGUMENT)
    .argument("<task>", TASK_ARGUMENT)
    .option("--timeout-sec <seconds>", "how long to listen to a turn in progress; 0 answers at once", wholeNumber, 30)
    .option("--json", "print JSON, as it does anyway")
    .addHelpText("after", examples("inspect add-csv-export export-api --timeout-sec 0"))
    .action(lazily(transcripts, "inspect"));

  program
    .command("roles")
    .description("list the specialists that planners can delegate to, with the file that defines each")
    .option("--json", "print JSON, with each role's prompt")
    .addHelpText("after", examples("roles", "roles --json", 'kickoff "/security-reviewer Review my changes"'))
    .action(lazily(actions, "roles"));
}
