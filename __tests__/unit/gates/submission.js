import { ruleOn } from "../../../scripts/proof/rulings.ts";
import { ownChanges } from "../../../scripts/gates/own-changes.ts";
import { FakeRun } from "../../rig/fakes/fake-run.js";
import { task } from "../../rig/scratch.js";

/** A task that hands in `changes` to the files of `base`. */
export class Submission {
  constructor(spec, changes, { base = {}, readonly = false, ...settings } = {}) {
    const { git, tree } = new FakeRun({ tasks: [task({ name: "a", ...spec })], files: base });
    this.git = git;
    this.row = tree.row("a");
    this.base = this.result = tree.root.commit;
    this.commit = git.commit([this.base], changes);
    this.task = { tree, row: this.row, readonly, settings: { copy: [], ...settings }, commits: git };
  }

  /** What the gate reports. */
  async see(gate) {
    const { git, commit, result } = this;
    return gate.inspect({ ...this.task, commit, result, own: await ownChanges(git, result, commit, []) });
  }

  /** The gate's evidence, once the policy has decided. */
  async inspect(gate) {
    const seen = await this.see(gate);
    return seen && ruleOn(this.task, this.row, new Map([[gate.name, seen]])).evidence[0];
  }
}
