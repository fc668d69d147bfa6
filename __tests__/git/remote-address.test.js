// What cloud agents, runners and GitHub are told of a remote that only this machine's git and ssh can read.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "@jest/globals";
import { submoduleAddress, withoutCredentials } from "../../scripts/git/address.ts";
import { openRepository } from "../../scripts/git/repository.ts";
import { Scratch } from "../rig/scratch.js";

/** Answers `ssh -G -- <host>` as OpenSSH does for a config with these hosts. */
const SSH = `#!/bin/sh
case "$1 $3" in
  "-G github-work" | "-G work.github") echo "hostname ssh.github.com";;
  "-G azure") echo "hostname ssh.dev.azure.com";;
  "-G forge" | "-G forge.example-work") echo "hostname forge.example";;
  "-G forge.example") echo "hostname 10.0.0.7";;
  *) echo "hostname $3";;
esac`;

test("a remote's address is resolved through git and ssh, unless the config names it", async () => {
  const box = new Scratch();
  writeFileSync(join(box.bin, "ssh"), SSH, { mode: 0o755 });
  box.sh(`git remote add origin x
    git config url.https://github.com/.insteadOf gh:
    git config url.git@github-work:team/.insteadOf w:
    git config url.https://mirror.example/.insteadOf https://gitlab.com/`);
  const addressOf = async (url, env) => {
    box.git("config", "remote.origin.url", url);
    return (await openRepository(box.repo, { ...box.env, ...env })).remote.address;
  };
  const [github, azure] = ["https://github.com/team/app", "https://dev.azure.com/team/shop/_git/app"];
  for (const [url, address] of [
    ["git@github-work:team/app.git", github],
    ["ssh://git@work.github:22/team/app", github],
    ["gh:team/app", github],
    ["w:app", github],
    ["git@ssh.dev.azure.com:v3/team/shop/app", azure],
    ["team@vs-ssh.visualstudio.com:v3/team/shop/app", azure],
    ["azure:v3/team/shop/app", azure],
    ["forge:team/app", "https://forge.example/team/app"],
    ["git@forge.example-work:team/app", "https://forge.example/team/app"],
    ["git@forge.example:team/app", "https://forge.example/team/app"],
    ["https://gitlab.com/team/app.git", "https://gitlab.com/team/app"],
    ["../app.git", join(box.root, "app.git")],
  ])
    expect([url, await addressOf(url)]).toEqual([url, address]);

  expect(await addressOf("git@other:team/app", { GIT_SSH_COMMAND: "echo hostname github.com #" })).toBe(github);
  writeFileSync(join(box.bin, "my ssh"), "#!/bin/sh\necho hostname github.com", { mode: 0o755 });
  expect(await addressOf("git@other:team/app", { GIT_SSH: "my ssh" })).toBe(github);
  box.git("config", "core.sshCommand", "'my ssh'");
  expect(await addressOf("git@other:team/app")).toBe(github);
  box.git("config", "orchestrate.repoUrl", "https://name:secret@github.com/team/app.git");
  expect(await addressOf("git@forge.example:old/name")).toBe(github);
});

test.each([
  ["../lib.git", "https://forge.example/team/app.git", "https://forge.example/team/lib.git"],
  ["../lib.git", "git@forge.example:team/app.git", "git@forge.example:team/lib.git"],
  ["./lib", "/srv/app", "/srv/app/lib"],
  ["git@other.example:lib", "/srv/app", "git@other.example:lib"],
])("the submodule %s of %s is at %s", (url, superproject, address) => {
  expect(submoduleAddress(url, superproject)).toBe(address);
});

test("credentials go from each web address in a text, and an SSH user stays", () => {
  const text = "https://name:p@ss@a.example/x@1, HTTP://token@b.example and ssh://git@c.example";
  expect(withoutCredentials(text)).toBe("https://a.example/x@1, HTTP://b.example and ssh://git@c.example");
});
