const pathsIn = (...trees) => [...new Set(trees.flatMap(Object.keys))];

/**
 * The `CommitStore` of scripts/git/commit-store.ts, in memory. A file merges as a whole, so any two different edits of
 * it conflict, and renames are not followed. A file whose text is `submodule <id>` is a submodule.
 */
export class FakeGit {
  /** Commits and trees alike, by id. */
  #objects = new Map();
  branches = new Map();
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

  async resolve(ref) {
    return this.branches.get(ref) ?? (this.#objects.has(ref) ? ref : null);
  }

  async incomplete(commits) {
    return new Set(commits.filter((id) => !this.#objects.has(id)));
  }

  async isAncestor(ancestor, commit) {
    return this.#ancestors(commit).has(ancestor);
  }

  async mergeBase(a, b) {
    const ofA = this.#ancestors(a);
    // Ids count up, so the last is the newest.
    return (
      [...this.#ancestors(b)]
        .filter((id) => ofA.has(id))
        .sort()
        .at(-1) ?? null
    );
  }

  async mergeTrees(ours, theirs) {
    const fork = await this.mergeBase(ours, theirs);
    const [base, a, b] = [fork ? this.files(fork) : {}, this.files(ours), this.files(theirs)];
    const files = {};
    const conflicts = [];
    for (const path of pathsIn(a, b)) {
      const clashes = new Set([base[path], a[path], b[path]]).size === 3;
      const text = a[path] === base[path] ? b[path] : a[path];
      if (clashes) conflicts.push(path);
      if (clashes) files[path] = `<<<<<<< ours\n${a[path]}\n=======\n${b[path]}\n>>>>>>> theirs`;
      else if (text !== undefined) files[path] = text;
    }
    return { tree: this.#add(files, []), conflicts };
  }

  async commitTree(tree, parents) {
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

  async filesIn(commit) {
    return Object.keys(this.files(commit));
  }

  async changedFiles(from, to) {
    const [before, after] = [this.files(from), this.files(to)];
    const lines = (text) => text?.split("\n").length ?? 0;
    return pathsIn(before, after)
      .filter((path) => before[path] !== after[path])
      .map((path) => {
        const submodule = /^submodule (.+)/.exec(after[path] ?? "")?.[1];
        const size = { added: lines(after[path]), deleted: lines(before[path]) };
        return { path, object: submodule ?? after[path] ?? "0", isSubmodule: !!submodule, ...size };
      });
  }

  async renamesBetween() {
    return new Map();
  }

  async patchBetween(from, to) {
    return (await this.changedFiles(from, to)).map(({ path }) => `+++ b/${path}\n`).join("");
  }

  async leftoverMarkers(_since, commit, paths) {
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

  #ancestors(commit) {
    const found = new Set([commit]);
    for (const id of found) for (const parent of this.#objects.get(id).parents) found.add(parent);
    return found;
  }
}
