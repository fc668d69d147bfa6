import { chmodSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "@jest/globals";
import MarkdownIt from "markdown-it";
import { startProxy } from "../rig/proxy.js";
import { Scratch, writeFiles } from "../rig/scratch.js";
import { kickoff } from "../rig/scripted-agent.js";
import { GitHub, TOKEN } from "./github.js";

const TEMPLATE = `## Description

<!-- What does it do? -->

## How has this been tested?

## Checklist

- [ ] I have read the guide
`;
const SUMMARY = `The **export** works, @team. Fixes #12. <img src=x>

| File | Rows |
|---|---|
| a.txt | 128 |`;

const script = {
  _root(turn) {
    if (turn.readPlan().tasks.length === 0) turn.writePlan(["a", "b"], { summary: "Add the export; closes #12" });
    return `## Status\nsuccess\n\n## Summary\n${SUMMARY}\n`;
  },
};

test("a pull request fills the repository's template, with gh's token, through a proxy and past a rate limit", async () => {
  const box = new Scratch({ files: { ".github/PULL_REQUEST_TEMPLATE.md": TEMPLATE } });
  const github = await GitHub.start(box);
  const proxy = await startProxy();
  const { host } = new URL(github.url);
  writeFiles(box.bin, { gh: `#!/bin/sh\n[ "$*" = "auth token --hostname=${host}" ] && echo ${TOKEN}\n` });
  chmodSync(join(box.bin, "gh"), 0o755);
  const limits = [
    { status: 403, data: { message: "You have exceeded a secondary rate limit" }, headers: { "retry-after": "2" } },
  ];
  github.before = (call) => (call === "POST /pulls" ? limits.shift() : undefined);
  github.hasDrafts = false;
  const env = { GITHUB_API_URL: github.url, ...proxy.env };
  const { code, stdout } = await kickoff(box, script, ["--pr", "--check", "test -f a.txt"], { env });

  expect([code, stdout]).toEqual([0, expect.stringContaining(github.pull.html_url)]);
  expect(proxy.tunnels).toContain(host);
  const creations = github.calls.filter(({ call }) => call === "POST /pulls");
  expect(creations.map(({ status }) => status)).toEqual([403, 422, 201]);
  expect(creations[1].at - creations[0].at).toBeGreaterThanOrEqual(2000);
  expect(github.pull.title).toBe("Add the export; closes #\u200b12");
  const page = new MarkdownIt({ html: true }).render(github.pull.body);
  const [open, folded] = page.split("<details>");
  expect(open.match(/(?<=<h2>).*(?=<\/h2>)/g)).toEqual([
    "Description",
    "Why",
    "How has this been tested?",
    "Checklist",
  ]);
  expect(open).toMatch(/Grade: proven[^]*Description[^]*<strong>export<\/strong>[^]*<td>128<\/td>[^]*Do the job/);
  expect(open).toMatch(/tested\?[^]*<code>test -f a.txt<\/code> passed[^]*\[ \] I have read/);
  expect(folded).toContain("Claimed and checked");
  expect(page).not.toMatch(new RegExp(`@team|#12|<img|git merge|${box.root}`));
});

test("a shipped pull request speaks of what its branch holds", async () => {
  const box = new Scratch();
  const github = await GitHub.start(box);
  await kickoff(box, script, ["--check", "test -f a.txt"]);
  const { code } = await box.cli(["ship", "--pr", "--without", "b"], { env: github.env });

  expect(code).toBe(0);
  const [open] = github.pull.body.split("<details>");
  expect(open).toMatch(/Grade: proven[^]*Left out of this branch: `b`[^]*## What\n\n- `a`: Did it\.\n\n## Why/);
  expect(open).not.toMatch(/has not succeeded|export/);
  expect(github.pull.body).not.toMatch(/job: running|orchestrate (wait|ship)/);
});
