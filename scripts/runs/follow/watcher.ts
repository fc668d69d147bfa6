// Looks at a pull request. GitHub says what people and CI have done, and git what the branches hold: GitHub's own
// word on conflicts is often unknown, and its head lags behind a push.
import { mergeBase, mergeTrees, patchBetween } from "../../git/history.ts";
import { pusherFor } from "../../git/pusher.ts";
import type { Repository } from "../../git/repository.ts";
import { checksOn, logOf, type CiCheck } from "../../github/ci.ts";
import { isOutage, limitWaitMs, type GitHubRepo } from "../../github/client.ts";
import { Conversation, isOurs, type Comment } from "../../github/conversation.ts";
import { shortHash } from "../../store/state-folder.ts";
import { errorMessage } from "../../util/errors.ts";
import type { Mask } from "../../util/secrets.ts";
import { keepBothEnds, oneLine } from "../../util/text.ts";
import type { Failure, Sight } from "./rules.ts";
import { visibleWords } from "./visible-words.ts";

export interface Pull {
  state: "open" | "merged" | "closed";
  head: string;
  base: string;
  isDraft: boolean;
  nodeId: string;
}

const MAX_COMMENT_CHARS = 8000;
const MAX_PATCH_BYTES = 2_000_000;

/** A writer's comment is dealt with under this key, so that an edit is read again. Ticks and line ends do not count. */
const versionOf = ({ key, body }: Comment) =>
  `${key}@${shortHash(body.replace(/\[x\]/gi, "[ ]").replaceAll("\r", "").trim())}`;

export class Watcher {
  readonly place: GitHubRepo;
  readonly conversation: Conversation;
  readonly #repository: Repository;
  readonly #followed: { number: number; branch: string };
  readonly #mask: Mask;
  #fetched: { head: string; tip: string; fork: string | null; conflicts: string[] } | null = null;
  #lastChecks = "";
  readonly #logs = new Map<number, string>();

  constructor(place: GitHubRepo, repository: Repository, followed: { number: number; branch: string }, mask: Mask) {
    this.place = place;
    this.conversation = new Conversation(place, followed.number);
    this.#repository = repository;
    this.#followed = followed;
    this.#mask = mask;
  }

  async pull(): Promise<Pull> {
    const { client, owner, repo } = this.place;
    const { data } = await client.rest.pulls.get({ owner, repo, pull_number: this.#followed.number });
    const state = data.merged ? "merged" : data.state === "open" ? "open" : "closed";
    const { head, base, draft = false, node_id: nodeId } = data;
    return { state, head: head.sha, base: base.ref, isDraft: draft, nodeId };
  }

  /** Null while GitHub and git disagree about the head. `ownHead` is the commit that the run last pushed. */
  async look(pull: Pull, done: ReadonlySet<string>, known: { head: string; ownHead: string }): Promise<Sight | null> {
    const { head } = pull;
    if (known.head !== head) this.#fetched = null;
    const fetched = await this.#branches(pull);
    if (!fetched) return null;
    const { tip, fork, conflicts } = fetched;
    const found = await checksOn(this.place, head);
    const isRed = found.some(({ state }) => state === "failed");
    const onBase = isRed ? await checksOn(this.place, tip) : [];
    const checksAtFork = isRed && fork && fork !== tip ? await checksOn(this.place, fork) : onBase;
    const checks: Failure[] = [];
    for (const check of found) checks.push({ ...check, log: await this.#logOf(check) });
    const comments = await this.#newComments(done, fork ?? tip, head);

    const now = JSON.stringify([head, found]);
    const isSteady = now === this.#lastChecks;
    this.#lastChecks = now;
    const base = { name: pull.base, tip, conflicts, checks: onBase, checksAtFork };
    return { head, isOwnHead: head === known.ownHead, checks, isSteady, base, comments };
  }

  /** Resolves to GitHub's reason if it refuses. Only its GraphQL API can do this. */
  async markReady({ nodeId: id }: Pull): Promise<string | null> {
    const mutation =
      "mutation ($id: ID!) { markPullRequestReadyForReview(input: { pullRequestId: $id }) { clientMutationId } }";
    try {
      await this.place.client.graphql(mutation, { id });
      return null;
    } catch (error) {
      if (isOutage(error) || limitWaitMs(error, 0) !== null) throw error;
      return oneLine(errorMessage(error), 300);
    }
  }

  /** Fetches only when one of them has moved. */
  async #branches({ head, base }: Pull) {
    const { client, owner, repo } = this.place;
    const { data } = await client.rest.git.getRef({ owner, repo, ref: `heads/${base}` });
    if (this.#fetched?.head === head && this.#fetched.tip === data.object.sha) return this.#fetched;
    const [pusher, { git }] = [pusherFor(this.#repository), this.#repository];
    const [onRemote, tip] = await Promise.all([pusher.fetch(this.#followed.branch), pusher.fetch(base)]);
    if (onRemote !== head || !tip) return (this.#fetched = null);
    this.#logs.clear();
    const [fork, { conflicts }] = await Promise.all([mergeBase(git, head, tip), mergeTrees(git, head, tip)]);
    return (this.#fetched = { head, tip, fork, conflicts });
  }

  async #logOf({ jobId }: CiCheck): Promise<string> {
    if (jobId === undefined) return "";
    const log = this.#logs.get(jobId) ?? (await logOf(this.place, jobId, this.#mask));
    this.#logs.set(jobId, log);
    return log;
  }

  /** The texts from which a writer may quote: the diff, and what writers have said themselves. */
  async #quotable(comments: Comment[], fork: string, head: string): Promise<string[]> {
    const said = (await this.conversation.byWriters(comments)).map(({ body }) => visibleWords(body, []));
    return [...said, await patchBetween(this.#repository.git, fork, head, MAX_PATCH_BYTES)];
  }

  /** A stranger's words go no further than this. */
  async #newComments(done: ReadonlySet<string>, fork: string, head: string): Promise<Sight["comments"]> {
    const all = await this.conversation.comments();
    const news = all.filter((one) => one.stands && !isOurs(one) && !done.has(one.key) && !done.has(versionOf(one)));
    const heard = await this.conversation.byWriters(news);
    const trusted = heard.length > 0 ? await this.#quotable(all, fork, head) : [];
    return news.map((comment) => {
      if (!heard.includes(comment)) return { ...comment, mayWrite: false, body: "" };
      const isEdited = [...done].some((key) => key.startsWith(`${comment.key}@`));
      return {
        ...comment,
        key: versionOf(comment),
        kind: comment.kind + (isEdited ? ", since edited" : ""),
        mayWrite: true,
        body: keepBothEnds(visibleWords(this.#mask(comment.body), trusted), MAX_COMMENT_CHARS),
      };
    });
  }
}
