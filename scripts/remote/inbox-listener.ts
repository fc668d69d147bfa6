// Takes a hosted run's requests from its _inbox branch, and notices when another engine has taken the run over.
import { setTimeout as sleep } from "node:timers/promises";
import type { LiveRun, Subscriber } from "../engine/subscriber.ts";
import { pusherFor } from "../git/pusher.ts";
import type { Repository } from "../git/repository.ts";
import { isRequest, type Reply, type Request } from "../model/requests.ts";
import { inboxBranchOf, readRequests, replyMemoOf } from "./inbox.ts";
import { remoteRunIn } from "./remote-run.ts";
import { stateBranchOf } from "./state-branch.ts";

export interface ListenerOptions {
  repository: Repository;
  engine: string;
  /** Resolves once the run's state has been pushed, or the engine has halted because it cannot be. */
  publish(): Promise<unknown>;
}

const POLL_MS = 3000;

/** The branch is open to whoever can push, so it takes only what a person may ask, and none of the engine's own notes. */
function isForPeople(request: Request): boolean {
  if (request.type !== "memo") return request.type !== "host_usage" && request.type !== "link";
  if (!/^slack\.letter\.[\da-f]{8}$/.test(request.key)) return false;
  // `comment` queues one, and takes back what could not be posted. A file would be read from this machine.
  const { text, sender, agentId = "", required, ...rest } = (request.value ?? {}) as Record<string, unknown>;
  const isComment = [text, sender, agentId].every((one) => typeof one === "string") && typeof required === "boolean";
  return request.value === null || (isComment && Object.keys(rest).length === 0);
}

export class InboxListener implements Subscriber {
  readonly name = "the _inbox branch";
  readonly #options: ListenerOptions;
  readonly #stopped = new AbortController();
  #seen: string | undefined;

  constructor(options: ListenerOptions) {
    this.#options = options;
  }

  /** What was asked while no engine ran counts before any turn starts. */
  async start(run: LiveRun): Promise<void> {
    const { signal } = this.#stopped;
    // A remote that is down shows in the next push, which is what reports it.
    const look = () => this.#look(run).catch(() => {});
    await look();
    void (async () => {
      while (await sleep(POLL_MS, true, { signal }).catch(() => false)) await look();
    })();
  }

  stop(): void {
    this.#stopped.abort();
  }

  async #look(run: LiveRun): Promise<void> {
    const { repository, engine } = this.#options;
    const { rootSlug, memos } = run.tree.state;
    const pusher = pusherFor(repository);
    const [tips, inbox] = await Promise.all([
      pusher.fetchAll(stateBranchOf(rootSlug)),
      pusher.fetch(inboxBranchOf(rootSlug)),
    ]);
    const isOurs = (await remoteRunIn(repository, rootSlug, tips))?.lease?.engine === engine;
    const isNew = inbox && inbox !== this.#seen;
    const requests = isNew ? await readRequests(repository, inbox, (id) => !(replyMemoOf(id) in memos)) : [];
    if (this.#stopped.signal.aborted) return;
    for (const [id, text] of requests)
      run.request({ type: "memo", key: replyMemoOf(id), value: answer(run, id, text) });
    this.#seen = inbox ?? undefined;
    // Only a push can tell whether the run is still ours, and only a pushed answer is heard.
    if (!isOurs || requests.length > 0) await this.#options.publish();
  }
}

function answer(run: LiveRun, id: string, text: string): Reply {
  try {
    const request: unknown = JSON.parse(text);
    if (isRequest(request))
      return isForPeople(request)
        ? run.request(request, id)
        : { ok: false, message: "A hosted run takes a comment's text from another machine, but no file." };
  } catch {
    // Answered below, so that it is not read again.
  }
  return { ok: false, message: "The run's engine could not read this request. It may be of an older version." };
}
