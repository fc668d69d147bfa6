import { readFileSync } from "node:fs";
import { expect, test } from "@jest/globals";
import fc from "fast-check";
import { parse } from "yaml";
import { createMask } from "../../scripts/util/secrets.ts";
import { objectionsTo } from "../../scripts/slack/comment-rules.ts";
import { SCOPES } from "../../scripts/slack/diagnose.ts";
import { contentOf, fromSlack, writerFor } from "../../scripts/slack/text.ts";

test("no text, cut anywhere, holds a mention, a link, half an entity or part of a secret", () => {
  const write = writerFor(createMask({ MY_TOKEN: "qqqq-zzzz-qqqq" }));
  const piece = fc.constantFrom(
    "<!channel>",
    "@here",
    "@he\u0007re",
    "<@U1>",
    "<https://a.example|b>",
    "&",
    "&amp;",
    "\n",
    "😀",
    "qqqq-zzzz-qqqq",
    "qqqq-zz\u0000zz-qqqq",
  );
  const property = fc.property(fc.array(piece, { maxLength: 60 }), fc.integer({ min: 1, max: 300 }), (pieces, most) => {
    for (const style of [write.line, write.lines, write.quote]) {
      const { text } = contentOf({ text: style(pieces.join(""), most) });
      expect(text.replace(/^> /gm, "")).not.toMatch(/[<>]|@here|&(?!amp;|lt;|gt;)|q|\p{Cs}/u);
    }
  });
  fc.assert(property, { seed: 5 });
});

test("a reply reaches the planner as it was typed", () => {
  expect(fromSlack("a &amp;lt; b &lt; c, <https://a.example/?x=1&amp;y|the spec>, <http://b.example|b.example>")).toBe(
    "a &lt; b < c, the spec (https://a.example/?x=1&y), http://b.example",
  );
});

test.each([
  ["x".repeat(2049), ["exceeds 2048 character limit"]],
  ["FOO_TOKEN=abc", ["contains sensitive key"]],
  ["see\n/Users/me/file", ["contains home path"]],
  [`at ${"a1".repeat(20)}`, ["contains bare 40-char SHA"]],
  ["@app/web:build: ok\n".repeat(5), ["looks like a log dump"]],
  [`The tokenizer: fixed at \`${"a1".repeat(20)}\``, []],
])("objections to comment %#", (text, reasons) => expect(objectionsTo(text)).toEqual(reasons));

test("the manifest in the docs asks for exactly the scopes that are used", () => {
  const page = readFileSync(new URL("../../docs/slack.md", import.meta.url), "utf8");
  expect(parse(/```yaml\n([^]*?)```/.exec(page)[1]).oauth_config.scopes.bot).toEqual(Object.keys(SCOPES));
});
