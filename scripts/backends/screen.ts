// Takes secrets and huge files out of a turn's result on the machine where it was made, before the record or a branch has it.
import { savedRefOf } from "../git/branches.ts";
import { placesOf, type Leak } from "../git/leaks/judge-text.ts";
import { maskAfter, type ScanOptions } from "../git/leaks/scan.ts";
import { takeOutLeaks, type TakenOut } from "../git/leaks/take-out.ts";
import { isUnlocked, type Repository } from "../git/repository.ts";
import { GitError } from "../util/errors.ts";
import { listSome } from "../util/text.ts";
import type { SetAside, TurnRequest, TurnResult } from "./contract.ts";

type ScreenOptions = Pick<ScanOptions, "allowed" | "isPushed">;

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
  const result = { ...given };
  if (options.allowed !== null || isUnlocked(repository)) {
    const mask = await maskAfter(repository, [start, commit ?? start]);
    if (result.kind === "finished") result.message = mask(result.message);
    if (result.kind === "failed") result.failure = { ...result.failure, detail: mask(result.failure.detail) };
    // A hook's output may quote a decrypted file.
    result.setAside &&= result.setAside.map(({ note, cure }) => ({ note: mask(note), cure: cure && mask(cure) }));
    result.hooksOff &&= result.hooksOff.map(mask);
  }
  if (commit === null || commit === start) return result;

  const work = { start, commit, message: `${task}: work of turn ${number}` };
  const known = [request.setup.acceptedCommit, ...Object.values(request.branches)];
  const taken = await takeOutLeaks(repository, work, { ...options, known, isWork: true });
  if (!taken) return result;
  const id = commit.slice(0, 12);
  const ref = savedRefOf(branch, id);
  await repository.git.run(["update-ref", ref, commit]);
  const setAside = [
    ...(result.setAside ?? []),
    explain(taken, { id, ref, pushedTo: options.isPushed ? branch : null }),
  ];
  return { ...result, commit: taken.commit, setAside };
}

const CURES: Record<Leak["sort"], string> = {
  secret: "Read a real secret from the environment.",
  "secret-like":
    "Read a real secret from the environment, and put a made-up one together at run time. If such a file must be committed as it is, hand off `blocked`: only the user can allow it, with --allow-secrets.",
  decrypted: "An encrypted file may move only to a path that .gitattributes encrypts.",
  "large-file": "Leave a file over 50 MB out and ignore it, or track it with Git LFS.",
};

function explain(
  { leaks, paths }: TakenOut,
  { id, ref, pushedTo }: { id: string; ref: string; pushedTo: string | null },
): SetAside {
  const sorts = new Set(leaks.map(({ sort }) => sort));
  const hasSecrets = leaks.some(({ sort }) => sort !== "large-file");
  const what = [hasSecrets && "secrets", sorts.has("large-file") && "files over 50 MB"].filter(Boolean).join(" and ");
  const done =
    paths.length === 0 ? "they were made one commit, which holds none" : "its changes to those files were taken back";
  const originals = pushedTo
    ? `the agent itself pushed the originals to the remote's ${pushedTo}${hasSecrets ? ", so those secrets have LEAKED: revoke them, and delete that branch" : ""}`
    : `the originals are not pushed, and are saved as commit ${id} at ${ref}`;
  const note = `its commits held ${what}, at ${placesOf(leaks)}, so ${done}; ${originals}`;
  if (paths.length === 0) return { note, cure: null };
  const files = listSome(paths.map((path) => leaks.find((leak) => leak.path === path)?.maskedPath ?? path));
  const steps = pushedTo
    ? [`Take them out of these files, and push: ${files}.`]
    : [
        `These are as they were before your turn: ${files}. The rest of your work is on your branch.`,
        `Make those changes again without the ${what}; \`git checkout ${id} -- <path>\` gives your version, if this clone has it.`,
      ];
  return { note, cure: [...steps, ...[...sorts].map((sort) => CURES[sort])].join("\n") };
}
