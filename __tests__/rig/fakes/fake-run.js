// The real engine, record, reducer, gates and checker, in this process, over fakes. Nothing here needs jest.
import { capabilitiesOf, completeSettings } from "../../../scripts/backends/registry.ts";
import { Checker } from "../../../scripts/checks/checker.ts";
import { Engine } from "../../../scripts/engine/engine.ts";
import { ROOT } from "../../../scripts/model/names.ts";
import { planChange } from "../../../scripts/model/plan-edit.ts";
import { Inbox } from "../../../scripts/store/inbox.ts";
import { readJournal } from "../../../scripts/store/journal.ts";
import { replayJournal } from "../../../scripts/store/load.ts";
import { RunRecord } from "../../../scripts/store/record.ts";
import { Workspace } from "../../../scripts/store/workspace.ts";
import { Vault } from "../../../scripts/util/vault.ts";
import { fakeBackend } from "./backend.js";
import { fakeCheckClones } from "./check-clones.js";
import { FakeClock } from "./clock.js";
import { MemoryFileSystem } from "./file-system.js";
import { FakeGit } from "./git.js";

const START = Date.parse("2026-01-05T10:00:00Z");
const vault = new Vault([], {}, () => {});
const { mask } = vault;
const ignore = () => {};

export class FakeRun {
  git = new FakeGit();
  /** Over all the run's engines: each turn that started, and each line that ran in a check clone. */
  turns = [];
  ran = [];

  /** With no `tasks`, an agent is the root planner. `script` is for `fakeBackend`, and `lines` for `fakeCheckClones`. */
  constructor({ tasks, plan: header, files = {}, script = {}, lines = {}, settings = {}, seed = 1 }) {
    Object.assign(this, { script, lines, settings, seed });
    this.#boot(START, []);
    const commit = this.git.commit([], files);
    const plan = { goal: "Do the job", ...header, tasks: tasks ?? [] };
    const created = {
      type: "run_created",
      version: 2,
      id: "id",
      rootSlug: "job",
      base: { ref: "main", commit, head: commit },
      commit,
      plan,
      planner: tasks ? "caller" : "agent",
      calledRole: null,
      context: "",
      review: false,
    };
    const firstTasks = (tree) => (tasks ? planChange(tree, ROOT, plan, "person") : []);
    const record = RunRecord.create(this.workspace, created, vault, firstTasks, this.clock);
    record.close();
    this.tree = record.tree;
  }

  /**
   * Starts an engine on the journal. Resolves to the reason why it stopped, or to "crashed" if it was killed right
   * after writing an event for which `crashesAt` is true.
   */
  async run({ crashesAt = () => false } = {}) {
    const { workspace, clock, git } = this;
    const tree = (this.tree = replayJournal(workspace));
    const record = new RunRecord(workspace, tree, vault, clock);
    if (tree.state.status !== "running") record.write({ type: "run_resumed" });

    let end = null;
    const onError = (error) => void (end ??= { error });
    // A killed engine's code runs on for a moment, but on the old files and clock, and it reaches nothing else.
    const whileAlive =
      (act) =>
      (...args) =>
        end ? new Promise(ignore) : act(...args);
    record.on("event", (event) => {
      if (end || !crashesAt(event)) return;
      end = { reason: "crashed" };
      this.#boot(clock.now(), workspace.fs.files);
    });

    const backend = fakeBackend({ git, clock, script: this.script, turns: this.turns, onError });
    const clones = fakeCheckClones(git, this.lines, this.ran);
    const moveBranches = async (commits) => {
      for (const [branch, commit] of commits) git.branches.set(branch, commit);
      return [];
    };
    const context = {
      record,
      tree,
      workspace,
      mask,
      settings: completeSettings(this.settings).settings,
      roles: new Map(),
      catalog: null,
      commits: git,
      branches: { write: whileAlive(moveBranches), hold: async () => {} },
      backend: { ...backend, startTurn: whileAlive((...args) => backend.startTurn(...args)) },
      checker: new Checker({ run: whileAlive((...args) => clones.run(...args)) }, vault),
      // The engine blames a task for what a gate or the backend throws, which here would hide a broken fake.
      log: { debug: ignore, warn: ignore, error: ({ err }) => onError(err) },
      capabilities: capabilitiesOf({ backend: "local" }),
      stuckAfterMs: 30 * 60_000,
      backoffMs: 2000,
      liveUsage: new Map(),
    };
    const options = {
      subscribers: [],
      isUnattended: true,
      staysForAnswers: () => false,
      stopsForDecisions: false,
      onlyTidies: false,
    };
    new Engine(context, options).run().then(() => (end ??= { reason: tree.state.stop.reason }), onError);
    await clock.runUntil(() => end);
    if ("error" in end) throw end.error;
    record.close();
    return end.reason;
  }

  /** Leaves a request in the inbox, as a command does. */
  post(request) {
    return new Inbox(this.workspace).post(request);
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

  /** What a new process finds: the files and the time, but no timer and no watcher. */
  #boot(now, files) {
    this.clock = new FakeClock(now, this.seed);
    this.workspace = new Workspace("/repo/.orchestrate/job", new MemoryFileSystem(this.clock, files));
  }
}
