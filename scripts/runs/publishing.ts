import type { Subscriber } from "../engine/subscriber.ts";
import { pusherFor } from "../git/pusher.ts";
import { PullRequests } from "../github/subscriber.ts";
import { ROOT } from "../model/names.ts";
import { callsForPullRequest } from "../model/pull-requests.ts";
import type { TaskState } from "../model/schemas/state.ts";
import type { Tree } from "../model/tree.ts";
import { isHosted, leaseOf } from "../remote/lease.ts";
import { PublishingSubscriber } from "../remote/publishing-subscriber.ts";
import type { RunEnvironment } from "./environment.ts";
import { isShared } from "./settings.ts";

/** The state branch, pushes and pull requests. */
export async function publishingSubscribers(environment: RunEnvironment, tree: Tree): Promise<Subscriber[]> {
  const { repository, settings, engine } = environment;
  const { state } = tree;
  const pushesAll = isShared(settings) && repository.remote !== null;
  // A person who asks for a pull request agrees to its branch being pushed. A planner cannot agree for them.
  const mayPush = (row: TaskState) => pushesAll || !!settings.pr || (row.parent === ROOT && state.planner === "caller");
  const sendsBranchOf = (row: TaskState) =>
    pushesAll || (repository.remote !== null && mayPush(row) && callsForPullRequest(state, row, settings));
  const pullRequests = new PullRequests({
    ...environment,
    remote: repository.remote,
    mayPush,
    tipOf: async (branch) => (await pusherFor(repository).list(branch)).get(branch),
  });
  const keepsState = isHosted(state) || tree.scope(ROOT).plan.syncStateToGit !== false;
  const publishing = new PublishingSubscriber({
    ...environment,
    state: keepsState ? (pushesAll ? "pushed" : "local") : "none",
    sendsBranchOf,
    isPushing: () => pushesAll || !!settings.pr || pullRequests.due(tree).length > 0,
    leaseFor: (phase) => leaseOf(engine, state, phase),
    awaitsPush: () => pullRequests.due(tree).length > 0,
    afterPush: (run, isOnRemote) => pullRequests.open(run, isOnRemote),
  });
  if (!isHosted(state)) return [publishing];

  const { InboxListener } = await import("../remote/inbox-listener.ts");
  return [
    new InboxListener({ repository, engine: engine.engine, publish: () => publishing.publish() }),
    { name: "the claim on the run", beforeTurn: () => publishing.publishOrHalt() },
    ...(engine.machine === null ? [(await import("./hosting/host-watch.ts")).hostWatch(environment)] : []),
    publishing,
  ];
}
