import { join } from "node:path";
import * as acp from "@agentclientprotocol/sdk";
import { oneLine } from "../../../util/text.ts";
import type { DriverTurn } from "../driver.ts";
import type { Profile } from "../profiles.ts";

export type AgentLink = acp.ClientConnection["agent"];

export interface Session extends Pick<acp.NewSessionResponse, "modes" | "configOptions"> {
  id: string;
  /** It holds the agent's earlier turns. */
  isReopened: boolean;
  /** Sent by agents that predate `configOptions`. */
  models?: { availableModels?: { modelId: string }[] } | null;
}

/** The agent's earlier session if it can be had, else a new one, in the profile's mode. */
export async function openSession(agent: AgentLink, turn: DriverTurn, profile: Profile): Promise<Session> {
  const { agentCapabilities } = await agent.request("initialize", {
    protocolVersion: acp.PROTOCOL_VERSION,
    // Without `notices`, Claude and Codex put their warnings in the final message.
    clientCapabilities: { session: { notices: {} } },
  });
  if (profile.authMethod) await agent.request("authenticate", { methodId: profile.authMethod });

  // Codex's sandbox shuts .git even inside the clone. The objects that the clone borrows need only be read.
  const writable = [join(turn.cwd, ".git"), join(turn.request.logFolder, "artifacts")];
  const place = { cwd: turn.cwd, mcpServers: [], ...(profile.isSandboxed && { additionalDirectories: writable }) };
  const session = (await reopen(agent, turn, place, agentCapabilities ?? {})) ?? (await create(agent, place));
  // Also after reopening, which resets it.
  if (profile.mode) await setMode(agent, session, profile.mode);
  return session;
}

async function create(agent: AgentLink, place: acp.NewSessionRequest): Promise<Session> {
  const created = await agent.request("session/new", place);
  return { ...created, id: created.sessionId, isReopened: false };
}

async function reopen(
  agent: AgentLink,
  turn: DriverTurn,
  place: acp.NewSessionRequest,
  can: acp.AgentCapabilities,
): Promise<Session | null> {
  // Resuming spares the replay of the whole conversation.
  const method = can.sessionCapabilities?.resume ? "session/resume" : can.loadSession ? "session/load" : null;
  if (turn.session === null || method === null) return null;
  try {
    const reopened = await agent.request(method, { ...place, sessionId: turn.session });
    return { ...reopened, id: turn.session, isReopened: true };
  } catch (error) {
    if (!(error instanceof acp.RequestError)) throw error;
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
