// Loads commander and the commands that print a run's state. Each other command imports its own code when it runs.
import { Command, CommanderError } from "commander";
import manifest from "../package.json" with { type: "json" };
import { defineLookingCommands } from "./commands/definitions/looking.ts";
import { errorCode, errorMessage, EXIT, GitError, isDiskFull, UserError } from "./util/errors.ts";
import { printable } from "./util/text.ts";

const FIRST_STEPS = `Start here:
  orchestrate demo                   see a whole run; it needs no key
  orchestrate doctor --run           try your repository's setup and checks
  orchestrate kickoff "<goal>"       start a run
  orchestrate watch                  follow it
  orchestrate steer "<words>"        change your mind
  orchestrate ship                   turn its result into clean commits

Add --help to any command for its flags and examples.`;

const newProgram = () =>
  new Command("orchestrate")
    .description(`${manifest.description}\n\n${FIRST_STEPS}`)
    .version(manifest.version)
    .configureOutput({
      outputError: (text, write) =>
        write(text.includes("too many arguments") ? `${text}Put text that has spaces in quotes.\n` : text),
    })
    .showHelpAfterError("Add --help for the flags and examples.")
    .exitOverride();

/** A command that only looks must be quick, and so does not wait for the others' many flags to be defined. */
async function programFor(name: string | undefined): Promise<Command> {
  const looking = newProgram();
  defineLookingCommands(looking);
  if (looking.commands.some((command) => command.name() === name)) return looking;

  const [running, steering, remote] = await Promise.all([
    import("./commands/definitions/running.ts"),
    import("./commands/definitions/steering.ts"),
    import("./commands/definitions/remote.ts"),
  ]);
  const program = newProgram();
  running.defineRunningCommands(program.commandsGroup("Run:"));
  defineLookingCommands(program.commandsGroup("Look:"));
  steering.defineSteeringCommands(program.commandsGroup("Steer and maintain:"));
  remote.defineRemoteCommands(program.commandsGroup("Remote runs:"));
  return program;
}

// A reader that has gone, as in `| head`, or a closed terminal must not take a run down with it.
for (const stream of [process.stdout, process.stderr]) {
  stream.on("error", (error) => {
    if (errorCode(error) !== "EPIPE" && errorCode(error) !== "EIO" && !isDiskFull(error)) throw error;
  });
}

// A library's exit hook would turn a limit on file size into a silent death, where the write should simply fail.
process.on("SIGXFSZ", () => {});

/** The launcher awaits it, since `require` takes no module that awaits at its top. */
export const finished = programFor(process.argv[2])
  .then((program) => program.parseAsync())
  .catch((error: unknown) => (process.exitCode = report(error)));

function report(error: unknown): number {
  if (error instanceof CommanderError) return error.exitCode === 0 ? EXIT.ok : EXIT.badInput;
  if (error instanceof UserError) {
    console.error(`orchestrate: ${printable(error.message)}`);
    return error.exitCode;
  }
  if (isDiskFull(error)) {
    console.error(
      `orchestrate: the disk is full (${errorMessage(error)}).\nFree some space. \`orchestrate resume\` then carries on a run, with nothing lost.`,
    );
    return EXIT.paused;
  }
  if (error instanceof GitError) {
    console.error(
      `orchestrate: ${printable(error.message)}\nMend that in the repository, and run this again. \`orchestrate resume\` carries on a run that it stopped.`,
    );
    return EXIT.paused;
  }
  if (["EACCES", "EPERM", "EROFS"].includes(String(errorCode(error)))) {
    const next =
      "Give yourself the right to use that path, and run this again. XDG_STATE_HOME moves the clones' folder.";
    console.error(`orchestrate: ${errorMessage(error)}\n${next}`);
    return EXIT.badInput;
  }
  console.error("orchestrate: an unexpected error. A run that it stopped can be carried on with `orchestrate resume`.");
  console.error(error);
  return EXIT.failed;
}
