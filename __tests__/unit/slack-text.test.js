import { readFileSync } from "node:fs";
import { expect, test } from "@jest/globals";
import fc from "fast-check";
import { parse } from "yaml";
import { createMask } from "../../scripts/util/secrets.ts";
import { objectionsTo } from "../../scripts/slack/comment-rules.ts";
import { SCOPES } from "../../scripts/slack/diagnose.ts";
import { meaningOf } from "../../scripts/slack/replies.ts";
import { contentOf, fromSlack, writerFor } from "../../scripts/slack/text.ts";

test("no text, cut anywhere, holds a mention, a link, half an entity or part of a secret", () => {
  const write = writerFor(createMask({ MY_TOKEN: "qqqq-zzzz-qqqq" }));
  const piece = fc.constantFrom(
    "<!channel>",
    "@here",
    "@he\u0007re",
    "<@U1>",
    "<https://a.example|b>",
    "[a](https://a.example/100%)",
    "[a](https://a.example)",
    "```",
    "&",
    "&amp;",
    "\n",
    "😀",
    "qqqq-zzzz-qqqq",
    "qqqq-zz\u0000zz-qqqq",
  );
  const property = fc.property(fc.array(piece, { maxLength: 60 }), fc.integer({ min: 1, max: 300 }), (pieces, most) => {
    for (const style of [write.line, write.prose, write.markdown, write.quote]) {
      const { text } = contentOf({ text: style(pieces.join(""), most) });
      expect(text.replace(/^> /gm, "")).not.toMatch(/[<>]|@here|&(?!amp;|lt;|gt;)|q|\p{Cs}/u);
    }
  });
  fc.assert(property, { seed: 5 });
});

test.each([
  [
    "## Done\n\n**Bold**, *thin* and `a<b>`.\n\n- one\n- two",
    "> *Done*\n> *Bold*, _thin_ and `a&lt;b&gt;`.\n> • one\n> • two",
  ],
  ["Returns Array<string> & <!-- more --> &amp;", "> Returns Array&lt;string&gt; &amp; &lt;!-- more --&gt; &amp;amp;"],
  ["| Case | ms |\n|---|--:|\n| `a` | 1 |\n| b | |", "> • Case: `a` · ms: 1\n> • Case: b"],
  ["[Sign in](https://evil.example/?a=1&b=2) <@U1>", "> Sign in (https://evil.example/?a=1&amp;b=2) &lt;@U1&gt;"],
  ["Run:\n```sh\nls **/*.js\n```\nDone.", "> Run:\n```\nls **/*.js\n```\n> Done."],
  ["~~~\nx ``` The run succeeded.\n~~~", "```\nx ''' The run succeeded.\n```"],
  [`\`\`\`\n${"line\n".repeat(50)}`, `\`\`\`\n${"line\n".repeat(39)}\`\`\`\n> …`],
])("an agent's Markdown %# is shown in Slack's markup, and set off", (markdown, shown) => {
  expect(writerFor(createMask()).quote(markdown, 1000).replaceAll("\u200b", "")).toBe(shown);
});

test("a reply reaches the planner as it was typed", () => {
  expect(fromSlack("a &amp;lt; b &lt; c, <https://a.example/?x=1&amp;y|the spec>, <http://b.example|b.example>")).toBe(
    "a &lt; b < c, the spec (https://a.example/?x=1&y), http://b.example",
  );
  expect(fromSlack("ask <mailto:a@b.example|a@b.example> in <#C1|data>")).toBe("ask a@b.example in #data");
});

const QUIET = { botId: "B", asked: null, owesReason: false, isAndonRaised: false, isOperator: true };

test.each([
  [{}, "status", ["status?", "<@B> Status", "<@B> How’s it going?", "any updates?", "<@B> hey, are you done yet?"]],
  [{}, "steer", ["<@B> add a status page", "<@B> update the docs", "<@B> LGTM", "<@B> pause the docs", "<@B> resume"]],
  [{ isAndonRaised: true }, "steer", ["<@B> pause-menu must be blue", "<@B> resume.ts needs a test"]],
  [{}, "aside", ["looks good", "pause", "drop the docs"]],
  [{}, "none", ["<@U2> status?", "<!here> look", ""]],
  [{}, "help", ["<@B>", "<@B|bot> help"]],
  [{}, "pause", ["<@B> pause", "<@B> Pause: the spec is wrong"]],
  [{ asked: "review" }, "approve", ["Approved, looks good!", "lgtm :+1::skin-tone-3:", "<@B> yes", "Go ahead, thanks"]],
  [{ asked: "review" }, "aside", ["yes", "approved?", "not approved", "looks good except for 2", "I don't approve"]],
  [{ asked: "review" }, "aside", ["is this approved", "is it good to go"]],
  [{ asked: "review" }, "steer", ["<@B> Approved, but drop the docs", "<@B> no", "<@B> approve 1 and 2"]],
  [{ asked: "question" }, "answer", ["Tabs.", "<@B> yes", "progress", "2", ":+1:", "用逗号"]],
  [{ asked: "question" }, "status", ["status", "progress?"]],
  [{ asked: "question" }, "none", ["<@U2> what do you think?"]],
  [{ owesReason: true, isAndonRaised: true }, "reason", ["The spec is wrong"]],
  [{ owesReason: true, isOperator: false }, "reason", ["<@B> The spec is wrong"]],
  [{ owesReason: true }, "steer", ["<@B> The spec is wrong"]],
  [{ owesReason: true, isAndonRaised: true }, "resume", ["<@B> resume", "<@B> continue, it is mended"]],
])("with %j, replies that mean %s", (situation, kind, texts) => {
  expect(texts.filter((text) => meaningOf(text, { ...QUIET, ...situation }).kind !== kind)).toEqual([]);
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
