// Opens a draft pull request, unless there is one already.
import { Octokit } from "@octokit/rest";
import pRetry from "p-retry";
import type { Project } from "./project.ts";

export interface Draft {
  head: string;
  /** Null for the repository's default branch. */
  base: string | null;
  title: string;
  body: string;
  /** One that the task's agent named in its handoff, and when the task began. */
  claimed: { number: number; since: string } | null;
}

/** GitHub refuses a longer body. */
export const MAX_BODY_CHARS = 65_000;

const CALL_WITHIN_MS = 20_000;
const CLOCK_SLACK_MS = 60_000;
/** Marks a body as ours to replace. */
const MARK = "<!-- orchestrate -->";

const statusOf = (error: unknown): number => Number((error as { status?: number } | null)?.status ?? 500);

export const isOutage = (error: unknown): boolean => statusOf(error) >= 500;

export class GitHub {
  readonly #octokit: Octokit;
  readonly #project: Project;

  constructor(project: Project, token: string) {
    const silent = () => {};
    this.#project = project;
    this.#octokit = new Octokit({
      auth: token,
      baseUrl: project.apiUrl,
      log: { debug: silent, info: silent, warn: silent, error: silent },
      request: {
        fetch: (url: string, init: RequestInit) => fetch(url, { ...init, signal: AbortSignal.timeout(CALL_WITHIN_MS) }),
      },
    });
  }

  /** Each try looks before it creates, so neither a lost reply nor a crash makes a second. */
  async ensure(draft: Draft): Promise<{ number: number; url: string }> {
    const mayPass = (error: unknown) => isOutage(error) || /already exists/.test(String(error));
    const { number, html_url } = await pRetry(() => this.#findOrCreate(draft), {
      retries: 2,
      shouldRetry: ({ error }) => mayPass(error),
    });
    return { number, url: html_url };
  }

  async #findOrCreate(draft: Draft): Promise<{ number: number; html_url: string }> {
    const { pulls, repos } = this.#octokit.rest;
    const { owner, repo } = this.#project;
    const { head, title } = draft;
    const body = `${draft.body.trimEnd()}\n\n${MARK}`;
    const { data: ofBranch } = await pulls.list({ owner, repo, head: `${owner}:${head}`, state: "open" });
    const found = ofBranch[0] ?? (await this.#claimed(draft));
    if (found?.body?.endsWith(MARK) && found.body !== body)
      await pulls.update({ owner, repo, pull_number: found.number, body });
    if (found) return found;
    const base = draft.base ?? (await repos.get({ owner, repo })).data.default_branch;
    return (await pulls.create({ owner, repo, head, base, title, body, draft: true })).data;
  }

  /** An agent may have opened one from a branch of its own. A handoff may also just mention an older one, or a sibling's. */
  async #claimed({ claimed }: Draft) {
    if (!claimed) return null;
    const { owner, repo } = this.#project;
    try {
      const { data } = await this.#octokit.rest.pulls.get({ owner, repo, pull_number: claimed.number });
      const isNew = Date.parse(data.created_at) > Date.parse(claimed.since) - CLOCK_SLACK_MS;
      return isNew && data.state === "open" && !data.head.ref.startsWith("orch/") ? data : null;
    } catch (error) {
      if (statusOf(error) === 404) return null;
      throw error;
    }
  }
}
