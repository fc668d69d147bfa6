// Turns paths in the user's checkout into the same paths in a clone, wherever they stand in a text.
import { isUtf8 } from "node:buffer";
import { readFileSync, statSync } from "node:fs";
import { isWithin } from "../process/sandbox/rules.ts";

/** As in `a:/path`, `--flag=/path`, `-I/path` and `file:///path`, but not in `/other/path` or `https://host/path`. */
const STARTS = String.raw`(?<=^|[\s:;,='"\x60([!]|(?:^|\s)-[A-Za-z]|(?:file|sqlite3?|unix):///?)`;
const ENDS = String.raw`(?=$|[/\s:;,'"\x60)\]])(?!/\.\.(?![\w.-]))`;

export class Redirect {
  readonly #folders: readonly string[];
  readonly #pattern: RegExp;

  /** `folders` are the tops of the repository's worktrees, one of which may lie in another. */
  constructor(folders: readonly string[]) {
    this.#folders = folders;
    const escaped = folders.toSorted((a, b) => b.length - a.length).map((one) => one.replace(/[^\w/]/g, "\\$&"));
    this.#pattern = new RegExp(`${STARTS}(?:${escaped.join("|")})${ENDS}`, "g");
  }

  isTop(path: string): boolean {
    return this.#folders.includes(path);
  }

  holds(path: string): boolean {
    return this.#folders.some((folder) => isWithin(path, folder));
  }

  isNamedIn(text: string): boolean {
    return text.search(this.#pattern) >= 0;
  }

  into(clone: string, text: string): string {
    return text.replace(this.#pattern, () => clone);
  }
}

const MAX_TEXT_BYTES = 256_000;

/** Null for all but a small text file that can be read. */
export function smallText(path: string): string | null {
  try {
    const stats = statSync(path);
    const bytes = stats.isFile() && stats.size <= MAX_TEXT_BYTES ? readFileSync(path) : null;
    return bytes && isUtf8(bytes) && !bytes.includes(0) ? bytes.toString() : null;
  } catch {
    return null;
  }
}
