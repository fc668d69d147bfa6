// Keeps each plan file and the plan in force in step, whichever of them changed.
import { createHash } from "node:crypto";
import type { Event, TaskEdit } from "../model/events.ts";
import { taskId } from "../model/names.ts";
import { mergePlannerEdit, planChange, refusalsIn } from "../model/plan-edit.ts";
import type { PlanContext } from "../model/plan-rules.ts";
import { formatPlan, parsePlan } from "../model/plan.ts";
import { roleOf } from "../model/role.ts";
import type { Plan } from "../model/schemas/plan.ts";
import type { TaskState } from "../model/schemas/state.ts";
import { isPlanning } from "../model/tree.ts";
import { BOUNDS } from "../util/bounds.ts";
import { UserError } from "../util/errors.ts";
import type { Parsed } from "../util/json-document.ts";
import { notify, type RecordContext } from "./context.ts";
import { addNotice } from "./outcomes.ts";

const hashOf = (text: string): string => createHash("sha256").update(text).digest("hex").slice(0, 16);

const editsIn = (change: readonly Event[]): TaskEdit[] =>
  change.flatMap((event) => (event.type === "plan_changed" ? event.edits : []));

export function planContext(
  run: Pick<RecordContext, "tree" | "settings" | "roles" | "catalog">,
  planner: TaskState,
): PlanContext {
  const { tree, settings, roles, catalog } = run;
  const role = roleOf(run, planner);
  const called = planner.parent === null && !role ? tree.state.calledRole : null;
  return {
    scope: planner.name,
    slug: tree.state.rootSlug,
    maxDepth: settings.limits.maxDepth,
    allowEmpty: true,
    roles,
    catalog,
    delegates: role?.collaboratesWith ?? [],
    ...(called && { requiredRole: called }),
  };
}

/** The plan that an edit of the file asks for, if it differs from what the engine last read or wrote. */
function editedPlan(run: RecordContext, id: string): { hash: string; parsed: Parsed<Plan> } | null {
  const file = run.workspace.planFile(id);
  const scope = run.tree.scope(id);
  try {
    const text = run.workspace.fs.readText(file, BOUNDS.planBytes);
    if (text === null || hashOf(text) === scope.file.hash) return null;
    const context = planContext(run, run.tree.row(id));
    const parsed = parsePlan(text, file, context);
    const given = scope.file.behind;
    if (!parsed.ok || !given) return { hash: hashOf(text), parsed };
    // The person edited a file that did not yet show the last change, so they did not mean to undo that.
    const { plan } = mergePlannerEdit({ given, returned: scope.plan, current: run.record.vault.sealed(parsed.value) });
    return {
      hash: hashOf(text),
      parsed: parsePlan(formatPlan(plan), `${file} with the planner's last change`, context),
    };
  } catch (error) {
    if (error instanceof UserError) return { hash: "", parsed: { ok: false, errors: [error.message] } };
    throw error;
  }
}

/** Takes in a person's edit of the file, then writes the file if the plan has changed. Returns the file's errors. */
export function syncPlanFile(run: RecordContext, id: string): string[] {
  const { tree, record, workspace } = run;
  const scope = tree.scope(id);
  const file = workspace.planFile(id);
  const edited = editedPlan(run, id);
  if (edited?.parsed.ok) {
    const isUsers = run.isSandboxed || !tree.rows.some(({ turn }) => turn);
    const change = planChange(tree, id, record.vault.sealed(edited.parsed.value), "person").map((event) =>
      isUsers && event.type === "plan_changed" ? { ...event, isUsers } : event,
    );
    const hasPlanner = tree.row(id).parent !== null || tree.state.planner === "agent";
    const edits = editsIn(change);
    const refused = refusalsIn(tree, change);
    const told =
      hasPlanner && edits.length > 0
        ? [addNotice(id, "", `A person edited these tasks: ${edits.map(({ name }) => name).join(", ")}.`)]
        : [];
    const synced: Event[] = scope.file.behind
      ? []
      : [{ type: "plan_file_synced", task: id, hash: edited.hash, current: true }];
    record.write(...change, ...told, ...synced);
    for (const { name, refusal } of refused)
      notify(run, `${taskId(id, name)}: your edit has no effect, as ${refusal}.`);
  }

  const errors = edited?.parsed.ok === false ? edited.parsed.errors : [];
  if (errors.length > 0)
    notify(run, `${file} is invalid, so the last good plan stays in force: ${errors.slice(0, 5).join("; ")}`, {
      kind: "plan-file",
      id: `${id} ${scope.file.hash}`,
    });
  if (scope.file.current) return errors;
  if (errors.length > 0) {
    let kept = `${file}.invalid`;
    for (let count = 2; workspace.fs.exists(kept); count++) kept = `${file}.invalid-${count}`;
    workspace.fs.move(file, kept);
    notify(run, `The plan has changed since, so your version of it was moved to ${kept}`);
  }
  const text = formatPlan(record.vault.opened(scope.plan));
  record.sync();
  workspace.fs.write(file, text, { flush: true });
  record.write({ type: "plan_file_synced", task: id, hash: hashOf(text), current: true });
  return [];
}

/** Every plan that can still change. */
export function syncOpenPlanFiles(run: RecordContext): void {
  for (const row of run.tree.rows) {
    if (row.scope && (row.parent === null || row.phase === "pending" || isPlanning(row))) syncPlanFile(run, row.name);
  }
}
