// Opens an agent's session, and sets its mode and its model.
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import * as acp from "@agentclientprotocol/sdk";
import { isPassingFault, type Failure } from "../../../model/failure.ts";
import { listSome, oneLine } from "../../../util/text.ts";
import type { DriverTurn } from "../driver.ts";
import type { Profile } from "../profiles.ts";
import { failureOfError, isAuthRequired } from "./failures.ts";

const SIGN_IN_LIMIT_MS = 30_000;

type AgentLink = acp.ClientConnection["agent"];

export interface Session extends Pick<acp.NewSessionResponse, "modes" | "configOptions"> {
  id: string;
  /** It holds the agent's earlier turns. */
  isReopened: boolean;
  /** Sent by agents that predate `configOptions`. */
  models?: { currentModelId?: string; availableModels?: { modelId: string }[] } | null;
}

/** The agent's earlier session if it can be had, else a new one, in the profile's mode. */
export async function openSession(agent: AgentLink, turn: DriverTurn, profile: Profile): Promise<Session> {
  const { agentCapabilities } = await agent.request("initialize", {
    protocolVersion: acp.PROTOCOL_VERSION,
    // Without `notices`, Claude and Codex put their warnings in the final message.
    clientCapabilities: { session: { notices: {} } },
  });

  // Codex's sandbox shuts .git even inside the clone. The objects that the clone borrows need only be read.
  const writable = [join(turn.cwd, ".git"), join(turn.request.logFolder, "artifacts")];
  const where = { cwd: turn.cwd, mcpServers: [], ...(profile.isSandboxed && { additionalDirectories: writable }) };
  const open = async () => (await reopen(agent, turn, where, agentCapabilities ?? {})) ?? create(agent, where);
  const session = await open().catch(async (error: unknown) => {
    if (!profile.authMethod || !isAuthRequired(error)) throw error;
    // With no login it waits for a browser that nobody is looking at.
    const overdue = sleep(SIGN_IN_LIMIT_MS, null, { ref: false }).then(() => Promise.reject(error));
    await Promise.race([agent.request("authenticate", { methodId: profile.authMethod }), overdue]);
    return open();
  });
  // Also after reopening, which resets it.
  if (profile.mode) await setMode(agent, session, profile.mode);
  return session;
}

async function create(agent: AgentLink, where: acp.NewSessionRequest): Promise<Session> {
  const created = await agent.request("session/new", where);
  return { ...created, id: created.sessionId, isReopened: false };
}

async function reopen(
  agent: AgentLink,
  turn: DriverTurn,
  where: acp.NewSessionRequest,
  can: acp.AgentCapabilities,
): Promise<Session | null> {
  // Resuming spares the replay of the whole conversation.
  const method = can.sessionCapabilities?.resume ? "session/resume" : can.loadSession ? "session/load" : null;
  if (turn.session === null || method === null) return null;
  try {
    const reopened = await agent.request(method, { ...where, sessionId: turn.session });
    return { ...reopened, id: turn.session, isReopened: true };
  } catch (error) {
    if (!(error instanceof acp.RequestError) || isAuthRequired(error)) throw error;
    // The conversation is not lost, and the next try will find it.
    if (isPassingFault(failureOfError(error))) throw error;
    const text = `The earlier conversation could not be reopened (${oneLine(error.message)}), so a new one starts.\n`;
    turn.onActivity({ kind: "status", text });
    return null;
  }
}

async function setMode(agent: AgentLink, session: Session, modeId: string): Promise<void> {
  try {
    await agent.request("session/set_mode", { sessionId: session.id, modeId });
  } catch (error) {
    if (!(error instanceof acp.RequestError)) throw error;
    const modes = session.modes?.availableModes.map(({ id }) => id).join(", ") || "none";
    throw new acp.RequestError(error.code, `the mode "${modeId}" was refused (${error.message}). Its modes: ${modes}`);
  }
}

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
      if (!(error instanceof acp.RequestError)) throw error;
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

/** The model that takes the turn, as far as is known. A role's may have been passed over. */
export function modelOf(session: Session, { request: { model } }: DriverTurn): string | undefined {
  const { configId, offered } = modelsOf(session);
  if (model && (model.source !== "role" || offered.some(({ value }) => value === model.id))) return model.id;
  const option = session.configOptions?.find(({ id }) => id === configId);
  return option?.type === "select" ? option.currentValue : session.models?.currentModelId;
}

function modelsOf(session: Session): { configId: string | null; offered: { value: string; name?: string }[] } {
  const option = session.configOptions?.find(({ id, category }) => category === "model" || id === "model");
  if (option?.type === "select")
    return { configId: option.id, offered: option.options.flatMap((one) => ("group" in one ? one.options : [one])) };
  const offered = (session.models?.availableModels ?? []).map(({ modelId }) => ({ value: modelId }));
  return { configId: null, offered };
}
