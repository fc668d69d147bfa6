// The files that git-crypt keeps encrypted. Only a repository that has their key can give their text away.
import { attributesOf, withAttributes } from "../commit-attributes.ts";
import { plainFilesIn } from "../file-tree.ts";
import type { Git } from "../git.ts";
import { isUnlocked, type Repository } from "../repository.ts";
import { decryptedOf, type Decrypted } from "./decrypted.ts";

export const isEncrypted = (blob: string): boolean => blob.startsWith("\0GITCRYPT\0");

/** Those of `paths` that the attributes in force for `git` give to git-crypt. */
export async function markedForEncryption(git: Git, paths: readonly string[]): Promise<string[]> {
  if (paths.length === 0) return [];
  const input = paths.map((path) => `${path}\0`).join("");
  const fields = (await git.text(["check-attr", "-z", "--stdin", "filter"], { input })).split("\0");
  return paths.filter((_path, index) => fields[index * 3 + 2]?.startsWith("git-crypt"));
}

export interface Encryption {
  /** Those that should be encrypted, whether or not they are. */
  paths: Set<string>;
  /** Those of them that are not. */
  plain: Set<string>;
  files: Decrypted[];
}

type Content = Decrypted | "plain" | "unreadable";

// An id names the same content in every repository, and for ever.
const byCommit = new Map<string, Encryption>();
const byBlob = new Map<string, Content>();

export async function encryptionOf(repository: Repository, commit: string): Promise<Encryption> {
  if (!isUnlocked(repository)) return { paths: new Set(), plain: new Set(), files: [] };
  const found = byCommit.get(commit) ?? (await read(repository.git, commit));
  byCommit.set(commit, found);
  return found;
}

async function read(repository: Git, commit: string): Promise<Encryption> {
  return withAttributes(repository, await attributesOf(repository, commit), async (git) => {
    const blobs = new Map((await plainFilesIn(git, commit)).map(({ path, id }) => [path, id]));
    const paths = await markedForEncryption(git, [...blobs.keys()]);
    const files: Decrypted[] = [];
    const plain = new Set<string>();
    for (const path of paths) {
      const id = `${blobs.get(path)}`;
      if (!byBlob.has(id)) byBlob.set(id, await decrypt(git, path, id));
      const file = byBlob.get(id);
      if (file === "plain") plain.add(path);
      if (typeof file === "object") files.push({ ...file, path });
    }
    return { paths: new Set(paths), plain, files };
  });
}

/** It is unreadable if it is empty, or its key is not here. */
async function decrypt(git: Git, path: string, id: string): Promise<Content> {
  const { stdout: start } = await git.run(["cat-file", "blob", id], { maxBytes: 100 });
  if (!isEncrypted(start)) return start ? "plain" : "unreadable";
  const { stdout, code } = await git.run(["cat-file", "--filters", `--path=${path}`, id], { allow: [128] });
  return code === 0 && !isEncrypted(stdout) ? decryptedOf(path, stdout) : "unreadable";
}
