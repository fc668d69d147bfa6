// Builds the view model from a workspace, for a tree that someone else keeps current. It only reads.
import { existsSync } from "node:fs";
import { join } from "node:path";
import type { Recorded } from "../model/events.ts";
import { ROOT } from "../model/names.ts";
import type { TaskState } from "../model/schemas/state.ts";
import type { Tree } from "../model/tree.ts";
import { readJournal } from "../store/journal.ts";
import type { Workspace } from "../store/workspace.ts";
import type { Env, Mask } from "../util/secrets.ts";
import { keepBothEnds, printable } from "../util/text.ts";
import { History } from "./history.ts";
import { reportView, type ReportView } from "./report-view.ts";
import { gitFacts, repositoryOf, runFacts } from "./run-facts.ts";
import { runView, type RunView, type ViewFacts } from "./run-view.ts";
import { latestActivity, readTaskFiles, type TaskFiles } from "./turn-files.ts";

/** Where the reader types commands, and with which environment git is asked for them. */
interface Reader {
  cwd: string;
  env: Env;
}

const MAX_PATCH_BYTES = 2_000_000;
/** A planner's many turns are short, and must not shrink each other to nothing. */
const MAX_SHARES = 3;

export class RunSource {
  readonly workspace: Workspace;
  readonly tree: Tree;
  readonly mask: Mask;
  readonly #history: History;
  readonly #reader: Reader | undefined;
  readonly #patches = new Map<string, Promise<string>>();
  #bytes = 0;
  /** Read from the journal, and not yet in the tree. */
  #ahead: Recorded[] = [];

  constructor(run: { workspace: Workspace; tree: Tree; mask: Mask }, reader?: Reader) {
    this.#reader = reader;
    this.workspace = run.workspace;
    this.tree = run.tree;
    this.mask = run.mask;
    this.#history = new History(run.tree);
  }

  /** Cheap enough for every frame. */
  view(): RunView {
    return runView(this.#facts());
  }

  report(): ReportView {
    return reportView(this.#facts(), this.workspace.readHandoff(ROOT));
  }

  /** Each text keeps its start and end. The turns share `maxChars`. */
  async files(task: string, maxChars: number): Promise<TaskFiles> {
    const row = this.tree.row(task);
    const unjudged = await this.#unjudgedDiff(row);
    const share = Math.floor(maxChars / Math.min(Math.max(row.turns, 1), MAX_SHARES));
    return readTaskFiles(this.workspace, row, unjudged, (text) => printable(keepBothEnds(this.mask(text), share)));
  }

  /** The gates save a diff of all that they judge. Only git knows what a task did that crashed, gave up or was stopped. */
  async #unjudgedDiff({ name, type, phase, outcome, commit, parent, turns }: TaskState): Promise<string> {
    const result = parent && this.tree.row(parent).commit;
    const isUnjudged = phase === "ended" && outcome !== "accepted" && type !== "verifier";
    if (!this.#reader || !isUnjudged || !commit || !result) return "";
    if (existsSync(join(this.workspace.turnFolder(name, turns), "diff.patch"))) return "";
    const patch = this.#patches.get(commit) ?? this.#patchSince(result, commit, this.#reader.env);
    this.#patches.set(commit, patch);
    // The page is still worth showing with no git, or once the branch is gone.
    return patch.catch(() => "");
  }

  async #patchSince(result: string, commit: string, env: Env): Promise<string> {
    const [{ openRepository }, history] = await Promise.all([
      import("../git/repository.ts"),
      import("../git/history.ts"),
    ]);
    const { git } = await openRepository(repositoryOf(this.workspace), env);
    return history.patchBetween(git, (await history.mergeBase(git, result, commit)) ?? result, commit, MAX_PATCH_BYTES);
  }

  #facts(): ViewFacts {
    const { workspace, tree, mask } = this;
    const { events, bytes } = readJournal(workspace.file("events.jsonl"), this.#bytes);
    const unread = this.#ahead.concat(events);
    const { seq } = tree.state.journal;
    for (const event of unread) if (event.seq <= seq) this.#history.add(event);
    this.#ahead = unread.filter((event) => event.seq > seq);
    this.#bytes = bytes;
    return {
      ...runFacts(workspace, tree, this.#reader?.cwd),
      ...(this.#reader && gitFacts(this, this.#reader.env)),
      tree,
      history: bytes > 0 ? this.#history : null,
      mask,
      now: Date.now(),
      activityOf: (row) => latestActivity(workspace, row),
    };
  }
}
