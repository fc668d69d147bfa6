import { AUDIT } from "../../../scripts/model/names.ts";
import { NO_USAGE } from "../../../scripts/model/usage.ts";

function byDefault({ type, task, write }) {
  if (type === "verifier") return "## Verification\nunit-test-verified\n";
  if (type === "worker") write({ [`${task}.txt`]: task });
}

const agentOf = ({ task, agent }) => `${task}-${agent.number}`;
const NOTHING = { commit: null, usage: NO_USAGE };

/**
 * The agents of a run, over all its engines. `script` maps a task id (or `*`) to a function of the turn, which gives
 * the final message, `{ failure }`, or nothing for `success`. A worker with no entry writes `<id>.txt`, and a verifier
 * passes, as does the audit, for which `*` does not stand. A turn may set its `usedTools`.
 * `refusal` may give the failure with which a turn is turned away before its agent starts.
 *
 * Local agents die with their engine, and their clones borrow the repository's objects. Those that are `remote` go on,
 * and keep whole histories.
 */
export class FakeAgents {
  /** Each turn that started. Its `ending` is null while its agent is at work. */
  turns = [];
  released = new Set();
  /** The commits that an engine asked to have again. */
  restored = [];
  #options;

  constructor(options) {
    this.#options = options;
  }

  get live() {
    return this.turns.filter(({ ending }) => !ending);
  }

  onEngineDeath() {
    for (const turn of this.turns) turn.engine = null;
    if (!this.#options.remote) for (const turn of this.live) turn.end({ kind: "interrupted" });
  }

  /** The backend of one engine. `pause` takes the time of a call, and never ends once that engine is dead. */
  backend(pause, { fallbackAgents = [], verifierAgent = null } = {}) {
    const { git, remote, refusal, restoresWork } = this.#options;
    const startTurn = async (request, context) => {
      await pause("backend");
      if (context.signal.aborted) return { kind: "interrupted", ...NOTHING };
      git.require(request.start, ...Object.values(request.branches));
      const failure = refusal?.(request);
      if (failure) return { kind: "failed", failure, ...NOTHING };
      return this.#follow(this.#create(request), context, pause);
    };
    return {
      ...(!remote && { lineUp: { main: "main", fallbacks: fallbackAgents, verifier: verifierAgent } }),
      startTurn,
      attachTurn: async (request, context) => {
        await pause("backend");
        const turn = this.turns.find(({ task, number }) => task === request.task && number === request.number);
        if (!turn) return remote ? startTurn(request, context) : { kind: "interrupted", ...NOTHING };
        turn.attached++;
        return remote ? this.#follow(turn, context, pause) : { kind: "interrupted", ...this.#save(turn) };
      },
      restoreWork: async (ref, { commit }) => {
        await pause("git");
        if (!restoresWork || (!remote && this.released.has(agentOf(ref)))) return false;
        for (const turn of this.turns) if (turn.agentId === agentOf(ref)) this.#fetch(turn);
        this.restored.push(commit);
        return git.isWhole(commit);
      },
      releaseAgent: async (ref) => {
        await pause("backend");
        this.released.add(agentOf(ref));
        return {};
      },
    };
  }

  async #follow(turn, context, pause) {
    const { signal } = context;
    const { task, number, agentId } = turn;
    const answer = new Promise((resolve) => {
      const onAbort = () =>
        signal.reason === "detach" && this.#options.remote ? resolve(null) : turn.end({ kind: "interrupted" });
      const engine = (turn.engine = { ...context, onEnd: resolve });
      if (turn.ending) return resolve(turn.ending);
      if (signal.aborted) return onAbort();
      signal.addEventListener("abort", () => turn.engine === engine && onAbort());
    });
    turn.begin();
    turn.engine?.onStarted({ agentId, runId: `${task}-${number}`, url: null, session: null });
    if (turn.usage !== NO_USAGE) turn.engine?.onUsage(turn.usage);
    const ending = await answer;
    await pause("backend");
    turn.engine = null;
    return ending ? { ...ending, ...this.#save(turn) } : { kind: "detached" };
  }

  #save(turn) {
    if (turn.plan !== null) return { commit: null, usage: turn.usage };
    this.#fetch(turn);
    this.#options.git.require(turn.commit);
    return { commit: turn.commit, usage: turn.usage, usedTools: turn.usedTools };
  }

  #fetch({ commit, made }) {
    const { git, remote } = this.#options;
    git.receive(remote ? git.ancestors(commit) : made);
  }

  #create(request) {
    const { git, clock, script, remote, onTurn, onError } = this.#options;
    let plan = null;
    let hasBegun = false;
    const commit = (parents, files) => {
      if (!turn.ending) turn.made.push((turn.commit = git.commit(parents, files)));
    };
    const act = async () => {
      const reply =
        (await (script[request.task] ?? (request.task === AUDIT ? null : script["*"]) ?? byDefault)(turn)) ??
        "## Status\nsuccess\n";
      turn.end(reply.failure ? { kind: "failed", ...reply } : { kind: "finished", message: reply, plan });
    };
    const turn = {
      ...request,
      type: request.agent.type,
      agentId: agentOf(request),
      at: clock.now(),
      files: git.files(request.start),
      commit: request.start,
      made: [],
      usage: NO_USAGE,
      attached: 0,
      engine: null,
      ending: null,
      /** An agent that was stopped never wakes. */
      sleep: (ms) => new Promise((resolve) => clock.after(ms, () => turn.ending || resolve())),
      say: (text) => turn.engine?.onActivity({ kind: "text", text }),
      write: (files) => commit([turn.commit], files),
      /** Merges the result, with `files` as the way in which the conflicts were settled. */
      merge(files) {
        const parents = [turn.commit, request.branches[request.mergeRef]];
        commit(parents, { ...git.merged(...parents).files, ...files });
      },
      writePlan: (changes) => void (plan = JSON.stringify({ ...JSON.parse(request.plan), ...changes })),
      spend(costUsd) {
        if (turn.ending) return;
        turn.usage = { ...NO_USAGE, costUsd };
        turn.engine?.onUsage(turn.usage);
      },
      begin() {
        if (hasBegun) return;
        hasBegun = true;
        void Promise.resolve().then(act).catch(onError);
        const timedOut = { kind: "failed", failure: { class: "timeout", detail: "It ran past its limit." } };
        if (remote) clock.after(request.timeoutSec * 1000, () => turn.engine || turn.end(timedOut));
      },
      end(ending) {
        turn.ending ??= ending;
        turn.endedAt ??= clock.now();
        turn.engine?.onEnd(turn.ending);
      },
    };
    onTurn(turn);
    this.turns.push(turn);
    return turn;
  }
}
