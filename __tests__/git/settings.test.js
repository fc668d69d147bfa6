// Git's settings for a person neither hinder nor change an agent's git or the engine's.
import { execFileSync } from "node:child_process";
import { existsSync } from "node:fs";
import { expect, test } from "@jest/globals";
import { configText, plainForClones } from "../../scripts/git/plain-settings.ts";
import { Scratch, writeFiles } from "../rig/scratch.js";
import { runPlan } from "../rig/scripted-agent.js";

const personal = (program) => `
[core]
editor = ${program}
pager = ${program}
fsmonitor = ${program}
ignoreStat = true
commentChar = W
[sequence]
editor = ${program}
[gpg]
program = ${program}
[commit]
gpgSign = true
cleanup = strip
template = /missing
[tag]
gpgSign = true
[color]
ui = always
status = always
[column]
ui = always
[status]
showUntrackedFiles = no
branch = true
[diff]
external = ${program}
noprefix = true
orderFile = /missing
[format]
pretty = oneline
[log]
showSignature = true
[merge]
ff = only
verifySignatures = true
autoStash = true
[apply]
whitespace = error
[rerere]
enabled = true
[i18n]
logOutputEncoding = UTF-16
commitEncoding = latin1
[clone]
defaultRemoteName = mine
[submodule "lib"]
update = none
`;

const WORK = `
touch b c; echo 2 >> a.txt; git status --short; git diff | grep -v '^index'
git add -A; git commit -qm 'Work é'; git commit -q --amend; git tag -am Tag v1; git rebase -qi HEAD^
git checkout -qb side HEAD^; echo 'end ' > d; git add d; git diff --cached > ../patch; git reset -q --hard; git apply --index ../patch 2>/dev/null
git commit -qm Side; git checkout -q -; git merge -q side; git log -1 HEAD^ | grep -v '^commit\\|^Date'
(cd lib; git commit -q --allow-empty -m Inside; git commit -q --amend --allow-empty; git reset -q HEAD~; git remote)
echo 3 >> a.txt; git ls-files -v a.txt; test ! -e .git/rr-cache`;

async function workUnder(isPersonal) {
  const box = new Scratch({ files: { "a.txt": "1\n" } });
  box.sh("git clone -q . ../lib; git -c protocol.file.allow=always submodule add -q ../lib lib; git commit -qm Lib");
  const program = `${box.root}/interactive`;
  writeFiles(box.root, { interactive: `#!/bin/sh\ntouch ${box.root}/opened; exit 1\n`, personal: personal(program) });
  box.sh(`chmod +x ${program}`);
  if (isPersonal) box.git("config", "--global", "include.path", `${box.root}/personal`);
  const programs = ["GIT_EDITOR", "GIT_SEQUENCE_EDITOR", "EDITOR", "VISUAL", "GIT_EXTERNAL_DIFF"];
  const env = isPersonal && {
    ...Object.fromEntries(programs.map((name) => [name, program])),
    GIT_LITERAL_PATHSPECS: "1",
    GIT_CONFIG_COUNT: "1",
    GIT_CONFIG_KEY_0: "core.editor",
    GIT_CONFIG_VALUE_0: program,
  };
  box.writePlan([{ name: "a", maxAttempts: 1 }]);
  let seen;
  const a = ({ cwd, env }) => void (seen = execFileSync("bash", ["-ec", WORK], { cwd, env, stdio: "pipe" }).toString());
  const { code, stderr } = await runPlan(box, { a }, [], { env: env || {} });
  box.sh(`: > ../personal`);
  return {
    failure: code === 0 ? null : stderr,
    seen,
    saved: box.resultFile("a.txt"),
    encoded: /^encoding/m.test(box.git("log", "--pretty=raw", "--encoding=none", "orch/job/_result")),
    opened: existsSync(`${box.root}/opened`),
  };
}

test("an agent's git says and does the same under a person's settings as under none", async () => {
  const [plain, withSettings] = await Promise.all([workUnder(false), workUnder(true)]);
  expect(plain).toMatchObject({ failure: null, saved: "1\n2\n3", seen: expect.stringContaining("+++ b/a.txt") });
  expect(withSettings).toEqual(plain);
});

test("git accepts the plain value of every setting that it knows", () => {
  const box = new Scratch({ files: { "a.txt": "1\n" } });
  const keys = box.git("help", "--config").match(/^\S+\.\S+$/gm);
  const plain = plainForClones(keys.map((key) => [key.replace(/<\w+>/, "main"), "the user's"]));
  expect(plain.length).toBeGreaterThan(90);
  box.write({ ".git/config": box.read(".git/config") + configText(plain) });
  const output =
    box.sh(`echo 2 >> a.txt; git status; git diff; git stash; git stash show; git stash pop; git commit -am Two
    git log -p; git blame a.txt; git grep 2; git tag v1; git tag; git branch; git rebase -i HEAD^; git revert HEAD
    git merge v1; git show-branch; git clean -n`);
  expect(output).toContain("\na.txt:2\nv1\n* main\n");
});
