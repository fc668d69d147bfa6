// How a model is named in a plan or a flag: `id`, `id[param=value,...]`, or a slug of Cursor's plugin.
import type { ModelListItem, ModelSelection, ModelVariant } from "@cursor/sdk";
import type { ModelCatalog } from "../../model/plan-rules.ts";
import { suggest } from "../../util/suggest.ts";
import { oneLine } from "../../util/text.ts";

const PLUGIN_SLUGS = new Map([
  ["opus-max", "claude-opus-4-8[thinking=true,context=1m,effort=max]"],
  ["claude-opus-4-8-thinking-xhigh", "claude-opus-4-8[thinking=true,effort=xhigh]"],
  ["gpt-5.5-high-fast", "gpt-5.5[reasoning=high,fast=true]"],
  ["gpt-5.5-high", "gpt-5.5[reasoning=high,fast=false]"],
  ["gpt-xhigh", "gpt-5.5[context=1m,reasoning=extra-high,fast=false]"],
  ["gpt-5.3-codex-high-fast", "gpt-5.3-codex[reasoning=high,fast=true]"],
  ["composer-2-fast", "composer-2[fast=true]"],
]);

type Param = { id: string; value: string };

export function selectModel(models: readonly ModelListItem[], name: string): ModelSelection | { error: string } {
  const find = (id: string) => models.find((one) => one.id === id) ?? models.find((one) => one.aliases?.includes(id));
  const spelledOut = find(name) ? undefined : PLUGIN_SLUGS.get(name);
  const [, id = name, list = ""] = /^([^[\]]+)\[([^[\]]*)\]$/.exec(spelledOut ?? name) ?? [];
  const model = find(id.trim());
  if (!model) {
    const ids = models.map((one) => one.id);
    return { error: `the account has no model "${spelledOut ? name : id}". ${suggest(id, ids)}` };
  }
  const given = list.split(",").flatMap((pair) => {
    const [key = "", ...value] = pair.split("=");
    return pair.trim() ? [{ id: key.trim(), value: value.join("=").trim() }] : [];
  });
  // A slug's parameters are not the user's words, so those that the model has since lost are left out.
  const params = spelledOut ? given.filter((param) => !faultIn(model, param)) : given;
  const error = params.map((param) => faultIn(model, param)).find(Boolean);
  return error ? { error } : asVariant(model, params);
}

/** The service takes parameters only as one whole listed variant. Of those that fit, this is the nearest to the default. */
function asVariant({ id, variants = [] }: ModelListItem, given: Param[]): ModelSelection | { error: string } {
  const withParams = (params: Param[]) => ({ id, ...(params.length > 0 && { params }) });
  const usual = variants.find(({ isDefault }) => isDefault)?.params;
  const shared = ({ params }: ModelVariant, others: Param[] = []) =>
    others.filter((other) => params.some((one) => spelled(one) === spelled(other))).length;
  const [best] = variants.toSorted(
    (a, b) => shared(b, given) - shared(a, given) || shared(b, usual) - shared(a, usual),
  );
  if (!best || (given.length === 0 && !usual)) return withParams(given);
  if (shared(best, given) === given.length) return withParams(best.params);
  const nearest = `${id}[${best.params.map(spelled).join(",")}]`;
  return { error: `${id} has no variant with ${given.map(spelled).join(" and ")}. The nearest is ${nearest}.` };
}

const spelled = ({ id, value }: Param): string => `${id}=${value}`;

function faultIn(model: ModelListItem, { id, value }: Param): string | null {
  const choices = choicesOf(model);
  const values = choices.get(id);
  if (!values) return `${model.id} has no parameter "${id}". ${suggest(id, [...choices.keys()])}`;
  return values.includes(value) ? null : `${model.id}: ${id} may be ${values.join(", ")}, but not "${value}".`;
}

/** Each parameter's values. Some are listed only as part of a variant. */
function choicesOf({ parameters = [], variants = [] }: ModelListItem): Map<string, string[]> {
  const choices = new Map<string, string[]>();
  const declared = parameters.flatMap(({ id, values }) => values.map(({ value }) => ({ id, value })));
  for (const { id, value } of [...declared, ...variants.flatMap(({ params }) => params)])
    choices.set(id, [...new Set([...(choices.get(id) ?? []), value])]);
  return choices;
}

export const describeChoices = (model: ModelListItem): string =>
  [...choicesOf(model)].map(([id, values]) => `${id}=${values.join("|")}`).join(", ");

export function catalogOf(models: readonly ModelListItem[]): ModelCatalog {
  const describe = (model: ModelListItem) => {
    const choices = describeChoices(model);
    const usage = choices && `as ${model.id}[name=value,...] it takes ${choices}`;
    return oneLine([model.displayName, model.description, usage].filter(Boolean).join("; "), 500);
  };
  return {
    models: models.map((model) => ({ id: model.id, description: describe(model) })),
    has: (name) => !("error" in selectModel(models, name)),
  };
}
