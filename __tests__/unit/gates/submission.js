import { Checker } from "../../../scripts/checks/checker.ts";
import { Vault } from "../../../scripts/util/vault.ts";
import { judge } from "../../../scripts/gates/judge.ts";
import { ownChanges } from "../../../scripts/gates/own-changes.ts";
import { fakeCheckClones } from "../../rig/fakes/check-clones.js";
import { FakeRun } from "../../rig/fakes/fake-run.js";
import { task } from "../../rig/scratch.js";

/** A task that hands in `changes` to the files of `base`. */
export class Submission {
  ran = [];

  constructor(spec, changes, { base = {}, readonly = false, copy = [] } = {}) {
    const { git, tree } = new FakeRun({ tasks: [task({ name: "a", ...spec })], files: base });
    this.git = git;
    this.row = tree.row("a");
    this.base = this.result = tree.root.commit;
    this.commit = git.commit([this.base], changes);
    this.task = { tree, row: this.row, readonly, copy, commits: git };
  }

  async inspect(gate) {
    const { git, commit, result } = this;
    return gate.inspect({ ...this.task, commit, result, own: await ownChanges(git, result, commit, []) });
  }

  judge(lines = {}, setup = null) {
    const checker = new Checker(fakeCheckClones(this.git, lines, this.ran), new Vault([], {}, () => {}));
    const { signal } = new AbortController();
    return judge(this.task, checker, { commit: this.commit, acceptedCommit: this.result, setup, signal, log() {} });
  }
}
