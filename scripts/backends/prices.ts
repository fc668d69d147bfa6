// What tokens are likely to have cost, for an agent that does not say.
import { createRequire } from "node:module";
import type * as Table from "@pydantic/genai-prices";
import type { Usage } from "../model/schemas/state.ts";

/** The cached tokens are parts of `inputTokens`. */
export interface Report extends Usage {
  cacheReadTokens?: number | null;
  cacheWriteTokens?: number | null;
}

/** The vendors whose own models stand in for one that the table lacks. */
const VENDORS = ["anthropic", "openai", "google"];
const AGENT_CONTEXT_TOKENS = 200_000;

// It is slow to load, and most runs never need it. It asks the network only if told to.
const table = () => createRequire(import.meta.url)("@pydantic/genai-prices") as typeof Table;

/** `report` as a turn's usage, with an estimate if it has tokens and no cost. */
export function priced(report: Report, model: string | null | undefined): Usage {
  const { costUsd, inputTokens, outputTokens } = report;
  const usage = { costUsd, inputTokens, outputTokens };
  if (costUsd !== null || !(inputTokens || outputTokens)) return usage;
  const known = model ? pricesOf(model) : undefined;
  const estimates = (known ? [known] : agentModelPrices()).map((prices) => costAt(prices, report));
  return { ...usage, estimatedUsd: Math.max(...estimates) };
}

/** Agents put a provider before a model's name, and an effort or other parameters after it. */
function pricesOf(model: string): Table.ModelPrice | undefined {
  const names = model.replace(/\[.*/, "").split("/");
  return names.map((name) => table().calcPrice({}, name)?.model_price).find((prices) => prices?.input_mtok);
}

let agentModels: Table.ModelPrice[] | undefined;

/**
 * Only models that cache prompts and hold a long one. The table's very dearest do neither, so no coding agent runs on
 * them, and at their rates one ordinary turn would pass the default limit.
 */
function agentModelPrices(): Table.ModelPrice[] {
  const { findProvider, calcPrice } = table();
  return (agentModels ??= VENDORS.flatMap((providerId) =>
    (findProvider({ providerId })?.models ?? [])
      .filter(({ context_window: tokens = 0 }) => tokens >= AGENT_CONTEXT_TOKENS)
      .map(({ id }) => calcPrice({}, id, { providerId })?.model_price ?? {})
      .filter((prices) => prices.cache_read_mtok),
  ));
}

function costAt(prices: Table.ModelPrice, report: Report): number {
  // A higher tier is for one long request, and a turn's tokens are the sum of many.
  const rate = (key: string) => {
    const price = prices[key] ?? prices.input_mtok ?? 0;
    return typeof price === "number" ? price : price.base;
  };
  const [read, written] = [report.cacheReadTokens ?? 0, report.cacheWriteTokens ?? 0];
  const fresh = Math.max((report.inputTokens ?? 0) - read - written, 0);
  const input = fresh * rate("input_mtok") + read * rate("cache_read_mtok") + written * rate("cache_write_mtok");
  return (input + (report.outputTokens ?? 0) * rate("output_mtok")) / 1e6;
}
