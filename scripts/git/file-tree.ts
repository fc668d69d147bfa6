// Commits made of text held in memory, and read back into it. No index, checkout or filter is involved.
import { readObjects } from "./blobs.ts";
import type { Git } from "./git.ts";
import type { Repository } from "./repository.ts";

/** A file, a link or a submodule that git already has. */
export interface Stored {
  mode: string;
  object: string;
}

export interface FileCommit {
  parent: string | null;
  /** Null deletes the file. */
  files: ReadonlyMap<string, string | Stored | null>;
  /** Drop the parent's other files. */
  isWhole: boolean;
  message: string;
}

const quoted = (path: string) => `"${path.replace(/["\\]/g, "\\$&").replaceAll("\n", "\\n")}"`;

/** One process, however many files there are. No ref is moved. */
export function commitFiles({ git, identity }: Repository, commit: FileCommit): Promise<string> {
  const data = (text: string) => `data ${Buffer.byteLength(text)}\n${text}\n`;
  const plain = (text: string) => text.replace(/[<>\n]/g, "");
  const unused = "refs/orchestrate/_import";
  const stream = [
    `commit ${unused}\nmark :1\ncommitter ${plain(identity.name)} <${plain(identity.email)}> now\n`,
    data(`${commit.message} [skip ci]\n`),
    commit.parent ? `from ${commit.parent}\n` : "",
    commit.isWhole ? "deleteall\n" : "",
    // Deletions come first, since one would take with it a folder that had just replaced the file.
    ...[...commit.files].map(([path, file]) => (file === null ? `D ${quoted(path)}\n` : "")),
    ...[...commit.files].map(([path, file]) => {
      if (typeof file === "string") return `M 100644 inline ${quoted(path)}\n${data(file)}`;
      return file ? `M ${file.mode} ${file.object} ${quoted(path)}\n` : "";
    }),
    `\nget-mark :1\nreset ${unused}\n\ndone\n`,
  ];
  const args = ["-c", "pack.compression=1", "-c", "core.looseCompression=1", "fast-import"];
  return git.text([...args, "--quiet", "--done", "--date-format=now"], { input: stream.join("") });
}

/** Without its links and submodules. */
export async function plainFilesIn(git: Git, commit: string): Promise<{ id: string; path: string }[]> {
  return (await git.list(["ls-tree", "-r", "-z", "--full-tree", commit])).flatMap((entry) => {
    const [, id, path] = /^100\d+ blob (\w+)\t(.*)$/s.exec(entry) ?? [];
    return id && path ? [{ id, path }] : [];
  });
}

/** The text of each plain file in `commit` whose path is wanted. */
export async function readFiles(git: Git, commit: string, isWanted: (path: string) => boolean) {
  return readBlobs(
    git,
    (await plainFilesIn(git, commit)).filter(({ path }) => isWanted(path)),
  );
}

/** The whole text of each one that is there, by its path. */
export async function readBlobs(git: Git, blobs: { id: string; path: string }[]): Promise<Map<string, string>> {
  const read = await readObjects(
    git,
    blobs.map(({ id }) => id),
    { maxBytes: Infinity },
  );
  return new Map(blobs.flatMap(({ path }, index) => (read[index] ? [[path, read[index].text]] : [])));
}

export async function readFile(git: Git, commit: string, path: string): Promise<string | null> {
  const { stdout, code } = await git.run(["cat-file", "blob", `${commit}:${path}`], { allow: [128] });
  return code === 0 ? stdout : null;
}

/** Those of `commits` that the repository lacks. */
export async function missingCommits(git: Git, commits: readonly string[]): Promise<Set<string>> {
  const input = commits.map((commit) => `${commit}\n`).join("");
  const lines = await git.text(["cat-file", "--batch-check"], { input });
  return new Set(lines.match(/^.*(?= missing$)/gm));
}
