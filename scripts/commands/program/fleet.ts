// The commands for runs whose branches are on a remote.
import type { Command } from "commander";
import type { CrawlFlags, KillTreeFlags } from "../crawl.ts";
import { examples, OPTIONAL_RUN_ARGUMENT, positiveInteger } from "./parts.ts";

export function defineFleetCommands(program: Command): void {
  program
    .command("pull")
    .description("fetch a run's branches into this clone, and say what they hold and how to merge the result")
    .argument("[run]", OPTIONAL_RUN_ARGUMENT)
    .option("--repo <path>", "the repository (default: the one you are in)")
    .option("--json", "print JSON")
    .addHelpText("after", examples("pull", "pull add-csv-export --json"))
    .action(async (run: string | undefined, flags: object) => (await import("../pull.ts")).pull(run, flags));

  const overBranches = (name: string, description: string) =>
    program
      .command(name)
      .description(description)
      .argument("<repo>", "the path of any clone")
      .argument("<branch>", "the branch that holds the run's state; a run of ours is found whichever you give")
      .argument("<slug>", "the run's name")
      .option("--no-fetch", "use the branches as they were last fetched")
      .option("--json", "print JSON");

  overBranches("crawl", "show a run's tree of agents from its pushed branches")
    .addHelpText("after", examples("crawl . orch/add-csv-export/_state add-csv-export"))
    .action(async (repo: string, branch: string, slug: string, flags: CrawlFlags) =>
      (await import("../crawl.ts")).crawl(repo, branch, slug, flags),
    );

  overBranches("kill-tree", "cancel the cloud agents of a run, found from its pushed branches")
    .option("-y, --yes", "do it; without this, only list what would stop")
    .option("--agent-id <id>", "only this agent and those below it")
    .addHelpText("after", examples("kill-tree . orch/add-csv-export/_state add-csv-export -y"))
    .action(async (repo: string, branch: string, slug: string, flags: KillTreeFlags) =>
      (await import("../crawl.ts")).killTree(repo, branch, slug, flags),
    );

  program
    .command("host", { hidden: true })
    .description("keep a hosted run's engine going in this machine; the agent that --host cloud starts runs this")
    .argument("<slug>", "the run's name")
    .requiredOption("--ticket <id>", "what the state branch knows this host by")
    .option("--max-runtime-sec <n>", "exit with code 100 after this long; the engine goes on", positiveInteger, 540)
    .addHelpText("after", examples("host add-csv-export --ticket <id>"))
    .action(async (slug: string, flags: { ticket: string; maxRuntimeSec: number }) =>
      (await import("../host.ts")).host(slug, flags),
    );
}
