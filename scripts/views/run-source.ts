// Builds the view model from a workspace, for a tree that someone else keeps current. It only reads.
import type { Recorded } from "../model/events.ts";
import { ROOT } from "../model/names.ts";
import type { Tree } from "../model/tree.ts";
import { readJournal } from "../store/journal.ts";
import type { Workspace } from "../store/workspace.ts";
import type { Mask } from "../util/secrets.ts";
import { keepBothEnds, printable } from "../util/text.ts";
import { History } from "./history.ts";
import { reportView, type ReportView } from "./report-view.ts";
import { runFacts } from "./run-facts.ts";
import { runView, type RunView, type ViewFacts } from "./run-view.ts";
import { latestActivity, readTaskFiles, type TaskFiles } from "./turn-files.ts";

export class RunSource {
  readonly workspace: Workspace;
  readonly tree: Tree;
  readonly mask: Mask;
  readonly #history: History;
  readonly #cwd: string | undefined;
  #bytes = 0;
  /** Read from the journal, and not yet in the tree. */
  #ahead: Recorded[] = [];

  /** `cwd` is where the reader types commands. */
  constructor(run: { workspace: Workspace; tree: Tree; mask: Mask }, cwd?: string) {
    this.#cwd = cwd;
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

  /** Each text keeps its start and end, up to `maxChars`. */
  files(task: string, maxChars: number): TaskFiles {
    const fit = (text: string) => printable(keepBothEnds(this.mask(text), maxChars));
    return readTaskFiles(this.workspace, this.tree.row(task), fit);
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
      ...runFacts(workspace, tree, this.#cwd),
      tree,
      history: bytes > 0 ? this.#history : null,
      mask,
      now: Date.now(),
      activityOf: (row) => latestActivity(workspace, row),
    };
  }
}
