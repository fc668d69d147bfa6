/**
 * Stands in for the pool of clones under the real `Checker`. `lines` maps a shell line to a function of the commit's
 * files, which gives false to fail, and true or its output to pass. `ran` gets `{ clone, line, commit, passed }`.
 */
export function fakeCheckClones(git, lines, ran) {
  let clones = 0;
  return {
    async run({ commit, setup, signal }, use) {
      const clone = ++clones;
      const runLine = async (line, onStdout) => {
        signal.throwIfAborted();
        const answer = await lines[line](git.files(commit));
        signal.throwIfAborted();
        const passed = answer !== false;
        const output = typeof answer === "string" ? answer : "";
        onStdout?.(output);
        ran.push({ clone, line, commit, passed });
        return { passed, ending: `exited with ${passed ? 0 : 1}`, output };
      };
      return use(runLine, setup ? await runLine(setup) : null);
    },
  };
}
