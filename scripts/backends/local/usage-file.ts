// The file in which an agent may report what its turn has used so far.
import { existsSync, lstatSync } from "node:fs";
import { join } from "node:path";
import { isDeepStrictEqual } from "node:util";
import type { Usage } from "../../model/schemas/state.ts";
import { readText } from "../../store/files.ts";
import type { TurnRequest } from "../contract.ts";
import { priced } from "../prices.ts";

const POLL_MS = 50;
/** Most agents write once, as they end. Stopping one then would waste a turn that is paid for. */
const FIRST_REPORT_POLLS = 10;

/** In a folder of its own, so that an agent in the sandbox can replace it by renaming. */
export const usageFile = (request: TurnRequest): string => join(request.logFolder, "reported", "usage.json");

const amount = (value: unknown) => (typeof value === "number" && value >= 0 && Number.isFinite(value) ? value : null);

/** Null unless the file holds a whole report. */
export function reportedUsage(request: TurnRequest): Usage | null {
  // Release 0.1.0 named the second.
  const file = existsSync(usageFile(request)) ? usageFile(request) : join(request.logFolder, "usage.json");
  let given: Record<string, unknown> | null;
  try {
    // Reading a pipe would hang the engine.
    if (!lstatSync(file, { throwIfNoEntry: false })?.isFile()) return null;
    given = JSON.parse(readText(file, 100_000) ?? "null") as typeof given;
  } catch {
    return null;
  }
  if (!given) return null;
  const report = {
    costUsd: amount(given.costUsd),
    inputTokens: amount(given.inputTokens),
    outputTokens: amount(given.outputTokens),
    cacheReadTokens: amount(given.cacheReadTokens),
    cacheWriteTokens: amount(given.cacheWriteTokens),
  };
  return priced(report, typeof given.model === "string" ? given.model : request.model?.id);
}

/** Passes on each new report, until the function that it returns is called. It polls, since watchers drop events. */
export function watchUsage(request: TurnRequest, onUsage: (usage: Usage) => void): () => void {
  let first: Usage | undefined;
  let told: Usage | undefined;
  let polls = 0;
  const timer = setInterval(() => {
    const usage = reportedUsage(request);
    if (!usage || isDeepStrictEqual(usage, told)) return;
    first ??= usage;
    if (isDeepStrictEqual(usage, first) && ++polls <= FIRST_REPORT_POLLS) return;
    onUsage((told = usage));
  }, POLL_MS);
  return () => clearInterval(timer);
}
