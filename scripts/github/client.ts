// Writes and opens a draft pull request, unless there is one already. Loaded only when one is due.
import { Octokit } from "@octokit/rest";
import pRetry from "p-retry";
import { ROOT } from "../model/names.ts";
import type { TaskState } from "../model/schemas/state.ts";
import type { Tree } from "../model/tree.ts";
import { isNote } from "../proof/policy.ts";
import type { Workspace } from "../store/workspace.ts";
import type { Mask } from "../util/secrets.ts";
import { keepBothEnds, oneLine } from "../util/text.ts";
import { inline, quoted } from "../views/markdown-text.ts";
import { remarksOf } from "../views/proof.ts";
import { remarkList, reportMarkdown } from "../views/report-markdown.ts";
import { RunSource } from "../views/run-source.ts";
import type { Project } from "./project.ts";

export interface DraftFacts {
  workspace: Workspace;
  tree: Tree;
  mask: Mask;
  row: TaskState;
  /** Null for the repository's default branch. */
  base: string | null;
}

/** GitHub refuses a longer body. */
const MAX_BODY_CHARS = 65_000;
const CALL_WITHIN_MS = 20_000;
const CLOCK_SLACK_MS = 60_000;
/** Marks a body as ours to replace. */
const MARK = "<!-- orchestrate -->";

const statusOf = (error: unknown): number => Number((error as { status?: number } | null)?.status ?? 500);

export const isOutage = (error: unknown): boolean => statusOf(error) >= 500;

/** Each try looks before it creates, so neither a lost reply nor a crash makes a second. */
export async function ensurePullRequest(
  { owner, repo, apiUrl }: Project,
  token: string,
  draft: ReturnType<typeof draftOf>,
) {
  const silent = () => {};
  const log = { debug: silent, info: silent, warn: silent, error: silent };
  const { pulls, repos } = new Octokit({ auth: token, baseUrl: apiUrl, log, request: { fetch: fetchInTime } }).rest;
  const { title, body } = draft;
  const { name, branch: head, prNumber, startedAt } = draft.row;

  /** An agent may have opened one from a branch of its own. A handoff may also just mention an older one, or a sibling's. */
  async function namedInHandoff() {
    if (name === ROOT || !prNumber || !startedAt) return null;
    try {
      const { data } = await pulls.get({ owner, repo, pull_number: prNumber });
      const isNew = Date.parse(data.created_at) > Date.parse(startedAt) - CLOCK_SLACK_MS;
      return isNew && data.state === "open" && !data.head.ref.startsWith("orch/") ? data : null;
    } catch (error) {
      if (statusOf(error) === 404) return null;
      throw error;
    }
  }

  async function findOrCreate(): Promise<{ number: number; html_url: string }> {
    const { data: ofBranch } = await pulls.list({ owner, repo, head: `${owner}:${head}`, state: "open" });
    const found = ofBranch[0] ?? (await namedInHandoff());
    if (found?.body?.endsWith(MARK) && found.body !== body)
      await pulls.update({ owner, repo, pull_number: found.number, body });
    if (found) return found;
    const base = draft.base ?? (await repos.get({ owner, repo })).data.default_branch;
    return (await pulls.create({ owner, repo, head, base, title, body, draft: true })).data;
  }

  const shouldRetry = ({ error }: { error: Error }) => isOutage(error) || /already exists/.test(String(error));
  const { number, html_url } = await pRetry(findOrCreate, { retries: 2, shouldRetry });
  return { number, url: html_url };
}

const fetchInTime = (url: string, init: RequestInit) =>
  fetch(url, { ...init, signal: AbortSignal.timeout(CALL_WITHIN_MS) });

export function draftOf(facts: DraftFacts) {
  const { tree, mask, row, base } = facts;
  const isResult = row.name === ROOT;
  const goal = isResult ? (tree.scope(ROOT).plan.summary ?? tree.state.goal) : row.spec.scopedGoal;
  const text = isResult ? reportMarkdown(new RunSource(facts).report(), { maxChars: MAX_BODY_CHARS }) : taskBody(facts);
  const title = oneLine(mask(goal).trim().split("\n")[0] ?? "", 120);
  return { row, base, title, body: `${text.trimEnd()}\n\n${MARK}` };
}

function taskBody({ workspace, tree, mask, row }: DraftFacts): string {
  // Escaping can make a text several times as long.
  const quote = (text: string) => quoted(keepBothEnds(mask(text), MAX_BODY_CHARS / 8));
  const results = row.evidence.slice(0, 50).map(({ gate, name, passed }) => {
    return `- ${passed ? "passed" : "failed"}: ${inline(oneLine(mask(name === gate ? gate : `${gate} ${name}`)))}`;
  });
  const seen = [row, ...tree.descendants(row.name).filter(({ landed }) => landed)].flatMap(
    (one) => one.observations ?? [],
  );
  const findings = remarkList(
    remarksOf(
      seen.filter((one) => !isNote(one)),
      mask,
    ),
    10,
    false,
  );
  const sections = [
    `Task \`${row.name}\` of the run \`${tree.state.rootSlug}\`.`,
    ...(findings ? [`### Findings\n\n${findings}`] : []),
    `### Assignment\n\n${quote(row.spec.scopedGoal)}`,
    `### What the engine checked\n\n${results.join("\n") || "Nothing."}`,
    `### What the agent says\n\n${quote(workspace.readHandoff(row.name) ?? "Nothing.")}`,
  ];
  return sections.join("\n\n").slice(0, MAX_BODY_CHARS);
}
