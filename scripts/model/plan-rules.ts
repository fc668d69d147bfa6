// What a schema cannot say about a plan. The value may have failed the schema, so that one pass finds every error.
import { BOUNDS, isOverlongLine, LINE_TOO_LONG } from "../util/bounds.ts";
import { errorMessage } from "../util/errors.ts";
import type { Problem } from "../util/json-document.ts";
import { suggest } from "../util/suggest.ts";
import { keepBothEnds, oneLine } from "../util/text.ts";
import { depthOf, ROOT, taskId, taskNamedBy } from "./names.ts";
import { whyBannedIn } from "./path-rules.ts";
import type { Roles } from "./role.ts";
import type { Settings } from "./settings.ts";

export interface ModelCatalog {
  models: { id: string; description: string }[];
  has(model: string): boolean;
}

export interface PlanContext {
  scope: string;
  /** The run's name, if the plan may not give it. */
  slug?: string;
  maxDepth: number;
  /** A planner may have nothing to run yet, for example while it asks a question. */
  allowEmpty?: boolean;
  roles?: Roles;
  /** The planner's role limits it to these. */
  delegates?: readonly string[];
  /** The user called this role by name, so some task must have it. */
  requiredRole?: string;
  catalog?: ModelCatalog | null;
  /** For a plan that is new: the settings that close paths to every task. */
  bans?: Pick<Settings, "copy" | "protect">;
}

type Loose = Record<string, unknown>;
type Report = (path: (string | number)[], message: string) => void;

const isObject = (value: unknown): value is Loose => typeof value === "object" && !!value && !Array.isArray(value);
const listOf = (value: unknown): unknown[] => (Array.isArray(value) ? value : []);

// Finding the nearest name reads every name, which is too slow to do for thousands of errors.
const MAX_SUGGESTIONS = 50;

export function checkPlan(plan: unknown, context: PlanContext): Problem[] {
  if (!isObject(plan) || !Array.isArray(plan.tasks)) return [];
  if (plan.tasks.length > BOUNDS.planTasks) {
    return [{ path: ["tasks"], message: `${plan.tasks.length} tasks are over the limit of 10,000; use fewer` }];
  }
  const problems: Problem[] = [];
  const report: Report = (path, message) => problems.push({ path, message });
  const tasks = plan.tasks.map((task) => (isObject(task) ? task : {}));
  if (tasks.length === 0 && !context.allowEmpty) report(["tasks"], "there are no tasks; add at least one");
  if (plan.setup && context.scope !== ROOT) report(["setup"], "only the root plan has a setup; remove it");
  checkLines(plan, report);
  const { requiredRole } = context;
  if (requiredRole && tasks.length > 0 && !tasks.some((task) => task.role === requiredRole)) {
    report(["tasks"], `the user called /${requiredRole}, so a task must have "role": "${requiredRole}"`);
  }

  const indexOf = new Map<string, number>();
  tasks.forEach(({ name }, index) => {
    if (typeof name !== "string") return;
    if (!indexOf.has(name)) indexOf.set(name, index);
    else report(["tasks", index, "name"], `"${name}" is also the name of tasks[${indexOf.get(name)}]; rename one`);
  });

  const names = [...indexOf.keys()];
  const slug = typeof plan.rootSlug === "string" ? plan.rootSlug : (context.slug ?? "");
  const whyBanned = context.bans && whyBannedIn(slug, context.bans);
  const edges = tasks.map((task, index) => {
    const reportHere: Report = (path, message) => report(["tasks", index, ...path], message);
    checkTask(task, context, reportHere);
    listOf(task.pathsAllowed).forEach((entry, at) => {
      const why = typeof entry === "string" && whyBanned?.(entry);
      if (why) reportHere(["pathsAllowed", at], `${oneLine(JSON.stringify(entry), 100)} ${why}`);
    });
    const references = listOf(task.dependsOn).map((name, at) => ({ name, path: ["dependsOn", at] }));
    const { startingRef } = task;
    const source =
      typeof startingRef === "string" && taskNamedBy(startingRef, slug, context.scope, (name) => indexOf.has(name));
    // A task waits for the one that it starts from, unless that is itself.
    if (source && source !== task.name) references.push({ name: source, path: ["startingRef"] });
    return [{ name: task.verifies, path: ["verifies"] }, ...references].flatMap(({ name, path }) => {
      if (typeof name !== "string") return [];
      const target = indexOf.get(name);
      if (name === task.name) reportHere(path, "a task cannot name itself; remove this");
      else if (target !== undefined) return [target];
      else {
        const others = () => names.filter((other) => other !== task.name);
        const advice = problems.length < MAX_SUGGESTIONS ? suggest(name, others()) : "";
        reportHere(path, `no task is called "${name}". ${advice}`);
      }
      return [];
    });
  });

  for (const cycle of findCycles(edges)) {
    const path = keepBothEnds(cycle.map((index) => String(tasks[index]?.name)).join(" -> "), 600).replace(/\n+/g, " ");
    report(["tasks", cycle[0] ?? 0, "dependsOn"], `dependency cycle: ${path}; remove one of these links`);
  }
  return problems;
}

function checkLines({ setup, checks, measurements }: Loose, report: Report): void {
  const check = (line: unknown, ...path: (string | number)[]) =>
    isOverlongLine(line) && report(path, `this line ${LINE_TOO_LONG}`);
  check(setup, "setup");
  listOf(checks).forEach((line, index) => check(isObject(line) ? line.run : line, "checks", index));
  listOf(measurements).forEach((one, index) => isObject(one) && check(one.command, "measurements", index, "command"));
}

function checkTask(task: Loose, context: PlanContext, report: Report): void {
  checkLines(task, report);
  if (typeof task.name === "string") {
    const id = taskId(context.scope, task.name);
    if (id.endsWith(".lock")) report(["name"], 'git refuses a branch that ends in ".lock"; choose another name');
    if (id.length > BOUNDS.taskIdChars) report(["name"], `the task's id is over ${BOUNDS.taskIdChars} characters`);
  }
  if (task.type === "verifier" && task.verifies === undefined) {
    report([], 'a verifier needs "verifies", the name of the task to judge');
  }
  if ((task.type === "worker" || task.type === "subplanner") && task.verifies !== undefined) {
    report(["verifies"], 'only a verifier has this; remove it or set "type": "verifier"');
  }
  if (task.type === "subplanner" && depthOf(context.scope) >= context.maxDepth) {
    report(["type"], `subplanners may nest ${context.maxDepth} deep (--max-depth); make this task a worker`);
  }

  const { roles, delegates, catalog } = context;
  if (typeof task.role === "string" && roles && !roles.has(task.role)) {
    report(["role"], `no role is called "${task.role}". ${suggest(task.role, [...roles.keys()])}`);
  } else if (delegates?.length && !delegates.includes(String(task.role))) {
    report(["role"], `this planner may delegate only to these roles: ${delegates.join(", ")}; set one of them`);
  }
  if (typeof task.model === "string" && task.model && catalog && !catalog.has(task.model)) {
    const ids = catalog.models.map(({ id }) => id);
    report(["model"], `the account has no model "${task.model}". ${suggest(task.model, ids)}`);
  }

  listOf(task.measurements).forEach((measurement, index) => {
    if (!isObject(measurement) || !isObject(measurement.parser) || measurement.parser.kind !== "regex") return;
    const { pattern, flags } = measurement.parser;
    const path = ["measurements", index, "parser"];
    if (typeof pattern !== "string") return report(path, 'a regex parser needs "pattern"');
    try {
      new RegExp(pattern, typeof flags === "string" ? flags : "").test("");
    } catch (error) {
      report([...path, "pattern"], errorMessage(error));
    }
  });
}

/** Depth-first with a stack of its own, since a chain of 10,000 tasks would overflow the call stack. */
function findCycles(edges: number[][]): number[][] {
  const cycles: number[][] = [];
  const seen = new Map<number, "open" | "done">();
  for (const start of edges.keys()) {
    if (seen.has(start)) continue;
    const stack = [{ node: start, nextEdge: 0 }];
    seen.set(start, "open");
    for (let top = stack.at(-1); top; top = stack.at(-1)) {
      const target = edges[top.node]?.[top.nextEdge++];
      if (target === undefined) {
        seen.set(top.node, "done");
        stack.pop();
      } else if (!seen.has(target)) {
        seen.set(target, "open");
        stack.push({ node: target, nextEdge: 0 });
      } else if (seen.get(target) === "open" && cycles.length < 10) {
        const path = stack.map(({ node }) => node);
        cycles.push([...path.slice(path.indexOf(target)), target]);
      }
    }
  }
  return cycles;
}
