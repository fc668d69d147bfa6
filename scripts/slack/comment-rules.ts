// A thread is read by people, and often by more of them than the repository is.

export const MAX_COMMENT_CHARS = 2048;

const RULES: [reason: string, isBroken: (text: string) => boolean][] = [
  [
    "contains sensitive key",
    (text) => /(?<![a-z])(token|secret|password|api[_-]?key|authorization)["']?[ \t]*[:=][ \t]*\S/i.test(text),
  ],
  ["contains workspace path", (text) => /^[ \t]*\/workspace\//m.test(text)],
  ["contains home path", (text) => /^[ \t]*\/(Users|home)\//m.test(text)],
  ["contains pnpm path", (text) => text.includes(".pnpm/")],
  ["contains bare 40-char SHA", (text) => /\b[0-9a-f]{40}\b/i.test(text.replace(/`[^`]*`/g, " "))],
  ["looks like a log dump", (text) => (text.match(/^@?[\w.-]+\/[\w.-]+:[\w:-]+:/gm) ?? []).length >= 5],
];

/** Why a comment or a caption may not be posted; empty if it may. */
export function objectionsTo(text: string): string[] {
  if (text.length > MAX_COMMENT_CHARS) return [`exceeds ${MAX_COMMENT_CHARS} character limit`];
  return RULES.filter(([, isBroken]) => isBroken(text)).map(([reason]) => reason);
}
