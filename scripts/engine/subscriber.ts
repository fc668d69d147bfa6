import type { Recorded } from "../model/events.ts";
import type { Reply, Request } from "../model/requests.ts";
import type { Stop } from "../model/schemas/state.ts";
import type { Tree } from "../model/tree.ts";
import type { TranscriptLine } from "../store/turn-log.ts";
import type { Workspace } from "../store/workspace.ts";
import type { Mask } from "../util/secrets.ts";

/** A live run as a subscriber sees it. It reads `tree`, and changes it only by asking. */
export interface LiveRun {
  tree: Tree;
  workspace: Workspace;
  mask: Mask;
  /** Applied, and on disk, on return. One that may be read again after a crash needs an `id`, to count once. */
  request(request: Request, id?: string): Reply;
  /** Stops the run now, and leaves running the turns that can outlive the engine. */
  halt(stop: Stop): void;
}

/** Slack, a view, a pusher of branches. Whatever one throws is reported once, and does the run no harm. */
export interface Subscriber {
  readonly name: string;
  /** Awaited before the first turn, so it must set itself a deadline. */
  start?(run: LiveRun): void | Promise<void>;
  /** Awaited after a turn is recorded and before it starts. After a `halt`, the turn is left for the next engine. */
  beforeTurn?(): Promise<void>;
  /** A person can answer through this subscriber, so the engine stays up for a question or a review. */
  readonly takesAnswers?: boolean;
  /** The tree already holds the event, and the rest of its decision. */
  onEvent?(event: Recorded): void;
  onActivity?(task: string, line: TranscriptLine): void;
  /** The last moment to add to what the run has observed. Must set itself a deadline. */
  beforeStop?(): Promise<void>;
  /** Called in order once the run has stopped and its branches are in place. Must set itself a deadline. */
  stop?(): void | Promise<void>;
  /** Called last, once every subscriber has stopped, and also after a fault. */
  close?(): void;
}

/** For work beside the engine's, which has nobody to throw to. */
export function requestIfAble(run: LiveRun, request: Request): void {
  try {
    run.request(request);
  } catch {
    // The journal cannot be written. The engine meets the same fault, and reports it.
  }
}
