// A stand-in for GitHub's API over a real bare repository. It was written from GitHub's REST reference, and keeps the
// habits that a client must live with: pages, ETags, a head that lags, logs on another host, and refusals.
import { createHash } from "node:crypto";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { Remote } from "../rig/remote.js";
import { onCleanup, until } from "../rig/scratch.js";

export const TOKEN = "dummy-github-token";
const SITE = "https://github.com/acme/shop";

const refuse = (status, message, more = {}) => ({ status, data: { message, ...more } });
const invalid = (message) => refuse(422, "Validation Failed", { errors: [{ code: "custom", message }] });
const userOf = (login) => ({ login, type: login.endsWith("[bot]") ? "Bot" : "User" });

async function listen(handle) {
  const errors = [];
  const server = createServer((request, response) =>
    handle(request, response).catch((error) => (errors.push(error), response.destroy())),
  );
  await new Promise((resolve) => server.listen(0, "127.0.0.1", resolve));
  onCleanup(() => {
    server.close().closeAllConnections();
    if (errors.length > 0) throw errors[0];
  });
  return `http://127.0.0.1:${server.address().port}`;
}

export class GitHub {
  pulls = [];
  reviews = [];
  lineComments = [];
  comments = [];
  workflowRuns = [];
  checkRuns = [];
  statuses = [];
  /** Each as `{ call: "GET /pulls/1", status, at }`. */
  calls = [];
  /** The Authorization header of each request for a log's file. */
  logLogins = [];
  /** The token is `author`'s own, as a person's is. `member` belongs to the organisation, and may only read. */
  permissions = { author: "admin", writer: "write", member: "read", stranger: "read" };
  hasDrafts = true;
  /** While it is set, this is the head that GitHub tells of. */
  laggingHead = null;
  /** Gets each call first, and may answer in GitHub's place. */
  before = () => {};
  /** Gets each call once it has taken effect. If it returns true, the answer is lost. */
  after = () => {};
  /** If it returns true, the connection breaks in the middle of the answer. */
  cuts = () => false;
  #ids = 1000;

  /** Gives `box` an origin with GitHub's address, which git rewrites to the bare repository. */
  static async start(box) {
    const github = new GitHub();
    const remote = new Remote(box);
    box.git("remote", "set-url", "origin", "git@github.com:acme/shop.git");
    box.git("config", `url.${remote.path}.insteadOf`, "git@github.com:acme/shop.git");
    const url = await listen((request, response) => github.#serve(request, response));
    const logsUrl = await listen(async (request, response) => github.#serveLog(request, response));
    const env = { GITHUB_API_URL: url, GITHUB_TOKEN: TOKEN, ORCHESTRATE_FOLLOW_POLL_MS: "200" };
    return Object.assign(github, { box, remote, url, logsUrl, env });
  }

  get pull() {
    return this.pulls.at(-1);
  }

  get head() {
    return this.#tipOf(this.pull.branch);
  }

  /** All that was written with the token. */
  get replies() {
    return [...this.lineComments, ...this.comments].filter(({ isByToken }) => isByToken).sort((a, b) => a.id - b.id);
  }

  count(pattern) {
    return this.calls.filter(({ call }) => pattern.test(call)).length;
  }

  /** Resolves once a client has looked at everything, and acted on it, twice more. */
  async looked() {
    const looks = () => this.count(/^GET \/git\/ref/);
    const wanted = looks() + 3;
    await until(() => looks() >= wanted, "more looks at the pull request");
  }

  comment(login, body) {
    return this.#add(this.comments, "issuecomment-", login, { body });
  }

  /** `lines` are `[path, body]`. Returns the comments on them. */
  review(login, state, body, lines = []) {
    const { id } = this.#add(this.reviews, "pullrequestreview-", login, { state, body });
    return lines.map(([path, words]) =>
      this.#add(this.lineComments, "discussion_r", login, {
        body: words,
        path,
        line: 1,
        diff_hunk: "@@ -0,0 +1 @@\n+a line",
        pull_request_review_id: id,
      }),
    );
  }

  /** Ends the workflow's run on `commit`. `jobs` has each job's log if it failed, and null if it passed. */
  runWorkflow(jobs, { commit = this.head, name = "CI" } = {}) {
    const queued = this.workflowRuns.find((run) => run.head_sha === commit && run.name === name && !run.conclusion);
    const id = ++this.#ids;
    const run = queued ?? { id, name, workflow_id: name, event: "push", head_sha: commit, run_attempt: 1 };
    if (!queued) this.workflowRuns.push(Object.assign(run, { check_suite_id: id }));
    run.jobs = Object.entries(jobs).map(([job, log]) => {
      const conclusion = log === null ? "success" : "failure";
      return {
        id: ++this.#ids,
        name: job,
        status: "completed",
        conclusion,
        log,
        steps: [{ name: "Test", conclusion }],
      };
    });
    const conclusion = run.jobs.some(({ log }) => log !== null) ? "failure" : "success";
    Object.assign(run, { status: "completed", conclusion });
    // Each job is a check run too.
    for (const { log: _log, ...job } of run.jobs)
      this.checkRuns.push({ ...job, head_sha: commit, check_suite: { id: run.id }, app: { id: 1 }, output: {} });
    return run;
  }

  setStatus(context, state, description = "", commit = this.head) {
    this.statuses.unshift({ id: ++this.#ids, context, state, description, target_url: null, commit });
  }

  /** Squashes it, and deletes its branch. */
  merge() {
    const { pull, remote, head } = this;
    const tree = remote.git("merge-tree", "--write-tree", pull.base, head);
    remote.git(
      "update-ref",
      `refs/heads/${pull.base}`,
      remote.git("commit-tree", tree, "-p", pull.base, "-m", pull.title),
    );
    this.close({ merged: true });
    remote.git("update-ref", "-d", `refs/heads/${pull.branch}`);
  }

  close(more = {}) {
    Object.assign(this.pull, { state: "closed", lastHead: this.head, ...more });
  }

  #tipOf(branch) {
    return this.remote.git("for-each-ref", "--format=%(objectname)", `refs/heads/${branch}`);
  }

  #add(list, anchor, login, fields) {
    const id = ++this.#ids;
    const author_association = login === "stranger" ? "NONE" : "MEMBER";
    list.push({ id, user: userOf(login), author_association, html_url: `${SITE}/pull/1#${anchor}${id}`, ...fields });
    return list.at(-1);
  }

  #shown({ branch, base, lastHead, ...pull }) {
    const sha = lastHead ?? this.laggingHead ?? this.#tipOf(branch);
    return { ...pull, mergeable: null, head: { ref: branch, sha }, base: { ref: base } };
  }

  #create({ head, base, title, body, draft }) {
    if (!this.#tipOf(head) || !this.#tipOf(base)) return invalid("The head or the base is invalid");
    if (this.pulls.some(({ branch, state }) => branch === head && state === "open"))
      return invalid(`A pull request already exists for acme:${head}.`);
    if (draft && !this.hasDrafts) return refuse(422, "Draft pull requests are not supported in this repository.");
    const number = this.pulls.length + 1;
    const names = { number, node_id: `PR_${number}`, html_url: `${SITE}/pull/${number}` };
    const created_at = new Date().toISOString();
    this.pulls.push({ ...names, created_at, state: "open", merged: false, branch: head, base, title, body, draft });
    return { status: 201, data: this.#shown(this.pull) };
  }

  #reply(id, body) {
    const first = this.lineComments.find((one) => one.id === id);
    if (!first) return refuse(404, "Not Found");
    if (first.in_reply_to_id) return invalid("Replies to replies are not supported");
    // GitHub wraps a reply in a review that has no words.
    const [reply] = this.review("author", "COMMENTED", "", [[first.path, body]]);
    return { status: 201, data: Object.assign(reply, { in_reply_to_id: id, isByToken: true }) };
  }

  #rerun(run) {
    if (run.status !== "completed") return refuse(403, "This workflow is already running");
    Object.assign(run, { status: "queued", conclusion: null, run_attempt: run.run_attempt + 1, jobs: [] });
    return { status: 201, data: {} };
  }

  #markReady({ query, variables }) {
    const pull = this.pulls.find(({ node_id }) => node_id === variables?.id);
    if (!pull || !query.includes("markPullRequestReadyForReview(input: { pullRequestId: $id })"))
      return { data: { data: null, errors: [{ type: "NOT_FOUND", message: "Could not resolve to a node" }] } };
    pull.draft = false;
    return { data: { data: { markPullRequestReadyForReview: { clientMutationId: null } } } };
  }

  #route(call, query, given) {
    const pull = (number) => this.pulls[number - 1];
    const run = (id) => this.workflowRuns.find((one) => one.id === Number(id));
    const on = (all, commit) => all.filter((one) => (one.head_sha ?? one.commit) === commit);
    const routes = {
      "GET ": () => ({ data: { default_branch: "main" } }),
      "POST /graphql": () => this.#markReady(given),
      "GET /git/ref/heads/(.+)": (branch) =>
        this.#tipOf(branch) ? { data: { object: { sha: this.#tipOf(branch) } } } : refuse(404, "Not Found"),
      "GET /collaborators/(.+)/permission": (login) =>
        this.permissions[login]
          ? { data: { permission: this.permissions[login] } }
          : refuse(404, `${login} is not a user`),
      "GET /pulls": () => ({
        list: this.pulls
          .filter(({ branch, state }) => `acme:${branch}` === query.get("head") && state === query.get("state"))
          .map((one) => this.#shown(one)),
      }),
      "POST /pulls": () => this.#create(given),
      "GET /pulls/(\\d+)": (number) => (pull(number) ? { data: this.#shown(pull(number)) } : refuse(404, "Not Found")),
      "PATCH /pulls/(\\d+)": (number) => ({ data: this.#shown(Object.assign(pull(number), given)) }),
      "GET /pulls/\\d+/reviews": () => ({ list: this.reviews }),
      "GET /pulls/\\d+/comments": () => ({ list: this.lineComments }),
      "POST /pulls/\\d+/comments/(\\d+)/replies": (id) => this.#reply(Number(id), given.body),
      "GET /issues/\\d+/comments": () => ({ list: this.comments }),
      "POST /issues/\\d+/comments": () => ({
        status: 201,
        data: Object.assign(this.comment("author", given.body), { isByToken: true }),
      }),
      "GET /commits/(\\w+)/check-runs": (commit) => ({ list: on(this.checkRuns, commit), under: "check_runs" }),
      "GET /commits/(\\w+)/statuses": (commit) => ({ list: on(this.statuses, commit) }),
      "GET /actions/runs": () => ({ list: on(this.workflowRuns, query.get("head_sha")), under: "workflow_runs" }),
      "GET /actions/runs/(\\d+)/jobs": (id) => ({ list: run(id).jobs, under: "jobs" }),
      "POST /actions/runs/(\\d+)/rerun-failed-jobs": (id) => this.#rerun(run(id)),
      "GET /actions/jobs/(\\d+)/logs": (id) => ({ status: 302, headers: { location: `${this.logsUrl}/${id}` } }),
    };
    if (given?.body?.length > 65_536) return invalid("Body is too long (maximum is 65536 characters)");
    for (const [pattern, answer] of Object.entries(routes)) {
      const match = new RegExp(`^${pattern}$`).exec(call);
      if (match) return answer(...match.slice(1));
    }
    throw new Error(`the stand-in has no ${call}`);
  }

  async #serve(request, response) {
    const url = new URL(request.url, this.url);
    const call = `${request.method} ${decodeURIComponent(url.pathname).replace("/repos/acme/shop", "")}`;
    const given = JSON.parse((await text(request).catch(() => "")) || "null");
    // Its sender was killed.
    if (!request.complete) return;
    const answer =
      request.headers.authorization === `token ${TOKEN}`
        ? (this.before(call, given) ?? this.#route(call, url.searchParams, given))
        : refuse(401, "Bad credentials");
    const { data, headers = {} } = answer.list ? pageOf(answer, url) : answer;
    // What only the stand-in knows is not sent.
    const body = JSON.stringify(data ?? {}, (key, value) => (key === "log" || key === "isByToken" ? undefined : value));
    const etag = `W/"${createHash("sha1").update(body).digest("hex")}"`;
    const status = answer.status ?? (request.headers["if-none-match"] === etag ? 304 : 200);
    this.calls.push({ call, status, at: Date.now() });
    if (this.after(call, given)) return void response.destroy();
    response.writeHead(status, { "content-type": "application/json; charset=utf-8", etag, ...headers });
    if (status === 200 && this.cuts(call)) return void response.write(body.slice(0, 1), () => response.destroy());
    response.end(status === 304 ? undefined : body);
  }

  #serveLog({ url, headers }, response) {
    this.logLogins.push(headers.authorization);
    const job = this.workflowRuns.flatMap(({ jobs }) => jobs).find(({ id }) => `/${id}` === url);
    const tidying = Array.from({ length: 400 }, () => "Post job cleanup.");
    const lines = [...(job?.log ?? "").split("\n"), "##[error]Process completed with exit code 1.", ...tidying];
    response.writeHead(job ? 200 : 404, { "content-type": "text/plain" });
    response.end(`\uFEFF${lines.map((line) => `2026-01-05T10:00:00.0000000Z ${line}\r\n`).join("")}`);
  }
}

function pageOf({ list, under }, url) {
  const size = Math.min(Number(url.searchParams.get("per_page") ?? 30), 100);
  const page = Number(url.searchParams.get("page") ?? 1);
  const items = list.slice((page - 1) * size, page * size);
  url.searchParams.set("page", page + 1);
  const headers = list.length > page * size ? { link: `<${url}>; rel="next"` } : {};
  return { data: under ? { total_count: list.length, [under]: items } : items, headers };
}
