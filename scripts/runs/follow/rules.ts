// What to do about what a pull request shows. Each step has keys, which the journal keeps, so none is taken twice.
import type { CiCheck } from "../../github/ci.ts";
import type { Comment } from "../../github/conversation.ts";
import { keysOf } from "../../model/follow.ts";
import type { Follow } from "../../model/schemas/follow.ts";
import { listSome } from "../../util/text.ts";

export type Failure = CiCheck & { log: string };

/** An open pull request, at one head. */
export interface Sight {
  head: string;
  /** The run has pushed it. */
  isOwnHead: boolean;
  checks: Failure[];
  /** The checks were the same at the look before this one. A slow service may not have shown up after just one. */
  isSteady: boolean;
  base: {
    name: string;
    tip: string;
    /** The files in which it conflicts with the head. */
    conflicts: string[];
    /** These two are read only while a check fails: on its tip, and on the commit at which the branch leaves it. */
    checks: CiCheck[];
    checksAtFork: CiCheck[];
  };
  /** Those with no key in the journal, less the engine's own. */
  comments: (Comment & { mayWrite: boolean })[];
}

export interface Work {
  failures: Failure[];
  comments: Comment[];
  /** Why the base must be merged in, if it must. */
  merge: string | null;
  keys: string[];
}

export type Step =
  | { do: "note-push" }
  | { do: "pass-over"; comments: Comment[]; why: string }
  | { do: "rerun"; workflow: number; names: string[] }
  | { do: "repair" | "cap"; work: Work }
  | { do: "ready"; key: string }
  | { do: "wait"; status: "watching" | "ready"; waitsFor: string };

/** With these, a round's news stays a size that an agent reads. More comments wait for the next round. */
const MAX_FAILURES = 5;
const MAX_COMMENT_CHARS = 60_000;

export const rerunKey = (workflow: number, isRefused = false): string =>
  `${isRefused ? "no-rerun" : "rerun"}:${workflow}`;

export function stepFor(sight: Sight, follow: Follow): Step {
  const { head, base } = sight;
  const done = keysOf(follow);
  if (head !== follow.head && !sight.isOwnHead) return { do: "note-push" };

  const strangers = sight.comments.filter(({ mayWrite }) => !mayWrite);
  if (strangers.length > 0) return { do: "pass-over", comments: strangers, why: "only writers' words reach an agent" };
  const assents = sight.comments.filter(({ body }) => asksNothing(body));
  if (assents.length > 0) return { do: "pass-over", comments: assents, why: "nothing is asked" };

  // GitHub goes on showing the first try for a moment.
  const isRerunning = ({ workflow }: CiCheck) => workflow?.attempt === 1 && done.has(rerunKey(workflow.id));
  const checks = sight.checks.map((one) => (isRerunning(one) ? { ...one, state: "pending" as const } : one));
  const failed = checks.filter(({ state }) => state === "failed");
  const cameWithBase = (one: CiCheck) => verdictIn(base.checksAtFork, one) === "failed";
  const isMended = (one: CiCheck) => cameWithBase(one) && verdictIn(base.checks, one) === "passed";
  const isRedOnBase = (one: CiCheck) =>
    verdictIn(base.checks, one) === "failed" || (cameWithBase(one) && !isMended(one));
  const ours = failed.filter((one) => !isRedOnBase(one) && !isMended(one));
  const keyOf = ({ name }: CiCheck) => `check:${head}:${name}`;

  // So is one in which the agents found nothing to change.
  const isDoubted = (one: Failure) => isLikelyFlake(one) || done.has(keyOf(one));
  for (const { workflow } of ours) {
    if (workflow?.attempt !== 1 || done.has(rerunKey(workflow.id, true))) continue;
    const jobs = ours.filter((one) => one.workflow?.id === workflow.id);
    if (jobs.every(isDoubted)) return { do: "rerun", workflow: workflow.id, names: jobs.map(({ name }) => name) };
  }

  const baseKey = `base:${head}:${base.tip}`;
  const mended = failed.filter(isMended);
  const whyMerge =
    (base.conflicts.length > 0 && `a conflict with ${base.name} in ${listSome(base.conflicts, 3)}`) ||
    (mended.length > 0 && `${base.name}, on which ${namesOf(mended)} has been mended`);
  const merge = (!done.has(baseKey) && whyMerge) || null;
  const failures = ours.filter((one) => !done.has(keyOf(one)));
  let room = MAX_COMMENT_CHARS;
  const comments = sight.comments.filter(({ body }, index) => (room -= body.length) > 0 || index === 0);
  const keys = [...failures.map(keyOf), ...comments.map(({ key }) => key), ...(merge ? [baseKey] : [])];
  if (keys.length > 0) {
    const work = { failures: failures.slice(0, MAX_FAILURES), comments, merge, keys };
    return { do: follow.rounds < follow.maxRounds ? "repair" : "cap", work };
  }

  const those = (some: CiCheck[], words: string) => some.length > 0 && `${namesOf(some)} ${words}`;
  const inState = (wanted: CiCheck["state"]) => checks.filter(({ state }) => state === wanted);
  const waitsFor = [
    base.conflicts.length > 0 && `it still conflicts with ${base.name}`,
    those([...ours, ...mended], "still fails, and the agents changed nothing"),
    those(failed.filter(isRedOnBase), `fails on ${base.name} too`),
    those(inState("unreadable"), "cannot be read with this token, so it cannot be called green"),
    those(inState("held"), "waits for a person"),
    those(inState("pending"), "has not finished"),
    checks.every(({ state }) => state === "skipped") && "no check has run on its head yet",
  ].filter(Boolean);
  const key = `ready:${head}`;
  if (waitsFor.length > 0) return { do: "wait", status: "watching", waitsFor: waitsFor.join("; ") };
  if (done.has(key)) return { do: "wait", status: "ready", waitsFor: "" };
  return sight.isSteady ? { do: "ready", key } : { do: "wait", status: "watching", waitsFor: "more checks may come" };
}

const namesOf = (checks: readonly CiCheck[]) => listSome([...new Set(checks.map(({ name }) => name))], 3);

/** Of a workflow that has passed, no job is listed. */
function verdictIn(others: readonly CiCheck[], { name, group }: CiCheck): "passed" | "failed" | null {
  // A newer commit often cancels the run of an older one.
  if (others.some((one) => one.name === name && one.state === "failed" && one.conclusion !== "cancelled"))
    return "failed";
  return others.some((one) => one.group === group && one.state === "passed") ? "passed" : null;
}

const TROUBLE_OUTSIDE = new RegExp(
  [
    "\\b(ECONNRESET|ETIMEDOUT|EAI_AGAIN|EADDRINUSE|ENOSPC)\\b",
    "socket hang up|connection (reset|timed out)|could not resolve host|temporary failure in name resolution",
    "TLS handshake|i/o timeout|read timed out|exceeded timeout of|timeout of \\d+ ?ms exceeded",
    "bad gateway|service unavailable|gateway time-?out|too many requests|rate limit exceeded",
    "no space left on device|runner has received a shutdown signal|lost communication with the server",
  ].join("|"),
  "i",
);

/** It was cut short, or its log ends in trouble with the network, the clock or the machine. */
const isLikelyFlake = ({ conclusion, log }: Failure): boolean =>
  ["cancelled", "timed_out", "stale"].includes(conclusion) || TROUBLE_OUTSIDE.test(log.slice(-3000));

const ASSENT =
  /\b(lgtm|looks (good|great|fine)( to me)?|thanks?( you)?|thx|ship it|approved?|nice( work)?|great( work)?|perfect)\b|:\+1:|\+1/gi;

/** A round for "LGTM, thanks!" would cost money, and say nothing. */
const asksNothing = (body: string) => !/[\p{L}\p{N}?]/u.test(body.replace(ASSENT, ""));
