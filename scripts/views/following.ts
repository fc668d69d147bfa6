// What a person reads of a run whose pull request is being followed, or has been. `status` imports this.
import { isFollowed } from "../model/follow.ts";
import { pullRequestOf } from "../model/pull-requests.ts";
import type { State } from "../model/schemas/state.ts";
import { DEFAULT_MAX_ROUNDS } from "../model/settings.ts";
import { plural } from "../util/text.ts";

export interface FollowingStep {
  kind: "held" | "merge" | "resume" | "done";
  text: string;
  actions: [label: string, command: string][];
}

/** For a run that no engine is at work on. `hasFollower` says whether a process is following it now. */
export function followingStep(state: State, run: string, hasFollower: boolean): FollowingStep | null {
  const { follow } = state;
  // A pull request that was opened since has not been followed.
  if (!follow || (pullRequestOf(state, state.root)?.number ?? follow.number) !== follow.number) return null;
  const { status, number, url, waitsFor, rounds, maxRounds, notes } = follow;
  const latest = notes.findLast(({ kind }) => kind === status)?.text ?? `Pull request #${number} was ${status}.`;
  const see: [string, string] = ["see its pull request", url];
  const again = `orchestrate follow ${run}`;
  if (status === "merged" || status === "closed") return { kind: "done", text: latest, actions: [see] };
  if (status === "capped") {
    const more = `${again} --max-rounds ${maxRounds + DEFAULT_MAX_ROUNDS}`;
    return { kind: "resume", text: latest, actions: [["allow more rounds", more], see] };
  }
  if (!isFollowed(state)) return { kind: "resume", text: latest, actions: [["follow it again", again], see] };
  if (!hasFollower) {
    const text = `Nothing is following pull request #${number} now. ${status === "ready" ? "It was ready" : "It was open"} when last seen.`;
    return { kind: "resume", text, actions: [["follow it again", again], see] };
  }
  const stop: [string, string] = ["stop following it", `orchestrate kill ${run} -y`];
  if (status === "ready") return { kind: "merge", text: latest, actions: [["review and merge it", url], stop] };
  const why = follow.round ? `round ${rounds} is for ${follow.round.about}` : waitsFor;
  const text = `Following pull request #${number}, with ${rounds} of ${plural(maxRounds, "round")} used${why && `: ${why}`}.`;
  return { kind: "held", text, actions: [see, stop] };
}

/** For a run whose engine is at work. Empty if that is no round of repair. */
export const roundWords = ({ follow }: State): string =>
  follow?.round ? ` It is repairing pull request #${follow.number}, for ${follow.round.about}.` : "";
