// One turn's branches on the remote: `order_<id>`, and for each try `<n>_work` and `<n>_answer`.
import { createCipheriv, createDecipheriv, randomBytes } from "node:crypto";
import { gunzipSync, gzipSync } from "node:zlib";
import { carriedBy, commitCarrying } from "../../git/carrier.ts";
import type { Git } from "../../git/git.ts";
import { pusherFor, type Pusher, type PushResult } from "../../git/pusher.ts";
import type { Repository } from "../../git/repository.ts";

const CIPHER = "aes-256-gcm";
const IV_BYTES = 12;
const TAG_BYTES = 16;
const MAX_OPENED_BYTES = 200_000_000;

export const newKey = (): string => randomBytes(32).toString("hex");

export interface Try {
  /** 0 if no try has pushed anything. */
  number: number;
  work: string | null;
  answer: string | null;
}

export class Mailbox {
  readonly prefix: string;
  readonly #git: Git;
  readonly #pusher: Pusher;

  constructor(repository: Repository, prefix: string) {
    this.#git = repository.git;
    this.#pusher = pusherFor(repository);
    this.prefix = prefix;
  }

  /** Prompts, transcripts and screenshots are not for all who can read the remote, so they go there encrypted. */
  seal(value: unknown, key: string, commits: readonly string[]): Promise<string> {
    const iv = randomBytes(IV_BYTES);
    const cipher = createCipheriv(CIPHER, Buffer.from(key, "hex"), iv);
    const sealed = Buffer.concat([
      iv,
      cipher.update(gzipSync(JSON.stringify(value))),
      cipher.final(),
      cipher.getAuthTag(),
    ]);
    return commitCarrying(this.#git, sealed.toString("base64"), commits);
  }

  async open(commit: string, key: string): Promise<unknown> {
    const sealed = Buffer.from(await carriedBy(this.#git, commit), "base64");
    const decipher = createDecipheriv(CIPHER, Buffer.from(key, "hex"), sealed.subarray(0, IV_BYTES));
    decipher.setAuthTag(sealed.subarray(-TAG_BYTES));
    const packed = Buffer.concat([decipher.update(sealed.subarray(IV_BYTES, -TAG_BYTES)), decipher.final()]);
    return JSON.parse(gunzipSync(packed, { maxOutputLength: MAX_OPENED_BYTES }).toString());
  }

  pushOrder(commit: string): Promise<PushResult> {
    return this.#pusher.push(`${this.prefix}order_${commit.slice(0, 12)}`, commit);
  }

  push(tryNumber: number, kind: "work" | "answer", commit: string): Promise<PushResult> {
    return this.#pusher.push(`${this.prefix}${tryNumber}_${kind}`, commit);
  }

  /** Fetches all of the branches, and returns the latest try. Earlier ones were replaced, whatever they push later. */
  async fetch(): Promise<Try> {
    const tips = await this.#pusher.fetchAll(this.prefix);
    const number = Math.max(0, ...[...tips.keys()].map((name) => parseInt(name.slice(this.prefix.length)) || 0));
    const tip = (kind: string) => tips.get(`${this.prefix}${number}_${kind}`) ?? null;
    return { number, work: tip("work"), answer: tip("answer") };
  }
}
