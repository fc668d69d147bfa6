// The flags that `kickoff`, `run` and `resume` share.
import { Option, type Command } from "commander";
import type { Limits, Settings } from "../../model/settings.ts";
import { collect, positiveInteger, positiveNumber, wholeNumber } from "./parts.ts";

export interface RunFlags extends Partial<Limits> {
  repo?: string;
  ref?: string;
  backend?: Settings["backend"];
  host?: Settings["host"];
  temporal?: string;
  agent?: string;
  agentCommand?: string;
  model?: string;
  workerModel?: string;
  verifierModel?: string;
  check?: string[];
  setup?: string;
  failFast?: boolean;
  push?: boolean;
  pr?: boolean;
  slackChannel?: string;
  dispatcherName?: string;
  maxRuntimeSec?: number;
  exitOnAllDone?: boolean;
  json?: boolean;
}

export function withRunFlags(command: Command): Command {
  return command
    .option("--repo <path>", "the repository (default: the one you are in); for cloud runs also a URL")
    .option("--json", "print the outcome as JSON")
    .optionsGroup("Agents:")
    .addOption(new Option("--backend <name>", "where turns run").choices(["local", "cursor", "temporal"]))
    .addOption(
      new Option("--agent <name>", "claude, codex, cursor, gemini, opencode, or one from orchestrate.json").conflicts(
        "agentCommand",
      ),
    )
    .option(
      "--agent-command <line>",
      "any program as the agent: prompt on stdin, handoff on stdout. It runs in a clone, so use absolute paths",
    )
    .option("--temporal <address>", "the Temporal server; implies --backend temporal")
    .option("--model <id>", "the model of planners")
    .option("--worker-model <id>", "the model of workers")
    .option("--verifier-model <id>", "the model of verifiers")
    .optionsGroup("Proof:")
    .option("--check <line>", "a shell line that guards each landing and must pass at the end (repeatable)", collect)
    .option("--setup <line>", "a shell line that prepares each clone")
    .option("--fail-fast", "stop at the first rejected task")
    .optionsGroup("Limits:")
    .option("--max-parallel <n>", "turns at once (default: 4 local, 8 remote)", positiveInteger)
    .option("--max-agents <n>", "pause after this many agents (default: 200)", positiveInteger)
    .option("--max-cost-usd <amount>", "pause at this spend", positiveNumber)
    .option("--max-planner-turns <n>", "pause when a planner has had this many turns (default: 20)", positiveInteger)
    .option("--max-depth <n>", "levels of subplanners (default: 3)", wholeNumber)
    .option("--timeout-sec <n>", "time limit of a turn (default: 7200)", positiveNumber)
    .option("--check-timeout-sec <n>", "time limit of setup and of each check (default: 1800)", positiveNumber)
    .option("--max-runtime-sec <n>", "in the foreground, stop with exit code 100 after this long", positiveInteger)
    .optionsGroup("Sharing:")
    .option("--push", "push the run's branches to the remote")
    .option("--pr", "open a draft pull request for the result")
    .option("--slack-channel <id>", "mirror the run in a thread of this channel")
    .option("--dispatcher-name <name>", "whose bot Slack says this is")
    .optionsGroup("Options:");
}
