// What a repository declares for a new worktree, in .worktreeinclude and in Cursor's .cursor/worktrees.json.
// They are read from the checkout, since many people keep them out of git.
import { posix } from "node:path";
import { parse } from "jsonc-parser";
import { shellWord } from "../../util/text.ts";
import { at, stringsOf } from "./manifest-values.ts";
import { commandsIn } from "./shell-words.ts";

const INCLUDE_FILE = ".worktreeinclude";
const CURSOR_FILE = ".cursor/worktrees.json";

export interface DeclaredStep {
  line: string;
  /** What it runs: the line itself, or a script's text. */
  text: string;
}

export interface Declared {
  steps: DeclaredStep[];
  /** Entries for `copy`, by the file that asks for them. */
  copy: Record<string, string[]>;
}

/** Cursor's name for the user's checkout. Nothing in a clone may lead back there. */
const CHECKOUT = /\$\{?ROOT_WORKTREE_PATH\}?/;

export function declaredForWorktrees(read: (path: string) => string): Declared {
  const config: unknown = parse(read(CURSOR_FILE));
  const given = at(config, "setup-worktree-unix") ?? at(config, "setup-worktree");
  const script = typeof given === "string" ? posix.join(".cursor", given) : null;
  const steps = script
    ? [{ line: `bash ${shellWord(script)}`, text: read(script) }]
    : // Each runs by itself there, so a `cd` or an `||` must not reach the next.
      stringsOf(given).map((text) => ({ line: /[;|\n#]|\bcd /.test(text) ? enclosed(text) : text, text }));
  const copied = steps
    .flatMap(({ text }) => commandsIn(text))
    .filter(([program]) => ["cp", "rsync", "ln"].includes(program ?? ""))
    .flatMap((words) =>
      words.slice(1, -1).flatMap((word) => word.split(CHECKOUT)[1]?.replace(/^\/|\/\.?$/g, "") || []),
    );
  const listed = read(INCLUDE_FILE)
    .split("\n")
    .map((line) => line.trim())
    .filter((line) => line && !line.startsWith("#"));
  return {
    steps: steps.filter(({ text }) => text.trim() && !CHECKOUT.test(text)),
    copy: {
      [INCLUDE_FILE]: listed,
      [CURSOR_FILE]: copied.filter((path) => !/(^|\/)(node_modules|\.?venv)$/.test(path)),
    },
  };
}

const enclosed = (text: string) => (/[\n#]/.test(text) ? `bash -c ${shellWord(text)}` : `(${text})`);
