import type { Backend } from "../../backends/contract.ts";
import { queueOf, temporalAddressOf } from "../../backends/temporal/address.ts";
import { Server } from "../../backends/temporal/server.ts";
import { TemporalBackend } from "../../backends/temporal/temporal-backend.ts";
import type { Site } from "../../runs/environment.ts";

export async function temporalBackend({ repository, workspace, settings, run, keys, mask }: Site): Promise<Backend> {
  return new TemporalBackend({
    queue: queueOf(repository, settings.temporal),
    server: new Server(temporalAddressOf(settings.temporal?.address, keys)),
    repository,
    run,
    base: run.base,
    isNew: !workspace.hasRun,
    waitingFile: workspace.waitingFile,
    mask,
  });
}
