import { Option, type Command } from "commander";
import { collect, examples, lazily, OPTIONAL_RUN_ARGUMENT, RUN_ARGUMENT, settingOption } from "./parts.ts";

const actions = () => import("../steering.ts");

const withCallerFlags = (command: Command, defaultSender: string): Command =>
  command
    .option("--workspace <run>", `${RUN_ARGUMENT} (default: an agent's own run, else the latest)`)
    .option("--sender <name>", `who is speaking (default: an agent's task, else ${defaultSender})`)
    .option("--agent-id <id>", "the cloud agent that is speaking");

export function defineSteeringCommands(program: Command): void {
  program
    .command("steer")
    .description("wake a planner with your words, or answer its question")
    .argument("<run>", RUN_ARGUMENT)
    .argument("<text>", "what to tell it; - reads it from stdin")
    .option("--task <id>", "a subplanner (default: the root planner)")
    .addHelpText("after", examples('steer add-csv-export "Use semicolons, not commas"'))
    .action(lazily(actions, "steer"));

  program
    .command("spawn")
    .description("add a task to the root plan")
    .argument("[run]", OPTIONAL_RUN_ARGUMENT)
    .addOption(
      new Option("--file <task.json>", "the task, as it would stand in a plan").conflicts(["name", "type", "goal"]),
    )
    .option("--name <name>", "the task's name")
    .addOption(new Option("--type <type>", "its type (default: worker)").choices(["worker", "subplanner"]))
    .option("--goal <text>", "its assignment")
    .option("--paths-allowed <path>", "a path that it may change (repeatable)", collect)
    .option("--paths-forbidden <path>", "a path that it must not change (repeatable)", collect)
    .option("--acceptance <text>", "something that must be true when it is done (repeatable)", collect)
    .option("--check <line>", "a shell line that must pass on its commit (repeatable)", collect)
    .option("--depends-on <task>", "a task that must be accepted first (repeatable)", collect)
    .option("--starting-ref <ref>", "a task or git ref to start from")
    .option("--model <id>", "its model")
    .option("--wait", "wait until it ends, and print its handoff")
    .addHelpText(
      "after",
      examples('spawn add-csv-export --name docs --goal "Document the export" --paths-allowed docs'),
    )
    .action(lazily(actions, "spawn"));

  program
    .command("respawn")
    .description("run a task that ended unaccepted again, with a new agent, on from its branch")
    .argument("<run>", RUN_ARGUMENT)
    .argument("<task>", "a task's id")
    .option("--cascade", "also bring back its pruned dependents")
    .addOption(new Option("--source <source>").choices(["local-cli", "self-planner", "script-auto-retry"]).hideHelp())
    .addHelpText("after", examples("respawn add-csv-export export-api --cascade"))
    .action(lazily(actions, "respawn"));

  program
    .command("cancel")
    .description("stop one task; its work stays on its branch, and does not land")
    .argument("<run>", RUN_ARGUMENT)
    .argument("<task>", "a task's id")
    .addHelpText("after", examples("cancel add-csv-export export-api"))
    .action(lazily(actions, "cancel"));

  program
    .command("kill")
    .description("stop a task with its subtree and its dependents, or the whole run")
    .argument("[run]", OPTIONAL_RUN_ARGUMENT)
    .argument("[task]", "a task's id (default: the whole run)")
    .option("--no-cascade", "leave its dependents pending")
    .option("-y, --yes", "do it; without this, only list what would stop")
    .addHelpText("after", examples("kill add-csv-export -y", "kill add-csv-export export-api -y"))
    .action(lazily(actions, "kill"));

  program
    .command("clean")
    .description("remove the workspaces and clones of finished runs")
    .argument("[run]", `${RUN_ARGUMENT} (default: every finished run)`)
    .option("--branches", "also delete their branches, where the work is merged")
    .option("--force", "also delete unmerged work: with --branches its branches, and any clone that was kept for it")
    .option("--dry-run", "only say what would go")
    .option("--json", "print JSON")
    .addHelpText("after", examples("clean --dry-run", "clean add-csv-export --branches"))
    .action(lazily(actions, "clean"));

  program
    .command("init")
    .description("write an orchestrate.json with the setup and checks that this repository seems to use")
    .option("--repo <path>", "the repository (default: the one you are in)")
    .option("--force", "replace the setup and checks of an existing one")
    .addHelpText("after", examples("init"))
    .action(lazily(actions, "init"));

  program
    .command("doctor")
    .description("check git, Node, the agent or key, the remote and Slack, and say how to mend each")
    .option("--repo <path>", "the repository (default: the one you are in)")
    .addOption(settingOption("backend", "the backend to check"))
    .addOption(settingOption("agent", "the agent to check"))
    .addOption(settingOption("agentCommand", "check the rest for this agent; it is not run"))
    .addOption(settingOption("temporal.address", "the Temporal server to check"))
    .addOption(settingOption("slack.channel", "the channel to check"))
    .option("--json", "print JSON")
    .addHelpText("after", examples("doctor", "doctor --agent codex"))
    .action(lazily(actions, "doctor"));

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
    .action(lazily(actions, "comment"));

  const andon = program
    .command("andon")
    .description("pause new turns in the whole tree, or let them start again")
    .addHelpText("after", examples('andon raise --reason "The staging database is down"', "andon clear"));

  withCallerFlags(andon.command("raise"), "$USER")
    .description("pause new turns; those in progress finish")
    .requiredOption("--reason <text>", "what a person should look at")
    .addHelpText("after", examples('andon raise --workspace add-csv-export --reason "The spec is wrong"'))
    .action(lazily(actions, "andonRaise"));

  withCallerFlags(andon.command("clear"), "$USER")
    .description("lift every cord; agents may not")
    .option("--note <text>", "what was done about it")
    .addHelpText("after", examples('andon clear --workspace add-csv-export --note "The spec is mended"'))
    .action(lazily(actions, "andonClear"));
}
