// Opens the pull request of a branch that has been pushed, or brings the open one up to date.
import pRetry from "p-retry";
import { readObjects } from "../git/blobs.ts";
import type { Repository } from "../git/repository.ts";
import { ROOT } from "../model/names.ts";
import type { PullRequestMemo } from "../model/pull-requests.ts";
import type { TaskState } from "../model/schemas/state.ts";
import { errorMessage, UserError } from "../util/errors.ts";
import type { Env } from "../util/secrets.ts";
import { connect, ifRefused, isOutage, type GitHubRepo } from "./client.ts";
import { describeResult, describeTask, titleOf, type DescribedRun } from "./description.ts";
import { compareUrl, projectOf } from "./project.ts";
import { fillTemplate, refreshed, TEMPLATE_FOLDERS, templateAmong, type Description } from "./template.ts";
import { githubToken } from "./token.ts";

export interface Proposal {
  branch: string;
  commit: string;
  /** Null for the repository's default branch. */
  base: string | null;
  title?: string | undefined;
  /** The tasks that the branch leaves out. */
  without?: readonly string[] | undefined;
  /** Whose work it is. By default, the whole run's. */
  row?: TaskState;
}

const CLOCK_SLACK_MS = 60_000;
const MAX_TEMPLATE_CHARS = 12_000;

/** With no token, the answer has no number, and its address is the page on which a person can open it. */
export async function openPullRequest(
  run: DescribedRun & { repository: Repository; keys: Env },
  proposal: Proposal,
): Promise<PullRequestMemo> {
  const { repository, keys, tree, mask } = run;
  const { branch, commit, row = tree.root } = proposal;
  const project = projectOf(repository.remote?.address ?? "", keys);
  if (!project) {
    const cause = `${branch} is pushed, but ${repository.remote?.name} is not on GitHub.`;
    throw new UserError(cause, "Open the pull request there yourself. For GitHub Enterprise, set GITHUB_API_URL.");
  }
  const access = await githubToken(project, keys);
  if (!access) return { number: null, url: compareUrl(project, proposal.base, branch), commit, branch };

  const client = connect(project, access.token, keys);
  const { owner, repo } = project;
  const { pulls, repos } = client.rest;
  const isResult = row.name === ROOT;
  const { follow, shipped } = tree.state;
  const from = shipped?.commit === commit ? shipped.base : tree.state.base.commit;
  const diffUrl = `${project.webUrl}/compare/${from}...${commit}`;
  const description = isResult ? describeResult(run, { ...proposal, diffUrl }) : describeTask(run, row, diffUrl);
  const goal = isResult ? (tree.scope(ROOT).plan.summary ?? tree.state.goal) : row.spec.scopedGoal;
  const title = titleOf(proposal.title ?? goal, mask);

  // Each try looks before it creates, so neither a lost reply nor a crash makes a second.
  async function findOrCreate(): Promise<{ number: number; html_url: string }> {
    // A repair belongs to the pull request that asked for it, also if that has just been merged or closed.
    const ofBranch =
      follow?.round && follow.branch === branch
        ? [(await pulls.get({ owner, repo, pull_number: follow.number })).data]
        : (await pulls.list({ owner, repo, head: `${owner}:${branch}`, state: "open" })).data;
    const found = ofBranch[0] ?? (await namedInHandoff({ client, owner, repo }, row));
    if (found) return refreshBody({ client, owner, repo }, found, description).then(() => found);
    const base = proposal.base ?? (await repos.get({ owner, repo })).data.default_branch;
    const body = fillTemplate(await readTemplate(repository, tree.state.base.head), description);
    const create = (draft: boolean) => pulls.create({ owner, repo, head: branch, base, title, body, draft });
    // On some of GitHub's plans, a private repository cannot have drafts.
    const created = await create(true).catch((error: unknown) =>
      /draft pull requests are not supported/i.test(errorMessage(error)) ? create(false) : Promise.reject(error),
    );
    return created.data;
  }

  const shouldRetry = ({ error }: { error: Error }) => isOutage(error) || /already exists/.test(String(error));
  const { number, html_url: url } = await pRetry(findOrCreate, { retries: 2, shouldRetry });
  return { number, url, commit, branch };
}

async function refreshBody(
  { client, owner, repo }: GitHubRepo,
  pull: { number: number; body: string | null },
  description: Description,
): Promise<void> {
  const body = refreshed(pull.body ?? "", description);
  if (body !== (pull.body ?? "")) await client.rest.pulls.update({ owner, repo, pull_number: pull.number, body });
}

/** An agent may have opened one from a branch of its own. A handoff may also just mention an older one, or a sibling's. */
async function namedInHandoff({ client, owner, repo }: GitHubRepo, { name, prNumber, startedAt }: TaskState) {
  if (name === ROOT || !prNumber || !startedAt) return null;
  const answer = await client.rest.pulls.get({ owner, repo, pull_number: prNumber }).catch(ifRefused(null));
  if (answer?.data.state !== "open" || answer.data.head.ref.startsWith("orch/")) return null;
  return Date.parse(answer.data.created_at) > Date.parse(startedAt) - CLOCK_SLACK_MS ? answer.data : null;
}

/** From the user's own commit, since a template goes in unescaped, and an agent could have written the result's. */
async function readTemplate({ git }: Repository, commit: string): Promise<string> {
  const folders = TEMPLATE_FOLDERS.map((folder) => folder || ".");
  const path = templateAmong(await git.list(["ls-tree", "-z", "--name-only", commit, "--", ...folders]));
  const [blob] = path ? await readObjects(git, [`${commit}:${path}`]) : [];
  return blob && blob.text.length <= MAX_TEMPLATE_CHARS ? blob.text : "";
}
