// What a run must know of its secrets before it starts: which of them are none, and whether it has those that it needs.
import { GitStopped } from "../git/git.ts";
import { publishedPartOf } from "../git/leaks/objects.ts";
import type { Repository } from "../git/repository.ts";
import { linesOf } from "../model/checks.ts";
import type { Plan, Task } from "../model/schemas/plan.ts";
import type { Settings } from "../model/settings.ts";
import type { Tree } from "../model/tree.ts";
import { LOCAL_FILE } from "../store/local-facts.ts";
import { openVault, secretsAround } from "../store/settings.ts";
import type { Workspace } from "../store/workspace.ts";
import { GitError, UserError } from "../util/errors.ts";
import { shapesIn } from "../util/secret-spans.ts";
import { PLACEHOLDER, secretsIn } from "../util/secrets.ts";
import { listSome } from "../util/text.ts";

const SEARCH_LIMIT_MS = 10_000;

/** Those of the run's secrets that are published with `commit`, in plain text. If git cannot tell in time, all stay secret. */
export async function publicValuesIn(repository: Repository, settings: Settings, commit: string): Promise<string[]> {
  // Nearly every run has a model's key, which its shape gives away. That alone is no reason to read the whole commit.
  const tokens = new Set(secretsIn(repository.env).filter((value) => shapesIn(value).length > 0));
  const values = secretsAround(repository, settings).filter((value) => !tokens.has(value) && !/[\n\0]/.test(value));
  if (values.length === 0) return [];
  try {
    const published = await publishedPartOf(repository, commit);
    if (published.length === 0) return [];
    const args = ["grep", "--no-color", "--no-textconv", "-I", "-F", "-h", "-o", "-f", "-", ...published];
    const options = { input: `${values.join("\n")}\n`, allow: [1], maxBytes: 10_000_000 };
    const held = await repository.git.with({ deadlineMs: SEARCH_LIMIT_MS }).text(args, options);
    return values.filter((value) => held.includes(value));
  } catch (error) {
    if (error instanceof GitError || error instanceof GitStopped) return [];
    throw error;
  }
}

/** Shell lines, each with its place, such as `export: checks`. */
function commandsOf(id: string, task: Task | null, plan?: Plan): [place: string, line: string][] {
  const lines = {
    setup: plan?.setup ? [plan.setup] : [],
    checks: linesOf([...(task?.checks ?? []), ...(plan?.checks ?? [])]),
    measurements: task?.measurements?.map(({ command }) => command) ?? [],
  };
  return Object.entries(lines).flatMap(([key, all]) => all.map((line): [string, string] => [`${id}: ${key}`, line]));
}

/** A command with a placeholder in it would fail, and good work would be sent back for that. */
export function requirePlanSecrets(
  { repository, workspace }: { repository: Repository; workspace: Workspace },
  tree: Tree,
  host: "here" | "cloud",
): void {
  const open = tree.rows.filter(({ parent, outcome }) => parent === null || outcome !== "accepted");
  const commands = open.flatMap(({ name, spec, scope }) => commandsOf(name, spec, scope?.plan));
  const opened = host === "cloud" ? commands : openVault(workspace, repository, null).opened(commands);
  const lacking = opened.filter(([, line]) => line.match(PLACEHOLDER));
  if (lacking.length === 0) return;
  const places = [...new Set(lacking.map(([place]) => place))];
  if (host === "cloud") {
    throw new UserError(
      `These commands hold a secret, which stays on this machine, so a cloud host could not run them: ${listSome(places, 5)}.`,
      "Have them read it from a variable that `passEnv` names and Cursor's dashboard sets, or leave out --host.",
    );
  }
  const wanted = lacking.flatMap(([, line]) => line.match(PLACEHOLDER) ?? []).map((one) => [one, "<value>"]);
  throw new UserError(
    `The run's record holds no secrets, and ${workspace.file(LOCAL_FILE)} lacks those of these commands: ${listSome(places, 5)}.`,
    `Copy that file from the workspace where the run began, or write the values into it: ${JSON.stringify({ secrets: Object.fromEntries(wanted) })}`,
  );
}
