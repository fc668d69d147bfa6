// The prompts of workers and verifiers, and the assignment that subplanners share with them.
import { ADVICE } from "../model/failure.ts";
import { branchOf, ROOT } from "../model/names.ts";
import { isOwnTask } from "../model/own-tasks.ts";
import { roleOf } from "../model/role.ts";
import { guardingChecks, setupOf } from "../model/run-rules.ts";
import { isReadonly } from "../model/schedule.ts";
import type { TaskState } from "../model/schemas/state.ts";
import { soloTasks } from "../model/solo.ts";
import { verdictsAgainst } from "../model/verdicts.ts";
import { LAUNCHER } from "../process/background.ts";
import { fenced, keepBothEnds, shellWord } from "../util/text.ts";
import {
  bullets,
  describeBaseline,
  describeChanges,
  notesFor,
  quoteHandoffs,
  roleView,
  shellBlock,
  type Briefing,
} from "./parts.ts";
import { render } from "./template.ts";

const MAX_FAILED_VERDICTS = 5;

/** The branch that holds the commit which a conflict repair must merge. */
export const mergeRefOf = (slug: string, row: TaskState): string => branchOf(slug, `${row.name}_merge`);

export function assignmentView(briefing: Briefing, row: TaskState) {
  const { tree, roles, settings, capabilities } = briefing;
  const { spec } = row;
  const above = tree.lineage(row).slice(1, -1);
  const upstream = row.dependsOn.flatMap((id) => tree.find(id) ?? []);
  const quotes = quoteHandoffs(briefing, upstream);
  const target = tree.target(row);
  const builtOn = upstream.filter((one) => one !== target);
  const { base } = tree.state;
  const readonly = isReadonly(tree, row, roles);
  const lands = spec.integrate !== false && !readonly;
  return {
    id: row.name,
    branch: row.branch,
    agentsPush: capabilities.agentsPush,
    goal: tree.state.goal,
    earlierRun: (row === tree.root || (tree.state.solo && row === soloTasks(tree)[0])) && tree.state.earlier?.context,
    isSolo: !!tree.state.solo && !row.merge,
    isPlanned: !tree.state.solo && !isOwnTask(row),
    isWholeGoal: !!tree.state.solo && spec.scopedGoal === tree.state.goal && !spec.brief,
    requiredChecks: shellBlock([...settings.requiredChecks, ...(tree.scope(ROOT).plan.checks ?? [])]),
    base: { ref: base.ref, commit: base.commit, head: base.head, hasChanges: base.head !== base.commit },
    role: roleView(roleOf(briefing, row)),
    notes: notesFor(tree, row),
    brief: spec.brief?.trim(),
    scopedGoal: spec.scopedGoal,
    acceptance: bullets(spec.acceptance),
    verify: spec.verify?.trim(),
    readonly,
    pathsAllowed: bullets(spec.pathsAllowed),
    pathsForbidden: bullets([...above, row].flatMap((one) => one.spec.pathsForbidden ?? [])),
    outerPaths: bullets(
      above.flatMap((one) => (one.spec.pathsAllowed?.length ? one.spec.pathsAllowed.join(", ") : [])),
    ),
    mayChangeTests: bullets([...above, row].flatMap((one) => one.spec.mayChangeTests ?? [])),
    protect: bullets(settings.protect),
    checks: shellBlock(spec.checks),
    landingChecks: !lands ? "" : shellBlock(guardingChecks(tree, settings, tree.parent(row))),
    redOnBase: !lands ? "" : describeBaseline(tree, false),
    isBaseUntried: !tree.state.baseline,
    measurements: bullets(
      spec.measurements?.map(
        ({ name, command, parser }) =>
          `${name}: ${parser?.kind === "regex" ? `what /${parser.pattern}/ captures in` : "the number of non-blank lines in"} the output of: ${command}`,
      ),
    ),
    setup: shellBlock([setupOf(tree, settings) ?? []].flat()),
    commentCommand:
      capabilities.sharesMachine && "slack.thread" in tree.state.memos && `node ${shellWord(LAUNCHER)} comment`,
    isDraft: spec.integrate === false,
    resultBranch: tree.parent(row).branch,
    hasUpstream: builtOn.length > 0,
    targetHandoff: target && quotes.get(target),
    upstream: builtOn.map((one) => ({
      name: one.name,
      upstreamBranch: one.branch,
      isUnlanded: one.spec.integrate === false && !one.landed,
      handoff: quotes.get(one) ?? "(Its handoff is not shown.)",
    })),
  };
}

/** The task's own latest message in a fence; empty if it has none. */
export function lastMessage(briefing: Briefing, row: TaskState): string {
  const message = briefing.readHandoff(row.name);
  return message ? fenced(keepBothEnds(message, 8000), "text") : "";
}

/** The task itself, as a new agent needs it. */
export function taskBrief(briefing: Briefing, row: TaskState): string {
  const view = assignmentView(briefing, row);
  const target = briefing.tree.target(row);
  if (!target) return render("worker", view);
  const { spec } = target;
  const earlier = verdictsAgainst(briefing.tree, target)
    .slice(-MAX_FAILED_VERDICTS)
    .map((failed) => `From ${failed.verifier}, on ${failed.target}:\n${fenced(failed.findings, "text")}`);
  return render("verifier", {
    ...view,
    earlier: earlier.join("\n\n"),
    target: {
      name: target.name,
      targetBranch: target.branch,
      isLate: row.late,
      targetGoal: [spec.brief, spec.scopedGoal].filter(Boolean).join("\n\n"),
      targetAcceptance: bullets(spec.acceptance),
      targetVerify: spec.verify?.trim() ?? "",
      targetChecks: shellBlock(spec.checks),
      changes: describeChanges(target),
    },
  });
}

/** Why a worker or verifier is given this turn; empty on a plain first one. */
export function taskNews(briefing: Briefing, row: TaskState, remembers: boolean): string {
  const { tree, capabilities } = briefing;
  const { next, repair } = row;
  const mergeRef = mergeRefOf(tree.state.rootSlug, row);
  const view = {
    agentsPush: capabilities.agentsPush,
    branch: row.branch,
    detail: next?.detail,
    remembers,
    hasStrayed: row.evidence.some(({ gate, passed }) => gate === "paths" && !passed),
    attemptsLeft: row.attemptsLeft,
    mergeRef: repair && mergeRef,
    merges: row.merge?.what,
    hasHandedOff: !!row.handoffPath,
    // A reminder quotes it too.
    earlierHandoff: !remembers && !next?.reminder && lastMessage(briefing, row),
  };
  switch (next?.reason) {
    case "gates":
    case "verifier":
    case "landing":
      return render("sent-back", { ...view, [next.reason]: true });
    case "void":
      return render("void", view);
    case "one-sided":
      return render("one-sided", view);
    case "conflict": {
      const others = (repair?.others ?? []).map((id) => tree.row(id));
      const quotes = quoteHandoffs(briefing, others);
      const handoffs = others.map((other) => ({ name: other.name, handoff: quotes.get(other) ?? "" }));
      return render("conflict", { ...view, paths: bullets(repair?.paths.slice(0, 100)), others: handoffs });
    }
    default:
      if (row.type !== "worker" || row.agents < 2 || next?.reason === "wake") return "";
      return render("retry", { note: howItEnded(row), earlier: lastMessage(briefing, row) });
  }
}

/** Less what its last message says anyway, and the advice that is meant for its planner. */
function howItEnded({ note }: TaskState): string {
  if (!note || note.startsWith("handed off")) return "";
  return Object.values(ADVICE).reduce((rest, advice) => rest.replace(` (${advice})`, ""), note);
}
