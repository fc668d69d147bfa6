// The files that say what a turn has used so far: the one in which its agent may report, and our own reckoning.
import { existsSync, lstatSync } from "node:fs";
import { join } from "node:path";
import { isDeepStrictEqual } from "node:util";
import type { Usage } from "../../model/schemas/state.ts";
import { NO_USAGE } from "../../model/usage.ts";
import { OwnFolder } from "../../process/own-folder.ts";
import { readJson, readText } from "../../store/files.ts";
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

/** What a turn's model calls have read, going by the size of its context. */
export interface Reckoning {
  model: string | undefined;
  fresh: number;
  cached: number;
}

const RECKONING_FILE = "reckoning.json";

/** Only a cost, since the tokens are not the agent's word. */
export function estimateOf({ model, fresh, cached }: Reckoning): Usage {
  const { estimatedUsd } = priced({ ...NO_USAGE, inputTokens: fresh + cached, cacheReadTokens: cached }, model);
  return estimatedUsd ? { ...NO_USAGE, estimatedUsd } : NO_USAGE;
}

/** For the next engine, if this one is killed. */
export const saveReckoning = ({ logFolder }: TurnRequest, reckoning: Reckoning): void =>
  new OwnFolder(logFolder).write(RECKONING_FILE, JSON.stringify(reckoning));

export function reckonedUsage({ logFolder }: TurnRequest): Usage {
  const reckoning = readJson<Reckoning>(join(logFolder, RECKONING_FILE));
  return reckoning ? estimateOf(reckoning) : NO_USAGE;
}
