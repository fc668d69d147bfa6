// A clone borrows the repository's objects and has its own refs, config and index, and no remote.
import { randomUUID } from "node:crypto";
import { existsSync, linkSync, mkdirSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { removeTree } from "../process/disk.ts";
import { exemptFromAttributes, olderThanAttributes, patternOf } from "./attributes.ts";
import { writeGitDir, type CloneTemplate } from "./clone-template.ts";
import type { Git } from "./git.ts";
import { advance, commitTree } from "./history.ts";
import { stageLeftovers, workOfStrayed } from "./rescue.ts";

export interface Saved {
  commit: string;
  /** The work points at a nested repository's commit, which the copy does not include. */
  addedRepository: boolean;
}

export class Clone {
  readonly folder: string;
  readonly git: Git;
  readonly #template: CloneTemplate;
  readonly #gitDir: string;
  /** The index as checked out. It remembers each file's state, and an agent cannot have marked it. */
  readonly #cleanIndex: string;

  constructor(folder: string, template: CloneTemplate) {
    this.folder = folder;
    this.git = template.repository.git.at(folder);
    this.#template = template;
    this.#gitDir = join(folder, ".git");
    this.#cleanIndex = `${folder}.index`;
  }

  /** Puts the tracked files of `commit` in place. Untracked files stay until `clean`. */
  async checkOut(branch: string, commit: string, branches: Record<string, string>, signal: AbortSignal): Promise<void> {
    writeGitDir(this.#gitDir, this.#template, branch, commit, branches);
    const index = join(this.#gitDir, "index");
    // A link and not a copy, because git judges an index by its modification time.
    if (existsSync(this.#cleanIndex)) linkSync(this.#cleanIndex, index);

    // Relative submodule URLs and missing LFS objects need to know the remote, though the clone keeps none.
    const git = this.git.with({
      config: [`remote.origin.url=${this.#template.origin}`, "protocol.file.allow=always"],
      signal,
    });
    await git.run(["read-tree", "--reset", "-u", commit]);
    if (this.#template.hasAttributes) {
      const suspects = (this.#template.olderThanAttributes ??= await olderThanAttributes(this.git, commit));
      await exemptFromAttributes(this.git, suspects);
    }
    rmSync(this.#cleanIndex, { force: true });
    linkSync(index, this.#cleanIndex);
    if (this.hasSubmodules) await this.#checkOutSubmodules(git);
  }

  /**
   * Scaffolding tools delete `.git`, or make a new one. The files are then the work. Call this before any other
   * command after a turn, since git would take a folder above, such as a home folder under git, for the repository.
   */
  async mend(branch: string, start: string): Promise<void> {
    if (existsSync(join(this.#gitDir, "objects/info/alternates"))) return;
    if (!existsSync(this.folder)) throw new Error(`its clone, ${this.folder}, was deleted during the turn`);
    await removeTree(this.#gitDir);
    writeGitDir(this.#gitDir, this.#template, branch, start, {});
    await this.git.run(["read-tree", start]);
  }

  /** Frees the clone's name. What cannot be deleted, such as files that a container wrote as root, is moved aside. */
  async discard(): Promise<void> {
    this.git.assertAdmitted();
    rmSync(this.#cleanIndex, { force: true });
    await removeTree(this.folder).catch(() => renameSync(this.folder, `${this.folder}.${randomUUID()}`));
  }

  get hasSubmodules(): boolean {
    return existsSync(join(this.folder, ".gitmodules"));
  }

  async #checkOutSubmodules(git: Git): Promise<void> {
    const borrow = ["-c", "submodule.alternateLocation=superproject", "-c", "submodule.alternateErrorStrategy=info"];
    await git.run([...borrow, "submodule", "update", "--init", "--recursive", "--force", "--checkout"]);
    const tidy = "git clean -ffdxq && git config remote.origin.pushurl /dev/null";
    await this.git.run(["submodule", "foreach", "--recursive", tidy]);
  }

  async clean(): Promise<void> {
    await this.git.run(["clean", "-ffdxq"]);
  }

  /** Ignored files too. A folder with nothing tracked in it is one entry, ending in a slash. */
  untracked(): Promise<string[]> {
    return this.git.list(["ls-files", "-z", "--others", "--directory"]);
  }

  /** What `git add --all` would pick up, file by file. */
  async uncommitted(): Promise<string[]> {
    const paths = await this.git.list(["ls-files", "-z", "--others", "--modified", "--exclude-standard"]);
    return [...new Set(paths.map((path) => path.replace(/\/$/, "")))];
  }

  /** Hides paths from the agent's own `git add`, in place of those hidden before. */
  hide(paths: readonly string[]): void {
    const inherited = join(this.#template.repository.commonDir, "info/exclude");
    const patterns = paths.map((path) => `${patternOf(path)}\n`);
    mkdirSync(join(this.#gitDir, "info"), { recursive: true });
    const kept = existsSync(inherited) ? readFileSync(inherited, "utf8") : "";
    writeFileSync(join(this.#gitDir, "info/exclude"), `${kept}\n${patterns.join("")}`);
  }

  async withoutHiding<T>(look: () => Promise<T>): Promise<T> {
    const file = join(this.#gitDir, "info/exclude");
    const hidden = existsSync(file) ? readFileSync(file) : "";
    this.hide([]);
    try {
      return await look();
    } finally {
      writeFileSync(file, hidden);
    }
  }

  /**
   * Commits what was left uncommitted (all of it, or just `paths`) and copies the work to the repository.
   * The commit descends from `start`. Nothing else may be running in the clone.
   */
  async save(work: { branch: string; start: string; message: string; paths?: readonly string[] }): Promise<Saved> {
    const { branch, start, message, paths } = work;
    const { git } = this;
    for (const lock of ["index.lock", "HEAD.lock", `refs/heads/${branch}.lock`])
      rmSync(join(this.#gitDir, lock), { force: true });
    if (this.hasSubmodules) await this.#commitInSubmodules();
    await stageLeftovers(git, paths);

    const names = ["HEAD", "HEAD^{tree}", "MERGE_HEAD", `refs/heads/${branch}`, "HEAD^"];
    const [tree, found] = await Promise.all([
      git.text(["write-tree"]),
      git.text(["cat-file", "--batch-check=%(objectname)"], { input: `${names.join("\n")}\n` }),
    ]);
    const [head, headTree, merging, tip, headParent] = found
      .split("\n")
      .map((line) => (line.includes(" ") ? undefined : line));
    const isClean = head !== undefined && tree === headTree && !merging;
    let commit = isClean ? head : await commitTree(git, tree, [head ?? start, ...(merging ? [merging] : [])], message);
    const hasStrayed = head !== undefined && tip !== undefined && head !== tip;
    if (hasStrayed)
      commit = await workOfStrayed(git, this.#template.repository.git, { start, tip, head, left: commit, message });
    if (hasStrayed || (head !== start && headParent !== start)) commit = await advance(git, start, commit);
    if (commit === start) return { commit, addedRepository: false };

    const [changes] = await Promise.all([
      git.text(["diff-tree", "-r", "--raw", start, commit]),
      git.copyCommits(this.#template.repository.git, { since: start, commit }),
    ]);
    return { commit, addedRepository: /^:\d+ 160000 /m.test(changes) };
  }

  /** Puts HEAD on the commit that `save` returned, for another turn with the files as they are. */
  async continueAt(branch: string, commit: string, branches: Record<string, string>): Promise<void> {
    for (const name of ["MERGE_HEAD", "MERGE_MSG", "MERGE_MODE", "CHERRY_PICK_HEAD", "rebase-merge", "rebase-apply"]) {
      rmSync(join(this.#gitDir, name), { recursive: true, force: true });
    }
    const updates = Object.entries({ ...branches, [branch]: commit }).map(
      ([name, id]) => `update refs/heads/${name} ${id}\n`,
    );
    await this.git.run(["update-ref", "--stdin"], { input: updates.join("") });
    writeFileSync(join(this.#gitDir, "HEAD"), `ref: refs/heads/${branch}\n`);
    await this.git.run(["read-tree", "-m", "-u", commit]);
  }

  async #commitInSubmodules(): Promise<void> {
    const { name, email } = this.#template.repository.identity;
    const commit = 'git add --all && { git diff --cached --quiet || git commit --quiet -m "Save uncommitted work"; }';
    const git = this.git.with({ config: [`user.name=${name}`, `user.email=${email}`] });
    // A nested repository that .gitmodules does not list stops the walk; the wholeness gate reports it.
    await git.run(["submodule", "foreach", "--recursive", commit], { allow: [128] });
  }

  /** Whether a submodule or nested repository holds commits that would be lost with the clone. */
  async holdsUnpushedCommits(): Promise<boolean> {
    const links = (await this.git.list(["ls-files", "-z", "--stage"])).filter((entry) => entry.startsWith("160000"));
    for (const link of links) {
      const folder = join(this.folder, link.slice(link.indexOf("\t") + 1));
      if (!existsSync(join(folder, ".git"))) continue;
      if (await this.git.at(folder).text(["rev-list", "-1", "HEAD", "--not", "--remotes", "--tags"], { allow: [128] }))
        return true;
    }
    return false;
  }
}
