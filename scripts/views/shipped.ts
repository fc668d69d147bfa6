// What a person reads of a run's ship branch.
import type { Shipped } from "../model/schemas/shipping.ts";
import type { Tree } from "../model/tree.ts";
import { listSome, oneLine, plural } from "../util/text.ts";
import { remarkLines, remarksOf } from "./proof.ts";

const MAX_COMMITS = 40;
const MAX_REMARKS = 10;

export function shippedLines({ state }: Tree, shipped: Shipped): string[] {
  const { ref, base, commits, without, changes, isSigned, isPushed, proof } = shipped;
  const made = plural(commits.length, isSigned ? "signed commit" : "commit");
  const more = commits.length - MAX_COMMITS;
  return [
    `Shipped: ${ref}, ${made} on ${state.base.ref} at ${base.slice(0, 10)}${isPushed ? ", pushed" : ""}${proof ? ` (${proof.grade})` : ""}`,
    ...commits.slice(0, MAX_COMMITS).map(({ commit, subject }) => `  ${commit.slice(0, 10)} ${oneLine(subject, 120)}`),
    ...(more > 0 ? [`  and ${more} more`] : []),
    ...(changes ? ["The first commit holds the changes that you had not committed when the run began."] : []),
    ...(without.length > 0 ? [`Left out: ${listSome(without)}`] : []),
  ];
}

/** Its findings, and the checks that fail on it as they do on today's base. */
export function shippedRemarks({ proof }: Shipped): string[] {
  const groups = { Findings: proof?.findings, Notes: proof?.notes.filter(({ kind }) => kind === "red-on-base") };
  return Object.entries(groups).flatMap(([title, all]) =>
    all?.length ? [`${title}:`, ...remarkLines(remarksOf(all, String), MAX_REMARKS)] : [],
  );
}
