// `watch` and `report`: a run as a tree, as lines or as a page.
import type { Recorded } from "../model/events.ts";
import { currentSource } from "../runs/current-source.ts";
import { openSource, tailRun } from "../runs/read.ts";
import { readJournal } from "../store/journal.ts";
import { EXIT, UserError } from "../util/errors.ts";
import { actionLines } from "../views/next-step.ts";
import { progressLine } from "../views/progress.ts";
import { reportMarkdown } from "../views/report-markdown.ts";
import { gitFacts, runFacts } from "../views/run-facts.ts";
import type { RunSource } from "../views/run-source.ts";
import { statusText } from "../views/status.ts";
import { caller, print, printJson, say } from "./output.ts";
import { canRedraw, liveTree } from "./terminal.ts";

export async function watch(
  run: string | undefined,
  flags: { web?: boolean; port?: number; json?: boolean },
): Promise<void> {
  if (flags.port !== undefined && !flags.web) throw new UserError("--port is for the web page.", "Add --web.");
  const source = await openSource(caller, run);
  if (flags.web) return serve(source, flags.port ?? 0);
  const terminal = !flags.json && canRedraw(process.stdout) ? await liveTree(source, process.stdout) : null;
  terminal?.start();
  await (terminal ? followToEnd(source).finally(() => terminal.stop()) : printLines(source, flags.json));
  // A frame cuts its lines to the window, and a command that is cut cannot be typed.
  if (terminal)
    for (const line of actionLines(source.view().next)) if (line.length >= process.stdout.columns) print(line);
}

/** Ends when the run has no engine, or nobody reads the output any more. */
async function followToEnd(source: RunSource, onEvents?: (events: Recorded[]) => void): Promise<void> {
  let isRead = true;
  process.stdout.once("error", () => (isRead = false));
  for await (const { events, isLive } of tailRun(caller, source)) {
    onEvents?.(events);
    if (!isLive || !isRead) return;
  }
}

/** All that has happened so far, then each event as it comes. */
async function printLines(source: RunSource, asJson = false): Promise<void> {
  const { workspace, tree, mask } = source;
  const printEvents = (events: Recorded[]) => {
    for (const event of events) {
      const line = asJson ? JSON.stringify(event) : mask(progressLine(source, event, caller.cwd) ?? "");
      if (line) print(line);
    }
  };
  printEvents(readJournal(workspace.file("events.jsonl")).events.filter(({ seq }) => seq <= tree.state.journal.seq));
  await followToEnd(source, printEvents);
  const facts = { ...runFacts(workspace, tree, caller.cwd), ...gitFacts(source, caller.env) };
  if (!asJson) print(mask(statusText(tree, facts)));
}

/** Goes on after the run has stopped, since it may be resumed, and a person may still be reading. */
async function serve({ workspace }: RunSource, port: number): Promise<void> {
  const { servePage } = await import("../views/web/server.ts");
  print(await servePage(currentSource(caller, workspace), port));
  say("Open that URL on this machine. Ctrl-C stops the page, and leaves the run alone.");
  process.once("SIGINT", () => process.exit(EXIT.ok));
}

export async function report(
  run: string | undefined,
  flags: { html?: boolean; stdout?: boolean; json?: boolean },
): Promise<void> {
  const source = await openSource(caller, run);
  if (flags.json) return printJson(source.report());
  const text = flags.html
    ? await (await import("../views/web/page.ts")).savedPage(source)
    : reportMarkdown(source.report());
  if (flags.stdout) return void process.stdout.write(text);
  print(source.workspace.saveReport(flags.html ? "report.html" : "report.md", text));
}
