// What CI says of a commit. GitHub keeps that in three places: workflow runs, other apps' check runs, and statuses.
import { Capture } from "../process/capture.ts";
import type { Mask } from "../util/secrets.ts";
import { keepEnd, oneLine, printable } from "../util/text.ts";
import { ifRefused, limitWaitMs, PAGE_SIZE, statusOf, type GitHubRepo } from "./client.ts";

export interface CiCheck {
  name: string;
  /** The workflow of a job, and else the name. */
  group: string;
  /** `skipped` is any end that is no verdict. `held` waits for a person. `unreadable` stands for a whole kind. */
  state: "passed" | "failed" | "pending" | "skipped" | "held" | "unreadable";
  /** How it ended, in GitHub's word. */
  conclusion: string;
  /** What its maker says of it. */
  summary: string;
  /** Only GitHub Actions gives logs, and lets a user run something again. */
  workflow?: { id: number; attempt: number };
  jobId?: number;
}

const MAX_LOG_CHARS = 6000;
/** The steps that tidy up after a failure print a good deal. */
const KEPT_LOG_CHARS = 300_000;

function stateOf(status: string | null, conclusion: string | null): CiCheck["state"] {
  if (status === "waiting" || status === "action_required" || conclusion === "action_required") return "held";
  if (status !== "completed") return "pending";
  if (conclusion === "success") return "passed";
  return conclusion === "skipped" || conclusion === "neutral" ? "skipped" : "failed";
}

export async function checksOn(place: GitHubRepo, commit: string): Promise<CiCheck[]> {
  const { client, owner, repo } = place;
  const { actions, checks, repos } = client.rest;
  const paged = { owner, repo, per_page: PAGE_SIZE };
  const found: CiCheck[] = [];
  // A server may have no such kind, and then says 404. One that the token may not read could hide a failure.
  const ifLacking = (kind: string) => (error: unknown) => {
    const none = ifRefused([])(error);
    if (statusOf(error) !== 404) found.push({ ...named(kind), state: "unreadable", conclusion: "", summary: "" });
    return none;
  };
  // These first: a job whose workflow run began between the two would else be taken for another app's check.
  const checkRuns = await client.paginate(checks.listForRef, { ...paged, ref: commit }).catch(ifLacking("checks"));
  const runs = await client
    .paginate(actions.listWorkflowRunsForRepo, { ...paged, head_sha: commit })
    .catch(ifLacking("Actions"));
  const statuses = await client
    .paginate(repos.listCommitStatusesForRef, { ...paged, ref: commit })
    .catch(ifLacking("commit statuses"));

  // A later run of a workflow takes the place of an earlier one, which it has often cancelled.
  for (const run of latest(runs, ({ workflow_id, event }) => `${workflow_id} ${event}`)) {
    const name = oneLine(run.name ?? run.path, 100);
    const workflow = { id: run.id, attempt: run.run_attempt ?? 1 };
    const state = stateOf(run.status, run.conclusion);
    const whole = { name, group: name, state, conclusion: run.conclusion ?? "", summary: "", workflow };
    const jobs = state === "failed" ? await failedJobs(place, whole) : [];
    found.push(...(jobs.length > 0 ? jobs : [whole]));
  }
  const suites = new Set(runs.map(({ check_suite_id }) => check_suite_id));
  const others = checkRuns.filter(({ check_suite }) => !suites.has(check_suite?.id ?? -1));
  for (const { name, status, conclusion, output } of latest(others, (one) => `${one.app?.id} ${one.name}`)) {
    const summary = [output.title, output.summary, output.text].filter(Boolean).join("\n\n");
    found.push({ ...named(name), state: stateOf(status, conclusion), conclusion: conclusion ?? "", summary });
  }
  for (const { context, state: word, description, target_url } of latest(statuses, (one) => one.context)) {
    const state = stateOf(word === "pending" ? word : "completed", word);
    const summary = [description, target_url].filter(Boolean).join("\n");
    found.push({ ...named(context), state, conclusion: word, summary });
  }
  return found;
}

const named = (text: string) => ({ name: oneLine(text, 100), group: oneLine(text, 100) });

const latest = <T extends { id: number | bigint }>(all: readonly T[], keyOf: (one: T) => string): T[] => [
  ...new Map(all.toSorted((a, b) => Number(a.id) - Number(b.id)).map((one) => [keyOf(one), one])).values(),
];

async function failedJobs({ client, owner, repo }: GitHubRepo, run: CiCheck & { workflow: { id: number } }) {
  const given = { owner, repo, run_id: run.workflow.id, per_page: PAGE_SIZE };
  const jobs = await client.paginate(client.rest.actions.listJobsForWorkflowRun, given).catch(ifRefused([]));
  const failed = jobs.filter(({ status, conclusion }) => stateOf(status, conclusion) === "failed");
  // When one job of a matrix fails, the others are cancelled.
  const causes = failed.filter(({ conclusion }) => conclusion !== "cancelled");
  return (causes.length > 0 ? causes : failed).map((job): CiCheck => {
    const step = job.steps?.find(({ conclusion }) => conclusion === "failure");
    const [name, summary] = [`${run.name} / ${oneLine(job.name, 100)}`, step ? `The step: ${step.name}` : ""];
    return { ...run, name, summary, conclusion: job.conclusion ?? "", jobId: Number(job.id) };
  });
}

/** The part of a job's log that leads up to its last error. Empty if it cannot be had. */
export async function logOf({ client, owner, repo }: GitHubRepo, jobId: number, mask: Mask): Promise<string> {
  const log = new Capture({ headChars: 0, tailChars: KEPT_LOG_CHARS }, mask);
  try {
    // This leads to another host, to which `fetch` does not pass the token on.
    const given = { owner, repo, job_id: jobId, request: { parseSuccessResponseBody: false } };
    const { data } = await client.rest.actions.downloadJobLogsForWorkflowRun(given);
    for await (const piece of (data as ReadableStream).pipeThrough(new TextDecoderStream())) log.add(piece);
  } catch (error) {
    // A log may have expired, and a network may allow the API and not that host.
    if (limitWaitMs(error, 0) !== null) throw error;
  }
  const lines = printable(log.masked)
    .split("\n")
    .map((line) => line.replace(/^\uFEFF?\d{4}-\d\d-\d\dT[\d:.]+Z /, ""));
  const end = lines.findLastIndex((line) => line.startsWith("##[error]")) + 1 || lines.length;
  return keepEnd(lines.slice(0, end).join("\n").trim(), MAX_LOG_CHARS);
}

/** False if GitHub refuses, as it does a token that may not write to Actions. */
export function rerunFailedJobs({ client, owner, repo }: GitHubRepo, workflowRun: number): Promise<boolean> {
  const asked = client.rest.actions.reRunWorkflowFailedJobs({ owner, repo, run_id: workflowRun });
  return asked.then(() => true, ifRefused(false));
}
