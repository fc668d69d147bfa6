import { Option, type Command } from "commander";
import { SETTINGS } from "../../model/settings.ts";
import { collect, commandsIn, positiveInteger, RUN_TO_CHANGE, settingOption, trustOption } from "./parts.ts";

/** The flags that `kickoff`, `run`, `resume` and `ship` share. */
function withRunFlags(command: Command, except: string[] = []): Command {
  command
    .option("--repo <path>", "the repository (default: the one you are in); for cloud runs also a URL")
    .addOption(trustOption())
    .option("--json", "print the outcome as JSON");
  for (const [key, { group, negation }] of SETTINGS) {
    if (!group || except.includes(key)) continue;
    const option = settingOption(key).helpGroup(`${group}:`);
    command.addOption(option);
    if (negation) command.addOption(new Option(`--no-${option.name()}`, negation).helpGroup(`${group}:`));
  }
  return command
    .optionsGroup("Limits:")
    .option("--max-runtime-sec <n>", "in the foreground, stop with exit code 100 after this long", positiveInteger)
    .optionsGroup("Options:");
}

const roundsOption = () => settingOption("limits.maxRounds").helpGroup("Limits:");

const withFollowFlags = (command: Command, implied: Record<string, boolean>) =>
  command.addOption(settingOption("follow").implies(implied).helpGroup("Sharing:")).addOption(roundsOption());

const reloadOption = () =>
  new Option("--reload-config", "take orchestrate.json as it is now; the flags that the run was given still win");

export function defineRunningCommands(program: Command): void {
  const command = commandsIn(program, () => import("../running.ts"));

  const kickoff = command(
    "kickoff",
    "start a run: a planner splits the goal, agents do the tasks, and what is proven is merged",
    [
      'kickoff "Add CSV export to invoices" --check "npm test" --wait',
      'kickoff "Fix the typo in the help" --solo',
      'kickoff "Review my changes" --include-changes --agent claude',
      'kickoff "Now add Excel too" --from add-csv-export-to-invoices',
    ],
  )
    .argument("<goal>", "what you want done; - reads it from stdin")
    .option("--wait", "run in the foreground (implied when CI is set)")
    .option("--name <slug>", "the run's name (default: from the goal)")
    .option("--ref <ref>", "the base to start from (default: HEAD)")
    .option("--include-changes", "start with your staged, unstaged and untracked files too")
    .option("--context <file>", "add a file to the notes that every agent gets (repeatable)", collect)
    .option("--review", "pause on the first plan, so that you can read or edit it")
    .addOption(new Option("--solo", "for a small goal: no planner, one worker, the same gates").conflicts("review"))
    .option("--from <run>", "follow up a finished run")
    .option("--force", "start a new run even if one with this goal is live")
    .addOption(settingOption("host", "cloud: a cloud agent runs the engine, so that this machine can be switched off"));
  withFollowFlags(withRunFlags(kickoff), { ship: true, pr: true });

  command("wait [run]", "wait until a run stops, print what is new and its answer, and exit with its code", [
    "wait",
    "wait add-csv-export --max-runtime-sec 540",
  ])
    .option("--max-runtime-sec <n>", "give up with exit code 100 after this long; the run goes on", positiveInteger)
    .option("--json", "print the outcome as JSON");

  const run = command("run <run>", "run a plan.json that you wrote, in the foreground", [
    "run .orchestrate/my-plan --agent codex",
    'run my-plan --check "make test"',
  ])
    .option("--ref <ref>", "the base, on the first run (default: the plan's baseBranch, else HEAD)")
    .addOption(reloadOption())
    .option("--exit-on-all-done", "with cloud agents, finish all that can move before reporting a failure")
    .addOption(
      new Option("--root", "accepted for users of Cursor's plugin; every plan that you run is a root").hideHelp(),
    );
  withRunFlags(run);

  const resume = command("resume", "carry on a stopped run, also in another clone, with new limits if given", [
    "resume",
    "resume add-csv-export --max-cost-usd 40",
    "resume add-csv-export --host cloud",
  ])
    .argument("[run]", RUN_TO_CHANGE)
    .addOption(settingOption("host", "cloud: hand the run to a new cloud host (default: carry it on here)"))
    .addOption(reloadOption())
    .option("--drop-check <line>", "take back a --check that was wrong (repeatable)", collect)
    .option("--background", "return once it is under way, and leave it running")
    .option("--take-over", "take the run from a live engine on another machine");
  withRunFlags(resume);

  const ship = commandsIn(program, () => import("../shipping.ts"))(
    "ship [run]",
    "rebuild a run's work as clean commits on today's base, one for each task",
    ["ship", "ship add-csv-export --squash --pr", "ship add-csv-export --without docs"],
  )
    .option("--squash", "make one commit in all")
    .option(
      "--without <task>",
      'leave out a task and its dependents, also from later ships (repeatable; "" for none)',
      collect,
    )
    .addOption(settingOption("pr", "push the branch, and open a draft pull request from it"))
    .addOption(reloadOption());
  withFollowFlags(withRunFlags(ship, ["pr", "ship"]), { pr: true });

  const follow = commandsIn(program, () => import("../following.ts"))(
    "follow [run]",
    "stay with a run's pull request until it is merged or closed: mend CI, answer reviews, merge the base in",
    ["follow", "follow add-csv-export --max-rounds 10"],
  ).addOption(reloadOption());
  withRunFlags(follow, ["pr", "ship"]).addOption(roundsOption());

  command("demo", "run the real engine on a scratch repository with a scripted agent; needs no key", ["demo"]).argument(
    "[folder]",
    "where to make the repository (default: a new temporary folder)",
  );
}
