import { Option, type Command } from "commander";
import { collect, examples, positiveInteger } from "./parts.ts";

export interface RunnerFlags {
  temporal?: string;
  taskQueue?: string;
  repo?: string[];
  slots: number;
  name?: string;
  agent?: string;
  agentCommand?: string;
}

export function defineRunnerCommand(program: Command): void {
  program
    .command("runner")
    .description("take the turns of runs that use --backend temporal, on this machine")
    .option("--temporal <address>", "the Temporal server, as host:port (default: TEMPORAL_ADDRESS)")
    .option("--repo <path-or-url>", "a repository to serve (repeatable; default: the one you are in)", collect)
    .option("--slots <n>", "turns at once", positiveInteger, 4)
    .addOption(
      new Option("--agent <name>", "claude, codex, cursor, gemini, opencode, or one from orchestrate.json").conflicts(
        "agentCommand",
      ),
    )
    .option("--agent-command <line>", "any program as the agent: prompt on stdin, handoff on stdout")
    .option("--task-queue <name>", "the fleet to join, as in temporal.taskQueue (default: orchestrate)")
    .option("--name <name>", "what engines call this runner (default: host name and process id)")
    .addHelpText(
      "after",
      examples(
        "runner --temporal temporal.example.com:7233 --slots 8 --agent claude",
        "runner --temporal 127.0.0.1:7233 --repo ~/shop --repo git@example.com:acme/api.git",
      ),
    )
    .action(async (flags: RunnerFlags) => (await import("../runner.ts")).runner(flags));
}
