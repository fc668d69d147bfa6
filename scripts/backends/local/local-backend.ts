// Turns as programs on this machine, each in a clone of its own.
import { dirname, join } from "node:path";
import { AgentPool } from "../../clones/agent-pool.ts";
import { enterEarly, SETUP_ENDED, type EnteredEarly } from "../../clones/early-start.ts";
import { CloneHooks, type HookTurn } from "../../clones/hooks.ts";
import { freePort, type StepResult } from "../../clones/preparer.ts";
import { SHOWN_TO_AGENTS } from "../../clones/sandbox.ts";
import { savedRefOf } from "../../git/branches.ts";
import type { Clone } from "../../git/clone.ts";
import type { Git } from "../../git/git.ts";
import { isAncestor } from "../../git/history.ts";
import type { Leftover } from "../../git/leftovers.ts";
import type { LineUp } from "../../model/line-up.ts";
import { AUDIT, WORKSPACES } from "../../model/names.ts";
import { withResetTime } from "../../model/reset-time.ts";
import { NO_USAGE } from "../../model/usage.ts";
import { throwIfDiskFull } from "../../process/disk.ts";
import { OwnFolder } from "../../process/own-folder.ts";
import { HATCH, openHatch } from "../../process/sandbox/hatch.ts";
import { hide, read, write } from "../../process/sandbox/rules.ts";
import type { Sandbox } from "../../process/sandbox/sandbox.ts";
import { readText } from "../../store/files.ts";
import { maskFor } from "../../store/settings.ts";
import { keptFolder } from "../../store/state-folder.ts";
import { BOUNDS, millisecondsIn } from "../../util/bounds.ts";
import { errorMessage, isDiskFull, UserError } from "../../util/errors.ts";
import { checkEnvironment, type Env, type Mask } from "../../util/secrets.ts";
import { fenced, keepEnd, oneLine } from "../../util/text.ts";
import type { AgentRef, Backend, BackendParts, SetAside, TurnContext, TurnRequest, TurnResult } from "../contract.ts";
import { chooseDriver, chooseOthers, type OtherDrivers } from "./choose-driver.ts";
import type { Driver, DriverResult } from "./driver.ts";
import { changeOfSettings } from "./enclosed-turn.ts";
import { reckonedUsage, reportedUsage, usageFile, watchUsage } from "./usage-file.ts";

export interface LocalBackendOptions {
  driver: Driver;
  others?: OtherDrivers;
  pool: AgentPool;
  hooks: CloneHooks;
  /** The repository that the pool saves to. */
  git: Git;
  workspacePath: string;
  /** What agents inherit in a clone. */
  envFor: (clone: Clone) => Env;
  /** How long a planner waits for `setup`, before it starts beside it. */
  plannerWaitsMs: number;
  mask: Mask;
  sandbox: Sandbox;
  answerAgent?: BackendParts["answerAgent"];
}

/** Within the clone. The planner's prompt names it too. */
const PLAN_PATH = `${WORKSPACES}/plan.json`;

const keyOf = ({ task, agent }: AgentRef) => `${task}-${agent.number}`;

/** `size` clones are kept, and those of idle agents are then given to others. */
export async function localOptions(
  { repository, settings, keys, clones }: Pick<BackendParts, "repository" | "settings" | "keys" | "clones">,
  size: number,
): Promise<Omit<LocalBackendOptions, "workspacePath">> {
  const env = checkEnvironment(repository.env, settings.passEnv);
  const driver = chooseDriver(settings, { env, keys, supervisor: clones.supervisor });
  const pool = new AgentPool({ ...clones, keptFolder: keptFolder(env), copy: settings.copy, size });
  const hooks = await CloneHooks.open({ repository, pool, preparer: clones.preparer, isOn: settings.hooks !== false });
  const plannerWaitsMs = millisecondsIn(repository.env, "ORCHESTRATE_PLANNER_SETUP_WAIT_MS", 5000);
  return {
    driver,
    pool,
    hooks,
    plannerWaitsMs,
    git: repository.git,
    envFor: (clone) => clones.preparer.envFor(clone),
    mask: maskFor(repository, settings),
    sandbox: clones.sandbox,
  };
}

export async function localBackend(parts: BackendParts): Promise<Backend> {
  // Room for the agents whose work is in the gates or the landing queue, besides those in a turn.
  const options = await localOptions(parts, parts.settings.limits.maxParallel * 4);
  const { repository, settings, keys, clones } = parts;
  const env = checkEnvironment(repository.env, settings.passEnv);
  const others = chooseOthers(settings, options.driver, { env, keys, supervisor: clones.supervisor });
  return new LocalBackend({ ...options, others, workspacePath: parts.workspace.path, answerAgent: parts.answerAgent });
}

export class LocalBackend implements Backend {
  readonly #options: LocalBackendOptions;

  constructor(options: LocalBackendOptions) {
    this.#options = options;
  }

  get lineUp(): LineUp {
    const { driver, others } = this.#options;
    const fallbacks = others?.fallbacks.map(({ name }) => name) ?? [];
    return { main: driver.name, fallbacks, verifier: others?.verifier?.name ?? null };
  }

  get #drivers(): Driver[] {
    const { driver, others } = this.#options;
    return [driver, ...(others?.fallbacks ?? []), ...(others?.verifier ? [others.verifier] : [])];
  }

  async preflight(): Promise<string[]> {
    return this.#drivers.map(({ description }) => `agent: ${description}`);
  }

  async listModels(): Promise<null> {
    return null;
  }

  async startTurn(request: TurnRequest, context: TurnContext): Promise<TurnResult> {
    const { signal } = context;
    const { pool, hooks, plannerWaitsMs } = this.#options;
    const { branch, start, branches, setup } = request;
    const spec = { branch, commit: start, branches, ...setup, setup: setup.line, signal };
    const entering: Promise<EnteredEarly> =
      request.plan === null
        ? pool.enter(keyOf(request), request.agent.type === "worker", spec)
        : enterEarly(pool, keyOf(request), spec, request.isUrgent ? 0 : plannerWaitsMs);
    const entered = await entering.catch((error: unknown) => {
      if (!signal.aborted) throw error;
    });
    if (!entered) return { kind: "interrupted", commit: null, usage: NO_USAGE };
    const forHooks = { spec, wantsHooks: request.hooks !== false, onNotice: (text: string) => context.onNotice(text) };
    if (!(await this.#installHooks(request, entered, forHooks)))
      return { kind: "interrupted", commit: null, usage: NO_USAGE };
    const result = await this.#takeTurn(request, context, entered).finally(() => entered.stopSetup?.());
    const { usage, usedTools } = result;
    const tools = usedTools !== undefined && { usedTools };
    const isForHooks = request.words && "message" in result && !signal.aborted && hooks.mayRun(entered.clone);
    const work = await (isForHooks ? this.#saveAndReview(request, forHooks) : this.#save(request));
    const saved = { ...work, usage: reportedUsage(request) ?? usage, ...tools, hooksOff: hooks.notesFor(forHooks) };

    const hasBrokenOut = "failure" in result && result.failure.class === "sandbox";
    if (signal.aborted && !hasBrokenOut) return { kind: "interrupted", ...saved };
    // Here, since an agent gives times in the zone of its own machine, which a fleet's engine does not know.
    if ("failure" in result) return { kind: "failed", failure: withResetTime(result.failure, Date.now()), ...saved };
    const plan = result.plan === request.plan ? null : result.plan;
    return { kind: "finished", message: result.message, plan, ...saved };
  }

  async #takeTurn(request: TurnRequest, context: TurnContext, entered: EnteredEarly) {
    const { folder: cwd, files } = entered.clone;
    const planFile = join(cwd, PLAN_PATH);
    if (request.plan !== null) {
      // The commit may have a link there. A planner's changes are never kept, so it can go.
      if (files.linkAt(WORKSPACES)) files.remove(WORKSPACES);
      files.write(PLAN_PATH, request.plan);
    }
    const warning = setupWarning(entered);
    const told = {
      ...request,
      prompt: request.prompt + warning,
      followUp: request.followUp && request.followUp + warning,
    };
    const result = await this.#drive(told, context, entered.clone, entered.isSame ? request.agent.session : null);
    if ("failure" in result) throwIfDiskFull(cwd);
    // Through a link, the engine would read for the planner what the sandbox hides from it.
    const plan = request.plan === null || files.linkAt(PLAN_PATH) ? null : readPlan(planFile);
    return { ...result, plan };
  }

  /** The program died with its engine or has been stopped since, so all that is left to do is to save its edits. */
  async attachTurn(request: TurnRequest, context: TurnContext): Promise<TurnResult> {
    const { commit, setAside } = await this.#save(request);
    // The clone may still be as the agent's previous turn left it.
    const isNew = commit !== null && (await isAncestor(this.#options.git, request.start, commit));
    const saved = { commit: isNew ? commit : null, setAside, usage: reportedUsage(request) ?? reckonedUsage(request) };
    const failure = changeOfSettings(request, (message) => context.onNotice(message));
    return failure ? { kind: "failed", failure, ...saved } : { kind: "interrupted", ...saved };
  }

  restoreWork(ref: AgentRef, range: { since: string; commit: string }): Promise<boolean> {
    return this.#options.pool.restore(keyOf(ref), range);
  }

  async releaseAgent(ref: AgentRef): Promise<{ notice?: string }> {
    const kept = await this.#options.pool.release(keyOf(ref));
    const notices = kept.map((path) => `a clone may hold work that is on no branch or remote, and was kept at ${path}`);
    return kept.length > 0 ? { notice: notices.join("\n") } : {};
  }

  async close(): Promise<void> {}

  async #drive(
    request: TurnRequest,
    context: TurnContext,
    clone: Clone,
    session: string | null,
  ): Promise<DriverResult> {
    const cwd = clone.folder;
    const { envFor, mask, workspacePath, sandbox, answerAgent } = this.#options;
    const driver = this.#drivers.find(({ name }) => name === request.program) ?? this.#options.driver;
    const artifacts = join(request.logFolder, "artifacts");
    const folders = [artifacts, dirname(usageFile(request))];
    for (const folder of folders) new OwnFolder(folder, workspacePath).makeFolder();
    const hatch = sandbox.mechanism && answerAgent && sandbox.newSocket();
    // The audit must judge the result without hearing from those who made it.
    const isAudit = request.task === AUDIT;
    const hidden = isAudit ? SHOWN_TO_AGENTS.map((name) => hide(join(workspacePath, name))) : [];
    const rules = [...hidden, ...folders.map(write), ...(hatch ? [read(hatch)] : [])];
    const variables = {
      ORCHESTRATE_TYPE: request.agent.type,
      ORCHESTRATE_TASK: request.task,
      ORCHESTRATE_WORKSPACE: isAudit ? undefined : workspacePath,
      ORCHESTRATE_TURN: String(request.number),
      ORCHESTRATE_USAGE: usageFile(request),
      ORCHESTRATE_ARTIFACTS: artifacts,
      [HATCH]: hatch ?? undefined,
      PORT: String(await freePort()),
      ...(request.model && { ORCHESTRATE_MODEL: request.model.id }),
      ...(request.role && { ORCHESTRATE_ROLE: request.role }),
      ...(request.plan !== null && { ORCHESTRATE_PLAN: join(cwd, PLAN_PATH) }),
      ...(request.mergeRef && { ORCHESTRATE_MERGE_REF: request.mergeRef }),
    };
    const agentId = `local-${keyOf(request)}`;
    const onSession = (id: string | null) =>
      context.onStarted({ agentId, runId: `turn-${request.number}`, url: null, session: id });
    onSession(session);
    const closeHatch = hatch ? await openHatch(hatch, (question) => answerAgent(request, question)) : null;
    const stopWatching = watchUsage(request, (usage) => context.onUsage(usage));
    try {
      const turn = {
        ...context,
        request,
        clone,
        cwd,
        env: { ...envFor(clone), ...variables },
        mask,
        sandbox,
        rules,
        session,
        onSession,
      };
      const running = driver.run(turn);
      if (request.plan === null) clone.expectSave();
      return await running;
    } catch (error) {
      return { failure: { class: "crash", detail: errorMessage(error) }, usage: NO_USAGE };
    } finally {
      stopWatching();
      await closeHatch?.();
    }
  }

  /** False if the turn was stopped meanwhile. A planner commits nothing, and gets none. */
  async #installHooks(request: TurnRequest, entered: { clone: Clone; isSame: boolean }, turn: HookTurn) {
    const { hooks, pool } = this.#options;
    try {
      if (request.plan === null) await hooks.install(entered, turn);
      return true;
    } catch (error) {
      pool.leaveUnsaved(keyOf(request));
      if (!turn.spec.signal.aborted) throw error;
      return false;
    }
  }

  /** What the pre-commit hook refuses is saved all the same, and its agent is sent back. */
  async #saveAndReview(request: TurnRequest, turn: HookTurn): Promise<{ commit: string | null; setAside: SetAside[] }> {
    const refusals: SetAside[] = [];
    const { commit, setAside } = await this.#save(request, async (clone, work) => {
      try {
        const { commit: reviewed, refusal } = await this.#options.hooks.review(clone, work, turn);
        if (refusal) refusals.push(refusedByHook(work, refusal));
        return reviewed;
      } catch (error) {
        if (isDiskFull(error)) throw error;
        // The hook has wrecked the clone, or the turn was stopped. The work is safe, and only its review is missing.
        const output = errorMessage(error);
        if (!turn.spec.signal.aborted) refusals.push(refusedByHook(work, { ending: "could not finish", output }));
        return work;
      }
    });
    return { commit, setAside: [...setAside, ...refusals] };
  }

  async #save(
    request: TurnRequest,
    amend?: Parameters<AgentPool["leave"]>[3],
  ): Promise<{ commit: string | null; setAside: SetAside[] }> {
    const { pool } = this.#options;
    if (request.plan !== null) {
      pool.leaveUnsaved(keyOf(request));
      return { commit: null, setAside: [] };
    }
    const message = `${request.task}: work of turn ${request.number}`;
    const saved = await pool.leave(keyOf(request), message, request.words, amend);
    const setAside = await Promise.all((saved?.leftovers ?? []).map((leftover) => this.#hold(request, leftover)));
    return { commit: saved?.commit ?? null, setAside };
  }

  /** No branch has the commit, so it gets a ref among the run's own. */
  async #hold({ branch }: TurnRequest, { commit, what, cure }: Leftover): Promise<SetAside> {
    const id = commit.slice(0, 12);
    const ref = savedRefOf(branch, id);
    await this.#options.git.run(["update-ref", ref, commit]);
    return { note: `left out of its commit: ${what}; saved as commit ${id} at ${ref}`, cure: cure ?? null };
  }
}

/** A failure is no reason to end the turn, since the agent may be the one who can mend it. */
function setupWarning({ setup, stopSetup }: EnteredEarly): string {
  if (stopSetup)
    return `\n\nThe setup command is still running in your clone. You can read meanwhile. Before you run anything that needs it, wait for the file ${SETUP_ENDED}, which will say how it ended.\n`;
  if (setup?.passed !== false) return "";
  return `\n\nThe setup command ${setup.ending} in your clone:\n\n${fenced(keepEnd(setup.output, BOUNDS.evidenceChars))}\n`;
}

function refusedByHook(commit: string, { ending, output }: Pick<StepResult, "ending" | "output">): SetAside {
  const cure = [
    fenced(keepEnd(output.trim(), BOUNDS.evidenceChars)),
    "Your work is saved on your branch. Mend what the hook objects to, and leave the hook as it is.",
    "It is shown all your changes after each turn, so `--no-verify` does not get past it.",
  ];
  const note = `the repository's pre-commit hook ${ending} on commit ${commit.slice(0, 12)}: ${oneLine(output, 150)}`;
  return { note, cure: cure.join("\n") };
}

/** A file that cannot be a plan still goes back to the planner, as one whose error says why. */
function readPlan(file: string): string | null {
  try {
    return readText(file, BOUNDS.planBytes);
  } catch (error) {
    if (error instanceof UserError) return " ".repeat(BOUNDS.planBytes + 1);
    throw error;
  }
}
