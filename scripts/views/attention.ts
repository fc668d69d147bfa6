// `state.attention` is a log. This says which of its entries a person should still look at.
import { awaitedQuota } from "../model/line-up.ts";
import { pullRequestOf } from "../model/pull-requests.ts";
import type { Attention } from "../model/schemas/state.ts";
import { isAccepted, type Tree } from "../model/tree.ts";
import type { NextStepFacts } from "./next-step.ts";

type Facts = Pick<NextStepFacts, "isMerged">;

export function openAttention(tree: Tree, facts: Facts = {}): Attention[] {
  const keyOf = ({ about }: Attention) => about && `${about.kind} ${about.id}`;
  const latest = new Map(tree.state.attention.map((entry) => [keyOf(entry), entry]));
  return tree.state.attention.filter(
    (entry) => !entry.about || (latest.get(keyOf(entry)) === entry && isOpen(tree, entry, facts)),
  );
}

/** Those that are open, and that no other part of a view gives: the next step, a task's own line, or the notes. */
export function openNotices(tree: Tree, facts: Facts = {}): Attention[] {
  const { findings = [], notes = [] } = tree.state.proof ?? {};
  const remarks = new Set([...findings, ...notes].map(({ detail }) => detail));
  return openAttention(tree, facts).filter(
    ({ about, message }) => !["stop", "cord", "ending", "quota"].includes(about?.kind ?? "") && !remarks.has(message),
  );
}

function isOpen(tree: Tree, { about, message }: Attention, { isMerged }: Facts): boolean {
  const { state } = tree;
  const id = about?.id ?? "";
  const row = tree.find(id);
  switch (about?.kind) {
    case undefined:
      return true;
    case "stop":
      return state.stop?.message === message;
    case "cord":
      return !!state.andon?.cords.some((cord) => cord.id === id);
    case "ending":
      return (
        row?.phase === "ended" && !isAccepted(row) && tree.lineage(row).every((one) => one.listed && !isAccepted(one))
      );
    case "stuck":
      return !!row?.turn?.stuck;
    case "verdict":
      return row?.phase === "verifiers";
    case "setup":
      return !state.baseline && !state.stop;
    case "baseline":
      return !state.tested || tree.root.evidence.some(({ redOnBase }) => redOnBase);
    case "quota":
      return !!awaitedQuota(state);
    case "plan-file":
      return tree.rows.some(({ name, scope }) => `${name} ${scope?.file.hash}` === id);
    case "pull-request":
      return !!row && !pullRequestOf(state, row)?.number;
    case "memo":
      return id in state.memos;
    case "branch":
      return !isMerged && !!state.laggingBranches?.some(({ branch }) => branch === id);
  }
}
