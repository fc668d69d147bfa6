import type { Command } from "commander";
import { collect, commandsIn, positiveInteger, settingOption, trustOption } from "./parts.ts";

export function defineRemoteCommands(program: Command): void {
  const command = commandsIn(program, () => import("../remote.ts"));

  command("models", "list the models that your Cursor account can give to cloud agents", [
    "models",
    "models 'gpt-5.5[reasoning=high]' composer-2-fast",
    "models --check",
  ])
    .argument("[names...]", "instead, say what each of these names selects")
    .option("--check", "say what each listed model and each one in orchestrate.json selects; starts no agent")
    .option("--json", "print JSON");

  command("pull [run]", "fetch a run's branches into this clone, and say what they hold and how to merge the result", [
    "pull",
    "pull add-csv-export --json",
  ])
    .option("--repo <path>", "the repository (default: the one you are in)")
    .option("--json", "print JSON");

  const overBranches = (name: string, description: string, flags = "") =>
    command(name, description, [`${name} . orch/add-csv-export/_state add-csv-export${flags}`])
      .argument("<repo>", "the path of any clone")
      .argument("<branch>", "the branch that holds the run's state; a run of ours is found whichever you give")
      .argument("<slug>", "the run's name")
      .option("--no-fetch", "use the branches as they were last fetched")
      .option("--json", "print JSON");

  overBranches("crawl", "show a run's tree of agents from its pushed branches");

  overBranches("kill-tree", "cancel the cloud agents of a run, found from its pushed branches", " -y")
    .option("-y, --yes", "do it; without this, only list what would stop")
    .option("--agent-id <id>", "only this agent and those below it");

  command(
    "host",
    "keep a hosted run's engine going in this machine; the agent that --host cloud starts runs this",
    ["host add-csv-export --ticket <id>"],
    { hidden: true },
  )
    .argument("<slug>", "the run's name")
    .requiredOption("--ticket <id>", "what the state branch knows this host by")
    .option("--max-runtime-sec <n>", "exit with code 100 after this long; the engine goes on", positiveInteger, 25)
    .option("--keep", "be the process in the background that restarts the engine");

  command("runner", "take the turns of runs that use --backend temporal, on this machine", [
    "runner --temporal temporal.example.com:7233 --slots 8 --agent claude",
    "runner --temporal 127.0.0.1:7233 --repo ~/shop --repo git@example.com:acme/api.git",
  ])
    .addOption(settingOption("temporal.address", "the Temporal server, as host:port (default: TEMPORAL_ADDRESS)"))
    .option("--repo <path-or-url>", "a repository to serve (repeatable; default: the one you are in)", collect)
    .addOption(trustOption())
    .option("--slots <n>", "turns at once", positiveInteger, 4)
    .addOption(settingOption("agent"))
    .addOption(settingOption("agentCommand"))
    .addOption(settingOption("sandbox"))
    .addOption(settingOption("temporal.taskQueue"))
    .option("--name <name>", "what engines call this runner (default: host name and process id)");
}
