import { Option, type Command } from "commander";
import { collect, commandsIn, examples, RUN_ARGUMENT, RUN_TO_CHANGE, settingOption, trustOption } from "./parts.ts";

const withCallerFlags = (command: Command): Command =>
  command
    .option(
      "--workspace <run>",
      `${RUN_ARGUMENT} (default: an agent's own run, else the only one that has not finished)`,
    )
    .option("--sender <name>", "who is speaking (default: an agent's task, else your name in git)")
    .option("--agent-id <id>", "the cloud agent that is speaking");

export function defineSteeringCommands(program: Command): void {
  const command = commandsIn(program, () => import("../steering.ts"));

  command("steer", "change your mind during a run, or answer its question", [
    'steer "Use semicolons, not commas" --wait',
    'steer add-csv-export "Reuse the helper in lib/csv.ts" --task export-api',
  ])
    .usage("[options] [run] <text>")
    .argument("[run]", RUN_TO_CHANGE)
    .argument("[text]", "what to tell it; - reads it from stdin")
    .option("--task <id>", "a worker, verifier or subplanner (default: the root planner)")
    .option("--wait", "wait for its answer, and print it");

  command("spawn", "add a task to the root plan", [
    'spawn add-csv-export --name docs --goal "Document the export" --paths-allowed docs',
  ])
    .argument("[run]", RUN_TO_CHANGE)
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
    .option("--wait", "wait until it ends, and print its handoff");

  command("respawn <run>", "run a task that ended unaccepted again, with a new agent, on from its branch", [
    "respawn add-csv-export export-api --cascade",
  ])
    .argument("<task>", "a task's id")
    .option("--cascade", "also bring back its pruned dependents")
    .addOption(new Option("--source <source>").choices(["local-cli", "self-planner", "script-auto-retry"]).hideHelp());

  command("cancel <run>", "stop one task; its work stays on its branch, and does not land", [
    "cancel add-csv-export export-api",
  ])
    .argument("<task>", "a task's id")
    .addOption(trustOption());

  command("kill", "stop a task with its subtree and its dependents, or the whole run", [
    "kill add-csv-export -y",
    "kill add-csv-export export-api -y",
  ])
    .argument("[run]", RUN_TO_CHANGE)
    .argument("[task]", "a task's id (default: the whole run)")
    .option("--no-cascade", "leave its dependents pending")
    .option("-y, --yes", "do it; without this, only list what would stop")
    .addOption(trustOption());

  command("clean", "remove the workspaces and clones of finished runs", [
    "clean --dry-run",
    "clean add-csv-export --branches",
  ])
    .argument("[run]", `${RUN_ARGUMENT} (default: every finished run)`)
    .option(
      "--branches",
      "also delete their merged branches, here and on the remote; there, only those of your own runs",
    )
    .option("--force", "also delete unmerged work: with --branches its branches, and any clone that was kept for it")
    .option("--dry-run", "only say what would go")
    .option("--json", "print JSON");

  const setUp = commandsIn(program, () => import("../setting-up.ts"));

  setUp("init", "write an orchestrate.json with the setup and checks that this repository seems to use", ["init"])
    .option("--repo <path>", "the repository (default: the one you are in)")
    .option("--force", "replace the setup and checks of an existing one");

  setUp(
    "doctor",
    "check git, Node, the checks, the agent or key, the remote, GitHub and Slack, and say how to mend each",
    ["doctor", "doctor --run", "doctor --agent codex"],
  )
    .option("--repo <path>", "the repository (default: the one you are in)")
    .option("--run", "instead run setup and each check in a new clone, as a run would; it needs no agent")
    .option("--ref <ref>", "the base (default: HEAD)")
    .addOption(settingOption("setup", "the setup to check"))
    .addOption(settingOption("requiredChecks", "one more check to check"))
    .addOption(settingOption("limits.checkTimeoutSec"))
    .addOption(settingOption("backend", "the backend to check"))
    .addOption(settingOption("agent", "the agent to check"))
    .addOption(settingOption("fallbackAgents", "a fallback agent to check"))
    .addOption(settingOption("verifierAgent", "the verifiers' agent to check"))
    .addOption(settingOption("agentCommand", "check the rest for this agent; it is not run"))
    .addOption(settingOption("sandbox", "check the rest for a run with no sandbox"))
    .addOption(settingOption("temporal.address", "the Temporal server to check"))
    .addOption(settingOption("pr", "fail, and not just warn, if no pull request could be opened"))
    .addOption(settingOption("slack.channel", "the channel to check"))
    .addOption(trustOption())
    .option("--json", "print JSON");

  const comment = command("comment", "post a comment or a file in the run's Slack thread", [
    'comment --criticality required "The migration needs a maintenance window"',
    'comment --task export-ui --file shot.png --comment "The new dialog"',
  ]);
  withCallerFlags(comment)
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
    .option("--json", "print JSON");

  const andon = program
    .command("andon")
    .description("pause new turns in the whole tree, or let them start again")
    .addHelpText("after", examples('andon raise --reason "The staging database is down"', "andon clear"));

  const cord = commandsIn(andon, () => import("../steering.ts"));
  const raise = cord("raise", "pause new turns; those in progress finish", [
    'andon raise --workspace add-csv-export --reason "The spec is wrong"',
  ]);
  withCallerFlags(raise).requiredOption("--reason <text>", "what a person should look at");

  const clear = cord("clear", "lift every cord; agents may not", [
    'andon clear --workspace add-csv-export --note "The spec is mended"',
  ]);
  withCallerFlags(clear).option("--note <text>", "what was done about it");
}
