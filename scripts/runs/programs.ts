// For `doctor`: whether a clone would find the programs that a shell line calls. Nothing is run.
import { existsSync } from "node:fs";
import { isAbsolute, join, posix } from "node:path";
import { needsOfCommand } from "../backends/local/command-driver.ts";
import { findProgram } from "../backends/local/installed-agents.ts";
import type { Repository } from "../git/repository.ts";
import type { Settings } from "../model/settings.ts";
import { isWithin } from "../process/sandbox/rules.ts";
import type { Sandbox } from "../process/sandbox/sandbox.ts";
import { homeFolder } from "../store/state-folder.ts";
import { UserError } from "../util/errors.ts";
import { commandsIn, programsIn } from "./detect/shell-words.ts";

export interface ProgramFacts {
  repository: Repository;
  settings: Settings;
  commit: string;
  sandbox: Sandbox | undefined;
}

/** After one of these, only the shell knows what a name means. */
const CHANGES_NAMES = /\bPATH=|(^|[;&|(]\s*)(\.|source|eval|command -v|which|type) |\(\)\s*\{|\|\|/;
const MAY_BE_ELSEWHERE = /\b(cd|pushd) /;

/**
 * Throws a UserError for a program that a clone would surely lack, and returns those that only a run can show.
 * `mayBeMade` says that `setup` or another check comes before the line.
 */
export async function requirePrograms(line: string, mayBeMade: boolean, facts: ProgramFacts): Promise<string[]> {
  const { repository, settings, commit } = facts;
  const { env, git, root } = repository;
  const doubtful: string[] = [];
  for (const [index, program] of programsIn(line).entries()) {
    const path = withHome(program, facts);
    if (isAbsolute(path) || !path.includes("/")) {
      const found = findProgram(path, env);
      if (found) requireShown(found, line, facts);
      else if (CHANGES_NAMES.test(line)) doubtful.push(program);
      else
        throw new UserError(`\`${line}\` calls ${program}, which is not installed.`, "Install it, or mend that line.");
      continue;
    }
    const file = posix.normalize(path);
    const isCopied = existsSync(join(root, file)) && settings.copy.some((entry) => isWithin(file, entry));
    if (isCopied || (await git.run(["cat-file", "-e", `${commit}:${file}`], { allow: [1, 128] })).code === 0) continue;
    if (mayBeMade || index > 0 || MAY_BE_ELSEWHERE.test(line)) doubtful.push(program);
    else
      throw new UserError(
        `\`${line}\` calls ${program}, which a clone lacks, as it is not committed.`,
        "Commit it, have `setup` make it, or give it by its absolute path.",
      );
  }
  return doubtful;
}

/** Throws a UserError if an agent's program, or a file that it is given, is out of its reach. */
export async function requireAgentFiles(facts: ProgramFacts): Promise<void> {
  const { agentCommand: _main, ...settings } = facts.settings;
  await requireFilesOfAgent(facts);
  for (const agent of [settings.fallbackAgents ?? [], settings.verifierAgent ?? []].flat())
    await requireFilesOfAgent({ ...facts, settings: { ...settings, agent } });
}

async function requireFilesOfAgent(facts: ProgramFacts): Promise<void> {
  const { settings, repository } = facts;
  const { command = "", args = [] } = settings.agents[settings.agent ?? ""] ?? {};
  const line = settings.agentCommand ?? [command, ...args].join(" ");
  const words = settings.agentCommand ? commandsIn(line).flat() : [command, ...args];
  // A built-in agent's own folder is opened for it.
  const home = { home: homeFolder(repository.env), env: repository.env, clone: repository.root };
  const opened = needsOfCommand(line).map((needs) => needs.homeOf(home).folder);
  if (opened.length === 0 && settings.agentCommand) await requirePrograms(line, !!settings.setup, facts);
  for (const path of words.map((word) => withHome(word, facts)))
    if (isAbsolute(path) && existsSync(path) && !opened.some((folder) => isWithin(path, folder)))
      requireShown(path, line, facts);
}

const withHome = (word: string, { repository }: ProgramFacts) =>
  word.replace(/^(~|\$HOME|\$\{HOME\})(?=\/)/, () => homeFolder(repository.env));

function requireShown(path: string, line: string, { sandbox, repository }: ProgramFacts): void {
  if (!sandbox?.hides(path, { command: "bash", args: [line], env: repository.env })) return;
  throw new UserError(
    `The sandbox hides ${path}, which \`${line}\` needs.`,
    `Move it, or put this in orchestrate.json: "sandbox": { "allowRead": [${JSON.stringify(path)}] }`,
  );
}
