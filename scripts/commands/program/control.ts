import { Option, type Command } from "commander";
import type { CleanFlags } from "../clean.ts";
import type { SpawnFlags } from "../spawn.ts";
import { collect, examples, OPTIONAL_RUN_ARGUMENT, RUN_ARGUMENT } from "./parts.ts";

export function defineControlCommands(program: Command): void {
  const control = () => import("../control.ts");

  program
    .command("steer")
    .description("wake a planner with your words, or answer its question")
    .argument("<run>", RUN_ARGUMENT)
    .argument("<text>", "what to tell it; - reads it from stdin")
    .option("--task <id>", "a subplanner (default: the root planner)")
    .addHelpText("after", examples('steer add-csv-export "Use semicolons, not commas"'))
    .action(async (run: string, text: string, flags: { task?: string }) => (await control()).steer(run, text, flags));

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
    .action(async (run: string | undefined, flags: SpawnFlags) => (await import("../spawn.ts")).spawn(run, flags));

  program
    .command("respawn")
    .description("run a task that ended unaccepted again, with a new agent, on from its branch")
    .argument("<run>", RUN_ARGUMENT)
    .argument("<task>", "a task's id")
    .option("--cascade", "also bring back its pruned dependents")
    .addOption(new Option("--source <source>").choices(["local-cli", "self-planner", "script-auto-retry"]).hideHelp())
    .addHelpText("after", examples("respawn add-csv-export export-api --cascade"))
    .action(async (run: string, task: string, flags: { cascade?: boolean }) =>
      (await control()).respawn(run, task, flags),
    );

  program
    .command("cancel")
    .description("stop one task; its work stays on its branch, and does not land")
    .argument("<run>", RUN_ARGUMENT)
    .argument("<task>", "a task's id")
    .addHelpText("after", examples("cancel add-csv-export export-api"))
    .action(async (run: string, task: string) => (await control()).cancel(run, task));

  program
    .command("kill")
    .description("stop a task with its subtree and its dependents, or the whole run")
    .argument("[run]", OPTIONAL_RUN_ARGUMENT)
    .argument("[task]", "a task's id (default: the whole run)")
    .option("--no-cascade", "leave its dependents pending")
    .option("-y, --yes", "do it; without this, only list what would stop")
    .addHelpText("after", examples("kill add-csv-export -y", "kill add-csv-export export-api -y"))
    .action(async (run: string | undefined, task: string | undefined, flags: { cascade: boolean; yes?: boolean }) =>
      (await control()).kill(run, task, flags),
    );

  program
    .command("clean")
    .description("remove the workspaces and clones of finished runs")
    .argument("[run]", `${RUN_ARGUMENT} (default: every finished run)`)
    .option("--branches", "also delete their branches, where the work is merged")
    .option("--force", "also delete unmerged work: with --branches its branches, and any clone that was kept for it")
    .option("--dry-run", "only say what would go")
    .option("--json", "print JSON")
    .addHelpText("after", examples("clean --dry-run", "clean add-csv-export --branches"))
    .action(async (run: string | undefined, flags: CleanFlags) => (await import("../clean.ts")).clean(run, flags));

  program
    .command("init")
    .description("write an orchestrate.json with the setup and checks that this repository seems to use")
    .option("--repo <path>", "the repository (default: the one you are in)")
    .option("--force", "replace the setup and checks of an existing one")
    .addHelpText("after", examples("init"))
    .action(async (flags: { force?: boolean; repo?: string }) => (await import("../init.ts")).init(flags));

  program
    .command("doctor")
    .description("check git, Node, the agent or key, the remote and Slack, and say how to mend each")
    .option("--repo <path>", "the repository (default: the one you are in)")
    .addOption(new Option("--backend <name>", "the backend to check").choices(["local", "cursor", "temporal"]))
    .option("--agent <name>", "the agent to check")
    .addOption(new Option("--agent-command <line>", "check the rest for this agent; it is not run").conflicts("agent"))
    .option("--temporal <address>", "the Temporal server to check")
    .option("--slack-channel <id>", "the channel to check")
    .option("--json", "print JSON")
    .addHelpText("after", examples("doctor", "doctor --agent codex"))
    .action(async (flags: object) => (await import("../doctor.ts")).doctor(flags));
}
