// All that the engine knows of where turns run. __tests__/backends/contract.js holds every backend to it.
import type { Activity } from "../model/events.ts";
import type { Failure } from "../model/failure.ts";
import type { ModelCatalog } from "../model/plan-rules.ts";
import type { Agent, Usage } from "../model/schemas/state.ts";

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
  branch: string;
  /** The commit to work from. It is in the repository, and descends from every earlier tip of `branch`. */
  start: string;
  /** Other branches that the prompt names, with their commits. */
  branches: Record<string, string>;
  /** On a conflict repair: the one of `branches` to merge. */
  mergeRef: string | null;
  /** Planners only: the text of the plan to edit. A planner's commits are never kept. */
  plan: string | null;
  /** A role's model that the agent lacks falls back to the default; any other that it lacks fails the turn. */
  model: { id: string; source: "task" | "role" | "default" } | null;
  role: string | null;
  setup: { line: string | null; timeoutSec: number; acceptedCommit: string };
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
  /** The run's agents that are between turns. */
  idleAgents(): AgentRef[];
}

/** `commit` is the saved work: in the repository, and descending from `start`. Null means that there is none. */
type Saved = { commit: string | null; usage: Usage };

export type TurnResult =
  /** `plan` is the planner's file, if it changed it. Otherwise the engine looks for a plan in the message. */
  | ({ kind: "finished"; message: string; plan: string | null } & Saved)
  | ({ kind: "failed"; failure: Failure } & Saved)
  /** Ended by the signal, or cut off by the death of an earlier engine. */
  | ({ kind: "interrupted" } & Saved)
  | { kind: "detached" };

export interface Backend {
  /** Turns run on other machines and outlive the engine, and code reaches them through the git remote. */
  readonly isRemote: boolean;
  /** The agents themselves fetch and push, and a planner has no plan file to edit. Their prompts say so. */
  readonly agentsPush?: boolean;
  /** Throws a UserError if no turn could work. Returns what to tell the user at the start. */
  preflight(): Promise<string[]>;
  /** Null if the backend cannot know. */
  listModels(): Promise<ModelCatalog | null>;
  startTurn(request: TurnRequest, context: TurnContext): Promise<TurnResult>;
  /** Takes over a turn that an earlier engine recorded, and may or may not have started. Never starts it twice. */
  attachTurn(request: TurnRequest, context: TurnContext): Promise<TurnResult>;
  /** The agent will take no more turns. May be repeated after a crash. `usage` is any that no turn has reported. */
  releaseAgent(ref: AgentRef): Promise<{ notice?: string; usage?: Usage }>;
  close(): Promise<void>;
}
