// The last job of an engine whose run has succeeded and is to be shipped. Each try ends in one of three ways: the branch
// is made, the run is reopened for a merge and the engine tries again after that, or a person is told what is in the way.
import { createHash } from "node:crypto";
import { describeFaults } from "../../briefs/parts.ts";
import { whileHeld } from "../../engine/checking.ts";
import { baseBranch } from "../../engine/context.ts";
import { finalChecks, landedTasks, type Work } from "../../engine/final-checks.ts";
import { hasTaken } from "../../git/branches.ts";
import { shipBranchOf } from "../../model/names.ts";
import { reopening } from "../../model/own-tasks.ts";
import type { Base, Merge, Shipped } from "../../model/schemas/shipping.ts";
import { isAccepted } from "../../model/tree.ts";
import { proofOfWork } from "../../proof/grade.ts";
import { errorMessage, GitError, must, UserError } from "../../util/errors.ts";
import { listSome, plural } from "../../util/text.ts";
import { baseMerge, headMerge, pushedBranch, requireSameShape, todaysBase, type Pushed } from "./bases.ts";
import { withCommitHook } from "./commit-hook.ts";
import { commitPieces, mannerOf, messagesFor, signs } from "./committer.ts";
import { deliver } from "./deliver.ts";
import { CHANGES, changesPiece, leftOutBy, seriesSince, wholeSeries, type Piece } from "./pieces.ts";
import { haveSameFiles, moveSeries, pickByLines } from "./series.ts";
import { holdMerges, surroundingsOf, type Shipping } from "./surroundings.ts";

type Try = Shipping & ReturnType<typeof surroundingsOf>;

/** What the branch is to be. */
interface Layout extends Pick<Shipped, "squash" | "without"> {
  onto: string;
  base: Base;
  pieces: Piece[];
  /** The commits that the branch has already. */
  kept: Shipped["commits"];
}

/** False if the run has been reopened, and is to be shipped once it has succeeded again. */
export async function ship(shipping: Shipping): Promise<boolean> {
  const { run, environment, signal } = shipping;
  try {
    const merges = await tryToShip({ ...shipping, ...surroundingsOf(environment, run.tree) });
    if (merges.length === 0) return true;
    await reopenFor(shipping, merges);
    return false;
  } catch (error) {
    if (!signal.aborted && !(error instanceof UserError || error instanceof GitError)) throw error;
    const said = run.mask(errorMessage(error)) + (error instanceof GitError ? "\nMend that, and ship again." : "");
    const text = signal.aborted ? "Shipping was interrupted.\nShip again to go on." : said;
    const at = text.lastIndexOf("\n");
    run.record.write({
      type: "ship_failed",
      fault: { cause: text.slice(0, at), next: text.slice(at + 1), wish: shipping.wish },
    });
    return true;
  }
}

/** Returns the merges that the result needs first, if it needs any. */
async function tryToShip(now: Try): Promise<Merge[]> {
  const { wish, tree } = now;
  if (tree.state.result.commit === tree.state.base.commit) return done(now, "empty");
  const pushed = await pushedBranch(now, wish.pr);
  const today = await todaysBase(now, wish.pr || !!pushed);
  const layout = await (pushed ? grow(now, pushed, today) : build(now, today));
  if (Array.isArray(layout)) return layout;
  if ("commit" in layout) {
    await deliver(now, layout, pushed?.head);
    return done(now, "unchanged");
  }
  const pieces: Piece[] = [];
  for (const piece of layout.pieces)
    if (piece.merges || !(await haveSameFiles(now, piece.from, piece.to))) pieces.push(piece);
  if (pieces.length === 0 && pushed) {
    await deliver(now, pushed.last, pushed.head);
    return done(now, "unchanged");
  }
  if (pieces.every(({ name }) => name === CHANGES)) return done(now, "empty");
  return make(now, { ...layout, pieces }, pushed?.head);
}

function done({ onDone }: Try, how: "made" | "unchanged" | "empty"): Merge[] {
  onDone?.(how);
  return [];
}

/** The whole branch, anew. */
async function build(now: Try, today: Base): Promise<Layout | Shipped | Merge[]> {
  const { tree, commits, wish } = now;
  const { base, result, shipped } = tree.state;
  const without = leftOutBy(tree, wish.without);
  const shape = { onto: today.head, base: today, squash: wish.squash, without, kept: [] };
  if (await commits.isAncestor(result.commit, today.head)) return { ...shape, pieces: [] };
  const isLatest = shipped?.result === result.commit && shipped.without.every((task) => without.includes(task));
  const isHere = isLatest && (await commits.incomplete([shipped.commit])).size === 0;
  if (isHere && (await commits.isAncestor(shipped.commit, today.head))) return { ...shape, pieces: [] };

  let pieces = await leaveOut(now, await wholeSeries(now, now.beginning), without);
  if (today !== base) {
    const moved = await moveSeries(now, today.commit, pieces);
    const isTaken = !moved && (await hasTaken(now.git, today.head, must(pieces.at(-1), "piece").to));
    if (!moved && !isTaken) return [await baseMerge(now, today)];
    pieces = moved ?? [];
  }
  const firstOfWork = pieces.findLastIndex(({ name }) => name === CHANGES) + 1;
  if (wish.squash && firstOfWork < pieces.length)
    pieces = [...pieces.slice(0, firstOfWork), squashed(now, pieces.slice(firstOfWork), without)];
  return { ...shape, pieces: [changesPiece({ from: today.head, to: today.commit }), ...pieces] };
}

async function leaveOut(now: Try, all: Piece[], without: string[]): Promise<Piece[]> {
  const kept: Piece[] = [];
  for (const piece of all.filter(({ tasks }) => !without.includes(tasks[0] ?? ""))) {
    const from = kept.at(-1)?.to ?? now.tree.state.base.commit;
    const { commit, stuck } = await pickByLines(now, from, piece);
    if (stuck.length > 0)
      throw new UserError(
        `${piece.name} builds on what --without leaves out, in ${listSome(stuck, 5)}.`,
        `Add --without ${piece.name}, ship it all with --without "", or have an agent take that work out with \`orchestrate kickoff --from ${now.tree.state.rootSlug} "<goal>"\`.`,
      );
    kept.push({ ...piece, from, to: commit });
  }
  return kept;
}

function squashed({ tree }: Try, pieces: Piece[], without: string[]): Piece {
  const [first, last] = [
    must(pieces.find(({ tasks }) => tasks.length > 0) ?? pieces[0], "piece"),
    must(pieces.at(-1), "piece"),
  ];
  // The planner's message would speak of work that is not there.
  const ofPlanner = without.length === 0 ? tree.root.claim?.commitMessage : undefined;
  return {
    from: must(pieces[0], "piece").from,
    to: last.to,
    tasks: pieces.flatMap(({ tasks }) => tasks),
    name: "_squash",
    proposed: [ofPlanner ?? [], first.proposed].flat(),
    history: first.history,
    goal: without.length === 0 ? tree.state.goal : first.goal,
  };
}

/** Others may have a pushed branch, so it only gains commits. */
async function grow(now: Try, pushed: Pushed, today: Base): Promise<Layout | Shipped | Merge[]> {
  const { tree, commits, wish } = now;
  const { head, last } = pushed;
  requireSameShape(wish, last);
  const { base, result } = tree.state;
  const isBehind = !(await commits.isAncestor(today.head, head)) && !(await commits.isAncestor(head, today.head));
  const conflicts = async () => (await commits.mergeTrees(head, today.head)).conflicts.length > 0;
  const takesBase = isBehind && today.head !== base.head && (wish.mergeBase ?? (await conflicts()));
  if (!takesBase && result.commit === last.result) return last;
  const merges = [await headMerge(now, pushed, today), takesBase && (await baseMerge(now, today))].filter(
    (one) => !!one,
  );
  if (merges.length > 0) return merges;
  const pieces = await seriesSince(now, last.result, head);
  return { onto: head, base, pieces, squash: last.squash, without: last.without, kept: last.commits };
}

async function make(now: Try, layout: Layout, remoteHead: string | undefined): Promise<Merge[]> {
  const { run, tree, commits, repository, signal } = now;
  const { rootSlug: slug, result, shipped: earlier } = tree.state;
  const { onto, base, squash, without, kept } = layout;
  const committer = { repository, workspace: run.workspace, mask: run.mask, slug, signal };
  const pieces: (Piece & { messages: string[] })[] = [];
  const facts: unknown[] = [onto, result.commit, squash, without, mannerOf(repository)];
  for (const piece of layout.pieces) {
    const messages = await messagesFor(committer, piece);
    pieces.push({ ...piece, messages });
    facts.push(await commits.treeOf(piece.to), piece.merges, messages);
  }
  const digest = createHash("sha256").update(JSON.stringify(facts)).digest("hex");
  if (earlier?.digest === digest && (await commits.incomplete([earlier.commit])).size === 0) {
    await deliver(now, earlier, remoteHead);
    return done(now, "unchanged");
  }

  now.onNotice(`Making ${plural(pieces.length, "commit")} on ${onto.slice(0, 10)}, and running the final checks.`);
  const branch = shipBranchOf(slug);
  // Some hooks hold only the main branch to their rules, and a fast-forward would put these commits there.
  const [bound = branch] = now.wish.pr || remoteHead ? [] : Object.keys(baseBranch(tree));
  const made = await withCommitHook(now, { commit: base.head, branch: bound }, (hook) =>
    commitPieces(committer, hook, onto, pieces),
  );
  const { commit } = must(made.at(-1), "commit");
  const changes = pieces[0]?.name === CHANGES ? made[0]?.commit : undefined;
  const work = { commit, base: changes ?? base.commit, landed: landedTasks(tree, without) };
  return whileHeld(run, { row: tree.root, name: "ship", commit }, async () => {
    const { faults, proof } = await judge(now, work, without);
    if (faults.length > 0 && base.head !== tree.state.base.head) return [await baseMerge(now, base)];
    if (faults.length > 0) throw checksFail(slug, faults, without);
    if (run.settings.proof === "strict" && proof.grade !== "proven" && proof.grade !== "guarded") {
      const cause = `--proof strict needs the grade proven or guarded, and that of the shipped work would be ${proof.grade}.`;
      throw new UserError(cause, "Ship with --proof guard to take it as it is.");
    }
    const shipped: Shipped = {
      branch,
      ref: branch,
      commit,
      result: result.commit,
      base: base.head,
      squash,
      without,
      commits: [...kept, ...made],
      ...(changes && { changes }),
      digest,
      isSigned: signs(repository),
      isPushed: false,
      proof,
    };
    await deliver(now, shipped, remoteHead);
    return done(now, "made");
  });
}

/** A task's own check counts too, unless it fails on the result as well. */
async function judge({ run, tree, signal }: Try, work: Work, without: string[]) {
  const { evidence, tested } = await finalChecks(run, signal, work);
  const known = tree.state.tested?.observations.map(({ detail }) => firstLine(detail)) ?? [];
  const broken = tested.observations.flatMap(({ kind, task, detail }) =>
    kind === "check-broken" && !known.includes(firstLine(detail)) ? `${task}: ${detail}` : [],
  );
  return { faults: [describeFaults(evidence), ...broken].filter(Boolean), proof: proofOfWork(tree, tested, without) };
}

const firstLine = (text: string) => text.split("\n", 1)[0];

function checksFail(slug: string, faults: string[], without: string[]): UserError {
  const followUp = `\`orchestrate kickoff --from ${slug} "<goal>"\``;
  if (without.length === 0)
    return new UserError(
      `The final checks fail here.\n${faults.join("\n")}`,
      "Try them with `orchestrate doctor --run`, and ship again.",
    );
  const next = `Leave out the tasks that need that work too, ship it all with --without "", or have an agent take it out with ${followUp}.`;
  return new UserError(`The final checks fail without ${listSome(without)}.\n${faults.join("\n")}`, next);
}

async function reopenFor({ run, wish }: Shipping, merges: Merge[]): Promise<void> {
  const { tree, record } = run;
  const keyOf = (merge: Merge | undefined) => merge?.head ?? merge?.base?.head;
  // A wish in the record has led to these already. A person who asks again gets a new try.
  const failed = tree.merges.find(
    (row) =>
      tree.state.shipWish && row.listed && !isAccepted(row) && merges.some((one) => keyOf(one) === keyOf(row.merge)),
  );
  if (failed)
    throw new UserError(
      `The run's work could not be brought together with ${failed.merge?.what}: ${failed.note}\nThe result is as it was, and the attempt is on ${failed.branch}.`,
      `Ship again for a new try${wish.without.length > 0 ? "" : `, or merge ${tree.state.result.branch} yourself`}.`,
    );
  for (const { base, head } of merges) {
    const why = base && !head && (await run.whyPrivate?.(base.commit));
    if (why) throw new UserError(`The merge of ${base.ref} ${why}.`, `Or push ${base.ref}, and ship again.`);
  }
  await run.backend.preflight();
  const events = reopening(tree, { merges });
  await holdMerges(run.branches, tree, events);
  record.write({ type: "ship_asked", wish }, ...events);
}
