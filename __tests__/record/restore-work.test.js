import { expect, test } from "@jest/globals";
import { LocalBackend } from "../../scripts/backends/local/local-backend.ts";
import { AgentPool } from "../../scripts/clones/agent-pool.ts";
import { CloneHooks } from "../../scripts/clones/hooks.ts";
import { cloneParts } from "../../scripts/clones/preparer.ts";
import { openRepository } from "../../scripts/git/repository.ts";
import { NO_USAGE } from "../../scripts/model/usage.ts";
import { Scratch, writeFiles } from "../rig/scratch.js";

test("the local backend copies a commit out of the clone again after `git gc`, or says that it cannot", async () => {
  const box = new Scratch();
  const repository = await openRepository(box.repo, box.env);
  const parts = await cloneParts(
    repository,
    { copy: [], passEnv: [], checks: [], requiredChecks: [], sandbox: false },
    { folder: `${box.root}/clones` },
    null,
  );
  const driver = {
    async run({ cwd }) {
      writeFiles(cwd, { "a.txt": "work" });
      return { message: "Done", usage: NO_USAGE };
    },
  };
  const hooks = await CloneHooks.open({ ...parts, repository, isOn: true });
  const backend = () => {
    const pool = new AgentPool({ ...parts, keptFolder: `${box.root}/kept`, copy: [], size: 1 });
    return new LocalBackend({
      ...parts,
      driver,
      pool,
      hooks,
      git: repository.git,
      workspacePath: box.root,
      envFor: () => box.env,
    });
  };
  const start = box.git("rev-parse", "HEAD");
  const ref = { task: "a", agent: { number: 1, type: "worker" } };
  const turn = { ...ref, number: 1, branch: "orch/job/a", start, branches: {}, plan: null, setup: { line: null } };
  const context = { signal: new AbortController().signal, onStarted() {} };
  const { commit } = await backend().startTurn({ ...turn, logFolder: `${box.root}/logs` }, context);

  box.git("gc", "--quiet", "--prune=now");
  expect(() => box.git("cat-file", "-e", commit)).toThrow();
  expect(await backend().restoreWork(ref, { since: start, commit })).toBe(true);
  expect(box.git("show", `${commit}:a.txt`)).toBe("work");

  box.sh("git gc --quiet --prune=now; rm -rf ../clones/agent-1-*/.git/objects/??");
  expect(await backend().restoreWork(ref, { since: start, commit })).toBe(false);
});
