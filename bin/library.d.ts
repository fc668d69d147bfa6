// The library's interface. scripts/index.ts is checked against it, and docs/library.md explains it.

export interface Place {
  /** A folder of the repository. By default, this process's. */
  cwd?: string;
  /** By default, this process's. */
  env?: Record<string, string | undefined>;
  /** Interrupts an engine in this process, which saves the work so far, or ends a wait for one elsewhere. */
  signal?: AbortSignal;
  /** Gets what a person should be told, such as that uncommitted files were left out. By default it goes to stderr. */
  onNotice?: (message: string) => void;
}

/** Each is the flag of `orchestrate kickoff` that has its name. */
export interface StartOptions extends Place {
  goal: string;
  name?: string;
  ref?: string;
  includeChanges?: boolean;
  /** The paths of files whose text every agent gets. */
  context?: string[];
  solo?: boolean;
  from?: string;
  /** As `--check`: shell lines that must pass at the end. */
  checks?: string[];
  /** Keys of orchestrate.json. They win over that file. */
  settings?: Record<string, unknown>;
  /** Give the engine a process of its own, which outlives this one. */
  inBackground?: boolean;
}

/** One line of the run's journal. Its other keys depend on its type. */
export interface RunEvent {
  seq: number;
  at: string;
  type: string;
  task?: string;
  [key: string]: unknown;
}

export type RunRequest =
  | { type: "cancel"; task: string }
  /** Without a task, the whole run. */
  | { type: "kill"; task?: string }
  | { type: "andon_raise"; reason: string }
  | { type: "andon_clear"; note?: string };

export type Status = "running" | "paused" | "succeeded" | "failed" | "cancelled";

export interface Remark {
  kind: string;
  task: string | null;
  files: string[];
  detail: string;
}

/** What `orchestrate wait --json` prints, of which these are the main keys. */
export interface Outcome {
  rootSlug: string;
  status: Status;
  exitCode: number;
  /** What the run needs from a person, and the commands for that. */
  next: { kind: string; why: string; detail: string; actions: { label: string; command: string }[] };
  /** The root planner's last message. */
  message: string | null;
  result: { branch: string; commit: string };
  /** Null if nothing changed, or the run ended under a release that gave no grades. */
  proof: { grade: "proven" | "guarded" | "review" | "unchecked"; findings: Remark[]; notes: Remark[] } | null;
  tasks: { name: string; status: string; outcome: string | null; branch: string; landed: boolean }[];
  /** The summary as the command prints it for a person. */
  text: string;
}

export interface Run {
  readonly rootSlug: string;
  readonly workspace: string;
  /** The events after number `since`, by default from the first, until the run stops. */
  events(options?: { since?: number }): AsyncIterable<RunEvent>;
  /** Tells the root planner, or a task. With `wait` it resolves to the answer. */
  steer(text: string, options?: { task?: string; wait?: boolean }): Promise<string>;
  /** Resolves to what the engine says that it did, and rejects if it refuses. */
  request(request: RunRequest): Promise<string>;
  /** Resolves once the run has stopped, also if it has failed or paused. */
  readonly result: Promise<Outcome>;
}

export interface ListedRun {
  rootSlug: string;
  workspace: string;
  goal: string;
  status: Status | "unreadable";
  /** An engine is at work on it. A run that is `running` without one needs `orchestrate resume`. */
  live: boolean;
  updatedAt: string;
}

/** Resolves once the first agent is at work. */
export function startRun(options: StartOptions): Promise<Run>;

/** `run` is a run's name or the path of its workspace. Nothing is started. */
export function openRun(run: string, place?: Place): Promise<Run>;

/** The repository's runs, the latest first. */
export function listRuns(place?: Place): Promise<ListedRun[]>;
