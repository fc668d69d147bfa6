// A check that reached the user's checkout would pass whatever the commit holds.
import { chmodSync } from "node:fs";
import { describe, expect, test } from "@jest/globals";
import { openPool } from "../clones/rig.js";
import { writeFiles } from "../rig/scratch.js";
import { agentThat, scratchIn, TIERS } from "./rig.js";

const BREAKS = "echo broken > app.txt";

describe.each(TIERS)("%s", (tier) => {
  const project = () => scratchIn(tier, { files: { "app.txt": "works\n", ".gitignore": "data\ntools\n" } });

  test("a script that goes to the checkout lets no broken work land, and the run says why", async () => {
    const box = project();
    box.commit({ "test.sh": `cd ${box.repo} && grep works app.txt\n` });
    box.writePlan([{ name: "a", maxAttempts: 1 }]);
    const args = ["run", "job", "--check", "bash test.sh", ...agentThat(box, BREAKS)];
    const { code, stderr } = await box.cli(args, { obeysPermissions: true });
    expect(code).toBe(1);
    expect(stderr).toContain("test.sh spells out the path of your checkout");
  });

  test("a checkout that is the home folder cannot be shut, so no check counts there", async () => {
    const box = project();
    box.commit({ "test.sh": "grep works ~/app.txt\n" });
    box.writePlan(["a"]);
    const env = { HOME: box.repo, GIT_CONFIG_GLOBAL: `${box.home}/.gitconfig`, XDG_STATE_HOME: `${box.home}/state` };
    const { stderr } = await box.cli(["run", "job", "--check", "bash test.sh", ...agentThat(box, BREAKS)], { env });
    expect(stderr).toContain("Checks will not count. Your home folder is a checkout of this repository");
    expect(box.state().proof).toMatchObject({ grade: "unchecked" });
  });

  test("a comment that mentions the checkout changes nothing", async () => {
    const box = project();
    box.commit({
      "test.sh": `# Mine is in ${box.repo}\ngit show HEAD:app.txt | grep works\n`,
      "README.md": `cd ${box.repo}\n`,
    });
    box.writePlan(["a"]);
    const args = ["run", "job", "--check", "bash test.sh", ...agentThat(box, "echo a > a.txt")];
    const { code } = await box.cli(args, { obeysPermissions: true });
    expect([code, box.state().proof]).toMatchObject([0, { grade: "guarded", notes: [] }]);
  });

  // Run by root, the second has no regard for a file's mode.
  test.each([true, false])(
    "a tool does not take the checkout for an empty project (plain user: %s)",
    async (obeysPermissions) => {
      const box = project();
      box.commit({
        "test.sh": `cd ${box.repo} && node --test\n`,
        "test/app.test.js":
          'require("node:assert").match(require("node:fs").readFileSync("app.txt", "utf8"), /works/);\n',
      });
      box.writePlan([{ name: "a", maxAttempts: 1 }]);
      const args = ["run", "job", "--check", "bash test.sh", ...agentThat(box, BREAKS)];
      expect(await box.cli(args, { obeysPermissions })).toMatchObject({ code: 1 });
    },
  );

  test("no link, other worktree or built file leads there, also for setup", async () => {
    const box = project();
    box.git("worktree", "add", "--quiet", "--detach", `${box.home}/other`);
    box.sh("ln -s ~/other/app.txt link; git add link; git commit -qm Link");
    box.write({ "app.txt": "mine", "data/built.txt": "mine" });
    box.sh("echo mine > ~/other/app.txt; mkdir ~/node_modules; ln -s $PWD ~/node_modules/app");
    const { check, notices } = await openPool(box, {
      setup: `ln -s ${box.repo}/data .; cp ${box.repo}/app.txt copied || true`,
    });
    expect(notices).toEqual([expect.stringContaining("`setup` names a path in your checkout")]);
    const paths = ["copied", "data/built.txt", "~/other/app.txt", "~/node_modules/app/app.txt", `${box.repo}/link`];
    expect((await check(`echo mine > own; grep -ls mine own ${paths.join(" ")}; true`)).output).toBe("own\n");

    box.sh("echo mine > ~/other/untracked.txt");
    const { output } = await check("cat ~/other/untracked.txt");
    expect(output).toMatch(/went to \S*other\. The sandbox shuts your checkout/);
  });

  test("history, the user's settings and certificates, a virtualenv and `allowRead` are still lent", async () => {
    const box = project();
    const venv = `${box.repo}/tools/venv`;
    writeFiles(`${box.repo}/tools`, {
      "ca.pem": "1",
      "config/tool.ini": "2",
      "venv/lib/python3/site-packages/package.py": "3",
      "venv/bin/binary": "#!/bin/sh\necho -n 4; exit\n\0",
      "python/lib/os.py": "5",
      "venv/pyvenv.cfg": `home = ${box.repo}/tools/python/bin\n`,
      "config/gh/hosts.yml": "made-up",
    });
    chmodSync(`${venv}/bin/binary`, 0o755);
    box.write({ "data/rows.csv": "6", "app.txt": "made-up" });
    const env = {
      NODE_EXTRA_CA_CERTS: `${box.repo}/tools/ca.pem`,
      XDG_CONFIG_HOME: `${box.repo}/tools/config`,
      PATH: `${venv}/bin:${box.bin}`,
      CLAUDE_PROJECT_DIR: box.repo,
    };
    const { check } = await openPool(box, { sandbox: { allowRead: ["data"] } }, env);
    const line = `git show HEAD:app.txt; cat $NODE_EXTRA_CA_CERTS $XDG_CONFIG_HOME/tool.ini
      cat $(cat .orchestrate/own/venv/lib/python3/site-packages/0-packages.pth)/package.py; binary
      cd $CLAUDE_PROJECT_DIR; cat tools/python/lib/os.py data/rows.csv
      ! grep -s made-up app.txt tools/config/gh/hosts.yml`;
    expect(await check(line)).toMatchObject({ output: "works\n123456", passed: true });
  });

  test("an env file that is made during the run is hidden from later turns", async () => {
    const box = scratchIn(tier, { files: { "web/index.js": "" } });
    box.write({ "orchestrate.json": { sandbox: { allowWrite: [`${box.root}/signals`] } } });
    box.sh("mkdir ../signals; mkfifo ../signals/begun ../signals/go");
    box.writePlan(["a", { name: "b", dependsOn: ["a"] }]);
    const files = [".env", "web/.env.local", "web/new/.env", "web/new/plain.txt"];
    const lines = `if [ $ORCHESTRATE_TASK = a ]; then echo > ${box.root}/signals/begun; cat ${box.root}/signals/go; touch a
      else (cd ${box.repo}; grep -ls made-up ${files.join(" ")}) > found.txt; fi`;
    const { done } = box.start(["run", "job", ...agentThat(box, lines)]);
    box.sh("cat ../signals/begun");
    box.write(Object.fromEntries(files.map((name) => [name, "A=made-up"])));
    box.sh("echo > ../signals/go");
    expect(await done).toMatchObject({ code: 0 });
    expect(box.resultFile("found.txt")).toBe("web/new/plain.txt");
  });
});
