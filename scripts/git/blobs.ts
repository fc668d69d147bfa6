// Reads any number of files from git's objects in one start, as they are stored: with no filter and no replacement.
import { PassThrough } from "node:stream";
import type { Git } from "./git.ts";

export interface Blob {
  size: number;
  /** Its start, if it is over the limit, which is by default `MAX_TEXT_BYTES`. */
  text: string;
}

export const MAX_TEXT_BYTES = 2_000_000;

export const AS_STORED = { GIT_NO_REPLACE_OBJECTS: "1" };

const MAX_KEPT_BYTES = 16_000_000;

// The latest that were read, since several gates want the same. An id names the same content everywhere, and for ever.
const kept = new Map<string, Blob>();
let keptBytes = 0;

function keep(id: string, blob: Blob): void {
  if (kept.has(id) || blob.size > MAX_TEXT_BYTES) return;
  // A copy, since a part of a string keeps the whole of it alive.
  kept.set(id, { size: blob.size, text: Buffer.from(blob.text).toString() });
  keptBytes += blob.size + 200;
  for (const [oldest, { size }] of kept) {
    if (keptBytes <= MAX_KEPT_BYTES) break;
    kept.delete(oldest);
    keptBytes -= size + 200;
  }
}

interface ReadOptions {
  /** How much of each is wanted. */
  maxBytes?: number;
  /** A commit is read like a file. */
  withCommits?: boolean;
}

/** Each name is an object's id or `<commit>:<path>`. Null for one that is no file. */
export async function readObjects(
  git: Git,
  names: readonly string[],
  { maxBytes = MAX_TEXT_BYTES, withCommits = false }: ReadOptions = {},
): Promise<(Blob | null)[]> {
  const found = new Map(names.map((name) => [name, kept.get(name) ?? null]));
  const wanted = [...found.keys()].filter((name) => !found.get(name) && !name.includes("\n"));
  if (wanted.length > 0) {
    const answered = wanted.values();
    const take = answerReader(maxBytes, (id, type, blob) => {
      const isWanted = type === "blob" || (withCommits && type === "commit");
      found.set(answered.next().value ?? "", isWanted ? blob : null);
      if (blob && type === "blob") keep(id, blob);
    });
    const input = wanted.map((name) => `${name}\n`).join("");
    await git.run(["cat-file", "--batch"], { input, env: AS_STORED, onStdout: (stdout) => stdout.on("data", take) });
  }
  return names.map((name) => found.get(name) ?? null);
}

/** Takes the output of `git cat-file --batch` piece by piece, so that a huge file is never held whole. */
function answerReader(
  maxBytes: number,
  onAnswer: (id: string, type: string, blob: Blob | null) => void,
): (chunk: Buffer) => void {
  let pieces: Buffer[] = [];
  let open: { id: string; type: string; size: number; read: number } | null = null;
  return (chunk) => {
    for (let rest = chunk; rest.length > 0;) {
      const end: number = open ? open.size + 1 - open.read : rest.indexOf("\n") + 1 || Infinity;
      const isWhole = end <= rest.length;
      if (!open || open.read < maxBytes) pieces.push(rest.subarray(0, end));
      if (open) open.read += Math.min(end, rest.length);
      rest = rest.subarray(end);
      if (!isWhole) return;
      const bytes = Buffer.concat(pieces);
      pieces = [];
      if (open) {
        const { id, type, size } = open;
        onAnswer(id, type, { size, text: bytes.toString("utf8", 0, Math.min(size, maxBytes)) });
        open = null;
        continue;
      }
      const [, id, type = "", size] = /^([0-9a-f]+) (\w+) (\d+)\n$/.exec(bytes.toString()) ?? [];
      if (id) open = { id, type, size: Number(size), read: 0 };
      else onAnswer("", "missing", null);
    }
  };
}

/** One file of any size, piece by piece. It is read afresh each time. */
export const streamObject = (git: Git, id: string): AsyncIterable<Buffer> => ({
  [Symbol.asyncIterator]: () => piecesOf(git, id),
});

async function* piecesOf(git: Git, id: string): AsyncGenerator<Buffer> {
  const bytes = new PassThrough();
  const reading = git.run(["cat-file", "blob", id], {
    env: AS_STORED,
    onStdout: (stdout) => stdout.pipe(bytes, { end: false }),
  });
  void reading.catch(() => {}).then(() => bytes.end());
  try {
    yield* bytes.iterator({ destroyOnReturn: false });
  } finally {
    // Git ends only once all its output has been taken.
    bytes.resume();
    await reading;
  }
}
