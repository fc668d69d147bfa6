import { NO_USAGE } from "../../../scripts/model/usage.ts";

function byDefault({ type, task, write }) {
  if (type === "verifier") return "## Verification\nunit-test-verified\n";
  if (type === "worker") write({ [`${task}.txt`]: task });
}

/**
 * Like the local backend, its turns die with their engine. `script` maps a task id (or `*`) to a function of the turn,
 * which gives the final message, `{ failure }`, or nothing for `success`. A worker with no entry writes `<id>.txt`,
 * and a verifier passes. Each turn that starts is added to `turns`, and whatever a script throws goes to `onError`.
 */
export function fakeBackend({ git, clock, script, turns, onError }) {
  return {
    async startTurn(request, { signal, onStarted, onActivity, onUsage }) {
      const { task, agent, number } = request;
      const saved = { commit: request.start, usage: NO_USAGE };
      if (signal.aborted) return { kind: "interrupted", ...saved };
      const isPlanner = request.plan !== null;
      let plan = null;
      const turn = {
        ...request,
        type: agent.type,
        at: clock.now(),
        files: git.files(request.start),
        sleep: (ms) => clock.sleep(ms),
        say: (text) => onActivity({ kind: "text", text }),
        write: (files) => void (saved.commit = git.commit([saved.commit], files)),
        /** Merges the result, with `files` as the way in which the conflicts were settled. */
        async merge(files) {
          const parents = [saved.commit, request.branches[request.mergeRef]];
          const { tree } = await git.mergeTrees(...parents);
          saved.commit = git.commit(parents, { ...git.files(tree), ...files });
        },
        writePlan: (changes) => void (plan = JSON.stringify({ ...JSON.parse(request.plan), ...changes })),
        spend: (costUsd) => onUsage((saved.usage = { ...NO_USAGE, costUsd })),
      };
      turns.push(turn);
      const aborted = new Promise((resolve) => signal.addEventListener("abort", resolve));
      onStarted({ agentId: `${task}-${agent.number}`, runId: `${task}-${number}`, url: null, session: null });

      const act = async () => (script[task] ?? script["*"] ?? byDefault)(turn);
      const reply = (await Promise.race([act().catch(onError), aborted])) ?? "## Status\nsuccess\n";
      const work = { ...saved, ...(isPlanner && { commit: null }) };
      if (signal.aborted) return { kind: "interrupted", ...work };
      if (reply.failure) return { kind: "failed", failure: reply.failure, ...work };
      return { kind: "finished", message: reply, plan, ...work };
    },

    attachTurn: async () => ({ kind: "interrupted", commit: null, usage: NO_USAGE }),
    releaseAgent: async () => ({}),
  };
}
