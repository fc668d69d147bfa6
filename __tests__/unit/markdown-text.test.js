import { expect, test } from "@jest/globals";
import fc from "fast-check";
import MarkdownIt from "markdown-it";
import { quoted } from "../../scripts/views/markdown-text.ts";

const html = (text) => new MarkdownIt({ html: true }).render(quoted(text)).replace(/(?<=>)\n|\n(?=<)/g, "");

test("an agent's Markdown keeps its emphasis, lists, tables and code", () => {
  const page = html(
    [
      "## Summary\r\nThe **export** is _done_, see [the notes](https://example.com/n).",
      "3. first\n   - inner `a<b>`\n4. second",
      "| File | Lines |\n|---|--:|\n| `a\\|b.js` | 12 |",
      "```js\nif (a < b) ping('@team');\n```",
    ].join("\n\n"),
  );
  expect(page).toContain("<p><strong>Summary</strong></p><p>The <strong>export</strong> is <em>done</em>");
  expect(page).toContain("see the notes (https://example.com/n).");
  expect(page).toContain('<ol start="3"><li>first<ul><li>inner <code>a&lt;b&gt;</code></li></ul></li><li>second</li>');
  expect(page).toContain('<td><code>a|b.js</code></td><td style="text-align:right">12</td>');
  expect(page).toContain(`<code class="language-js">if (a &lt; b) ping('@team');</code>`);
});

test("outside code, nothing that an agent writes pings a person, names an issue or makes a tag", () => {
  const pieces = [
    ..."@ # GH- team 12 &#64; <img> <!-- </details> [ ](u) ![ ` ``` ~~~ | \\ * ** > - 1. --- :-".split(" "),
    "Fixes ",
    "https://github.com/acme/shop/issues/",
    "\n",
    "\n\n",
    " ",
    "    ",
  ];
  const isHarmless = (parts) => {
    const page = html(parts.join(""));
    expect(page).not.toMatch(/<(?!\/?(blockquote|p|strong|em|s|[uo]l|li|pre|code|table|t[rhd]|thead|tbody)\b)/);
    expect(page.replace(/<code.*?<\/code>/gs, " ")).not.toMatch(/@\w|#\d|GH-\d|https:\/\/\S*\/issues\/\d/);
  };
  isHarmless(["Fixes #12, closes GH-12, resolves https://github.com/acme/shop/issues/12 for @[team](u)"]);
  fc.assert(fc.property(fc.array(fc.constantFrom(...pieces), { maxLength: 16, size: "max" }), isHarmless), {
    seed: 21,
    numRuns: 1000,
  });
});
