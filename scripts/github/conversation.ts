// What people have written on a pull request, and the answers to it. GitHub keeps three lists: reviews, their comments
// on lines of code, and plain comments.
import { ifRefused, PAGE_SIZE, statusOf, type GitHubRepo } from "./client.ts";

export interface Comment {
  key: string;
  by: string;
  isBot: boolean;
  body: string;
  url: string;
  /** Such as "asks for changes", or "on src/a.js, line 3". */
  kind: string;
  /** The end of the diff that it is about. */
  code: string;
  /** The first comment of its thread, if it is on a line of code. */
  thread: number | null;
  /** False for a review that has not been sent or was dismissed, and for its comments. */
  stands: boolean;
}

/** The token is usually a person's own, so a name cannot tell their comments from the engine's. This does. */
const MARK = "<!-- orchestrate:reply ";
const REVIEWS: Record<string, string> = {
  CHANGES_REQUESTED: "in a review that asks for changes",
  COMMENTED: "in a review",
  APPROVED: "in a review that approves",
};

export const isOurs = ({ body }: Comment): boolean => body.startsWith(MARK);

export class Conversation {
  readonly #place: GitHubRepo;
  readonly #number: number;

  constructor(place: GitHubRepo, number: number) {
    this.#place = place;
    this.#number = number;
  }

  async comments(): Promise<Comment[]> {
    const { client, owner, repo } = this.#place;
    const { pulls, issues } = client.rest;
    const paged = { owner, repo, per_page: PAGE_SIZE };
    const ofPull = { ...paged, pull_number: this.#number };
    const reviews = await client.paginate(pulls.listReviews, ofPull);
    const onLines = await client.paginate(pulls.listReviewComments, ofPull);
    const plain = await client.paginate(issues.listComments, { ...paged, issue_number: this.#number });
    const common = (
      list: string,
      { id, user, body, html_url }: (typeof reviews | typeof onLines | typeof plain)[0],
    ) => ({
      key: `${list}:${id}`,
      // An account that has been deleted is null.
      by: user?.login ?? "",
      isBot: user?.type === "Bot",
      body: body ?? "",
      url: html_url,
      code: "",
      thread: null,
      stands: true,
    });
    const standing = new Set(reviews.flatMap(({ id, state }) => (state in REVIEWS ? Number(id) : [])));
    const stands = (id: number | bigint | null) => id === null || standing.has(Number(id));
    return [
      ...reviews.map((one) => ({ ...common("review", one), kind: REVIEWS[one.state] ?? "", stands: stands(one.id) })),
      ...onLines.map((one) => {
        const line = one.line ?? one.original_line;
        const kind = `on ${one.path}${line ? `, line ${line}` : ""}`;
        const code = one.diff_hunk.split("\n").slice(-6).join("\n");
        const thread = Number(one.in_reply_to_id ?? one.id);
        return { ...common("line", one), kind, code, thread, stands: stands(one.pull_request_review_id) };
      }),
      ...plain.map((one) => ({ ...common("comment", one), kind: "in a comment" })),
    ].filter(({ body }) => body.trim());
  }

  /** Those of `comments` whose authors may write to the repository. That can change, so GitHub is asked every time. */
  async byWriters(comments: readonly Comment[]): Promise<Comment[]> {
    const rights = new Map<string, boolean>();
    for (const comment of comments) if (!rights.has(comment.by)) rights.set(comment.by, await this.#mayWrite(comment));
    return comments.filter(({ by }) => rights.get(by));
  }

  /** A comment's `author_association` says nothing of this: an organisation's member may only be able to read. */
  async #mayWrite({ by, isBot }: Comment): Promise<boolean> {
    if (!by || isBot) return false;
    const { client, owner, repo } = this.#place;
    const answer = await client.rest.repos
      .getCollaboratorPermissionLevel({ owner, repo, username: by })
      .catch((error: unknown) => (statusOf(error) === 404 ? null : Promise.reject(error)));
    return ["admin", "write"].includes(answer?.data.permission ?? "");
  }

  /** It looks first, so that neither a lost reply nor a crash says a thing twice. False if GitHub refuses. */
  async sayOnce(key: string, text: string, thread: number | null = null): Promise<boolean> {
    const { client, owner, repo } = this.#place;
    const mark = `${MARK}${key} -->`;
    for (const comment of await this.comments())
      if (comment.body.startsWith(mark) && (comment.isBot || (await this.#mayWrite(comment)))) return true;
    const given = { owner, repo, body: `${mark}\n\n${text}` };
    const sent: Promise<unknown> =
      thread === null
        ? client.rest.issues.createComment({ ...given, issue_number: this.#number })
        : client.rest.pulls.createReplyForReviewComment({ ...given, pull_number: this.#number, comment_id: thread });
    return sent.then(() => true, ifRefused(false));
  }
}
