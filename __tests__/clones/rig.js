// The pool of checks' clones, in this process, over real git and a real shell.
import { CheckPool } from "../../scripts/clones/check-pool.ts";
import { expandCopy } from "../../scripts/clones/copy-list.ts";
import { cloneParts } from "../../scripts/clones/preparer.ts";
import { openRepository } from "../../scripts/git/repository.ts";
import { withDefaults } from "../../scripts/model/settings.ts";
import { Supervisor } from "../../scripts/process/supervisor.ts";
import { onCleanup } from "../rig/scratch.js";

/** `check(line, spec)` runs a line on HEAD, which counts as accepted unless `spec` says otherwise. */
export async function openPool(box, chosen = {}, env = {}) {
  const repository = await openRepository(box.repo, { ...box.env, ...env });
  const settings = withDefaults({ ...chosen, copy: await expandCopy(repository, chosen.copy ?? []) }, "local", 4);
  const folder = `${box.home}/orchestrate-clones/job`;
  const parts = await cloneParts(
    repository,
    settings,
    { folder, workspace: null },
    new Supervisor(`${folder}/processes`),
  );
  await parts.sandbox.open(() => {});
  onCleanup(() => parts.sandbox.close());
  const pool = new CheckPool(parts);
  const options = { timeoutSec: 170, signal: new AbortController().signal };
  const use = (spec, work) => {
    const commit = box.git("rev-parse", "HEAD");
    const usual = { branch: "check", branches: {}, commit, acceptedCommit: commit, setup: settings.setup ?? null };
    return pool.use({ ...options, ...usual, ...spec }, (lent) => work(lent, (line) => lent.run(line, options)));
  };
  const check = (line, spec) =>
    use(spec, async ({ clone, setup, temporary }, run) => {
      if (setup?.passed === false) throw new Error(`setup ${setup.ending}: ${setup.output}`);
      return { ...(await run(line)), folder: clone.folder, temporary, didSetup: setup !== null };
    });
  return { use, check, notices: parts.notices };
}
