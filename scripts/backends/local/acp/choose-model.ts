import { RequestError } from "@agentclientprotocol/sdk";
import type { Failure } from "../../../model/failure.ts";
import { listSome } from "../../../util/text.ts";
import type { DriverTurn } from "../driver.ts";
import type { AgentLink, Session } from "./session.ts";

/** Runs for every turn, since some agents forget the model when a session is reopened. */
export async function chooseModel(
  agent: AgentLink,
  session: Session,
  { turn, agentName, defaultModel }: { turn: DriverTurn; agentName: string; defaultModel: string | null },
): Promise<Failure | null> {
  const { model, role } = turn.request;
  if (!model) return null;
  const { configId, offered } = modelsOf(session);

  const refusal = async (id: string): Promise<Failure | null> => {
    // A model that is not listed is still asked for, since agents know aliases.
    const value = offered.find((one) => one.value === id)?.value ?? offered.find((one) => one.name === id)?.value ?? id;
    try {
      await (configId
        ? agent.request("session/set_config_option", { sessionId: session.id, configId, value })
        : agent.request("session/set_model", { sessionId: session.id, modelId: value }));
      return null;
    } catch (error) {
      if (!(error instanceof RequestError)) throw error;
      const known = offered.length > 0 ? ` It offers: ${listSome(offered.map((one) => one.value))}` : "";
      return { class: "model", detail: `${agentName} refused the model "${id}" (${error.message}).${known}` };
    }
  };
  if (model.source !== "role") return refusal(model.id);

  // `set_model` takes any name and fails only at the prompt, too late to fall back.
  const isWorthAsking = configId !== null || offered.some(({ value }) => value === model.id);
  if (isWorthAsking && !(await refusal(model.id))) return null;
  turn.onNotice(`role ${role}: ${agentName} has no model ${model.id}, so the default is used`);
  return defaultModel === null ? null : refusal(defaultModel);
}

function modelsOf(session: Session): { configId: string | null; offered: { value: string; name?: string }[] } {
  const option = session.configOptions?.find(({ id, category }) => category === "model" || id === "model");
  if (option?.type === "select")
    return { configId: option.id, offered: option.options.flatMap((one) => ("group" in one ? one.options : [one])) };
  return {
    configId: null,
    offered: (session.models?.availableModels ?? []).map(({ modelId }) => ({ value: modelId })),
  };
}
