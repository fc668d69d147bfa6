// The repository's commit-msg hook. It runs where checks do: in the sandbox, in a clone that `setup` has prepared. The
// clone is at the base, so no task has a say in the rules for its own message.
import { existsSync } from "node:fs";
import { join } from "node:path";
import type { CheckPool } from "../../clones/check-pool.ts";
import { checkOptions } from "../../engine/checking.ts";
import type { EngineContext } from "../../engine/context.ts";
import { filesIn } from "../../git/history.ts";
import { hooksOfCheckout, hooksOfClone, layHooks } from "../../git/hooks.ts";
import type { Repository } from "../../git/repository.ts";
import { UserError } from "../../util/errors.ts";
import { keepEnd } from "../../util/text.ts";

/** Gives the message as the hook has left it, or what the hook said against it. */
export type Hook = (message: string) => Promise<{ message: string } | { refusal: string }>;

const NAME = "commit-msg";
const FILE = ".git/COMMIT_EDITMSG";
const LINE = `GIT_INDEX_FILE=.git/index GIT_EDITOR=: git hook run ${NAME} -- ${FILE} >&2 && cat ${FILE}`;

const NO_HOOK: Hook = async (message) => ({ message });

export async function withCommitHook<T>(
  {
    run,
    repository,
    pool,
    signal,
  }: { run: EngineContext; repository: Repository; pool: CheckPool; signal: AbortSignal },
  base: { commit: string; branch: string },
  use: (hook: Hook) => Promise<T>,
): Promise<T> {
  if (run.settings.hooks === false) return use(NO_HOOK);
  const options = checkOptions(run, run.tree.root, "final", signal);
  const ofCheckout = await hooksOfCheckout(repository);
  const isInCheckout = existsSync(join(ofCheckout.folder ?? join(repository.commonDir, "hooks"), NAME));
  if (!isInCheckout && !(options.setup && (await namesHook(repository, base.commit)))) return use(NO_HOOK);

  const setup = run.record.vault.opened(options.setup);
  return pool.use({ ...options, ...base, branches: {}, acceptedCommit: base.commit, setup }, async (lent) => {
    if (lent.setup?.passed === false)
      throw new UserError(
        `The ${NAME} hook could not be tried, as setup ${lent.setup.ending} on the base.\n${keepEnd(lent.setup.output, 2000)}`,
        "Mend that, or give another with --setup, and ship again.",
      );
    const { files } = lent.clone;
    const installed = hooksOfClone(files);
    const hooks = {
      folder: installed?.folder ?? ofCheckout.folder,
      files: new Map([...ofCheckout.files, ...(installed?.files ?? [])]),
    };
    if (!layHooks(files, repository, hooks, () => false).includes(NAME)) return use(NO_HOOK);
    return use(async (given) => {
      files.write(FILE, given);
      let message = "";
      const { passed, ending, output } = await lent.run(LINE, { ...options, onStdout: (chunk) => (message += chunk) });
      return passed ? { message } : { refusal: `It ${ending}:\n${keepEnd(output.trim(), 2000)}` };
    });
  });
}

/** Whatever installs the hook must name it, in a path or in a file. Without that, no `setup` need run. */
async function namesHook({ git }: Repository, commit: string): Promise<boolean> {
  if ((await filesIn(git, commit)).some((path) => path.includes(NAME))) return true;
  return (await git.run(["grep", "-qIF", NAME, commit, "--"], { allow: [1] })).code === 0;
}
