// The record of a run. Every change to the state is one of these, applied by reduce.ts.
import type { FollowChange } from "./follow.ts";
import type { Earlier } from "./schemas/follow-up.ts";
import type { Plan, Task } from "./schemas/plan.ts";
import type { Observation, Proof } from "./schemas/proof.ts";
import type { Merge, Shipped, ShipWish } from "./schemas/shipping.ts";
import type {
  Attention,
  Baseline,
  Changes,
  Claim,
  Cord,
  Evidence,
  FailureMode,
  News,
  NextTurn,
  Outage,
  Repair,
  State,
  Steer,
  Step,
  Stop,
  TaskState,
  Usage,
  Verdict,
} from "./schemas/state.ts";
import type { Settings } from "./settings.ts";

export interface TaskEdit {
  name: string;
  effect: "add" | "update" | "restart" | "redirect" | "remove" | "ignore";
  late: boolean;
}

export type RunCreated = Pick<State, "id" | "rootSlug" | "base" | "planner" | "calledRole" | "context" | "review"> & {
  type: "run_created";
  version: State["version"];
  startedBy?: NonNullable<State["startedBy"]>;
  /** Its tasks arrive with the first `plan_changed`. */
  plan: Plan;
  /** Those of the run that it follows up. */
  steers?: Steer[];
  /** Where the result starts. */
  commit: string;
  solo?: true;
  earlier?: Earlier;
};

/** From here on the journal is of format 2. Holds the text that format 1 had masked, where that could be found. */
export interface RunUpgraded extends Pick<State, "goal" | "context" | "settings"> {
  type: "run_upgraded";
  plans: { task: string; plan: Plan }[];
  specs: { task: string; spec: Task }[];
}

export type Ending = "rejected" | "blocked" | "error" | "cancelled";

type RunEvent =
  | RunCreated
  | RunUpgraded
  | { type: "settings_changed"; settings: Settings }
  /** `by` is missing where no person asked for it. `takenFrom` names the live engine that had the run. */
  | { type: "run_resumed"; by?: string; takenFrom?: string }
  /** A finished run gets more to do. `run_resumed` follows. */
  | { type: "run_reopened" }
  /** The run is to be shipped so, once it has succeeded. */
  | { type: "ship_asked"; wish: ShipWish }
  | { type: "shipped"; shipped: Shipped }
  | { type: "ship_failed"; fault: NonNullable<State["shipFault"]> }
  | { type: "run_stopping"; stop: Stop }
  | { type: "run_stopped"; stop: Stop }
  | { type: "plan_approved"; by: string }
  | { type: "setup_proven"; setup: string }
  | { type: "setup_failed"; digest: string }
  | { type: "baseline_measured"; baseline: Baseline }
  | { type: "check_dropped"; run: string }
  | { type: "step_started"; step: Omit<Step, "startedAt"> }
  | { type: "step_ended"; id: number }
  | { type: "result_tested"; tested: NonNullable<State["tested"]> }
  | { type: "graded"; proof: Proof | null }
  /** `digest` stands for the user's words, to which the result is held. */
  | { type: "audit_called"; digest: string }
  | { type: "agent_out"; outage: Outage }
  /** A turn has nobody to take it until this program's quota renews, and the engine stays up for that. */
  | { type: "quota_awaited"; program: string }
  /** Its outage has run out, so it is tried again. */
  | { type: "agent_back"; program: string }
  | ({ type: "attention" } & Omit<Attention, "at">)
  | { type: "branches_lag"; branches: NonNullable<State["laggingBranches"]> }
  | { type: "backend_waiting"; why: string | null }
  | { type: "observed"; observation: Observation }
  | { type: "andon_raised"; cord: Omit<Cord, "at"> }
  | { type: "andon_lifted"; cords: string[]; by: string; note: string }
  | ({ type: "followed" } & FollowChange)
  | { type: "request_applied"; id: string }
  | { type: "memo_saved"; key: string; value: unknown };

/** In these, `task` is the id of the scope's planner. */
type ScopeEvent =
  | {
      type: "plan_changed";
      /** Its planner was answering a change of mind. */
      forSteer?: true;
      by: "planner" | "person";
      plan: Plan;
      edits: TaskEdit[];
      adHoc?: boolean;
      spawnedBy?: string;
      /** An edit of the plan's file that no agent can have made. */
      isUsers?: true;
    }
  /** See own-tasks.ts. */
  | { type: "own_task_added"; id: string; spec: Task; merge?: Merge }
  | { type: "plan_file_synced"; hash: string; current: boolean }
  /** A steer may also be for a task that has no scope. */
  | { type: "news_added"; news: News; question?: string }
  | { type: "planner_woken" }
  | { type: "planner_answered"; closing: boolean }
  | { type: "planner_crashed" }
  | { type: "scope_closed"; evidence: Evidence[] }
  | { type: "result_moved"; commit: string; tasks: string[] };

type TurnEvent =
  | { type: "turn_started"; agentType: NonNullable<TaskState["agent"]>["type"]; program?: string }
  | { type: "turn_based"; commit: string; startingRef: string; startingCommit: string }
  | { type: "agent_started"; agentId: string; runId: string; url: string | null; session: string | null }
  | { type: "turn_stuck"; stuck: boolean }
  | { type: "turn_ended"; resultStatus: "finished" | "error" | "cancelled"; commit: string | null; usage: Usage }
  | { type: "turn_requeued"; notBefore?: string; note: string; resumed: boolean }
  | { type: "tools_used" }
  /** Its turn was cut short, but it had read its prompt. */
  | { type: "agent_briefed" }
  | { type: "usage_added"; usage: Usage }
  | { type: "agent_released"; number: number };

type TaskEvent =
  | { type: "handed_off"; claim: Claim; handoffPath: string; prNumber: number | null }
  | { type: "reminded" }
  | { type: "steers_answered"; ids: number[]; answer: string }
  /** It takes another turn, with the same agent and on from its branch. A turn in progress is stopped first. */
  | { type: "task_redirected"; edited?: true }
  | { type: "gates_started" }
  | { type: "gates_judged"; evidence: Evidence[]; observations?: Observation[]; changes: Changes | null }
  | { type: "verifiers_called" }
  | { type: "verdict_given"; verdict: Verdict; target: string }
  | { type: "landing_queued" }
  | { type: "landing_judged"; evidence: Evidence[]; observations?: Observation[] }
  | { type: "conflict_found"; paths: string[] }
  | { type: "repair_started"; repair: Repair }
  | { type: "sent_back"; next: NextTurn; note: string; usesAttempt: boolean; commit?: string }
  | { type: "task_accepted"; landed: boolean }
  | { type: "task_ended"; ending: Ending; note: string; output?: string; failureMode?: FailureMode }
  | { type: "task_respawned"; by?: string }
  /** Its commit was lost from the repository, and this one takes its place. */
  | { type: "commit_rebuilt"; commit: string }
  | { type: "task_linked"; slackTs?: string; prNumber?: number }
  /** Carries a task over from a workspace that Cursor's plugin wrote. */
  | { type: "task_imported"; fields: Partial<TaskState> };

export type Event = RunEvent | ((ScopeEvent | TurnEvent | TaskEvent) & { task: string });

export type Recorded = Event & {
  seq: number;
  at: string;
  /** More events of the same decision follow. A decision counts whole or not at all. */
  more?: true;
};

export type { Activity } from "./schemas/turn.ts";
