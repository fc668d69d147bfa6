// A clone borrows the repository's objects and has its own refs, config and index, and no remote to push to.
import { randomUUID } from "node:crypto";
import { createReadStream, existsSync, lstatSync, readFileSync } from "node:fs";
import { join, relative } from "node:path";
import type { OwnFolder } from "../process/own-folder.ts";
import type { Enclosure } from "../process/sandbox/enclosure.ts";
import { isWithin } from "../process/sandbox/rules.ts";
import { isDiskFull } from "../util/errors.ts";
import { ALTERNATES } from "./alternates.ts";
import { exemptFromAttributes, olderThanAttributes, patternOf } from "./attributes.ts";
import { followRepository, writeGitDir, type CloneTemplate } from "./clone-template.ts";
import type { Git, WaitingScript } from "./git.ts";
import { advance, areWhole, commitTree } from "./history.ts";
import { missingFrom, sideWork, type Leftover } from "./leftovers.ts";
import { takeLfsObjects } from "./lfs-objects.ts";
import { plainForClones } from "./plain-settings.ts";
import { cutLinks, pinnedGit } from "./reclaim.ts";
import { DRAFTED_PACK, stageAndSurvey, surveyAhead, workOfStrayed, type Staging } from "./rescue.ts";
import { checkOutSubmodules, commitInSubmodules, hasSubmodules, holdsUnpushedWork } from "./submodules.ts";
import { withLfsObjects, withSubmodules } from "./supply.ts";

interface Checkout {
  branch: string;
  commit: string;
  branches: Record<string, string>;
  signal: AbortSignal;
}

export interface Saved {
  commit: string;
  /** The work may point at a nested repository's commit, which the copy does not include. */
  addedRepository: boolean;
  /** The agent's other work. It is in the repository too, but no ref holds it yet. */
  leftovers: Leftover[];
  /** What is left, as `untracked` gives it. */
  untracked: string[];
}

const UNFINISHED_REBASE = {
  what: "the other half of an unfinished rebase",
  cure: "The rebase has been ended. Take what your branch lacks from that commit.",
};

const RESET_AND_CLEAN = 'git "$@" read-tree --reset -u "$COMMIT"; git "$@" clean -ffdxq';

const statsOf = (path: string) => lstatSync(path, { throwIfNoEntry: false });

export class Clone {
  readonly name: string;
  readonly folder: string;
  readonly files: OwnFolder;
  readonly git: Git;
  /** Ignored files that hooks need, such as husky's. They are no agent's work. */
  hookFiles: readonly string[] = [];
  readonly #pool: OwnFolder;
  readonly #worker: "agents" | "checks";
  readonly #template: CloneTemplate;
  readonly #gitDir: OwnFolder;
  /** The index as checked out. It remembers each file's state, and an agent cannot have marked it. */
  readonly #cleanIndex: string;
  #ahead: { survey: WaitingScript; end: () => Promise<unknown> } | null = null;

  constructor(pool: OwnFolder, name: string, template: CloneTemplate, worker: "agents" | "checks") {
    this.#worker = worker;
    this.name = name;
    this.files = pool.folder(name);
    this.folder = this.files.path;
    const { repository, sandbox, env } = template;
    const enclosure = sandbox.enclose({ kind: "git", clone: this.folder });
    this.git = pinnedGit(repository.git.with({ env, enclosure }), this.folder);
    this.#pool = pool;
    this.#template = template;
    this.#gitDir = this.files.folder(".git");
    this.#cleanIndex = `${this.folder}.index`;
  }

  /** For `setup` and checks. Those in an agent's clone share the agent's caches, which its own commands then need. */
  enclosure(): Enclosure {
    return this.#template.sandbox.enclose({ kind: this.#worker, clone: this.folder });
  }

  /** A link in its place does not count. */
  get exists(): boolean {
    return statsOf(this.folder)?.isDirectory() ?? false;
  }

  get hasSubmodules(): boolean {
    return hasSubmodules(this.folder);
  }

  /** Puts the tracked files of `commit` in place. Untracked files stay, unless it `cleans`. */
  async checkOut({ branch, commit, branches, signal }: Checkout, { cleans = false } = {}): Promise<void> {
    const template = this.#template;
    if (!this.exists) await this.discard();
    await template.sandbox.emptyTemporaryOf(this.folder);
    this.#takeGitDir();
    writeGitDir(this.#gitDir, template, { branch, branches: { ...branches, [branch]: commit }, kept: ["modules"] });
    // A second name and not a copy, because git judges an index by its modification time.
    if (statsOf(this.#cleanIndex)?.isFile()) this.#gitDir.link(this.#cleanIndex, "index");

    // Relative submodule URLs and missing LFS objects need to know the remote, though the clone keeps none.
    const git = this.git.with({
      config: [`remote.origin.url=${template.origin}`, "protocol.file.allow=always"],
      signal,
    });
    await withLfsObjects(template.repository, commit, () =>
      cleans
        ? git.script("read-tree", RESET_AND_CLEAN, { env: { COMMIT: commit } })
        : git.run(["read-tree", "--reset", "-u", commit]),
    );
    if (template.olderThanAttributes === undefined)
      template.olderThanAttributes = await olderThanAttributes(this.git, commit);
    if (template.olderThanAttributes) await exemptFromAttributes(this.files, this.git, template.olderThanAttributes);
    this.#pool.link(join(this.#gitDir.path, "index"), this.#cleanIndex);
    if (!this.hasSubmodules) return;
    const plain = plainForClones(template.repository.config);
    await withSubmodules(template, { commit, git, gitDir: this.#gitDir }, (supplied) =>
      checkOutSubmodules(this.files, supplied, plain),
    );
  }

  /** Makes `.git` a folder from which nothing leads out, and returns its files. */
  #takeGitDir(): string[] {
    if (!statsOf(this.#gitDir.path)?.isDirectory()) this.files.remove(".git");
    this.#gitDir.makeFolder();
    const names = cutLinks(this.#gitDir);
    if (names.includes(ALTERNATES)) followRepository(this.#gitDir, names, this.#template);
    return names;
  }

  /** For a clone that an agent has had. Returns the files in `.git`. */
  async #mend(branch: string, start: string): Promise<string[]> {
    if (!this.exists) throw new Error(`its clone, ${this.folder}, was deleted during the turn`);
    let names = this.#takeGitDir();
    // Scaffolding tools delete `.git`, or make a new one. The files are then the work, and what was stashed since.
    if (![ALTERNATES, "HEAD", "config"].every((name) => names.includes(name))) {
      const kept = ["modules", "objects", "logs"];
      writeGitDir(this.#gitDir, this.#template, { branch, branches: { [branch]: start }, kept });
      names = [];
    }
    this.#gitDir.makeFolder("refs");
    for (const name of ["index.lock", "HEAD.lock", `refs/heads/${branch}.lock`, DRAFTED_PACK])
      this.#gitDir.remove(name);
    if (!names.includes("index")) await this.git.run(["read-tree", start]);
    return names;
  }

  /** Frees the clone's name. What cannot be deleted, such as files that a container wrote as root, is moved aside. */
  async discard(): Promise<void> {
    this.git.assertAdmitted();
    this.#pool.remove(this.#cleanIndex);
    await this.files.removeTree().catch(() => this.#pool.move(this.name, this.#pool, `${this.name}.${randomUUID()}`));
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

  async tracks(path: string): Promise<boolean> {
    return (await this.git.text(["--literal-pathspecs", "ls-files", "--", relative(this.folder, path)])) !== "";
  }

  /** The rule that ignores each of `paths`, where one does. */
  async ignoreRules(paths: readonly string[]): Promise<Map<string, string>> {
    if (paths.length === 0) return new Map();
    const input = paths.map((path) => `./${path}\0`).join("");
    const listing = await this.git.text(["check-ignore", "--verbose", "-z", "--stdin"], { input, allow: [1] });
    const matches = [...listing.matchAll(/([^\0]*)\0(\d+)\0([^\0]*)\0\.\/([^\0]*)\0/g)];
    return new Map(matches.map(([, file, line, rule, path = ""]) => [path, `\`${rule}\`, ${file}:${line}`]));
  }

  /** Hides paths from the agent's own `git add`, in place of those hidden before. */
  hide(paths: readonly string[]): void {
    const inherited = join(this.#template.repository.commonDir, "info/exclude");
    const patterns = paths.map((path) => `${patternOf(path)}\n`);
    const kept = existsSync(inherited) ? readFileSync(inherited, "utf8") : "";
    this.#gitDir.write("info/exclude", `${kept}\n${patterns.join("")}`);
  }

  async withoutHiding<T>(look: () => Promise<T>): Promise<T> {
    const file = join(this.#gitDir.path, "info/exclude");
    const hidden = existsSync(file) ? readFileSync(file) : "";
    this.hide([]);
    try {
      return await look();
    } finally {
      this.#gitDir.write("info/exclude", hidden);
    }
  }

  /** Starts the sandbox for `save` while the agent works, so that nothing waits for that afterwards. */
  expectSave(): void {
    const { sandbox } = this.#template;
    if (!sandbox.mechanism) return;
    void this.#ahead?.end();
    const survey = surveyAhead(this.git);
    this.#ahead = { survey, end: sandbox.endsOnClose(() => survey(null)) };
  }

  /**
   * Commits what was left uncommitted, and copies all the agent's work to the repository. The commit descends from
   * `start`. Nothing else may be running in the clone.
   */
  save(work: Staging): Promise<Saved> {
    const ahead = this.#ahead;
    this.#ahead = null;
    return this.#save(work, ahead?.survey ?? null).finally(ahead?.end);
  }

  async #save(work: Staging, ahead: WaitingScript | null): Promise<Saved> {
    const { branch, start, message } = work;
    const { git } = this;
    const { repository } = this.#template;
    const gitFiles = await this.#mend(branch, start);
    await commitInSubmodules(this.files, git, repository.identity);
    const { tree, drafted, head, headTree, merging, tip, headParent, addsRepository, untracked } = await stageAndSurvey(
      this.files,
      git,
      work,
      ahead,
    );
    const beside = await sideWork(git, gitFiles, branch);
    const isClean = head !== undefined && tree === headTree && !merging;
    const parents = [head ?? start, ...(merging ? [merging] : [])];
    let commit = isClean ? head : (!merging && drafted) || (await commitTree(git, tree, parents, message));
    const hasStrayed = tip !== undefined && head !== tip;
    if (hasStrayed) {
      const strayed = { start, tip, head: head ?? start, left: commit, message };
      const { work: found, other } = await workOfStrayed(git, repository.git, strayed);
      commit = found;
      beside.unshift({ ...other, ...(gitFiles.some((name) => /^rebase-\w+\//.test(name)) && UNFINISHED_REBASE) });
    }
    // Before the histories are joined, since that makes it look as if the commit held both.
    const leftovers = await missingFrom(git, repository.git, commit, beside);
    if (hasStrayed) commit = await advance(git, tip, commit);
    if (hasStrayed || (head !== start && headParent !== start)) commit = await advance(git, start, commit);
    for (const leftover of leftovers) await this.copyOut({ since: start, commit: leftover.commit });
    const isPacked = drafted !== undefined && (commit === drafted || commit === head);
    if (commit !== start) await this.copyOut({ since: start, commit }, isPacked);
    this.#gitDir.remove(DRAFTED_PACK);
    const isForHooks = (entry: string) => this.hookFiles.some((path) => isWithin(path, entry.replace(/\/$/, "")));
    const left = untracked.filter((entry) => !isForHooks(entry));
    // The branch that it had left was not surveyed.
    return { commit, addedRepository: addsRepository || hasStrayed, leftovers, untracked: left };
  }

  /** A commit in the repository that adds `paths` to `parent`. The agent's index and branch stay as they are. */
  async commitAside(parent: string, paths: readonly string[]): Promise<string> {
    const env = { GIT_INDEX_FILE: join(this.#gitDir.path, `index-${randomUUID()}`) };
    await this.git.run(["read-tree", parent], { env });
    await this.git.run(["update-index", "--add", "--replace", "-z", "--stdin"], { env, input: paths.join("\0") });
    const commit = await commitTree(this.git, await this.git.text(["write-tree"], { env }), [parent], "Ignored files");
    await this.copyOut({ since: parent, commit });
    return commit;
  }

  /** Copies what `commit` adds to `since` into the repository. `isPacked` says that the drafted pack has it all. */
  async copyOut(range: { since: string; commit: string }, isPacked = false): Promise<void> {
    const { git, commonDir } = this.#template.repository;
    if (statsOf(join(this.#gitDir.path, "lfs"))?.isDirectory())
      await takeLfsObjects(this.#gitDir.path, cutLinks(this.#gitDir, "lfs"), commonDir);
    if (!isPacked) return this.git.copyCommits(git, range);
    const input = createReadStream("", { fd: this.#gitDir.open(DRAFTED_PACK) });
    await git.run(["unpack-objects", "-q"], { input }).finally(() => input.destroy());
  }

  /** For a commit that `save` returned, and that the repository has lost since. False if it is not whole again. */
  async restore(range: { since: string; commit: string }): Promise<boolean> {
    if (!this.exists) return false;
    this.#takeGitDir();
    try {
      await this.copyOut(range);
      // What the clone only borrowed may have been lost as well.
      return await areWhole(this.#template.repository.git, [range.commit]);
    } catch (error) {
      if (isDiskFull(error)) throw error;
      return false;
    }
  }

  /** Puts HEAD on the commit that `save` returned, for another turn with the files as they are. */
  async continueAt(branch: string, commit: string, branches: Record<string, string>): Promise<void> {
    await this.#mend(branch, commit);
    for (const name of ["MERGE_HEAD", "MERGE_MSG", "MERGE_MODE", "CHERRY_PICK_HEAD", "rebase-merge", "rebase-apply"])
      this.#gitDir.remove(name);
    const updates = Object.entries({ ...branches, [branch]: commit }).map(
      ([name, id]) => `update refs/heads/${name} ${id}\n`,
    );
    await this.git.run(["update-ref", "--stdin"], { input: updates.join("") });
    this.#gitDir.write("HEAD", `ref: refs/heads/${branch}\n`);
    await this.git.run(["read-tree", "-m", "-u", commit]);
  }

  /** Whether a submodule or nested repository holds work that would be lost with the clone. */
  holdsUnpushedWork(): Promise<boolean> {
    this.#takeGitDir();
    return holdsUnpushedWork(this.files, this.git);
  }
}
