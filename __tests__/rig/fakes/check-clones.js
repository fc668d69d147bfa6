/**
 * Stands in for the pool of clones under the real `Checker`. `lines` maps a shell line to a function of the commit's
 * files, which gives true or its output to pass, and false or `{ failsWith: output }` to fail. `ran` gets
 * `{ clone, line, commit, passed }`. Each step first waits for `pause`.
 */
export function fakeCheckClones(git, lines, ran, pause = async () => {}) {
  let clones = 0;
  return {
    async use({ commit, setup, signal }, use) {
      const clone = ++clones;
      await pause("git");
      git.require(commit);
      const runLine = async (line, { onStdout } = {}) => {
        signal.throwIfAborted();
        if (!lines[line]) throw new Error(`a check was given a line that nobody wrote: ${line}`);
        await pause("check");
        const answer = await lines[line](git.files(commit));
        signal.throwIfAborted();
        const passed = answer !== false && !answer?.failsWith;
        const output = typeof answer === "string" ? answer : (answer?.failsWith ?? "");
        onStdout?.(output);
        ran.push({ clone, line, commit, passed });
        return { passed, code: passed ? 0 : 1, ending: `exited with ${passed ? 0 : 1}`, output };
      };
      return use({ run: runLine, setup: setup ? await runLine(setup) : null });
    },
  };
}
