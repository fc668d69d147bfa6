// The commands that start a run, carry one on, or wait for one.
import { existsSync, readdirSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { createRepository } from "../git/repository.ts";
import { OwnFolder } from "../process/own-folder.ts";
import { isUnattended } from "../runs/caller.ts";
import type { GoalOptions } from "../runs/from-goal.ts";
import { openRun, type Outcome, type RunHandle } from "../runs/handle.ts";
import { takeNews } from "../runs/news.ts";
import { timerMs } from "../util/bounds.ts";
import { EXIT, UserError } from "../util/errors.ts";
import { shellWord } from "../util/text.ts";
import { newsText } from "../views/news.ts";
import { nextStepLines } from "../views/next-step.ts";
import { needsWhileRunning, progressLine } from "../views/progress.ts";
import { nextStepOf, runFacts } from "../views/run-facts.ts";
import { statusData, statusText } from "../views/status.ts";
import { consenting, type TrustFlag } from "./consent.ts";
import { settingsIn } from "./definitions/parts.ts";
import { followAfter, followAgain, requireFollowable } from "./following.ts";
import { caller, say, show, type JsonFlag } from "./output.ts";
import { argumentOrStdin, foregroundCaller, tellStarter } from "./terminal.ts";

export interface RunFlags extends JsonFlag, TrustFlag {
  repo?: string;
  maxRuntimeSec?: number;
}

const optionsOf = <Flags extends RunFlags>(flags: Flags) => ({ ...flags, settings: settingsIn(flags) });

export async function kickoff(
  argument: string,
  flags: RunFlags & Omit<GoalOptions, "goal"> & { wait?: boolean; follow?: boolean },
  env = caller.env,
): Promise<void> {
  const goal = await argumentOrStdin(argument);
  const waits = flags.wait || isUnattended(env);
  if (flags.follow) await requireFollowable(flags);
  const { startRun } = await import("../runs/from-goal.ts");
  const run = await startRun(consenting({ ...foregroundCaller(), env }, flags), {
    ...optionsOf(flags),
    goal,
    inBackground: !waits,
  });
  const { workspace, tree, host, isAdopted } = run;
  const { slackFacts } = await import("../runs/slack.ts");
  const { threadUrl, warnings, dispatcherFirstName } = slackFacts(tree);
  const facts = () => ({
    agentId: tree.root.agentId,
    runId: tree.root.runId,
    status: tree.state.status,
    url: tree.root.agent?.url ?? null,
    dispatcherFirstName,
    rootSlug: tree.state.rootSlug,
    workspace: workspace.path,
    ...(slackFacts(tree).threadUrl && { slackUrl: slackFacts(tree).threadUrl }),
  });

  const wentToBackground = !waits && !host && !isAdopted;
  // The engine said these in its own log, which nobody is reading.
  if (wentToBackground) warnings.forEach(say);
  if (threadUrl) say(`Slack thread: ${threadUrl}`);
  // The line is for a program. With --json, the outcome is the only thing on stdout.
  if (flags.json ? !waits : !process.stdout.isTTY)
    printLine({ ...facts(), ...hostFacts(run), ...(isAdopted && { adopted: true }) });
  if (run.stopped) return finish(run, flags, facts);
  if (waits) return wait(workspace.path, flags);
  if (host) return say(handedOver(run));
  say(inBackground(run));
}

export async function run(name: string, flags: RunFlags): Promise<void> {
  const { runPlan } = await import("../runs/from-plan.ts");
  printOutcome(await (await runPlan(consenting(foregroundCaller(), flags), name, optionsOf(flags))).result, flags);
}

export async function resume(name: string | undefined, flags: RunFlags & { background?: boolean }): Promise<void> {
  if (await followAgain(name, flags)) return;
  const { resumeRun } = await import("../runs/from-journal.ts");
  const run = await resumeRun(consenting(foregroundCaller(), flags), name, optionsOf(flags));
  tellStarter();
  if (run.stopped) return finish(run, flags);
  if (!run.host && !flags.background) return waitFor(run, flags);
  printLine({ rootSlug: run.tree.state.rootSlug, status: "running", ...hostFacts(run) });
  say(run.host ? handedOver(run) : inBackground(run));
}

export async function wait(name: string | undefined, flags: RunFlags): Promise<void> {
  await waitFor(await openRun(caller, name), flags);
}

/** It tells each thing once: as it happens, or else, under a time limit, as news on giving up. A summary has it all. */
async function waitFor(run: RunHandle, flags: RunFlags): Promise<void> {
  const signal =
    flags.maxRuntimeSec === undefined ? undefined : AbortSignal.timeout(timerMs(flags.maxRuntimeSec * 1000));
  // With nobody to read it, a cord ends the wait with an error that says the same.
  const needs = !signal && !isUnattended(caller.env) && needsWhileRunning(run, caller.cwd);
  if (needs) say(nextStepLines(needs).join("\n"));
  try {
    for await (const event of run.events({ since: run.tree.state.journal.seq, signal })) {
      const line = !signal && progressLine(run, event, caller.cwd);
      if (line) say(line);
    }
  } catch (error) {
    if (error !== signal?.reason) throw error;
    const { workspace, tree } = run;
    const facts = runFacts(workspace, tree, caller.cwd);
    const told = takeNews(caller.env, workspace, tree);
    const text = () => `${statusText(tree, facts, Date.now(), { withSteers: false })}\n${newsText(told.news)}`;
    show(flags, { ...statusData(tree, facts), ...told }, text);
    return void (process.exitCode = EXIT.checkpoint);
  }
  printOutcome(await run.result, flags, takeNews(caller.env, run.workspace, run.tree));
}

/** For an engine in this process. */
async function finish(run: RunHandle, flags: RunFlags, facts = () => ({})): Promise<void> {
  const [outcome, more] = [await run.result, facts()];
  if (!(await followAfter(run, flags, { text: outcome.text, more }))) printOutcome(outcome, flags, more);
}

function printOutcome({ data, text, exitCode }: Outcome, flags: JsonFlag, more: object = {}): void {
  show(flags, { ...more, ...data }, () => text);
  process.exitCode = exitCode;
}

const printLine = (data: object): void => void process.stdout.write(`${JSON.stringify(data)}\n`);

const hostFacts = ({ host }: RunHandle) => host && { hostAgentId: host.agentId, hostUrl: host.url };

const inBackground = (run: RunHandle): string =>
  [`The run ${run.tree.state.rootSlug} goes on in the background.`, ...nextStepLines(nextStepOf(run, caller.cwd))].join(
    "\n",
  );

const handedOver = ({ tree }: RunHandle): string =>
  `The host has checked in, and this machine is no longer needed. \`orchestrate wait ${tree.state.rootSlug}\` follows the run from any clone.`;

const DEMO_GOAL = "Add a command that prints a text's word count, commonest word and longest word";

const demoFile = (name: string) => fileURLToPath(new URL(`../../examples/demo/${name}`, import.meta.url));

export async function demo(folder: string | undefined): Promise<void> {
  const repo = folder === undefined ? OwnFolder.fresh(join(tmpdir(), "orchestrate-demo-")).path : resolve(folder);
  if (existsSync(repo) && readdirSync(repo).length > 0) {
    throw new UserError(`${repo} is not empty.`, "Name a new folder, or none for a temporary one.");
  }
  for (const name of readdirSync(demoFile("repository")))
    new OwnFolder(repo).copyIn(demoFile(`repository/${name}`), name);
  await createRepository(repo, caller.env, "Start textstats");

  say(
    `This demo's agent is a script, not a model. The engine, git and the checks are real.\nrepository: ${repo}\ngoal: ${DEMO_GOAL}`,
  );
  const agentCommand = [process.execPath, demoFile("agent.js")].map(shellWord).join(" ");
  const flags = { repo, name: "demo", wait: true, backend: "local", agentCommand };
  // A demo must never post to the user's Slack.
  await kickoff(DEMO_GOAL, flags, { ORCHESTRATE_SANDBOX: "optional", ...caller.env, SLACK_BOT_TOKEN: undefined });
  say(`\nLook around: cd ${shellWord(repo)} && git log --graph --oneline orch/demo/_result`);
}
