// The audit's prompt. It holds the user's words and what the engine saw. Of what the run's agents said, it holds only a
// question that the user answered, and the answers that reviewers are about to get.
import { setupOf, userChecksOf, usersWords } from "../model/run-rules.ts";
import type { TaskState } from "../model/schemas/state.ts";
import { fenced, keepStart, listSome } from "../util/text.ts";
import { earlierSteers, steerView } from "./changes-of-mind.ts";
import { describeBaseline, shellBlock, type Briefing } from "./parts.ts";
import { lastMessage } from "./task-brief.ts";
import { render } from "./template.ts";

const MAX_FINDINGS = 50;

export function auditBrief(briefing: Briefing, row: TaskState): string {
  const { tree, settings, capabilities, findings = [], diff } = briefing;
  const { goal, context, steers: all } = usersWords(tree);
  const steers = all.filter(({ isEarlier }) => !isEarlier);
  const { earlier, follow } = tree.state;
  const answers = (follow?.round?.asked.length && follow.answers) || [];
  const hasPassed = (line: string) => tree.root.evidence.some(({ name, passed }) => passed && name === line);
  return render("audit", {
    id: row.name,
    agentsPush: capabilities.agentsPush,
    goal,
    context,
    hasSteers: steers.length > 0,
    steers: steers.map(steerView),
    earlierSteers: earlierSteers(all.filter(({ isEarlier }) => isEarlier)),
    holdsEarlierWork: !!earlier?.carried.length,
    base: tree.state.base.commit,
    diff: diff?.text && fenced(diff.text, "diff"),
    isCut: diff && !diff.isWhole,
    passedChecks: shellBlock(userChecksOf(settings).filter(hasPassed)),
    redOnBase: describeBaseline(tree, false, userChecksOf(settings)),
    findings: findings
      .slice(0, MAX_FINDINGS)
      .map(({ kind, task, files, detail }) => {
        const where = files.length > 0 ? ` in ${listSome(files, 10)}` : "";
        return fenced(`${kind}${task ? ` of the task ${task}` : ""}${where}\n${keepStart(detail, 1000)}`, "text");
      })
      .join("\n"),
    answers: answers.map(({ number, text }) => fenced(`[${number}] ${text}`, "text")).join("\n"),
    moreFindings: Math.max(findings.length - MAX_FINDINGS, 0),
    earlier: row.claim?.verification === "verifier-failed" && lastMessage(briefing, row),
    setup: shellBlock([setupOf(tree, settings) ?? []].flat()),
  });
}
