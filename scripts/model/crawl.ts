// Reads a pushed state.json, ours or that of Cursor's plugin, for what `crawl` shows. Rows that make no sense are skipped.
import { ROOT } from "./names.ts";

export interface CrawledRow {
  name: string;
  type: string;
  status: string;
  agentId: string | null;
  runId: string | null;
  parentAgentId: string | null;
  /** These four are ours alone. The plugin keeps a subplanner's tasks in a file of their own. */
  parent: string | null;
  phase: string | null;
  /** How many agents the task has had, and whether the last is still its own. */
  agents: number;
  hasAgent: boolean;
}

export interface CrawledState {
  /** Null in the plugin's. */
  id: string | null;
  root: CrawledRow | null;
  rows: CrawledRow[];
}

/** Null if the text is no state at all. */
export function parseCrawledState(text: string): CrawledState | null {
  try {
    const { id, root, tasks } = JSON.parse(text) as { id?: unknown; root?: unknown; tasks: unknown[] };
    const [rootRow = null] = rowOf(root);
    return { id: rootRow?.name === ROOT ? textOf(id) : null, root: rootRow, rows: tasks.flatMap(rowOf) };
  } catch {
    return null;
  }
}

const textOf = (value: unknown): string | null => (typeof value === "string" && value ? value : null);

function rowOf(value: unknown): CrawledRow[] {
  const row = (value ?? {}) as Record<string, unknown>;
  const [name, type, status] = [row.name, row.type, row.status].map(textOf);
  if (!name || !type || !status) return [];
  const ids = { agentId: textOf(row.agentId), runId: textOf(row.runId), parentAgentId: textOf(row.parentAgentId) };
  const ours = { parent: textOf(row.parent), phase: textOf(row.phase), agents: Number(row.agents) || 0 };
  return [{ name, type, status, ...ids, ...ours, hasAgent: !!row.agent }];
}

/**
 * Tasks that were planned after the state was pushed. Their branches tell of them, since each is pushed before its
 * agent starts. `names` are those under `orch/<slug>/`.
 */
export function unlistedRows(names: readonly string[], rows: readonly CrawledRow[]): CrawledRow[] {
  const ids = new Set(names.flatMap((name) => /^[a-z0-9.-]+(?=$|_planner\d+$)/.exec(name) ?? []));
  for (const { name } of rows) ids.delete(name);
  return [...ids].flatMap((name) =>
    rowOf({ name, type: "worker", status: "pending", parent: /^(.+)\./.exec(name)?.[1] ?? ROOT }),
  );
}

/** The rows whose agent is `agentId`, and all below them. */
export function belowAgent<T extends CrawledRow>(rows: readonly T[], agentId: string): T[] {
  const found = new Set(rows.filter((row) => row.agentId === agentId || row.parentAgentId === agentId));
  for (const { name, agentId: id } of found) {
    for (const row of rows) if (row.parent === name || (id !== null && row.parentAgentId === id)) found.add(row);
  }
  return [...found];
}
