// The commands for cloud agents, fleets, and runs whose branches are on a remote.
import { describeChoices, selectModel } from "../backends/cursor/models.ts";
import { allTasks, crawlTree, type Crawled, type CrawledTask } from "../remote/crawl.ts";
import { checkoutOf } from "../runs/caller.ts";
import { unpackOnHost } from "../runs/hosting/keys.ts";
import { repositoryFrom } from "../runs/locate.ts";
import { keysFor, readConfig } from "../store/settings.ts";
import { EXIT } from "../util/errors.ts";
import { oneLine } from "../util/text.ts";
import { pullText } from "../views/pull.ts";
import { consenting, type TrustFlag } from "./consent.ts";
import { settingsIn } from "./definitions/parts.ts";
import { caller, print, printJson, show, type JsonFlag } from "./output.ts";
import { onInterrupt, tellStarter } from "./terminal.ts";

export async function models(names: string[], flags: { check?: boolean; json?: boolean }): Promise<void> {
  const checkout = checkoutOf(caller);
  const { Service } = await import("../backends/cursor/service.ts");
  const listed = await new Service(keysFor(checkout)).models();
  if (names.length === 0 && !flags.check) {
    if (flags.json) return printJson(listed);
    const lines = listed.map((model) => {
      const aliases = model.aliases?.length ? `also ${model.aliases.join(", ")}` : "";
      return `- \`${model.id}\`: ${[model.displayName, aliases, describeChoices(model)].filter(Boolean).join("; ")}`;
    });
    return print(lines.join("\n") || "The account has no models.");
  }

  const configured = async () => Object.values((await readConfig(checkout.root)).models ?? {});
  const asked = names.length > 0 ? names : [...listed.map(({ id }) => id), ...(await configured())];
  const results = [...new Set(asked)].map((name) => ({ name, selection: selectModel(listed, name) }));
  if (results.some(({ selection }) => "error" in selection)) process.exitCode = EXIT.failed;
  if (flags.json) return printJson(results.map(({ name, selection }) => ({ name, ...selection })));
  for (const { name, selection } of results)
    print("error" in selection ? `[FAIL] ${name}: ${selection.error}` : `[OK] ${name} -> ${JSON.stringify(selection)}`);
}

export async function pull(run: string | undefined, flags: JsonFlag & { repo?: string }): Promise<void> {
  show(flags, await (await import("../runs/pull.ts")).pull(caller, run, flags.repo), pullText);
}

type CrawlFlags = JsonFlag & { fetch: boolean };

export async function crawl(repo: string, branch: string, slug: string, flags: CrawlFlags): Promise<void> {
  const crawl = {
    repository: await repositoryFrom(caller, repo),
    fetches: flags.fetch,
    descends: ["running", "handed-off"],
  };
  show(flags, await crawlTree(crawl, branch, slug), (tree) => treeLines(tree, "").join("\n"));
}

function treeLines({ slug, branch, problem, id, tasks }: Crawled, indent: string): string[] {
  const count = id === null ? tasks.length : allTasks(tasks).length;
  const title = `${indent}${oneLine(slug)}/  (${problem ?? `${count} tasks`}, on ${oneLine(branch)})`;
  return [title, ...tasks.flatMap((task) => taskLines(task, `${indent}  `))];
}

function taskLines(task: CrawledTask, indent: string): string[] {
  const { name, type, status, agentId, parentAgentId, children, below } = task;
  const cells = [name, type, status, agentId ?? "-", parentAgentId ? `parent=${parentAgentId}` : ""];
  const line = cells.map((cell, index) => oneLine(cell).padEnd([28, 11, 11][index] ?? 0)).join(" ");
  return [
    indent + line.trimEnd(),
    ...children.flatMap((child) => taskLines(child, `${indent}  `)),
    ...(below ? treeLines(below, `${indent}  `) : []),
  ];
}

export async function killTree(repo: string, branch: string, slug: string, flags: CrawlFlags): Promise<void> {
  const outcomes = await (await import("../runs/kill-tree.ts")).killTree(caller, { ...flags, repo, branch, slug });
  show(flags, outcomes ?? { killed: [], failed: [] }, ({ killed, failed }) =>
    outcomes
      ? `killed ${killed.length} cloud agent(s); ${failed.length} failed.`
      : "nothing to kill: no cloud agent is running",
  );
}

export async function host(slug: string, flags: { ticket: string; maxRuntimeSec: number; keep?: true }): Promise<void> {
  // Cursor's SDK reads its address from this process's own environment.
  Object.assign(process.env, unpackOnHost(process.env));
  const { beKeeper, waitOnKeeper } = await import("../runs/hosting/host-loop.ts");
  if (flags.keep) return beKeeper(caller, slug, { ...flags, onReady: tellStarter });
  const { message, exitCode } = await waitOnKeeper(caller, slug, flags);
  print(message);
  process.exitCode = exitCode;
}

export async function runner(flags: TrustFlag & { repo?: string[]; slots: number; name?: string }): Promise<void> {
  const stop = new AbortController();
  const onServing = () =>
    onInterrupt("Stopping agents and pushing their work, for other runners to carry on.", () => stop.abort());
  const options = { ...flags, repos: flags.repo, settings: settingsIn(flags), onServing };
  await (await import("../runs/runner.ts")).serveFleet(consenting({ ...caller, signal: stop.signal }, flags), options);
}
