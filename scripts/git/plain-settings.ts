// Git's settings for a person, and for the disk of their checkout, each with the value that does away with it.
// docs/clones.md sums this up for users.
import type { Env } from "../util/secrets.ts";

export type Config = readonly (readonly [key: string, value: string])[];
/** Each value, and the keys that get it. A `*` stands for any name. */
type Table = Record<string, string>;

/** No value turns a diff program off, so this one prints a plain patch. See GIT_EXTERNAL_DIFF in git(1) for its words. */
const PLAIN_DIFF = `plain() {
  test $# -gt 1 || return 0
  old=a/$1 new=b/\${8:-$1}
  printf 'diff --git %s %s\\n' "$old" "$new"
  test "$4" != . || { old=/dev/null; echo "new file mode $7"; }
  test "$7" != . || { new=/dev/null; echo "deleted file mode $4"; }
  printf '%s %s\\n' --- "$old" +++ "$new"
  git diff --no-ext-diff --no-index -- "$2" "$5" | sed -n '/^@@/,$p'
}; plain`;

/** Programs that wait for a person, or that keep running. A conditional include may set them for clones alone. */
const ALWAYS: Config = [
  ["core.editor", "true"],
  ["sequence.editor", "true"],
  ["core.pager", "cat"],
  ["commit.gpgsign", "false"],
  ["tag.gpgsign", "false"],
  ["core.fsmonitor", "false"],
  ["gc.auto", "0"],
  ["maintenance.auto", "false"],
  // Also has `git submodule update --init` pass over a gitlink that `.gitmodules` does not list, at which it would stop.
  ["submodule.active", "."],
];

const FOR_A_PERSON: Table[] = [
  // Prompts and signatures.
  {
    false: "pager.* tag.forceSignAnnotated merge.verifySignatures log.showSignature interactive.singleKey",
    0: "help.autoCorrect",
    cat: "interactive.diffFilter",
  },
  // What commands print.
  {
    never: "color.ui color.advice color.branch color.diff color.grep color.status color.showBranch column.*",
    false: `status.short status.branch status.showStash status.submoduleSummary status.displayCommentPrefix
      diff.noprefix diff.mnemonicPrefix diff.relative diff.suppressBlankEmpty log.abbrevCommit log.decorate log.follow
      grep.lineNumber grep.column grep.fullName grep.extendedRegexp blame.showEmail blame.blankBoundary stash.showPatch`,
    true: "core.quotePath status.relativePaths status.renames diff.renames diff.autoRefreshIndex log.showRoot",
    default: "log.date grep.patternType diff.algorithm",
    refname: "branch.sort tag.sort",
    normal: "status.showUntrackedFiles",
    none: "diff.ignoreSubmodules submodule.*.ignore",
    short: "diff.submodule",
    medium: "format.pretty",
    iso: "blame.date",
    auto: "core.abbrev",
    3: "diff.context",
    0: "diff.interHunkContext",
    "a/": "diff.srcPrefix",
    "b/": "diff.dstPrefix",
    "/dev/null": "diff.orderFile",
    "UTF-8": "i18n.logOutputEncoding",
    [PLAIN_DIFF]: "diff.external diff.*.command",
  },
  // What commands do.
  {
    false: `merge.autoStash merge.log rebase.autoStash rebase.autoSquash rebase.updateRefs rebase.abbreviateCommands
      rebase.rebaseMerges rerere.enabled rerere.autoUpdate commit.verbose add.ignoreErrors core.safecrlf
      submodule.recurse submodule.propagateBranches pull.rebase revert.reference clone.rejectShallow`,
    true: "merge.ff pull.ff",
    merge: "merge.conflictStyle rebase.backend",
    ignore: "rebase.missingCommitsCheck",
    default: "commit.cleanup",
    warn: "apply.whitespace",
    no: "apply.ignoreWhitespace",
    origin: "clone.defaultRemoteName",
    "": "branch.*.mergeOptions",
    "/dev/null": "commit.template",
    "#": "core.commentChar core.commentString",
    "UTF-8": "i18n.commitEncoding",
  },
];

/** These hold for the engine's git in the checkout, and not in a clone. */
const FOR_THE_DISK: Table = {
  false: `core.ignoreStat core.untrackedCache core.splitIndex core.sparseCheckout index.sparse feature.manyFiles
    core.preferSymlinkRefs core.sharedRepository`,
  true: "core.fileMode core.symlinks core.trustctime",
  default: "core.checkStat",
};

/** Gives the plain value of a key, if `tables` have one. */
function lookUpIn(tables: readonly Table[]): (key: string) => string | undefined {
  const rows = tables.flatMap((table) => Object.entries(table));
  const values = new Map(rows.flatMap(([value, keys]) => keys.split(/\s+/).map((key) => [key.toLowerCase(), value])));
  return (given) => {
    const key = given.toLowerCase();
    return values.get(key) ?? values.get(key.replace(/\..*\./s, ".*.")) ?? values.get(key.replace(/\..*/s, ".*"));
  };
}

const personal = lookUpIn(FOR_A_PERSON);
const personalOrDisk = lookUpIn([...FOR_A_PERSON, FOR_THE_DISK]);

const undoing = (config: Config, plainValueOf: typeof personal): Config =>
  [...new Map(config).keys()].flatMap((key) => {
    const value = plainValueOf(key);
    return value === undefined ? [] : [[key, value] as const];
  });

/** What undoes the user's `config`, for the engine's git in their checkout. */
export const plainForCheckout = (config: Config): Config => undoing(config, personal);

/** The same for any git in a clone. */
export const plainForClones = (config: Config): Config => [...ALWAYS, ...undoing(config, personalOrDisk)];

/** These outrank the settings above. They are dropped and not set, so that an agent's `-c sequence.editor=…` works. */
const PERSONAL_VARIABLE =
  /^GIT_((SEQUENCE_)?EDITOR|PAGER|EXTERNAL_DIFF|DIFF_OPTS|MERGE_\w+|\w+_PATHSPECS|(AUTHOR|COMMITTER)_DATE|REFLOG_ACTION|NOTES_\w+|CONFIG)$/;

export function withPlainGit(given: Env): Env {
  const env = Object.fromEntries(Object.entries(given).filter(([name]) => !PERSONAL_VARIABLE.test(name)));
  for (const [name, key = ""] of Object.entries(env).filter(([one]) => one.startsWith("GIT_CONFIG_KEY_"))) {
    const value = new Map(ALWAYS).get(key.toLowerCase()) ?? personal(key);
    if (value !== undefined) env[name.replace("KEY", "VALUE")] = value;
  }
  return { ...env, GIT_TERMINAL_PROMPT: "0" };
}

/** As in a config file. */
export function configText(config: Config): string {
  const quote = (value: string) => `"${value.replace(/["\\]/g, "\\$&").replaceAll("\n", "\\n")}"`;
  const lines = config.map(([key, value]) => {
    const [, section, subsection, name] = /^([^.]+)(?:\.(.*))?\.([^.]+)$/s.exec(key) ?? [];
    return `[${section}${subsection ? ` ${quote(subsection)}` : ""}]\n\t${name} = ${quote(value)}\n`;
  });
  return lines.join("");
}

/** For `GitScope.config`. */
export const asFlags = (config: Config): string[] => config.map(([key, value]) => `${key}=${value}`);
