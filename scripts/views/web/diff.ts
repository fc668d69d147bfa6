// A patch of git's, file by file.
import { pathText } from "../proof.ts";
import { markup, type Markup } from "./markup.ts";

const KINDS: Record<string, string> = { "+": "added", "-": "deleted", "@": "hunk" };
const ESCAPES: Record<string, string> = { a: "\u0007", b: "\b", t: "\t", n: "\n", v: "\v", f: "\f", r: "\r" };

export const diff = (patch: string): Markup =>
  markup`${patch
    .trimEnd()
    .split(/\n(?=diff --git )/)
    .map(file)}`;

function file(patch: string): Markup {
  const lines = patch.split("\n");
  const firstHunk = lines.findIndex((line) => line.startsWith("@@"));
  const [title = "", ...head] = firstHunk === -1 ? lines : lines.slice(0, firstHunk);
  const named = (pattern: RegExp) => head.map((line) => pattern.exec(line)?.[1]).find(Boolean);
  const [from, to] = [named(/^rename from (.*)/), named(/^rename to (.*)/)];
  // Unless the file was renamed, the title holds its name twice.
  const names = title.slice("diff --git ".length);
  const path = to ? unquoted(to) : unquoted(names.slice((names.length + 1) / 2)).replace(/^b\//, "");
  const notes = [
    from && `renamed from ${unquoted(from)}`,
    named(/^(new|deleted) file mode/),
    named(/^(new mode .*)/),
    named(/^(Binary) files/)?.toLowerCase(),
  ].filter(Boolean);
  const body = firstHunk === -1 ? [] : lines.slice(firstHunk);
  const line = (text: string) => {
    const kind = KINDS[text.charAt(0)];
    return kind ? markup`<span class="${kind}">${text}</span>` : markup`${text}\n`;
  };
  return markup`<div class="diff" data-file="${path}" data-key="${path}">
    <p><b>${path}</b> <small>${notes.join(", ")}</small></p>
    ${body.length > 0 && markup`<pre tabindex="0">${body.map(line)}</pre>`}
  </div>`;
}

/** Git puts a name that is not plain ASCII between quotation marks, with its bytes in octal. */
function unquoted(name: string): string {
  if (!name.startsWith('"')) return pathText(name);
  const bytes = Buffer.from(name.slice(1, -1))
    .toString("latin1")
    .replace(/\\([0-7]{3}|.)/g, (_, code: string) =>
      code.length === 3 ? String.fromCharCode(Number.parseInt(code, 8)) : (ESCAPES[code] ?? code),
    );
  return pathText(Buffer.from(bytes, "latin1").toString());
}
