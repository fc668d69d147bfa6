// All that the engine knows of where turns run. __tests__/backends/contract.js holds every backend to it.
import type { CloneParts } from "../clones/preparer.ts";
import type { Repository } from "../git/repository.ts";
import type { Activity } from "../model/events.ts";
import type { Failure } from "../model/failure.ts";
import type { LineUp } from "../model/line-up.ts";
import type { ModelCatalog } from "../model/plan-rules.ts";
import type { Plan } from "../model/schemas/plan.ts";
import type { Agent, State, Usage } from "../model/schemas/state.ts";
import type { Settings } from "../model/settings.ts";
import type { Workspace } from "../store/workspace.ts";
import type { Env, Mask } from "../util/secrets.ts";

/** With the run's id, `task` and `agent.number` identify an agent, and were saved before it was started. */
export interface AgentRef {
  task: string;
  agent: Agent;
}

export interface TurnRequest extends AgentRef {
  /** Counts the task's turns, across its agents. */
  number: number;
  /** Everything that an agent with no memory needs. */
  prompt: string;
  /** What an agent that remembers its earlier turns needs instead; null on its first. */
  followUp: string | null;
  /** The prompt tells a worker or verifier of a steer or a changed assignment, so no earlier turn's work can answer it. */
  isRedirected?: boolean;
  branch: string;
  /** The commit to work from. It is in the repository, and descends from every earlier tip of `branch`. */
  start: string;
  /** Other branches that the prompt names, with their commits. */
  branches: Record<string, string>;
  /** On a conflict repair: the one of `branches` to merge. */
  mergeRef: string | null;
  /** Planners only: the text of the plan to edit. A planner's commits are never kept. */
  plan: string | null;
  /** The one of the backend's `lineUp` that takes the turn. */
  program?: string;
  /** A person waits for this planner's answer, so it waits for no `setup`. */
  isUrgent?: boolean;
  /** A role's model that the agent lacks falls back to the default; any other that it lacks fails the turn. */
  model: { id: string; source: "task" | "role" | "default" } | null;
  role: string | null;
  /** Tasks that may change files: what they say of them. A file that they name is work, even if git ignores it. */
  words?: { pathsAllowed: readonly string[]; text: string };
  /** The engine stops the turn this long after its agent has started. With no engine alive, the backend must. */
  timeoutSec: number;
  setup: { line: string | null; timeoutSec: number; acceptedCommit: string };
  /** False if the run has turned the repository's git hooks off. */
  hooks?: boolean | undefined;
  /** This turn's folder under logs/. Artifacts go in its `artifacts` folder. */
  logFolder: string;
}

/** `cancel` ends the turn. `detach` means that the engine is leaving: a turn that can outlive it is left running. */
export type AbortReason = "cancel" | "detach";

export interface TurnContext {
  /** May be aborted already when a turn is re-attached only to be ended. */
  signal: AbortSignal;
  /** Call when the agent is at work, after `setup`, and again if these facts change. The turn's clocks start here. */
  onStarted(facts: { agentId: string; runId: string; url: string | null; session: string | null }): void;
  onActivity(activity: Activity): void;
  /** The turn's usage so far, so that a limit can stop it. */
  onUsage(usage: Usage): void;
  /** Something that a person should know. Repeats are dropped. */
  onNotice(message: string): void;
  /** Why the run's turns are not moving, as far as the backend is the cause; null once they are. */
  onWaiting?(why: string | null): void;
  /** The run's agents that are between turns. */
  idleAgents(): AgentRef[];
}

/** Work that the agent left beside its commit, such as a stash. */
export interface SetAside {
  /** What it is, and the ref that holds it. */
  note: string;
  /** What the agent must do, if its commit cannot be accepted without it. */
  cure: string | null;
}

/** `commit` is the saved work: in the repository, and descending from `start`. Null means that there is none. */
interface Saved {
  commit: string | null;
  usage: Usage;
  setAside?: SetAside[];
  /** Whether the agent called a tool in this turn. Leave it out unless every call would have been seen. */
  usedTools?: boolean;
  /** For each git hook that was turned off where the turn ran, the reason. */
  hooksOff?: string[];
}

export type TurnResult =
  /** `plan` is the planner's file, if it changed it. Otherwise the engine looks for a plan in the message. */
  | ({ kind: "finished"; message: string; plan: string | null } & Saved)
  | ({ kind: "failed"; failure: Failure } & Saved)
  /** Ended by the signal, or cut off by the death of an earlier engine. */
  | ({ kind: "interrupted" } & Saved)
  | { kind: "detached" };

/** How backends differ. Code outside this folder asks these, and never for a backend's name. */
export interface Capabilities {
  /** Agents run here: the settings choose them, they can read the workspace and uncommitted skills, and can `comment`. */
  sharesMachine: boolean;
  /** Turns go on with no engine. */
  outlivesEngine: boolean;
  /** Code reaches the agents through the git remote, so all of a run's branches are pushed. */
  needsRemote: boolean;
  /** The agents themselves fetch and push, and a planner has no plan file to edit. Their prompts say so. */
  agentsPush: boolean;
  /** They are Cursor's cloud agents: one can host the engine, a plan's `repoUrl` counts, and the plugin's can be taken over. */
  hasCloudAgents: boolean;
  /** The default of `--max-parallel`. */
  maxParallel: number;
}

/** What a backend is made from. */
export interface BackendParts {
  repository: Repository;
  workspace: Workspace;
  settings: Settings;
  /** The run's identity and root plan, as they were when this process took it up. */
  run: Pick<State, "id" | "rootSlug" | "base"> & { plan: Plan };
  keys: Env;
  mask: Mask;
  clones: CloneParts;
  /** Fills in a file of prompts/. */
  render(name: string, view: object): string;
  /** Does what an agent asks from inside the sandbox, if it may ask that. */
  answerAgent: (turn: TurnRequest, question: unknown) => Promise<unknown>;
}

export interface Backend {
  /** Set if it can give each turn to the agent program that the engine chooses. */
  readonly lineUp?: LineUp | undefined;
  /** Throws a UserError if no turn could work. Returns what to tell the user at the start. */
  preflight(): Promise<string[]>;
  /** Null if the backend cannot know. */
  listModels(): Promise<ModelCatalog | null>;
  startTurn(request: TurnRequest, context: TurnContext): Promise<TurnResult>;
  /** Takes over a turn that an earlier engine recorded, and may or may not have started. Never starts it twice. */
  attachTurn(request: TurnRequest, context: TurnContext): Promise<TurnResult>;
  /** Brings a commit that a turn returned into the repository again, after `git gc` has taken it. False if it cannot. */
  restoreWork?(ref: AgentRef, range: { since: string; commit: string }): Promise<boolean>;
  /** The agent will take no more turns. May be repeated after a crash. `usage` is any that no turn has reported. */
  releaseAgent(ref: AgentRef): Promise<{ notice?: string; usage?: Usage }>;
  close(): Promise<void>;
}
