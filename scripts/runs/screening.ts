// Every run takes its own secrets out of each turn's work. One that may push also takes out what only looks like one.
import type { Backend, BackendParts, TurnRequest, TurnResult } from "../backends/contract.ts";
import { capabilitiesOf } from "../backends/registry.ts";
import type { MaskAfter } from "../checks/runner.ts";
import { isUnlocked, type Repository } from "../git/repository.ts";
import type { Settings } from "../model/settings.ts";
import { secretsAround } from "../store/settings.ts";
import { isShared } from "./settings.ts";

type ScreenedRun = Pick<BackendParts, "repository" | "settings" | "run">;

/** Tells every push from this repository what the run knows. A runner has no base. */
export function setPushRules(repository: Repository, settings: Settings, base: string | null): void {
  const values = secretsAround(repository, settings);
  Object.assign(repository.pushRules, { values, allowed: settings.allowSecrets ?? [], base });
}

const mayPush = ({ repository, settings, run }: ScreenedRun): boolean =>
  repository.remote !== null && (isShared(settings) || !!settings.pr || run.plan.tasks.some(({ openPR }) => openPR));

export function withScreen(backend: Backend, run: ScreenedRun): Backend {
  const options = { allowed: mayPush(run) ? [] : null, isPushed: capabilitiesOf(run.settings).agentsPush };
  // The scanner is loaded when the first turn ends, so that it does not hold up the start.
  const screen = (request: TurnRequest) => async (result: TurnResult) =>
    (await import("../backends/screen.ts")).screenTurn(run.repository, request, result, options);
  return {
    lineUp: backend.lineUp,
    preflight: () => backend.preflight(),
    listModels: () => backend.listModels(),
    startTurn: (request, context) => backend.startTurn(request, context).then(screen(request)),
    attachTurn: (request, context) => backend.attachTurn(request, context).then(screen(request)),
    restoreWork: async (ref, range) => (await backend.restoreWork?.(ref, range)) ?? false,
    releaseAgent: (ref) => backend.releaseAgent(ref),
    close: () => backend.close(),
  };
}

export function checkMaskOf(run: ScreenedRun): MaskAfter | undefined {
  if (!mayPush(run) && !isUnlocked(run.repository)) return undefined;
  return async (commit) => (await import("../git/leaks/scan.ts")).maskAfter(run.repository, [commit]);
}
