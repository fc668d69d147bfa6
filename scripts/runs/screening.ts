// Every run takes its own secrets out of each turn's work. One that may push also takes out what only looks like one.
import type { Backend, BackendParts, TurnRequest, TurnResult } from "../backends/contract.ts";
import { capabilitiesOf } from "../backends/registry.ts";
import type { MaskAfter } from "../checks/runner.ts";
import { baseBranchOn } from "../git/branches.ts";
import { decryptedMask } from "../git/leaks/decrypted.ts";
import { encryptionOf } from "../git/leaks/encrypted.ts";
import { publishedPartOf } from "../git/leaks/objects.ts";
import { pusherFor } from "../git/pusher.ts";
import { isUnlocked, type Repository } from "../git/repository.ts";
import type { Settings } from "../model/settings.ts";
import { secretsAround } from "../store/settings.ts";
import { GitError, UserError } from "../util/errors.ts";
import { isShared } from "./settings.ts";

type ScreenedRun = Pick<BackendParts, "repository" | "workspace" | "settings" | "run">;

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
    async preflight() {
      const notices = await backend.preflight();
      // The base of a run that has begun cannot be changed, so there the push itself says what holds it back.
      if (mayPush(run) && !run.workspace.hasRun) await requirePushableBase(run);
      if (isUnlocked(run.repository)) await learnDecrypted(run);
      return notices;
    },
    listModels: () => backend.listModels(),
    startTurn: (request, context) => backend.startTurn(request, context).then(screen(request)),
    attachTurn: (request, context) => backend.attachTurn(request, context).then(screen(request)),
    restoreWork: async (ref, range) => (await backend.restoreWork?.(ref, range)) ?? false,
    releaseAgent: (ref) => backend.releaseAgent(ref),
    close: () => backend.close(),
  };
}

/** Each of the run's branches has the base's history, so none could be pushed. */
async function requirePushableBase({ repository, run }: ScreenedRun): Promise<void> {
  const [{ mayBeMadeUp, scan }, { placesOf }] = await Promise.all([
    import("../git/leaks/scan.ts"),
    import("../git/leaks/judge-text.ts"),
  ]);
  const { ref, commit } = run.base;
  // The whole history is read only as a last resort.
  const isClean = async (known: string[]) =>
    (await publishedPartOf(repository, commit, known)).length > 0 &&
    (await scan(repository, [commit], { known })).leaks.size === 0;
  if (await isClean([])) return;
  // The remote may have more than the refs here show. If it cannot be asked, those decide.
  const unread = (error: unknown) => (error instanceof GitError ? new Map<string, string>() : Promise.reject(error));
  const pusher = pusherFor(repository);
  const tips = await pusher.listAll().catch(unread);
  const known = [...tips.values()];
  if (await isClean(known)) return;
  // A tip that is not here says nothing of its history, so the base's branch and the default one are fetched.
  const branches = [...tips].flatMap(([name, tip]) => {
    const branch = /^refs\/heads\/(.+)/.exec(name)?.[1];
    return branch && (tip === tips.get("HEAD") || branch === baseBranchOn(repository.remote?.name, ref)) ? branch : [];
  });
  await Promise.all(branches.map((branch) => pusher.fetch(branch))).catch(unread);
  const { leaks, parents } = await scan(repository, [commit], { known });
  const first = [...parents.keys()].find((one) => leaks.has(one));
  if (!first) return;
  const all = [...leaks.values()].flat();
  const from = parents.get(first)?.length ? `${first.slice(0, 10)}^` : "--root";
  const allow = mayBeMadeUp(all) ? " If it is made up, add --allow-secrets <file>." : "";
  throw new UserError(
    `This run would push commits of ${ref} that ${repository.remote?.name} lacks, and they hold a secret at ${placesOf(all)}.`,
    `Take it out of their history, as with \`git rebase -i ${from}\`. If it may be public, push them yourself first.${allow}`,
  );
}

async function learnDecrypted({ repository, run }: ScreenedRun): Promise<void> {
  repository.maskDecrypted = decryptedMask((await encryptionOf(repository, run.base.commit)).files);
}

export function checkMaskOf(run: ScreenedRun): MaskAfter | undefined {
  if (!mayPush(run) && !isUnlocked(run.repository)) return undefined;
  return async (commit) => (await import("../git/leaks/scan.ts")).maskAfter(run.repository, [commit]);
}
