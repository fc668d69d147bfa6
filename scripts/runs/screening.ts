// Which runs look for secrets as they go. One that pushes nothing and decrypts nothing does not even load the scanner.
import type { Backend, BackendParts } from "../backends/contract.ts";
import type { MaskAfter } from "../checks/checker.ts";
import { isUnlocked, type Repository } from "../git/repository.ts";
import type { Settings } from "../model/settings.ts";
import { secretsAround } from "../store/settings.ts";
import { isShared } from "./settings.ts";

type Run = Pick<BackendParts, "repository" | "settings" | "run">;

/** Tells every push from this repository what the run knows. A runner has no base. */
export function setPushRules(repository: Repository, settings: Settings, base: string | null): void {
  const values = secretsAround(repository, settings);
  Object.assign(repository.pushRules, { values, allowed: settings.allowSecrets ?? [], base });
}

const mayPush = ({ repository, settings, run }: Run): boolean =>
  repository.remote !== null && (isShared(settings) || !!settings.pr || run.plan.tasks.some(({ openPR }) => openPR));

const isScreened = (run: Run): boolean => mayPush(run) || isUnlocked(run.repository);

export async function withScreen(backend: Backend, run: Run): Promise<Backend> {
  if (!isScreened(run)) return backend;
  const { screened } = await import("../backends/screen.ts");
  return screened(backend, run.repository, { onlyDecrypted: !mayPush(run) });
}

export function checkMaskOf(run: Run): MaskAfter | undefined {
  if (!isScreened(run)) return undefined;
  return async (commit) => (await import("../git/leaks/scan.ts")).maskAfter(run.repository, [commit]);
}
