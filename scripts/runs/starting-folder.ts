// A goal such as "add a footer to this app" means the folder in which it was given, though a run has the whole repository.
import { existsSync, realpathSync } from "node:fs";
import { relative } from "node:path";
import type { Repository } from "../git/repository.ts";
import { configFile } from "../store/settings.ts";
import { oneLine } from "../util/text.ts";

/** What every agent and the user are told. Null at the top, and in a place that is no part of the project. */
export async function startingFolder(
  path: string,
  { root, git }: Repository,
  base: string,
): Promise<{ context: string; notice: string } | null> {
  const folder = existsSync(path) ? relative(realpathSync(root), realpathSync(path)) : "";
  if (/^(|\.\.|\.git|\.orchestrate)(\/|$)/.test(folder)) return null;
  const isInBase = (await git.list(["--literal-pathspecs", "ls-tree", "-z", base, "--", folder])).length > 0;
  const configs = folder.split("/").map((_name, index, names) => configFile(names.slice(0, index + 1).join("/")));
  const unread = configs.filter((file) => existsSync(`${root}/${file}`));
  const context = [
    `The user gave the goal in the folder ${JSON.stringify(folder)} of this repository.`,
    'Unless it says otherwise, words such as "this app" or "here", and relative paths in it, refer to that folder.',
    ...(isInBase ? [] : ["The commit that the run starts from has no such folder."]),
    "Agents, `setup` and checks start at the repository's top, and a plan's paths are from there.",
  ];
  const notice = [
    `folder: ${folder}, as the agents are told.`,
    ...(isInBase ? [] : ["The base has no such folder; commit it, or give --include-changes."]),
    "orchestrate.json is taken from the repository's top, and setup and checks run there.",
    ...unread.map((file) => `${file} is not read.`),
  ];
  return { context: context.join(" "), notice: oneLine(notice.join(" "), 2000) };
}

/** A run's context without what `startingFolder` put first in it, which holds for that run's goal alone. */
export function splitFolder(context: string): { folder: string | null; context: string } {
  const [sentences = "", folder = null] =
    /^The user gave the goal in the folder (".*") of this repository\..*\n*/.exec(context) ?? [];
  return { folder, context: context.slice(sentences.length) };
}
