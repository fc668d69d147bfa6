// The part of a comment that may reach an agent.
import { printable } from "../../util/text.ts";

/**
 * A writer's words as the page shows them: a pasted text can hide others in a comment, an image or an invisible
 * character. What the writer only quotes from `strangersWords` goes too.
 */
export function visibleWords(body: string, strangersWords: readonly string[]): string {
  const bare = (text: string) => text.replace(/[^\p{L}\p{N}]/gu, "");
  const theirs = strangersWords.map(bare);
  const quotesThem = (line: string) => /^\s*>/.test(line) && theirs.some((words) => words.includes(bare(line)));
  const unhidden = (text: string) =>
    text
      .replace(/^ {0,3}\[[^\]\n]{1,999}\]: +(#|<>).*/gm, "")
      .replace(/!\[[^\]\n]{0,999}\]\([^)\n]{0,999}\)|<img\b[^>]{0,999}>/gi, "[an image]")
      .replace(/(\]\(\S{1,999}) +("[^"]{0,999}"|'[^']{0,999}')\)/g, "$1)");
  const shown = printable(body.replace(/\r\n?/g, "\n")).replace(/[\p{Cf}\u{e0100}-\u{e01ef}]/gu, "");
  const lines = shown.split("\n").filter((line) => !quotesThem(line));
  // A comment that begins first hides any code inside it, and code shows a comment as it is.
  const pieces = lines.join("\n").split(/(<!--[^]*?(?:-->|(?![^]))|^```[^]*?^```|`[^`\n]+`)/m);
  const shownPiece = (piece: string, index: number) =>
    index % 2 === 0 ? unhidden(piece) : piece.startsWith("`") ? piece : "";
  return pieces.map(shownPiece).join("").trim();
}
