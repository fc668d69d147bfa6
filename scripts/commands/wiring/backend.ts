import type { Backend } from "../../backends/contract.ts";
import { chooseDriver } from "../../backends/local/choose-driver.ts";
import { LocalBackend } from "../../backends/local/local-backend.ts";
import { AgentPool } from "../../clones/agent-pool.ts";
import type { Site } from "../../runs/environment.ts";
import { keptFolder } from "../../store/state-folder.ts";
import { agentEnvironment } from "../../util/secrets.ts";

export async function createBackend(site: Site): Promise<Backend> {
  switch (site.settings.backend) {
    case "local":
      return localBackend(site);
    case "cursor":
      return (await import("./cursor.ts")).cursorBackend(site);
    case "temporal":
      return (await import("./temporal.ts")).temporalBackend(site);
  }
}

async function localBackend({
  settings,
  repository,
  workspace,
  supervisor,
  scratch,
  template,
  preparer,
  keys,
}: Site): Promise<Backend> {
  const driver = await chooseDriver(settings, supervisor, keys);
  // Room for the agents whose work is in the gates or the landing queue, besides those in a turn.
  const size = settings.limits.maxParallel * 4;
  const pool = new AgentPool({
    folder: scratch,
    keptFolder: keptFolder(),
    template,
    preparer,
    copy: settings.copy,
    size,
  });
  const env = agentEnvironment(process.env, settings.passEnv);
  return new LocalBackend({ driver, pool, git: repository.git, workspacePath: workspace.path, env });
}
