// Checks all that a run would need here, and says how to mend each.
import { randomUUID } from "node:crypto";
import { join } from "node:path";
import { findProgram, installedAgents } from "../backends/local/installed-agents.ts";
import { capabilitiesOf } from "../backends/registry.ts";
import { sandboxFor } from "../clones/sandbox.ts";
import { isAddress } from "../git/address.ts";
import { personOf } from "../git/person.ts";
import { remoteGit } from "../git/remote.ts";
import { requireGitVersion, type Repository } from "../git/repository.ts";
import { diagnoseGitHub } from "../github/diagnose.ts";
import { userChecksOf } from "../model/run-rules.ts";
import type { State } from "../model/schemas/state.ts";
import type { Settings } from "../model/settings.ts";
import { diagnoseSlack } from "../slack/diagnose.ts";
import { keysFor, maskFor } from "../store/settings.ts";
import { runsFolder, Workspace } from "../store/workspace.ts";
import { errorMessage, EXIT, UserError } from "../util/errors.ts";
import type { Env } from "../util/secrets.ts";
import { chooseBase } from "./base.ts";
import { checkoutOf, type Caller } from "./caller.ts";
import { dryRun, type Diagnosed } from "./dry-run.ts";
import { prepareEnvironment } from "./environment.ts";
import { withGuesses } from "./guesses.ts";
import type { LaunchOptions } from "./lifecycle.ts";
import { repositoryFrom } from "./locate.ts";
import { requireAgentFiles, requirePrograms, type ProgramFacts } from "./programs.ts";
import { resolveSettings } from "./settings.ts";

export interface DoctorOptions extends LaunchOptions {
  /** Try `setup` and the checks in a clone, in place of looking at the agent, the remote and Slack. */
  run?: boolean;
  /** The base. By default, HEAD. */
  ref?: string;
}

export async function diagnose(caller: Caller, options: DoctorOptions): Promise<Diagnosed[]> {
  const found: Diagnosed[] = [diagnoseNode(), diagnoseShell(caller.env)];
  /** An error's last line is its next step, unless the caller knows a better one. */
  async function examine<T>(subject: string, look: () => Promise<[string, T]>, cure?: string): Promise<T | undefined> {
    try {
      const [text, value] = await look();
      found.push({ subject, ok: true, text });
      return value;
    } catch (error) {
      found.push(faultOf(subject, error, cure));
      return undefined;
    }
  }

  const { repository, base } =
    (await examine("git", async () => {
      const repository = await repositoryFrom(caller, options.repo);
      const version = await requireGitVersion(repository);
      const { base, notices } = await chooseBase(repository, { ref: options.ref });
      return [[`${version}, in ${repository.root}`, ...(options.run ? notices : [])].join("\n"), { repository, base }];
    })) ?? {};
  const settings =
    repository &&
    base &&
    (await examine("settings", async () => {
      const given = await resolveSettings(caller, repository, options.settings);
      const { settings, notices } = await withGuesses(caller, repository, given.settings, base);
      const lack = userChecksOf(settings).length > 0 ? "" : "; no checks, so results will be unchecked";
      return [[given.notice + lack, ...notices].join("\n"), settings];
    }));
  if (repository && base && settings) {
    const sandbox = await examine("sandbox", async () => {
      const wish = { folder: repository.root, workspace: null, isOptional: false };
      const sandbox = await sandboxFor(repository, settings, wish);
      const trial = sandbox.mechanism ? " A trial write and a trial read were refused." : "";
      return [sandbox.description + trial, sandbox];
    });
    if (options.run) {
      if (found.every(({ ok }) => ok)) found.push(...(await tryInClone(caller, repository, settings, base)));
      // The checks can be tried before there is an agent, but a run cannot start so.
      if (
        capabilitiesOf(settings).sharesMachine &&
        !settings.agentCommand &&
        !settings.agent &&
        installedAgents(repository.env).length === 0
      )
        found.push({
          subject: "agent",
          ok: true,
          isWarning: true,
          text: "none is installed",
          cure: "`orchestrate doctor` says how to get one.",
        });
    } else {
      const facts = { repository, settings, commit: base.commit, sandbox };
      found.push(...(await diagnoseLines(facts)));
      const { sharesMachine } = capabilitiesOf(settings);
      await examine(sharesMachine ? "agent" : settings.backend, async () => {
        const text = await tryBackend(repository, settings, base);
        if (sharesMachine) await requireAgentFiles(facts);
        return [text, null];
      });
      await examine(
        "remote",
        async () => [await tryRemote(repository), null],
        "Check the network and your git credentials with `git fetch`. Local runs need the remote only for --push.",
      );
      found.push(...(await diagnosePullRequests(repository, settings)));
      const slack = await diagnoseSlack(keysFor(repository), settings.slack, personOf(repository).email);
      found.push(...slack.map((one) => ({ subject: "slack", ...one })));
    }
  }

  const mask = maskFor(repository ?? checkoutOf(caller), settings ?? null);
  return found.map((one) => ({ ...one, text: mask(one.text), ...(one.cure && { cure: mask(one.cure) }) }));
}

function faultOf(subject: string, error: unknown, cure?: string): Diagnosed {
  const lines = errorMessage(error).trim().split("\n");
  const next = cure ?? (lines.length > 1 ? lines.pop() : undefined);
  return { subject, ok: false, text: lines.join(" "), ...(next && { cure: next }) };
}

async function tryInClone(...given: Parameters<typeof dryRun>): Promise<Diagnosed[]> {
  try {
    return await dryRun(...given);
  } catch (error) {
    if (!given[0].signal?.aborted) return [faultOf("clone", error)];
    throw new UserError("Interrupted.", "The clone has been removed.", EXIT.interrupted);
  }
}

async function diagnoseLines(facts: ProgramFacts): Promise<Diagnosed[]> {
  const { settings } = facts;
  const lines = [
    ...(settings.setup?.trim() ? [{ subject: "setup", line: settings.setup }] : []),
    ...userChecksOf(settings).map((line) => ({ subject: "check", line })),
  ];
  const diagnosed = lines.map(async ({ subject, line }, index): Promise<Diagnosed> => {
    try {
      const doubtful = await requirePrograms(line, index > 0, facts);
      const unknown = doubtful.length > 0 ? `, and a clone may lack ${doubtful.join(", ")}` : "";
      return {
        subject,
        ok: true,
        isUntried: true,
        text: `\`${line}\` was not run${unknown}; \`doctor --run\` tries it`,
      };
    } catch (error) {
      return faultOf(subject, error);
    }
  });
  return Promise.all(diagnosed);
}

function diagnoseNode(): Diagnosed {
  const [major = 0, minor = 0] = process.versions.node.split(".").map(Number);
  const ok = major > 22 || (major === 22 && minor >= 13) || (major === 20 && minor >= 19);
  return { subject: "node", ok, text: process.version, ...(!ok && { cure: "Install Node 20.19, 22.13 or later." }) };
}

function diagnoseShell(env: Env): Diagnosed {
  const path = findProgram("bash", env);
  return {
    subject: "bash",
    ok: !!path,
    text: path ?? "not on PATH",
    ...(!path && { cure: "Install bash, which runs setup and checks." }),
  };
}

/** The same preflight as a run's, for a run that never starts. */
async function tryBackend(repository: Repository, settings: Settings, base: State["base"]): Promise<string> {
  const run = { id: randomUUID(), rootSlug: "doctor", base, plan: { goal: "doctor", tasks: [] } };
  const environment = await prepareEnvironment({
    repository,
    workspace: new Workspace(join(runsFolder(repository.root), "doctor")),
    // It has a line of its own.
    settings: { ...settings, sandbox: false },
    run,
  });
  await environment.backend.close();
  return environment.notices
    .filter((notice) => !/^(Slack|sandbox:)/.test(notice))
    .join("\n")
    .replace(/^agent: /gm, "");
}

async function tryRemote({ git, remote }: Repository): Promise<string> {
  if (!remote) return "none. Local runs need none; cloud runs and --push need `git remote add origin <url>`.";
  await remoteGit(git).listRemote([remote.name, "HEAD"]);
  if (!isAddress(remote.address)) return `${remote.name} answers`;
  return `${remote.name} answers, and is ${remote.address} to others. If not, set \`git config orchestrate.repoUrl\`.`;
}

/** Only a warning, unless a pull request is asked for. */
async function diagnosePullRequests(repository: Repository, { pr }: Settings): Promise<Diagnosed[]> {
  const found = await diagnoseGitHub(repository.remote, keysFor(repository));
  if (found) return [{ subject: "github", ...found, ...(!found.ok && !pr && { ok: true, isWarning: true }) }];
  const cure = "For GitHub Enterprise, set GITHUB_API_URL.";
  return pr ? [{ subject: "github", ok: false, text: "--pr needs a remote that is on GitHub", cure }] : [];
}
