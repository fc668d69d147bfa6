// Checks all that a run would need here, and says how to mend each.
import { randomUUID } from "node:crypto";
import { join } from "node:path";
import { findProgram } from "../backends/local/installed-agents.ts";
import { capabilitiesOf } from "../backends/registry.ts";
import { sandboxFor } from "../clones/sandbox.ts";
import { remoteGit } from "../git/remote.ts";
import { requireGitVersion, type Repository } from "../git/repository.ts";
import { linesOf } from "../model/checks.ts";
import type { Settings } from "../model/settings.ts";
import { diagnoseSlack, type Diagnosis } from "../slack/diagnose.ts";
import { keysFor, maskFor } from "../store/settings.ts";
import { runsFolder, Workspace } from "../store/workspace.ts";
import { errorMessage } from "../util/errors.ts";
import type { Env } from "../util/secrets.ts";
import { chooseBase } from "./base.ts";
import { checkoutOf, type Caller } from "./caller.ts";
import { prepareEnvironment } from "./environment.ts";
import type { LaunchOptions } from "./lifecycle.ts";
import { repositoryFrom } from "./locate.ts";
import { resolveSettings } from "./settings.ts";

type Diagnosed = Diagnosis & { subject: string };

export async function diagnose(caller: Caller, options: LaunchOptions): Promise<Diagnosed[]> {
  const found: Diagnosed[] = [diagnoseNode(), diagnoseShell(caller.env)];
  /** An error's last line is its next step, unless the caller knows a better one. */
  async function examine<T>(subject: string, look: () => Promise<[string, T]>, cure?: string): Promise<T | undefined> {
    try {
      const [text, value] = await look();
      found.push({ subject, ok: true, text });
      return value;
    } catch (error) {
      const lines = errorMessage(error).trim().split("\n");
      const next = cure ?? (lines.length > 1 ? lines.pop() : undefined);
      found.push({ subject, ok: false, text: lines.join(" "), ...(next && { cure: next }) });
      return undefined;
    }
  }

  const repository = await examine("git", async () => {
    const opened = await repositoryFrom(caller, options.repo);
    const version = await requireGitVersion(opened);
    await chooseBase(opened, { ref: undefined });
    return [`${version}, in ${opened.root}`, opened];
  });
  const settings =
    repository &&
    (await examine("settings", async () => {
      const { settings, notice } = await resolveSettings(caller, repository, options.settings);
      const checks =
        settings.checks.length > 0
          ? `checks: ${linesOf(settings.checks).join("; ")}`
          : "no checks yet (`orchestrate init` looks for them)";
      return [`${notice}; ${checks}`, settings];
    }));
  if (repository && settings) {
    await examine("sandbox", async () => {
      const wish = { folder: repository.root, workspace: null, isOptional: false };
      const { mechanism, description } = await sandboxFor(repository, settings, wish);
      return [mechanism ? `${description} A trial write and a trial read were refused.` : description, null];
    });
    await examine(capabilitiesOf(settings).sharesMachine ? "agent" : settings.backend, async () => [
      await tryBackend(repository, settings),
      null,
    ]);
    await examine(
      "remote",
      async () => [await tryRemote(repository), null],
      "Check the network and your git credentials with `git fetch`. Local runs need the remote only for --push.",
    );
    const slack = await diagnoseSlack(keysFor(repository), settings.slack.channel);
    found.push(...slack.map((one) => ({ subject: "slack", ...one })));
  }

  const mask = maskFor(repository ?? checkoutOf(caller), settings ?? null);
  return found.map((one) => ({ ...one, text: mask(one.text) }));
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
async function tryBackend(repository: Repository, settings: Settings): Promise<string> {
  const { base } = await chooseBase(repository, { ref: undefined });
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
    .join("\n      ")
    .replace(/^agent: /, "");
}

async function tryRemote({ git, remote }: Repository): Promise<string> {
  if (!remote) return "none. Local runs need none; cloud runs and --push need `git remote add origin <url>`.";
  await remoteGit(git).listRemote([remote.name, "HEAD"]);
  return `${remote.name} answers`;
}
