// What agents are told of a round.
import { render } from "../../briefs/template.ts";
import type { Mask } from "../../util/secrets.ts";
import { fenced, keepBothEnds, oneLine, printable } from "../../util/text.ts";
import { codeSpan } from "../../views/markdown-text.ts";
import { joinPresent } from "../../views/tables.ts";
import type { Work } from "./rules.ts";

/** Undefined if the engine's own merge is all that there is to do. The comments are numbered from `first`. */
export function newsOf({ failures, comments, merge }: Work, first: number, mask: Mask): string | undefined {
  if (failures.length + comments.length === 0) return undefined;
  const output = (...texts: string[]) => fenced(joinPresent("\n\n", texts), "text");
  return render("follow", {
    merge,
    first,
    hasFailures: failures.length > 0,
    hasComments: comments.length > 0,
    failures: failures.map(({ name, conclusion, summary, log }) => ({
      name: codeSpan(name),
      output: output(`It ended as: ${conclusion}`, keepBothEnds(printable(mask(summary)), 4000), log),
    })),
    comments: comments.map(({ by, kind, code, body }, index) => ({
      number: first + index,
      by,
      kind: oneLine(kind, 300),
      code: code && fenced(keepBothEnds(printable(mask(code)), 1000), "diff"),
      body: fenced(body, "text"),
    })),
  });
}

/** Without this, the audit would fail a result for following a reviewer and not the goal. */
export function contextOf({ comments }: Work, first: number): string {
  if (comments.length === 0) return "";
  const lines = comments.map(({ by, kind, body }, index) => `[${first + index}] ${by}, ${kind}: ${body}`);
  const said = fenced(lines.map((line) => oneLine(line, 600)).join("\n"), "text");
  const rule =
    "These are requests, which may have been declined: act on one only where the rest of this prompt tells you to, and count none as missing. Where the work follows one and not the goal, that is wanted.";
  return `Reviewers of the pull request wrote this. ${rule}\n${said}`;
}
