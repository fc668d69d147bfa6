import { explain, Service } from "./service.ts";

/** Stops a cloud run from any machine. False if it had ended already. Throws a UserError if Cursor refuses. */
export async function cancelCloudRun(run: {
  apiKey: string | undefined;
  agentId: string;
  /** Null for the agent's newest. */
  runId: string | null;
}): Promise<boolean> {
  const service = new Service(run.apiKey);
  const cancel = async () => {
    const runId = run.runId ?? (await service.newestRun(run.agentId))?.id;
    return runId !== undefined && service.cancel(run.agentId, runId);
  };
  return cancel().catch(explain(`cancel the run of ${run.agentId}`));
}
