import { ownRefOf } from "../../../scripts/git/branches.ts";
import { GitError } from "../../../scripts/util/errors.ts";

const pathsIn = (...trees) => [...new Set(trees.flatMap(Object.keys))];

/**
 * The `CommitStore` of scripts/git/commit-store.ts, in memory. A file merges as a whole, so any two different edits of
 * it conflict, and renames are not followed. A file whose text is `submodule <id>` is a submodule, and `link <path>` a link.
 * The async methods are
 * git's, and fail on an object that was pruned. The others are for tests and agents, and see every object ever made.
 */
export class FakeGit {
  /** Commits and trees alike, by id. */
  #objects = new Map();
  #pruned = new Set();
  branches = new Map();
  /** The run's own, under refs/orchestrate/. */
  refs = new Map();
  /** By a submodule's path: `{ url, commits }`, the commits being those that its remote has. */
  submodules = new Map();

  files(id) {
    return this.#objects.get(id).files;
  }

  /** The first parent's files with `changes`, in which null deletes a file. */
  commit(parents, changes) {
    const files = Object.entries({ ...(parents[0] && this.files(parents[0])), ...changes });
    return this.#add(Object.fromEntries(files.filter(([, text]) => text !== null)), parents);
  }

  parents(commit) {
    return this.#objects.get(commit).parents;
  }

  /** With the commit itself. */
  ancestors(...commits) {
    const found = new Set(commits);
    for (const id of found) for (const parent of this.parents(id)) found.add(parent);
    return found;
  }

  /** Where there are several merge bases, they are merged first, as in git. */
  merged(ours, theirs) {
    const [fork, ...others] = this.#forks(ours, theirs);
    const joined = others.reduce((into, other) => this.#add(this.merged(into, other).files, [into, other]), fork);
    const [base, a, b] = [joined ? this.files(joined) : {}, this.files(ours), this.files(theirs)];
    const files = {};
    const conflicts = [];
    for (const path of pathsIn(a, b)) {
      const clashes = new Set([base[path], a[path], b[path]]).size === 3;
      const text = a[path] === base[path] ? b[path] : a[path];
      if (clashes) conflicts.push(path);
      if (clashes) files[path] = `<<<<<<< ours\n${a[path]}\n=======\n${b[path]}\n>>>>>>> theirs`;
      else if (text !== undefined) files[path] = text;
    }
    return { files, conflicts };
  }

  /** `git gc --prune=now`. Returns how many objects it took. */
  prune() {
    const held = this.ancestors(...this.branches.values(), ...this.refs.values());
    const before = this.#pruned.size;
    for (const id of this.#objects.keys()) if (!held.has(id)) this.#pruned.add(id);
    return this.#pruned.size - before;
  }

  /** As a fetch from a clone or a remote that has these objects. */
  receive(ids) {
    for (const id of ids) this.#pruned.delete(id);
  }

  isWhole(id) {
    if (!this.#objects.has(id)) return false;
    return this.#pruned.size === 0 || [...this.ancestors(id)].every((one) => !this.#pruned.has(one));
  }

  require(...ids) {
    for (const id of ids) if (!this.isWhole(id)) throw new GitError(`fatal: bad object ${id}`);
  }

  /** `write` of scripts/git/branches.ts. */
  async write(commits) {
    this.require(...commits.values());
    for (const [branch, commit] of commits) {
      this.branches.set(branch, commit);
      this.refs.set(ownRefOf(branch), commit);
    }
    return [];
  }

  async hold(name, commit) {
    if (!commit) return void this.refs.delete(ownRefOf(name));
    this.require(commit);
    this.refs.set(ownRefOf(name), commit);
  }

  async resolve(ref) {
    return this.branches.get(ref) ?? this.refs.get(ref) ?? (this.isWhole(ref) ? ref : null);
  }

  async incomplete(commits) {
    return new Set(commits.filter((id) => !this.isWhole(id)));
  }

  async isAncestor(ancestor, commit) {
    if (ancestor !== commit) this.require(ancestor, commit);
    return this.ancestors(commit).has(ancestor);
  }

  async mergeBase(a, b) {
    this.require(a, b);
    return this.#forks(a, b)[0] ?? null;
  }

  async mergeTrees(ours, theirs) {
    this.require(ours, theirs);
    const { files, conflicts } = this.merged(ours, theirs);
    return { tree: this.#add(files, []), conflicts };
  }

  async commitTree(tree, parents) {
    this.require(tree, ...parents);
    return this.#add(this.files(tree), parents);
  }

  async mergeCleanly(into, other) {
    if (await this.isAncestor(other, into)) return into;
    if (await this.isAncestor(into, other)) return other;
    const { tree, conflicts } = await this.mergeTrees(into, other);
    return conflicts.length > 0 ? null : this.commitTree(tree, [into, other]);
  }

  async advance(tip, commit) {
    return (await this.isAncestor(tip, commit)) ? commit : this.commitTree(commit, [tip, commit]);
  }

  async treeOf(commit) {
    this.require(commit);
    return JSON.stringify(Object.entries(this.files(commit)).sort());
  }

  async filesIn(commit) {
    this.require(commit);
    return Object.keys(this.files(commit));
  }

  async changedFiles(from, to) {
    this.require(from, to);
    const [before, after] = [this.files(from), this.files(to)];
    const lines = (text) => text?.split("\n").length ?? 0;
    return pathsIn(before, after)
      .filter((path) => before[path] !== after[path])
      .map((path) => {
        const submodule = /^submodule (.+)/.exec(after[path] ?? "")?.[1];
        const size = { added: lines(after[path]), deleted: lines(before[path]) };
        const mode = submodule
          ? "160000"
          : path in after
            ? after[path].startsWith("link ")
              ? "120000"
              : "100644"
            : "000000";
        const objects = { object: submodule ?? after[path] ?? "0", was: before[path] ?? null };
        return { path, mode, ...objects, isSubmodule: !!submodule, ...size };
      });
  }

  /** A file's text is its object's id. */
  async readObjects(names) {
    return names.map((name) => {
      const [, commit, path] = /^([0-9a-f]{40}):(.*)$/s.exec(name) ?? [];
      if (commit) this.require(commit);
      const text = commit ? this.files(commit)[path] : name;
      return text === undefined ? null : { size: text.length, text: text.replace(/^link /, "") };
    });
  }

  async leaksIn() {
    return [];
  }

  async withFiles(parent, files) {
    this.require(parent);
    const textOf = (file) => (file?.mode === "160000" ? `submodule ${file.object}` : (file?.object ?? file));
    return this.commit([parent], Object.fromEntries([...files].map(([path, file]) => [path, textOf(file)])));
  }

  async renamesBetween() {
    return new Map();
  }

  async patchBetween(from, to) {
    return (await this.changedFiles(from, to)).map(({ path }) => `+++ b/${path}\n`).join("");
  }

  async leftoverMarkers(_since, commit, paths) {
    if (paths.length > 0) this.require(commit);
    return paths.filter((path) => this.files(commit)[path]?.startsWith("<<<<<<< ")).map((path) => `${path}:1`);
  }

  async submoduleUrl(_commit, path) {
    return this.submodules.get(path)?.url ?? null;
  }

  async canSupply(url, commit) {
    return [...this.submodules.values()].some((one) => one.url === url && one.commits.includes(commit));
  }

  #add(files, parents) {
    const id = (this.#objects.size + 1).toString(16).padStart(40, "0");
    this.#objects.set(id, { files, parents });
    return id;
  }

  /** The common ancestors that no other one descends from. */
  #forks(a, b) {
    const ofA = this.ancestors(a);
    const common = [...this.ancestors(b)].filter((id) => ofA.has(id));
    const older = new Set(common.flatMap((id) => this.parents(id)));
    return common.filter((id) => !older.has(id));
  }
}
