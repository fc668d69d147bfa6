import { Option, type Command } from "commander";
import { examples, OPTIONAL_RUN_ARGUMENT, RUN_ARGUMENT } from "./parts.ts";

type Json = { json?: boolean };

export function defineReadingCommands(program: Command): void {
  const look = () => import("../look.ts");
  const about = (name: string, description: string) =>
    program
      .command(name)
      .description(description)
      .argument("[run]", OPTIONAL_RUN_ARGUMENT)
      .option("--json", "print JSON");

  about("status", "say where a run stands, in a few lines")
    .addHelpText("after", examples("status", "status add-csv-export --json"))
    .action(async (run: string | undefined, flags: Json) => (await look()).status(run, flags));

  about("tree", "show a run's tasks as a tree")
    .addHelpText("after", examples("tree"))
    .action(async (run: string | undefined, flags: Json) => (await look()).tree(run, flags));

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
    .action(async (run: string | undefined, flags: Json & { status?: string }) => (await look()).list(run, flags));

  program
    .command("handoff")
    .description("print a task's latest final message")
    .argument("<run>", RUN_ARGUMENT)
    .argument("<task>", "a task's id, or _root for the run's answer")
    .option("--json", "print JSON")
    .addHelpText("after", examples("handoff add-csv-export export-api", "handoff add-csv-export _root"))
    .action(async (run: string, task: string, flags: Json) => (await look()).handoff(run, task, flags));

  program
    .command("prompt")
    .description("print the prompt that a task would be given now")
    .argument("<run>", RUN_ARGUMENT)
    .argument("<task>", "a task's id, or _root")
    .addHelpText("after", examples("prompt .orchestrate/my-plan export-api"))
    .action(async (run: string, task: string) => (await import("../prompt.ts")).prompt(run, task));

  program
    .command("runs")
    .description("list this repository's runs, the latest first")
    .option("--json", "print JSON")
    .addHelpText("after", examples("runs"))
    .action(async (flags: Json) => (await look()).runs(flags));

  program
    .command("validate")
    .description("check a plan, and name the place and cause of every error")
    .argument("<plan>", "a plan file, a workspace's path or a slug")
    .option("--json", "print JSON")
    .addHelpText("after", examples("validate .orchestrate/my-plan/plan.json"))
    .action(async (plan: string, flags: Json) => (await import("../validate.ts")).validate(plan, flags));
}
