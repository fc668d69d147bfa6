// The user's uncommitted files that must stay out of a run. They are read from disk, since clones could read any object
// that was made of them.
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { isEnvFile, isPasswordFile, secretsInFile } from "../../util/secret-sources.ts";
import { isUnlocked, NOT_WORKSPACES, type Repository } from "../repository.ts";
import { encryptionOf, markedForEncryption } from "./encrypted.ts";
import { heldBy, leaksIn, placesOf, type Standard } from "./judge-text.ts";
import { streamFile } from "./objects.ts";

const KEY_FILE = /(^|\/)([^/]+\.(p12|pfx)|id_(rsa|dsa|ecdsa|ed25519))$/;

export interface SecretFile {
  path: string;
  isUntracked: boolean;
  /** The path, with the line and the kind of secret if those are known. */
  place: string;
}

export async function uncommittedSecrets(
  repository: Repository,
  head: string,
  rules: Pick<Standard, "values" | "allowed">,
): Promise<SecretFile[]> {
  const { git, root } = repository;
  const entries = await git.list(["status", "--porcelain", "-z", "--no-renames", "-uall", ...NOT_WORKSPACES]);
  const changed = new Map(entries.map((entry) => [entry.slice(3), entry.slice(0, 2)]));
  const encrypted = new Set(isUnlocked(repository) ? await markedForEncryption(git, [...changed.keys()]) : []);
  // A tracked env file may have gained a secret.
  const values = [...rules.values];
  for (const path of [...changed.keys()].filter(isEnvFile)) {
    const file = streamFile(join(root, path));
    if (file) values.push(...secretsInFile(path, await text(file)));
  }
  const standard = {
    ...rules,
    values,
    decrypted: (await encryptionOf(repository, head)).files,
    isHeld: heldBy(git, async () => [head]),
  };
  const files: SecretFile[] = [];
  for (const [path, status] of changed) {
    if (encrypted.has(path)) continue;
    const leaks = await leaksIn(path, streamFile(join(root, path)) ?? "", standard);
    const isForSecrets = /[?A]/.test(status) && (isPasswordFile(path) || KEY_FILE.test(path));
    if (leaks.length > 0 || isForSecrets)
      files.push({ path, isUntracked: status === "??", place: placesOf(leaks.slice(0, 1)) || path });
  }
  return files;
}
