import { AUDIT } from "../model/names.ts";
import { agentTypeFor, isPlannerType, isReadonly } from "../model/schedule.ts";
import type { TaskState } from "../model/schemas/state.ts";
import { auditBrief } from "./audit-brief.ts";
import { changesOfMind } from "./changes-of-mind.ts";
import type { Briefing } from "./parts.ts";
import { plannerBrief, plannerNews } from "./planner-brief.ts";
import { lastMessage, taskBrief, taskNews } from "./task-brief.ts";
import { render } from "./template.ts";

/** The task's next or current prompt, whole and as a follow-up; see `TurnRequest`. */
export function promptsFor(briefing: Briefing, row: TaskState): { prompt: string; followUp: string | null } {
  const type = agentTypeFor(row);
  const isPlanner = isPlannerType(type);
  const news = (remembers: boolean) =>
    isPlanner ? plannerNews(briefing, row, remembers) : taskNews(briefing, row, remembers);
  const resumed = row.next?.resumed ? render("resumed", { isPlanner }) : "";
  const reminder = (remembers: boolean) =>
    row.next?.reminder
      ? render("reminder", { isVerifier: type === "verifier", last: !remembers && lastMessage(briefing, row) })
      : "";
  const isAudit = row.name === AUDIT;
  const ending = isPlanner
    ? ""
    : render(`${isAudit ? "audit" : type}-handoff`, {
        branch: row.branch,
        target: row.spec.verifies,
        isSolo: briefing.tree.state.solo,
        readonly: isReadonly(briefing.tree, row, briefing.roles),
        measures: !!row.spec.measurements?.length,
      });
  // The audit's own prompt has the user's words, and it must hear no agent's.
  const changes = (remembers: boolean) => (isAudit ? "" : changesOfMind(briefing, row, { isPlanner, remembers }));
  const join = (...parts: string[]) => parts.filter(Boolean).join("\n");

  const brief = (isPlanner ? plannerBrief : isAudit ? auditBrief : taskBrief)(briefing, row);
  const prompt = join(brief, changes(false), news(false), resumed, reminder(false), ending);
  if (!row.agent?.briefed) return { prompt, followUp: null };
  const update = row.next?.reminder && !isPlanner ? "" : news(true);
  return { prompt, followUp: join(changes(true), update, resumed, reminder(true), ending) };
}
