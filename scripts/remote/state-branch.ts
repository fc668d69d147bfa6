// Keeps orch/<slug>/_state: the workspace's record, with its secrets masked.
import { existsSync, readdirSync, statSync } from "node:fs";
import { BranchWriter, listRefs, ownRefOf } from "../git/branches.ts";
import { commitFiles } from "../git/file-tree.ts";
import { isAncestor } from "../git/history.ts";
import type { Repository } from "../git/repository.ts";
import { branchOf } from "../model/names.ts";
import { formatPlan } from "../model/plan.ts";
import type { Tree } from "../model/tree.ts";
import { readText } from "../store/files.ts";
import { isOwnFile } from "../store/own-files.ts";
import type { Workspace } from "../store/workspace.ts";
import { BOUNDS } from "../util/bounds.ts";
import type { Mask } from "../util/secrets.ts";
import { LEASE_FILE, type Lease } from "./lease.ts";

export const stateBranchOf = (slug: string): string => branchOf(slug, "_state");

/** Named one by one, since a workspace may be any folder, with files of the user's in it. */
export const isRecordFile = (path: string): boolean =>
  /^(events\.jsonl|(state|plan|settings)\.json|attention\.log|plans\/[\w-][\w.-]*\.json|handoffs\/[\w-][\w.-]*\.md)$/.test(
    path,
  );

export class StateBranch {
  readonly name: string;
  readonly #run: { repository: Repository; workspace: Workspace; tree: Tree; mask: Mask };
  readonly #writer: BranchWriter;
  /** Each file's size and time in the last commit, so that only what has changed is read. Null before the first. */
  #stamps: Map<string, string> | null = null;
  #tip: Promise<string | null>;

  constructor(run: { repository: Repository; workspace: Workspace; tree: Tree; mask: Mask }) {
    this.#run = run;
    this.name = stateBranchOf(run.tree.state.rootSlug);
    this.#writer = new BranchWriter(run.repository.git);
    const ref = ownRefOf(this.name);
    this.#tip = listRefs(run.repository.git, ref).then((refs) => refs.get(ref) ?? null);
    this.#tip.catch(() => {});
  }

  /** Commits the run as it is at the moment of the call. One at a time. */
  async commit(lease: Lease | null): Promise<string> {
    const { repository, tree } = this.#run;
    const { rootSlug, status, journal } = tree.state;
    const stamps = this.#currentStamps();
    if (!stamps.has("events.jsonl")) throw new Error("the workspace was deleted");
    const files = new Map<string, string | null>();
    for (const path of this.#stamps?.keys() ?? []) if (!stamps.has(path)) files.set(path, null);
    for (const [path, stamp] of stamps)
      if (this.#stamps?.get(path) !== stamp || path.startsWith("plan")) files.set(path, this.#masked(path));
    // The file on disk may be a moment behind.
    if (files.has("events.jsonl")) files.set("state.json", `${JSON.stringify(tree.state, null, 2)}\n`);
    files.set(LEASE_FILE, lease && `${JSON.stringify(lease, null, 2)}\n`);

    const message = `orch: ${rootSlug} ${status} at event ${journal.seq}`;
    const commit = await commitFiles(repository, { parent: await this.#tip, files, isWhole: !this.#stamps, message });
    await this.#writer.write(new Map([[this.name, commit]]));
    this.#stamps = stamps;
    this.#tip = Promise.resolve(commit);
    return commit;
  }

  /** Whether `commit` is in the branch's history. */
  async holds(commit: string): Promise<boolean> {
    const tip = await this.#tip;
    return tip !== null && isAncestor(this.#run.repository.git, commit, tip);
  }

  #currentStamps(): Map<string, string> {
    const { workspace, tree } = this.#run;
    const paths = ["", "plans/", "handoffs/"].flatMap((folder) =>
      existsSync(workspace.file(folder)) ? readdirSync(workspace.file(folder)).map((name) => folder + name) : [],
    );
    const stamps = new Map<string, string>();
    for (const path of paths.filter((one) => isRecordFile(one) && one !== "state.json")) {
      const stat = statSync(workspace.file(path), { throwIfNoEntry: false });
      const fits = stat?.isFile() && (stat.size <= BOUNDS.planBytes || path === "events.jsonl");
      const stamp = `${stat?.size} ${stat?.mtimeMs}`;
      const isKnown = path === "plan.json" || this.#stamps?.get(path) === stamp;
      if (fits && (isKnown || isOwnFile(workspace.path, path, tree))) stamps.set(path, stamp);
    }
    return stamps;
  }

  #masked(path: string): string | null {
    const { workspace, tree, mask } = this.#run;
    // A plan's file has its secrets, and a person may be half way through an edit. The record has the plan in force.
    const planner = tree.rows.find(({ name, scope }) => scope && workspace.planFile(name) === workspace.file(path));
    if (planner?.scope) return formatPlan(planner.scope.plan);
    if (path === "settings.json") return `${JSON.stringify(tree.state.settings, null, 2)}\n`;
    const text = path.startsWith("plans/") ? null : readText(workspace.file(path));
    // The journal was masked as it was written, and the snapshot counts its bytes.
    return text === null || path === "events.jsonl" ? text : mask(text);
  }
}
