// Hands a run to a cloud host, and waits until that host has shown that it can run it.
import { existsSync, readdirSync, readFileSync, statSync } from "node:fs";
import { dirname, join, relative, sep } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { dismissHost, dismissTwins, hostEnding, startHost, type HostAgent } from "../../backends/cursor/host-agent.ts";
import { render } from "../../briefs/template.ts";
import type { RecordContext } from "../../engine/context.ts";
import { commitFiles } from "../../git/file-tree.ts";
import { pusherFor } from "../../git/pusher.ts";
import { projectOf } from "../../github/project.ts";
import { branchOf } from "../../model/names.ts";
import type { Tree } from "../../model/tree.ts";
import { LAUNCHER } from "../../process/background.ts";
import { noteHostAgent } from "../../remote/inbox.ts";
import { CHECK_IN_MS, holderOf, HOSTED_MEMO, leaseOf, type Lease } from "../../remote/lease.ts";
import { Publisher } from "../../remote/publisher.ts";
import { fetchRun } from "../../remote/remote-run.ts";
import { RunRecord } from "../../store/record.ts";
import { homeFolder } from "../../store/state-folder.ts";
import { errorMessage, EXIT, must, UserError } from "../../util/errors.ts";
import { isSecretName } from "../../util/secrets.ts";
import { keepEnd, listSome } from "../../util/text.ts";
import { howToGoOn, nextStep } from "../../views/next-step.ts";
import { runFacts } from "../../views/run-facts.ts";
import type { Caller } from "../caller.ts";
import { newTicket } from "../consent.ts";
import { drive } from "../drive.ts";
import type { RunEnvironment } from "../environment.ts";
import { namesForHost, packForHost } from "./keys.ts";

const POLL_MS = 1000;
/** Git is asked at every poll, and Cursor, which limits its callers, at every fifth. */
const POLLS_PER_STATUS = 5;
const PROGRAM = ["package.json", "package-lock.json", "bin", "scripts", "schemas", "prompts", "references"];

function keyNames({ keys, settings, run, repository }: RunEnvironment): string[] {
  const slack = !!(settings.slack?.channel ?? run.plan.slackChannel ?? run.plan.slackKickoffRef);
  const github = !!settings.pr && projectOf(repository.remote?.address ?? "", keys) !== null;
  return namesForHost(keys, { slack, github });
}

/** What the user must know before anything is sent. Throws a UserError if the run cannot be hosted. */
export function hostingNotices(environment: RunEnvironment): string[] {
  const { settings, run, roles, repository } = environment;
  if (!environment.capabilities.hasCloudAgents) {
    throw new UserError(
      `--host cloud runs the engine on a Cursor cloud agent, and this run's backend is ${settings.backend}.`,
      "Use --backend cursor, or --host local.",
    );
  }
  if (settings.follow) {
    const next = "Leave out --follow, and run `orchestrate ship --follow` here once the run has succeeded.";
    throw new UserError("A cloud host cannot ship a run, so it cannot follow its pull request.", next);
  }
  if (run.plan.syncStateToGit === false) {
    throw new UserError(
      "--host cloud needs the state branch, and the plan sets syncStateToGit to false. That branch is how the run reaches its host, and how two engines are kept from running it at once.",
      "Take syncStateToGit out of plan.json, or leave out --host.",
    );
  }
  const isPersonal = (file: string) =>
    file.startsWith(homeFolder(repository.env) + sep) &&
    ![repository.root, packageFolder()].some((top) => file.startsWith(top + sep));
  const ownRoles = [...roles.values()].filter(({ source }) => isPersonal(source));
  const lacking = [
    settings.copy.length > 0 && `the files in copy (${listSome(settings.copy, 5)})`,
    settings.passEnv.length > 0 && `passEnv (${listSome(settings.passEnv, 5)}), unless set as secrets in Cursor`,
    ownRoles.length > 0 &&
      `the roles under your home folder (${listSome(
        ownRoles.map(({ name }) => name),
        5,
      )})`,
  ].filter(Boolean);
  return [
    "host: cloud. One more cloud agent runs the engine and the checks, and counts against your limit on agents.",
    `Secrets sent to it, as variables of its VM: ${keyNames(environment).filter(isSecretName).join(", ")}.`,
    ...(lacking.length > 0 ? [`It will not have ${lacking.join("; ")}.`] : []),
  ];
}

/** For a run whose lock is held, and at which no engine is at work. Closes the record. */
export async function handOver(
  caller: Caller,
  environment: RunEnvironment,
  run: RecordContext,
  isNew: boolean,
): Promise<HostAgent> {
  const { record } = run;
  record.write({ type: "memo_saved", key: HOSTED_MEMO, value: true });
  // A solo run has no planner, and a follow-up's may have to wait for a merge, whose checks are the host's to run.
  const plansFirst = isNew && run.tree.root.phase === "ready" && run.tree.merges.length === 0;
  const ready = plansFirst ? await startPlanner(caller, environment, run) : record;
  ready.close();
  return callHost(caller, environment, ready.tree).finally(() => environment.backend.close());
}

/** A new run's root planner is started from here, so that there is a link to give. */
async function startPlanner(caller: Caller, environment: RunEnvironment, run: RecordContext): Promise<RunRecord> {
  const leavesWith = { reason: "checkpoint", message: "The run is moving to its cloud host." } as const;
  await drive(caller, environment, run, { leavesWith });
  const { root, state } = run.tree;
  if (state.stop?.reason !== "checkpoint" || !root.agentId) {
    throw new UserError(
      `The root planner did not start, so no host was asked for: ${root.note ?? state.stop?.message}`,
      waysOn(caller, environment, run.tree),
      state.stop?.reason === "interrupted" ? EXIT.interrupted : EXIT.paused,
    );
  }
  const reopened = new RunRecord(run.workspace, run.tree, run.record.vault);
  reopened.write({ type: "run_resumed" });
  return reopened;
}

async function callHost(caller: Caller, environment: RunEnvironment, tree: Tree): Promise<HostAgent> {
  const { onNotice, signal } = caller;
  const { rootSlug } = tree.state;
  const everything = { state: "pushed", sendsBranchOf: () => true, onNotice } as const;
  const publisher = new Publisher({ ...environment, tree, ...everything });
  const awaited: Lease = {
    ...leaseOf({ engine: newTicket(tree.state), machine: null }, tree.state, "awaited"),
    keys: keyNames(environment),
  };

  let host: HostAgent | null = null;
  try {
    const published = await publisher.publish(awaited);
    if (published.kind === "lost") throw new Error(`The run now belongs to ${holderOf(published.to)}.`);
    if (published.kind === "failed") throw new Error(`The run could not be pushed: ${published.reason}`);
    host = await start(environment, tree, awaited);
    onNotice(`Waiting for the host to check in: ${host.url}`);
    await noteHostAgent(environment.repository, rootSlug, awaited.engine, host);
    await checkIn(environment, host, awaited.engine, signal);
    return host;
  } catch (error) {
    // Taking the lease back shuts out a host that comes late. If that push loses, the host has come just in time.
    const withdrawn = await publisher.publish(leaseOf(environment.engine, tree.state, "left"));
    const winner = withdrawn.kind === "lost" ? withdrawn.to : null;
    if (host && winner?.engine === awaited.engine && winner.phase !== "awaited") return host;
    if (host) await dismissHost(environment.keys, host);
    throw new UserError(
      environment.mask(errorMessage(error)),
      waysOn(caller, environment, tree),
      signal?.aborted ? EXIT.interrupted : EXIT.paused,
    );
  } finally {
    await dismissTwins(environment.keys, hostName(rootSlug, awaited.engine), host?.agentId);
  }
}

/** For a run that no host has taken. This process still has its lock, but is about to end. */
const waysOn = ({ cwd }: Caller, { workspace }: RunEnvironment, tree: Tree): string =>
  howToGoOn(nextStep(tree, { ...runFacts(workspace, tree, cwd), isLive: false, isHosted: true }));

const hostName = (slug: string, ticket: string): string => `${slug.slice(0, 80)}/_host ${ticket.slice(0, 8)}`;

async function start(
  environment: RunEnvironment,
  { state }: Tree,
  { engine: ticket, keys = [] }: Lease,
): Promise<HostAgent> {
  const { repository } = environment;
  const slug = state.rootSlug;
  const pusher = pusherFor(repository);
  // The VM is built from the base, so that it has the project's own environment, roles and orchestrate.json.
  const [branch, programBranch] = [branchOf(slug, "_host"), branchOf(slug, "_program")];
  const parent = await pusher.fetch(programBranch);
  const message = `orch: ${slug} the program for its host`;
  const programCommit = await commitFiles(repository, { parent, files: programFiles(), isWhole: true, message });
  const [base, program] = await Promise.all([
    pusher.push(branch, state.base.commit),
    pusher.push(programBranch, programCommit),
  ]);
  if (!program.ok) throw new Error(`${programBranch} could not be pushed: ${program.reason}`);
  if (!base.ok && base.kind !== "behind") throw new Error(`${branch} could not be pushed: ${base.reason}`);

  const folder = `$HOME/.orchestrate-host/${programCommit.slice(0, 12)}`;
  return startHost(environment.keys, {
    name: hostName(slug, ticket),
    repoUrl: must(repository.remote, "remote").address,
    branch,
    prompt: render("host", {
      slug,
      ticket,
      programBranch,
      programCommit,
      folder,
      launcher: `${folder}/bin/orchestrate.js`,
    }),
    env: packForHost(environment.keys, keys),
  });
}

const packageFolder = (): string => dirname(dirname(LAUNCHER));

/** This very copy of the program, which no registry need hold. Its launcher installs the dependencies. */
function programFiles(): Map<string, string> {
  const root = packageFolder();
  const filesAt = (path: string): string[] =>
    statSync(path).isDirectory()
      ? readdirSync(path).flatMap((name) => (name.startsWith(".") ? [] : filesAt(join(path, name))))
      : [path];
  const files = PROGRAM.map((name) => join(root, name)).filter((path) => existsSync(path));
  return new Map(files.flatMap(filesAt).map((path) => [relative(root, path), readFileSync(path, "utf8")]));
}

/** A host pushes its own lease only once its keys have passed the checks that every engine makes at its start. */
async function checkIn(
  environment: RunEnvironment,
  host: HostAgent,
  ticket: string,
  signal?: AbortSignal,
): Promise<void> {
  const { repository, run, keys } = environment;
  for (let polls = 1, deadline = Date.now() + CHECK_IN_MS; Date.now() < deadline; polls++) {
    // Two hosts with one ticket would take the run from each other, so a twin is best stopped before it is up.
    if (polls % POLLS_PER_STATUS === 1)
      await dismissTwins(environment.keys, hostName(run.rootSlug, ticket), host.agentId);
    await sleep(POLL_MS);
    const ending = polls % POLLS_PER_STATUS === 0 ? await hostEnding(keys, host) : null;
    const lease = (await fetchRun(repository, run.rootSlug).catch(() => null))?.lease;
    if (lease && lease.engine !== ticket) throw new Error(`The run now belongs to ${holderOf(lease)}.`);
    if (lease && lease.phase !== "awaited") return;
    if (signal?.aborted) throw new Error("Interrupted before the host had checked in.");
    if (ending) throw new Error(`The host (${host.url}) ended without checking in:\n${keepEnd(ending, 2000)}`);
  }
  throw new Error(`The host (${host.url}) did not check in within ${CHECK_IN_MS / 60_000} minutes.`);
}
