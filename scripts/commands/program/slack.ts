import type { Command } from "commander";
import type { CallerFlags } from "../wiring/caller.ts";
import { examples, RUN_ARGUMENT } from "./parts.ts";

const withCallerFlags = (command: Command, defaultSender: string): Command =>
  command
    .option("--workspace <run>", `${RUN_ARGUMENT} (default: an agent's own run, else the latest)`)
    .option("--sender <name>", `who is speaking (default: an agent's task, else ${defaultSender})`)
    .option("--agent-id <id>", "the cloud agent that is speaking");

export function defineSlackCommands(program: Command): void {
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
