/**
 * Stands in for the pool of clones, and for the reading of reports, under the real `CheckRunner`. `lines` maps a shell
 * line to a function of the commit's files, which gives true or its output to pass, and false or `{ failsWith: output }`
 * to fail. An object may also have the exit `code`, `timesOut`, and `tests`: each one's outcome by an id such as "file > name". `ran` gets
 * `{ clone, line, commit, purpose, variant, setup, passed }`. Each step first waits for `pause`. `disk` is what outlives an engine.
 */
export function fakeCheckClones(git, lines, ran, pause = async () => {}, disk = { made: 0, kept: new Map() }) {
  const inUse = new Set();
  const pool = {
    letGo(labels) {
      for (const label of labels) disk.kept.delete(label);
    },
    async use({ commit, setup, signal, kept, watcher, purpose, variant }, use) {
      await pause("git");
      const isKept = disk.kept.has(kept) && !inUse.has(disk.kept.get(kept));
      const clone = isKept ? disk.kept.get(kept) : ++disk.made;
      git.require(commit);
      const lent = {
        isKept,
        keep(label) {
          for (const [other, held] of disk.kept) if (held === clone) disk.kept.delete(other);
          if (label) disk.kept.set(label, clone);
        },
        async run(line, { onStdout } = {}) {
          signal.throwIfAborted();
          if (!lines[line]) throw new Error(`a check was given a line that nobody wrote: ${line}`);
          await pause("check", signal);
          signal.throwIfAborted();
          const answer = await lines[line](git.files(commit), { clone, signal });
          signal.throwIfAborted();
          const fails = answer === false || answer?.failsWith || Object.values(answer?.tests ?? {}).includes("failed");
          const code = answer?.timesOut ? null : (answer?.code ?? (fails ? 1 : 0));
          const output = typeof answer === "string" ? answer : (answer?.failsWith ?? "");
          onStdout?.(output);
          lent.tests = answer?.tests;
          ran.push({ clone, line, commit, purpose, variant, setup, passed: code === 0 });
          return { passed: code === 0, code, ending: `exited with ${code}`, output };
        },
      };
      inUse.add(clone);
      try {
        if (!setup || isKept) return await use({ ...lent, setup: null, tested: () => lent.tests });
        watcher.onStart();
        return await use({ ...lent, setup: await lent.run(setup).finally(watcher.onEnd), tested: () => lent.tests });
      } finally {
        inUse.delete(clone);
      }
    },
  };
  const caseOf = ([id, outcome]) => [
    id,
    { outcome, file: id.split(" > ")[0] || undefined, ...(!id.includes(" > ") && { isFile: true }) },
  ];
  const collectorFor = async (_check, { tested }) => ({
    changeEnv: (env) => env,
    onStdout() {},
    onStderr() {},
    read: async () =>
      tested() ? { tests: Object.fromEntries(Object.entries(tested()).map(caseOf)), isWhole: true } : null,
  });
  return { pool, collectorFor };
}
