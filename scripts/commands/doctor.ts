import { randomUUID } from "node:crypto";
import { join } from "node:path";
import which from "which";
import { remoteGit } from "../git/remote.ts";
import { requireGitVersion, type Repository } from "../git/repository.ts";
import type { Settings } from "../model/settings.ts";
import { chooseBase } from "../runs/base.ts";
import { prepareSite } from "../runs/environment.ts";
import { repositoryFrom } from "../runs/locate.ts";
import { keysFor, resolveSettings } from "../runs/settings.ts";
import { diagnoseSlack } from "../slack/diagnose.ts";
import { maskFor } from "../store/settings.ts";
import { checkoutRoot, runsFolder, Workspace } from "../store/workspace.ts";
import { errorMessage, EXIT } from "../util/errors.ts";
import { print, printJson } from "./output.ts";
import type { RunFlags } from "./program/run-flags.ts";

interface Diagnosis {
  subject: string;
  ok: boolean;
  text: string;
  cure?: string;
}

export async function doctor(flags: RunFlags): Promise<void> {
  const findings: Diagnosis[] = [nodeFinding(), shellFinding()];
  /** An error's last line is its next step, unless the caller knows a better one. */
  async function examine<T>(subject: string, look: () => Promise<[string, T]>, cure?: string): Promise<T | undefined> {
    try {
      const [text, value] = await look();
      findings.push({ subject, ok: true, text });
      return value;
    } catch (error) {
      const lines = errorMessage(error).trim().split("\n");
      const next = cure ?? (lines.length > 1 ? lines.pop() : undefined);
      findings.push({ subject, ok: false, text: lines.join(" "), ...(next && { cure: next }) });
      return undefined;
    }
  }

  const repository = await examine("git", async () => {
    const found = await repositoryFrom(flags.repo);
    const version = await requireGitVersion(found);
    await chooseBase(found, { ref: undefined, copy: [] });
    return [`${version}, in ${found.root}`, found];
  });
  const settings =
    repository &&
    (await examine("settings", async () => {
      const { settings, notice } = await resolveSettings(repository, flags, null);
      const checks =
        settings.checks.length > 0
          ? `checks: ${settings.checks.join("; ")}`
          : "no checks yet (`orchestrate init` looks for them)";
      return [`${notice}; ${checks}`, settings];
    }));
  if (repository && settings) {
    await examine(settings.backend === "local" ? "agent" : settings.backend, async () => [
      await tryBackend(repository, settings),
      null,
    ]);
    await examine(
      "remote",
      async () => [await tryRemote(repository), null],
      "Check the network and your git credentials with `git fetch`. Local runs need the remote only for --push.",
    );
    const slack = await diagnoseSlack(keysFor(repository.root), settings.slack?.channel);
    findings.push(...slack.map((finding) => ({ subject: "slack", ...finding })));
  }

  const mask = maskFor(repository?.root ?? checkoutRoot(process.cwd()), settings ?? null);
  const masked = findings.map((finding) => ({ ...finding, text: mask(finding.text) }));
  if (flags.json) printJson(masked);
  else
    print(
      masked
        .map(
          ({ subject, ok, text, cure }) =>
            `${ok ? "ok  " : "FAIL"}  ${subject}: ${text}${cure ? `\n      ${cure}` : ""}`,
        )
        .join("\n"),
    );
  if (findings.some(({ ok }) => !ok)) process.exitCode = EXIT.badInput;
}

function nodeFinding(): Diagnosis {
  const [major = 0, minor = 0] = process.versions.node.split(".").map(Number);
  const ok = major > 22 || (major === 22 && minor >= 13) || (major === 20 && minor >= 19);
  return { subject: "node", ok, text: process.version, ...(!ok && { cure: "Install Node 20.19, 22.13 or later." }) };
}

function shellFinding(): Diagnosis {
  const path = which.sync("bash", { nothrow: true });
  return {
    subject: "bash",
    ok: !!path,
    text: path ?? "not on PATH",
    ...(!path && { cure: "Install bash, which runs setup and checks." }),
  };
}

/** The same preflight as a run's, for a run that never starts. */
async function tryBackend(repository: Repository, settings: Settings): Promise<string> {
  const { base } = await chooseBase(repository, { ref: undefined, copy: [] });
  const run = { id: randomUUID(), rootSlug: "doctor", base, plan: { goal: "doctor", tasks: [] } };
  const site = await prepareSite({
    repository,
    workspace: new Workspace(join(runsFolder(repository.root), "doctor")),
    settings,
    run,
  });
  await site.backend.close();
  return site.notices
    .filter((notice) => !notice.startsWith("Slack"))
    .join("\n      ")
    .replace(/^agent: /, "");
}

async function tryRemote({ root, remote }: Repository): Promise<string> {
  if (!remote) return "none. Local runs need none; cloud runs and --push need `git remote add origin <url>`.";
  await remoteGit(root).listRemote([remote.name, "HEAD"]);
  return `${remote.name} answers`;
}
