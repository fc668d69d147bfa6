// Opens runs of format 1, which kept their settings beside the journal and masked each event as it was written, names
// included. A journal is only ever appended to, so the old events are mended as they are read, and the run's next owner
// appends a `run_upgraded` with what the other files still know.
import type { Recorded, RunUpgraded } from "../model/events.ts";
import type { Plan, Task } from "../model/schemas/plan.ts";
import type { Attention } from "../model/schemas/state.ts";
import { withDefaults, type Settings } from "../model/settings.ts";
import type { Tree } from "../model/tree.ts";
import { MASKED } from "../util/secrets.ts";
import { lacksSecrets } from "../util/vault.ts";
import { readJson } from "./files.ts";
import type { Workspace } from "./workspace.ts";

/** Format 1 masked any secret of eight characters, also where it was one of these words. The safer reading is first. */
const WORDS: Record<string, string[]> = {
  agentType: ["verifier", "subplanner"],
  resultStatus: ["finished", "cancelled"],
  ending: ["rejected", "cancelled"],
  verdict: ["verifier-failed", "verifier-blocked", "not-verified", "unit-test-verified", "live-ui-verified"],
};

export const settingsOfFormat1 = (workspace: Workspace) =>
  readJson<Settings & { repo?: string }>(workspace.file("settings.json"), workspace.fs);

/** Whether `masked` is `whole` with some parts masked. */
function isMaskOf(masked: string, whole: string): boolean {
  const [first = "", ...parts] = masked.split(MASKED);
  const last = parts.pop();
  if (last === undefined || !whole.startsWith(first) || !whole.endsWith(last)) return false;
  let at = first.length;
  for (const part of parts)
    if ((at = whole.indexOf(part, at + 1)) === -1) return false;
    else at += part.length;
  return at < whole.length - last.length;
}

const unmasked = (text: string, candidates: readonly string[]) => candidates.find((one) => isMaskOf(text, one)) ?? text;

/** `recorded`, with each masked text taken from the same place in `whole`. */
export function restored<T>(recorded: T, whole: unknown): T {
  if (typeof recorded === "string") return (typeof whole === "string" ? unmasked(recorded, [whole]) : recorded) as T;
  if (typeof recorded !== "object" || !recorded || typeof whole !== "object" || !whole) return recorded;
  const at = (key: string | number) => (whole as Record<string, unknown>)[key];
  if (Array.isArray(recorded)) return recorded.map((item: unknown, index) => restored(item, at(index))) as T;
  return Object.fromEntries(Object.entries(recorded).map(([key, item]) => [key, restored(item, at(key))])) as T;
}

/** Format 1 told what an entry was about by its words alone. */
function subjectOf({ state, rows }: Tree, message: string): Attention["about"] {
  if (message === state.stop?.message) return { kind: "stop" };
  const cord = state.andon?.cords.find(({ by, reason }) => message === `Andon raised by ${by}: ${reason}`);
  if (cord) return { kind: "cord", id: cord.id };
  const row = rows.find(({ name }) => message.startsWith(`${name}: `));
  if (row?.turn?.stuck) return { kind: "stuck", id: row.name };
  return row?.phase === "ended" && row.note && message.endsWith(row.note)
    ? { kind: "ending", id: row.name }
    : undefined;
}

/** Gives back the names that the reducer needs. It asks only the events before, so every reading agrees. */
export function mendedEvent(tree: Tree, event: Recorded): Recorded {
  if (event.type === "attention") {
    const about = subjectOf(tree, event.message);
    return about ? { ...event, about } : event;
  }
  if (!JSON.stringify(event).includes(MASKED)) return event;
  const ids = tree.rows.map(({ name }) => name);
  const mended: Record<string, unknown> = { ...event };
  for (const [key, words] of Object.entries(WORDS))
    if (key in mended) mended[key] = unmasked(String(mended[key]), words);
  if (event.type === "verdict_given") mended.target = tree.target(tree.row(event.task))?.name;
  if (event.type === "andon_lifted") {
    const cords = tree.state.andon?.cords.map(({ id }) => id) ?? [];
    mended.cords = event.cords.map((id) => unmasked(id, cords));
  }
  if (event.type === "memo_saved") {
    const [prefix] = /^(pr:|slack\.(shown|sending)\.(task\.)?)/.exec(event.key) ?? [];
    if (prefix)
      mended.key = unmasked(
        event.key,
        ids.map((id) => prefix + id),
      );
  }
  return mended as Recorded;
}

/** Format 1 put all that a follow-up was told of the run before it into its context, after the user's own. */
export const usersContext = ({ version, context }: { version: number; context: string }): string =>
  version > 1 ? context : context.replace(/(^|\n\n)This run follows up the run \S+, which ended as [^]*/, "");

/** For readers. The tree of an owner gets them from `upgradeOf`. */
export function withSettings(workspace: Workspace, tree: Tree): Tree {
  if (tree.state.version > 1) return tree;
  const saved = settingsOfFormat1(workspace);
  const { maxParallel = 1 } = saved?.limits ?? {};
  tree.state.settings = saved?.backend ? withDefaults(saved, saved.backend, maxParallel) : null;
  return tree;
}

/** The plan files were never masked. */
export async function upgradeOf(workspace: Workspace, { state, rows }: Tree): Promise<RunUpgraded> {
  const { parse } = await import("jsonc-parser");
  const { goal, context, settings } = state;
  const upgrade: RunUpgraded = { type: "run_upgraded", goal, context, settings, plans: [], specs: [] };
  for (const { name, scope, parent } of rows) {
    if (!scope || !lacksSecrets(scope.plan)) continue;
    const file = parse(workspace.fs.readText(workspace.planFile(name)) ?? "") as Partial<Plan> | undefined;
    const written = Array.isArray(file?.tasks) ? file.tasks : [];
    const whole = (spec: Task) =>
      restored(
        spec,
        written.find((task: Task | null) => task?.name === spec.name),
      );
    const plan = { ...restored(scope.plan, { ...file, tasks: null }), tasks: scope.plan.tasks.map(whole) };
    upgrade.plans.push({ task: name, plan });
    for (const row of rows)
      if (row.parent === name && lacksSecrets(row.spec)) upgrade.specs.push({ task: row.name, spec: whole(row.spec) });
    if (parent === null)
      Object.assign(upgrade, { goal: restored(goal, plan.goal), context: restored(context, plan.notes) });
  }
  return upgrade;
}
