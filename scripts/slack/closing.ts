// The message for a run that has stopped: what is needed of a person, and then what they need to know for it.
import { linesOf } from "../model/checks.ts";
import { splitCommitMessage } from "../model/commit-message.ts";
import { ROOT } from "../model/names.ts";
import { pullRequestsOf } from "../model/pull-requests.ts";
import { guardingChecks, setupOf } from "../model/run-rules.ts";
import type { Task } from "../model/schemas/plan.ts";
import { shippedNow } from "../model/tree.ts";
import { must } from "../util/errors.ts";
import { keepEnd, listSome, plural } from "../util/text.ts";
import { briefFailure, failuresOf } from "../views/failures.ts";
import { withoutStatus } from "../views/next-step.ts";
import { proofLines, proofView } from "../views/proof.ts";
import { auditWords, droppedNames } from "../views/status.ts";
import { checksLine } from "../views/summary.ts";
import { recall } from "./memos.ts";
import { botName, nextStepIn, whatToDo, type MessageContext } from "./messages.ts";
import { dotted, joinLines, linkTo, MAX_CHARS, mention, withoutIds, type Message } from "./text.ts";

/** Such as "What I did", with no other to tell it from. */
const LONE_HEADING = /^#+ .*\n(?![^]*\n#+ )/;
const MAX_FINDINGS = 4;
const MAX_FAILURES = 3;
const MAX_OUTPUT_LINES = 12;
/** Slack has refused a message of about 13,000 characters in all. */
const MAX_PLAN_SECTIONS = 3;

/** `handoff` is the root planner's latest message. */
export function closingMessage(context: MessageContext, handoff: string | null): Message {
  const { tree, write } = context;
  const { state, root } = tree;
  const next = nextStepIn(context);
  const said = withoutStatus(splitCommitMessage(handoff ?? "").rest).replace(LONE_HEADING, "");
  const head = (text: string) =>
    joinLines(mention(recall(state, "dispatcher")?.id) + write.line(withoutIds(text), 600), whatToDo(context, next));
  const username = botName(context);
  if (next.kind === "answer")
    return {
      username,
      text: joinLines(head(`The ${state.solo ? "worker" : "planner"} has a question.`), write.quote(said, 2000)),
    };
  if (next.kind === "approve") return { username, text: head("The plan waits for your review."), more: plan(context) };

  const shipped = shippedNow(state);
  const succeeded = shipped
    ? `The run is shipped as ${plural(shipped.commits.length, "commit")}. `
    : "The run succeeded. ";
  const ending = { succeeded, paused: "The run is paused. " }[state.status as string] ?? "";
  const failures = state.status === "failed" ? failuresOf(tree) : [];
  const dropped = droppedNames(state);
  const output = lastLines(failures.find((one) => one.output)?.output ?? withoutIds(next.detail));
  const { branch, commit } = shipped ?? state.result;
  const hasChanged = state.result.commit !== state.base.commit;
  return {
    username,
    text: joinLines(
      head(ending + next.why),
      gradeLines(context),
      (hasChanged || root.evidence.length > 0) && `*Checks:* ${write.line(checksLine(tree), 400)}`,
      state.audit && `*Audit:* ${write.line(auditWords(state.audit, state), 200)}`,
    ),
    more: [
      joinLines(
        ...failures.slice(0, MAX_FAILURES).map((one) => `✗ ${write.line(briefFailure(one), 300)}`),
        failures.length > MAX_FAILURES && `and ${failures.length - MAX_FAILURES} more`,
        output && write.block(output, 1500),
      ),
      root.phase === "ended" && state.status !== "cancelled" ? write.quote(said, hasChanged ? 1500 : 2600) : "",
      dotted(
        hasChanged && `Result: \`${write.line(branch)}\` at \`${commit.slice(0, 10)}\``,
        ...pullRequestsOf(state)
          .filter(({ task, number }) => task !== ROOT && number !== null)
          .slice(0, 5)
          .map(({ url, number }) => linkTo(url, `pull request #${number}`)),
        !!shipped?.without.length && write.line(`Left out: ${listSome(shipped.without, 5)}`, 200),
        shipped?.proof && shipped.proof.grade !== state.proof?.grade && `Grade as shipped: ${shipped.proof.grade}`,
        dropped.length > 0 && write.line(`Dropped: ${listSome(dropped, 5)}`, 200),
        !!state.proof?.notes.length && `${plural(state.proof.notes.length, "note")} in \`orchestrate report\``,
      ),
    ],
  };
}

const lastLines = (text: string) => keepEnd(text.trim().split("\n").slice(-MAX_OUTPUT_LINES).join("\n"), 1000);

function gradeLines({ tree, write }: MessageContext): string {
  const proof = proofView(tree);
  if (!proof) return "";
  const [, ...findings] = proofLines(proof, MAX_FINDINGS, true);
  return joinLines(
    `*Grade: ${proof.grade}.* ${write.line(proof.meaning, 400)}`,
    findings.length > 0 && write.block(findings.join("\n"), 1500),
  );
}

/** In sections. Whoever approves it lets its shell lines run, so those are shown too. */
function plan({ tree, write }: MessageContext): string[] {
  const { notes, tasks } = tree.scope(ROOT).plan;
  const settings = must(tree.state.settings, "settings");
  const [setup, checks] = [setupOf(tree, settings), guardingChecks(tree, settings, tree.root)];
  const codes = (label: string, lines: readonly (string | null)[] = []) => {
    const shown = lines.flatMap((line) => (line ? `\`${write.line(line.replaceAll("`", "'"), 200)}\`` : []));
    return shown.length > 0 && `${label} ${listSome(shown, 4)}`;
  };
  const item = (task: Task, index: number) =>
    joinLines(
      `${index + 1}. *${write.line(task.name)}*: ${write.prose(task.scopedGoal, 400)}`,
      dotted(
        task.type === "subplanner" && "plans its own tasks",
        task.verifies && write.line(`verifies ${task.verifies}`),
        !!task.dependsOn?.length && write.line(`after ${listSome(task.dependsOn, 5)}`),
        codes("only in", task.pathsAllowed),
        codes("may change tests in", task.mayChangeTests),
        codes("checked by", linesOf(task.checks)),
        codes(
          "measured by",
          task.measurements?.map(({ command }) => command),
        ),
      ).replace(/^./, "      $&"),
    );
  const sections = [
    joinLines(notes && write.quote(notes, 600), codes("*Setup:*", [setup]), codes("*Checks:*", linesOf(checks))),
  ];
  for (const [index, task] of tasks.entries()) {
    const [text, last = ""] = [item(task, index), sections.at(-1)];
    if (last.length + text.length < MAX_CHARS - 2) sections.splice(-1, 1, joinLines(last, text));
    else if (sections.length < MAX_PLAN_SECTIONS) sections.push(text);
    else return [...sections, `and ${plural(tasks.length - index, "more task")}, which the run's plan.json has`];
  }
  return sections;
}
