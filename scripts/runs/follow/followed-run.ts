// A run whose pull request is being followed. Between rounds it has no engine, and other commands work on it as usual.
// So nothing of it is kept here: its state is read anew each time, and changed only by a request.
import type { Repository } from "../../git/repository.ts";
import { TOLD_KINDS, type FollowChange } from "../../model/follow.ts";
import type { Follow } from "../../model/schemas/follow.ts";
import type { Tree } from "../../model/tree.ts";
import { loadRun } from "../../store/load.ts";
import { hasEngine } from "../../store/lock.ts";
import { maskOfRun } from "../../store/settings.ts";
import type { Workspace } from "../../store/workspace.ts";
import { errorMessage, must } from "../../util/errors.ts";
import type { Mask } from "../../util/secrets.ts";
import type { Caller } from "../caller.ts";
import { visitSlack } from "../offline-requests.ts";
import { sendRequest } from "../requests.ts";

export class FollowedRun {
  readonly caller: Caller;
  readonly workspace: Workspace;
  readonly repository: Repository;
  readonly mask: Mask;

  constructor(caller: Caller, { workspace, repository }: { workspace: Workspace; repository: Repository }) {
    this.caller = caller;
    this.workspace = workspace;
    this.repository = repository;
    this.mask = maskOfRun(workspace, this.tree, repository.env);
  }

  get tree(): Tree {
    return loadRun(this.workspace).tree;
  }

  get follow(): Follow {
    return must(this.tree.state.follow, "record of following");
  }

  get hasEngine(): boolean {
    return hasEngine(this.workspace);
  }

  /** The pull request is that of the result's own branch, and not of a shipped one. */
  get isOfResult(): boolean {
    const { follow, result } = this.tree.state;
    return follow?.branch === result.branch;
  }

  /** The last commit that the run has made for the pull request. */
  get ownHead(): string {
    const { result, shipped } = this.tree.state;
    return this.isOfResult || !shipped ? result.commit : shipped.commit;
  }

  tell(text: string): void {
    this.caller.onNotice(`[${new Date().toTimeString().slice(0, 8)}] ${this.mask(text)}`);
  }

  /** Once this has resolved, the journal has it. */
  async record(change: FollowChange): Promise<void> {
    await sendRequest(this.caller, this.workspace, { type: "follow", change });
    if (!change.note) return;
    this.tell(change.note.text);
    if (TOLD_KINDS.includes(change.note.kind)) await this.updateThread();
  }

  /** No engine does this between rounds. It also answers what people have written there. */
  async updateThread(): Promise<void> {
    await visitSlack(this.caller, this.workspace, "listen").catch((error: unknown) =>
      this.tell(`Slack: ${errorMessage(error)}`),
    );
  }
}
