import type { Backend } from "../../backends/contract.ts";
import { placeOf, queueOf } from "../../backends/temporal/place.ts";
import { Server } from "../../backends/temporal/server.ts";
import { TemporalBackend } from "../../backends/temporal/temporal-backend.ts";
import type { Site } from "./site.ts";

export async function temporalBackend({ repository, workspace, settings, run, keys, mask }: Site): Promise<Backend> {
  return new TemporalBackend({
    queue: queueOf(repository, settings.temporal),
    server: new Server(placeOf(settings.temporal?.address, keys)),
    repository,
    run,
    base: run.base,
    isNew: !workspace.hasRun,
    waitingFile: workspace.waitingFile,
    mask,
  });
}
