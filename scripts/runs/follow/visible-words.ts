// The part of a writer's comment that may reach an agent.
import MarkdownIt from "markdown-it";
import { printable } from "../../util/text.ts";

export const LEFT_OUT = "> [A quotation is left out here, since someone with no write access may have written it.]";

const parser = new MarkdownIt();

/** The words as the page shows them. A quotation stays only if it is found, whole, in one of the `trusted` texts. */
export const visibleWords = (body: string, trusted: readonly string[]): string =>
  withTrustedQuotes(withoutHidden(body), trusted).trim();

/** A pasted text can hide words in a comment, an image or an invisible character. */
function withoutHidden(body: string): string {
  const shown = printable(body.replace(/\r\n?/g, "\n")).replace(/[\p{Cf}\u{e0100}-\u{e01ef}]/gu, "");
  const unhidden = (text: string) =>
    text
      .replace(/^ {0,3}\[[^\]\n]{1,999}\]: +(#|<>).*/gm, "")
      .replace(/!\[[^\]\n]{0,999}\]\([^)\n]{0,999}\)|<img\b[^>]{0,999}>/gi, "[an image]")
      .replace(/(\]\(\S{1,999}) +("[^"]{0,999}"|'[^']{0,999}')\)/g, "$1)");
  // A comment that begins first hides any code inside it, and code shows a comment as it is.
  const pieces = shown.split(/(<!--[^]*?(?:-->|(?![^]))|^```[^]*?^```|`[^`\n]+`)/m);
  return pieces.map((piece, at) => (at % 2 === 0 ? unhidden(piece) : piece.startsWith("`") ? piece : "")).join("");
}

function withTrustedQuotes(text: string, trusted: readonly string[]): string {
  const bare = (words: string) => words.replace(/[^\p{L}\p{N}]/gu, "");
  const known = trusted.map(bare);
  const lines = text.split("\n");
  const kept: string[] = [];
  let done = 0;
  for (const { type, map } of parser.parse(text, {})) {
    if (type !== "blockquote_open" || !map || map[0] < done) continue;
    const block = lines.slice(...map);
    // To Markdown, an answer with no blank line before it is a part of the quotation.
    const isQuoted = (line: string) => /^[\s\d.)*+-]*>/.test(line);
    const quoted = bare(block.filter(isQuoted).join(""));
    const isTrusted = known.some((words) => words.includes(quoted));
    kept.push(
      ...lines.slice(done, map[0]),
      ...(isTrusted ? block : [LEFT_OUT, ...block.filter((one) => !isQuoted(one))]),
    );
    done = map[1];
  }
  return [...kept, ...lines.slice(done)].join("\n");
}
