import { UserError } from "../../model/errors.ts";
import type { Settings } from "../../model/settings.ts";
import type { Supervisor } from "../../process/supervisor.ts";
import { commandDriver } from "./command-driver.ts";
import type { Driver } from "./driver.ts";

/** Throws a UserError if there is no agent to run. */
export async function chooseDriver(
  settings: Pick<Settings, "agent" | "agentCommand" | "agents">,
  supervisor: Supervisor,
): Promise<Driver> {
  if (settings.agentCommand) return commandDriver(settings.agentCommand, supervisor);
  throw new UserError("No agent is installed.", "Give --agent-command.");
}
