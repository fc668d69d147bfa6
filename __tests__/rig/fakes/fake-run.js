// The real engine, record, reducer, gates and check runner, in this process, over fakes. Nothing here needs jest.
import { EventEmitter } from "node:events";
import { isDeepStrictEqual } from "node:util";
import { capabilitiesOf, completeSettings } from "../../../scripts/backends/registry.ts";
import { checkRunnerFor } from "../../../scripts/engine/checking.ts";
import { Engine } from "../../../scripts/engine/engine.ts";
import { drainInbox } from "../../../scripts/engine/requests.ts";
import { ROOT } from "../../../scripts/model/names.ts";
import { planChange } from "../../../scripts/model/plan-edit.ts";
import { moreSoloWork } from "../../../scripts/model/solo.ts";
import { runCreated } from "../../../scripts/model/task-state.ts";
import { Inbox } from "../../../scripts/store/inbox.ts";
import { readJournal } from "../../../scripts/store/journal.ts";
import { replayJournal } from "../../../scripts/store/load.ts";
import { readLocalFacts, saveLocalFacts } from "../../../scripts/store/local-facts.ts";
import { RunRecord } from "../../../scripts/store/record.ts";
import { Workspace } from "../../../scripts/store/workspace.ts";
import { Vault } from "../../../scripts/util/vault.ts";
import { FakeAgents } from "./backend.js";
import { fakeCheckClones } from "./check-clones.js";
import { FakeClock } from "./clock.js";
import { MemoryFileSystem } from "./file-system.js";
import { FakeGit } from "./git.js";

const START = Date.parse("2026-01-05T10:00:00Z");
const ignore = () => {};

/** Each of `target`'s methods, after `pause`. */
const slowed = (target, pause) =>
  new Proxy(target, {
    get:
      (_, name) =>
      (...args) =>
        pause("git").then(() => target[name](...args)),
  });

/**
 * Emits `event` for each event as it reaches the journal, `turn` just before an agent starts, and `step` at each moment
 * at which an engine can die: after a change to a file, and around a call to git, a check or the backend. Whatever a
 * listener or a script throws ends the run with that error.
 */
export class FakeRun extends EventEmitter {
  git = new FakeGit();
  /** Over all the run's engines, each line that ran in a check clone. */
  ran = [];
  /** The process that owns the run, if one is alive. */
  owner = null;
  #failure = null;
  #posted = 0;
  #checkClones = { made: 0, kept: new Map() };

  /**
   * With no `tasks`, an agent is the root planner. `script`, `refusal` and `restoresWork` are for `FakeAgents`, and `lines` for
   * `fakeCheckClones`. `latency` gives the time of a call to "git", a "check" or the "backend".
   */
  constructor({ tasks, plan: header, files = {}, script = {}, lines = {}, settings = {}, seed = 1, ...rest }) {
    super();
    const { secrets = [], review = false, solo, latency = () => 0, refusal, restoresWork = true } = rest;
    Object.assign(this, { lines, settings, secrets, latency });
    this.clock = new FakeClock(START, seed);
    this.agents = new FakeAgents({
      git: this.git,
      clock: this.clock,
      script,
      refusal,
      restoresWork,
      remote: capabilitiesOf(completeSettings(settings).settings).outlivesEngine,
      onTurn: (turn) => this.#tell("turn", turn),
      onError: (error) => this.fail(error),
    });
    this.turns = this.agents.turns;
    this.#mount(new MemoryFileSystem(this.clock));

    const commit = this.git.commit([], files);
    this.git.branches.set("main", commit);
    const plan = { goal: "Do the job", ...header, tasks: tasks ?? [] };
    const base = { ref: "main", commit, head: commit };
    const planner = tasks || solo ? "caller" : "agent";
    const created = runCreated({ id: "id", rootSlug: "job", base, plan, review, planner, solo });
    const firstTasks = (tree) =>
      tasks ? planChange(tree, ROOT, plan, "person") : solo ? moreSoloWork(tree, plan.goal) : [];
    const record = RunRecord.create(this.workspace, created, this.#vault(), firstTasks, this.clock);
    record.close();
    this.tree = record.tree;
  }

  /**
   * `orchestrate resume`. Resolves to the reason why the engine stopped, or to "crashed" if it was killed, as it is right
   * after writing an event for which `crashesAt` is true. The other options are the engine's.
   */
  async run({ crashesAt = () => false, ...options } = {}) {
    const onEvent = (event) => crashesAt(event) && this.crash();
    this.on("event", onEvent);
    return this.#own(async (context, owner) => {
      const { record, tree } = context;
      const { stop, status, planner, settings: saved } = tree.state;
      const { settings } = completeSettings(this.settings);
      const isOver =
        tree.root.phase === "ended" && (status === "running" || (status === "succeeded" && planner === "agent"));
      const resumes = stop ? !isOver : saved !== null;
      record.write(
        ...(isDeepStrictEqual(record.vault.sealed(settings), saved) ? [] : [{ type: "settings_changed", settings }]),
        ...(stop?.reason === "review" ? [{ type: "plan_approved", by: "resume" }] : []),
        ...(resumes ? [{ type: "run_resumed" }] : []),
      );
      await this.#drive({ ...context, settings: tree.state.settings }, owner, options);
    }).finally(() => this.off("event", onEvent));
  }

  /** What a command does with its request when no engine is alive. */
  answerRequests() {
    return this.#own(async (context, owner) => {
      drainInbox(context, new Inbox(context.workspace));
      const { state, rows } = context.tree;
      const hasLooseAgents = state.releases.length > 0 || rows.some(({ turn, phase }) => turn && phase !== "turn");
      if (hasLooseAgents || (state.status === "running" && state.stop?.reason === "cancelled"))
        await this.#drive(context, owner, { onlyTidies: true });
    });
  }

  /** Records the events that `decide` gives for the tree, while no engine is alive. */
  write(decide) {
    return this.#own(async ({ record, tree }) => record.write(...decide(tree)));
  }

  /** Kills the owner. Its code runs on for a moment, but on the old files, and it reaches nothing else. */
  crash({ cutsPower = false } = {}) {
    const { fs } = this.workspace;
    this.owner = null;
    this.agents.onEngineDeath();
    fs.dropWatchers();
    this.#mount(cutsPower ? fs.afterPowerCut(this.clock.random) : fs.afterKill());
  }

  fail(error) {
    this.#failure ??= { error };
  }

  /** Lets time pass, with or without an engine. */
  async until(isDone) {
    await this.clock.runUntil(() => this.#failure || isDone());
    if (this.#failure) throw this.#failure.error;
  }

  /** Leaves a request in the inbox, as a command does, but under an id that follows from the seed. */
  post(request) {
    const id = String(++this.#posted).padStart(4, "0");
    this.workspace.fs.write(this.workspace.file("inbox", `${id}.request`), JSON.stringify(request));
    return id;
  }

  events(type) {
    const { events } = readJournal(this.workspace.file("events.jsonl"), 0, this.workspace.fs);
    return type ? events.filter((event) => event.type === type) : events;
  }

  turnsOf(task) {
    return this.turns.filter((turn) => turn.task === task);
  }

  outcomes() {
    return Object.fromEntries(this.tree.state.tasks.map((row) => [row.name, row.outcome ?? row.status]));
  }

  resultFiles() {
    return this.git.files(this.git.branches.get(this.tree.root.branch));
  }

  /** Opens the record in a new process, and waits until `use` has ended or that process is dead. */
  async #own(use) {
    const { workspace } = this;
    const owner = (this.owner = { engine: null });
    const isAlive = () => this.owner === owner;
    const tree = (this.tree = replayJournal(workspace));
    const record = new RunRecord(workspace, tree, this.#vault(), this.clock.during(isAlive));
    const settings = tree.state.settings ?? completeSettings({}).settings;
    const context = { record, tree, workspace, settings, mask: record.vault.mask, roles: new Map(), catalog: null };
    let hasEnded = false;
    use(context, owner)
      .then(() => record.close())
      .then(
        () => (hasEnded = isAlive()),
        (error) => isAlive() && this.fail(error),
      );
    await this.until(() => hasEnded || !isAlive());
    this.owner = null;
    return hasEnded ? tree.state.stop?.reason : "crashed";
  }

  #drive(recording, owner, options) {
    const isAlive = () => this.owner === owner;
    const pause = async (kind, signal) => {
      const ms = this.latency(kind);
      if (isAlive()) this.#tell("step");
      if (ms > 0 && isAlive()) await this.clock.sleep(ms, signal);
      if (!isAlive()) await new Promise(ignore);
    };
    const git = slowed(this.git, pause);
    const context = {
      ...recording,
      commits: git,
      branches: git,
      backend: this.agents.backend(pause, recording.settings),
      checks: checkRunnerFor(recording, {
        ...fakeCheckClones(this.git, this.lines, this.ran, pause, this.#checkClones),
        commits: git,
        slots: recording.settings.limits.maxChecks ?? 2,
      }),
      likelyCauses: async () => [],
      // The engine blames a task for what a gate or the backend throws, which here would hide a broken fake.
      log: { debug: ignore, warn: ignore, error: ({ err }) => isAlive() && this.fail(err) },
      capabilities: capabilitiesOf(recording.settings),
      stuckAfterMs: 30 * 60_000,
      backoffMs: 2000,
      liveUsage: new Map(),
    };
    const usual = { subscribers: [], isUnattended: true, staysForAnswers: () => false };
    owner.engine = new Engine(context, { ...usual, stopsForDecisions: false, onlyTidies: false, ...options });
    return owner.engine.run();
  }

  #vault() {
    const { workspace } = this;
    return new Vault(this.secrets, readLocalFacts(workspace).secrets, (secrets) =>
      saveLocalFacts(workspace, { secrets }),
    );
  }

  #mount(fs) {
    this.workspace = new Workspace("/repo/.orchestrate/job", fs);
    fs.onChange = (path, appended) => {
      if (this.workspace.fs !== fs) return;
      for (const line of appended?.trimEnd().split("\n") ?? []) this.#tell("event", JSON.parse(line));
      if (this.owner) this.#tell("step", { path, appended });
    };
  }

  #tell(name, value) {
    try {
      this.emit(name, value);
    } catch (error) {
      this.fail(error);
    }
  }
}
