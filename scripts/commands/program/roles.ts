import type { Command } from "commander";
import { examples } from "./parts.ts";

export function defineRoleCommands(program: Command): void {
  program
    .command("roles")
    .description("list the specialists that planners can delegate to, with the file that defines each")
    .option("--json", "print JSON, with each role's prompt")
    .addHelpText("after", examples("roles", "roles --json", 'kickoff "/security-reviewer Review my changes"'))
    .action(async (flags: { json?: boolean }) => (await import("../roles.ts")).roles(flags));
}
