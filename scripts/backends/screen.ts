// Takes secrets out of a turn's result on the machine where it was made, before the record or a branch has it.
import { ownRefOf } from "../git/branches.ts";
import { placesOf } from "../git/leaks/judge-text.ts";
import { maskAfter, type ScanOptions } from "../git/leaks/scan.ts";
import { takeOutLeaks } from "../git/leaks/take-out.ts";
import type { Repository } from "../git/repository.ts";
import { GitError } from "../util/errors.ts";
import { listSome } from "../util/text.ts";
import type { Backend, TurnRequest, TurnResult } from "./contract.ts";

type ScreenOptions = Omit<ScanOptions, "known">;

/** If git cannot read the work, as after `git gc`, the engine must still hear of it. No push takes it unscanned. */
export const screenTurn = (repository: Repository, request: TurnRequest, result: TurnResult, options: ScreenOptions) =>
  withoutSecrets(repository, request, result, options).catch((error: unknown) => {
    if (error instanceof GitError) return result;
    throw error;
  });

async function withoutSecrets(
  repository: Repository,
  request: TurnRequest,
  given: TurnResult,
  options: ScreenOptions,
): Promise<TurnResult> {
  if (given.kind === "detached") return given;
  const { task, number, start, branch } = request;
  const { commit } = given;
  const mask = await maskAfter(repository, [start, commit ?? start]);
  const result = { ...given };
  if (result.kind === "finished") result.message = mask(result.message);
  if (result.kind === "failed") result.failure = { ...result.failure, detail: mask(result.failure.detail) };
  if (commit === null || commit === start) return result;

  const work = { start, commit, message: `${task}: work of turn ${number}` };
  const taken = await takeOutLeaks(repository, work, { ...options, known: Object.values(request.branches) });
  if (!taken) return result;
  const id = commit.slice(0, 12);
  const ref = `${ownRefOf(branch).replace(/[^/]+$/, "_saved/$&")}-${id}`;
  await repository.git.run(["update-ref", ref, commit]);
  const isMended = taken.paths.length === 0;
  const done = isMended ? "they were made one commit, which holds none" : "its changes to those files were taken back";
  const note = `its commits held secrets, at ${placesOf(taken.leaks)}, so ${done}; the originals are not pushed, and are saved as commit ${id} at ${ref}`;
  const cure = [
    `These are as they were before your turn: ${listSome(taken.paths)}. The rest of your work is on your branch.`,
    `Make those changes again without the secrets; \`git checkout ${id} -- <path>\` gives your version, if this clone has it.`,
    "Read a real secret from the environment, and put a made-up one together at run time.",
    "An encrypted file may move only to a path that .gitattributes encrypts.",
    "If such a file must be committed as it is, hand off `blocked`: only the user can allow it, with --allow-secrets.",
  ].join("\n");
  return {
    ...result,
    commit: taken.commit,
    setAside: [...(result.setAside ?? []), { note, cure: isMended ? null : cure }],
  };
}

export function screened(backend: Backend, repository: Repository, options: ScreenOptions): Backend {
  const screen = (request: TurnRequest) => (result: TurnResult) => screenTurn(repository, request, result, options);
  return {
    preflight: () => backend.preflight(),
    listModels: () => backend.listModels(),
    startTurn: (request, context) => backend.startTurn(request, context).then(screen(request)),
    attachTurn: (request, context) => backend.attachTurn(request, context).then(screen(request)),
    restoreWork: async (ref, range) => (await backend.restoreWork?.(ref, range)) ?? false,
    releaseAgent: (ref) => backend.releaseAgent(ref),
    close: () => backend.close(),
  };
}
