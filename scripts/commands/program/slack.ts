import { Option, type Command } from "commander";
import type { CallerFlags } from "../wiring/caller.ts";
import { examples, RUN_ARGUMENT } from "./parts.ts";

export interface CommentFlags extends CallerFlags {
  task?: string;
  threadTs?: string;
  criticality: "best_effort" | "required";
  file?: string;
  comment?: string;
  json?: boolean;
}

const withCallerFlags = (command: Command, defaultSender: string): Command =>
  command
    .option("--workspace <run>", `${RUN_ARGUMENT} (default: an agent's own run, else the latest)`)
    .option("--sender <name>", `who is speaking (default: an agent's task, else ${defaultSender})`)
    .option("--agent-id <id>", "the cloud agent that is speaking");

export function defineSlackCommands(program: Command): void {
  withCallerFlags(program.command("comment"), '"agent"')
    .description("post a comment or a file in the run's Slack thread")
    .argument("[body...]", "the text, or - to read it from stdin")
    .option("--task <id>", "the task that it is about, which must exist")
    .option("--thread-ts <ts>", "the thread, which must be the run's own")
    .addOption(
      new Option("--criticality <level>", "a required comment waits through outages and restarts")
        .choices(["best_effort", "required"])
        .default("best_effort"),
    )
    .option("--file <path>", "a file to upload, from the workspace or your clone")
    .option("--comment <text>", "the file's caption")
    .option("--json", "print JSON")
    .addHelpText(
      "after",
      examples(
        'comment --criticality required "The migration needs a maintenance window"',
        'comment --task export-ui --file shot.png --comment "The new dialog"',
      ),
    )
    .action(async (body: string[], flags: CommentFlags) => (await import("../comment.ts")).comment(body, flags));

  const andon = program
    .command("andon")
    .description("pause new turns in the whole tree, or let them start again")
    .addHelpText("after", examples('andon raise --reason "The staging database is down"', "andon clear"));

  withCallerFlags(andon.command("raise"), "$USER")
    .description("pause new turns; those in progress finish")
    .requiredOption("--reason <text>", "what a person should look at")
    .addHelpText("after", examples('andon raise --workspace add-csv-export --reason "The spec is wrong"'))
    .action(async (flags: CallerFlags & { reason: string }) => (await import("../andon.ts")).raise(flags));

  withCallerFlags(andon.command("clear"), "$USER")
    .description("lift every cord; agents may not")
    .option("--note <text>", "what was done about it")
    .addHelpText("after", examples('andon clear --workspace add-csv-export --note "The spec is mended"'))
    .action(async (flags: CallerFlags & { note?: string }) => (await import("../andon.ts")).clear(flags));
}
