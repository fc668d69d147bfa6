import type { Command } from "commander";
import { examples } from "./parts.ts";

export function defineCloudCommands(program: Command): void {
  program
    .command("models")
    .description("list the models that your Cursor account can give to cloud agents")
    .argument("[names...]", "instead, say what each of these names selects")
    .option("--check", "say what each listed model and each one in orchestrate.json selects; starts no agent")
    .option("--json", "print JSON")
    .addHelpText("after", examples("models", "models 'gpt-5.5[reasoning=high]' composer-2-fast", "models --check"))
    .action(async (names: string[], flags: { check?: boolean; json?: boolean }) =>
      (await import("../models.ts")).models(names, flags),
    );
}
