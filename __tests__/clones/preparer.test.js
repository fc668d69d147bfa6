import { describe, expect, test } from "@jest/globals";
import { expandCopy } from "../../scripts/clones/copy-list.ts";
import { SetupKeys } from "../../scripts/clones/setup-inputs.ts";
import { openRepository } from "../../scripts/git/repository.ts";
import { Scratch, writeFiles } from "../rig/scratch.js";
import { openPool } from "./rig.js";

const passes = { passed: true, output: "" };

describe("copy", () => {
  test("patterns name untracked files as .gitignore would", async () => {
    const box = new Scratch({ files: { "config/app.json": "" } });
    const names =
      ".env a/.env a/other only/.env config/local.json node_modules/x/.env keys/1.pem keys/2.pem [id].json real";
    box.write(Object.fromEntries(names.split(" ").map((name) => [name, ""])));
    box.sh("ln -s real alias");
    const repository = await openRepository(box.repo, box.env);
    const expand = async (...patterns) => (await expandCopy(repository, patterns)).sort();
    expect(await expand("# secrets", "", ".env")).toEqual([".env", "a/.env", "only/.env"]);
    expect(await expand("/.env", "./config/", "missing")).toEqual([".env", "config/local.json", "missing"]);
    expect(await expand("**/*.pem", "!keys/2.pem", "[id].json")).toEqual(["[id].json", "keys/1.pem"]);
    expect(await expand("node_modules/", "alias")).toEqual(["alias", "node_modules", "real"]);
    for (const stray of ["../x", "a/../../x", box.home, "~/.ssh", ".git/config", "/.git", "."])
      await expect(expand(stray)).rejects.toThrow("is not a file of the project");
  });

  test("links stay links, and they and launchers lead to the clone's own files", async () => {
    const box = new Scratch({ files: { "lib/v": "committed" } });
    writeFiles(box.root, { "outside/v": "outside" });
    box.write({ "lib/v": "uncommitted", "deps/.bin/run": `cat ${box.repo}/lib/v` });
    box.sh(
      "cd deps; chmod +x .bin/run; mkfifo pipe; ln -s ../lib near; ln -s $OLDPWD/lib far; ln -s ../../outside out; ln -s no gone",
    );
    const { check } = await openPool(box, { copy: ["deps"] });
    const line =
      "cd deps; for link in near far out gone; do test -L $link || exit; done; cat near/v far/v out/v; .bin/run";
    for (const _ of ["new", "reused"]) expect((await check(line)).output).toBe("committedcommittedoutsidecommitted");
    await check("rm -r deps; ln -s $HOME/../outside deps");
    expect([(await check(line)).passed, box.sh("ls ../outside")]).toEqual([true, "v"]);
  });
});

test("a named link brings its target, and one to a file elsewhere becomes that file", async () => {
  const box = new Scratch();
  box.sh(`echo DATA=$PWD/data > .env.real; ln -s .env.real .env; echo far > ../far; ln -s ../far local.cfg`);
  const { check } = await openPool(box, { copy: [".env", "local.cfg"] });
  const { output } = await check("test -L .env -a ! -L local.cfg && cat .env local.cfg");
  // A check's output gives paths from the top of its clone.
  expect(output).toBe("DATA=data\nfar\n");
});

describe("setup", () => {
  test("runs again when an input or its output has changed, and what it did to tracked files and git stays", async () => {
    const box = new Scratch({ files: { "deps/list": "1", lock: "old", other: "" } });
    const setup =
      "cp deps/list made; echo new >> lock; git config my.key 1; mkdir -p .git/hooks; touch .git/hooks/mine";
    const { check } = await openPool(box, { setup, setupInputs: ["{deps,none}/"] });
    const ran = async (line = "") => {
      const found = await check(`git config my.key && test -f .git/hooks/mine && cat made lock; ${line}`);
      return [found.didSetup, found.output.replaceAll("\n", " ").trim()];
    };
    expect(await ran()).toEqual([true, "1 1oldnew"]);
    box.commit({ other: "changed" });
    expect(await ran("echo tampered > made")).toEqual([false, "1 1oldnew"]);
    expect(await ran()).toEqual([true, "1 1oldnew"]);
    box.commit({ "deps/list": "2" });
    expect(await ran()).toEqual([true, "1 2oldnew"]);
    box.commit({ lock: "newer" });
    expect(await ran()).toEqual([true, "1 2newernew"]);
  });

  test("sees what it built from landed work, and never what it built from other work", async () => {
    const box = new Scratch({ files: { src: "base\n" } });
    const { check } = await openPool(box, { setup: "mkdir -p dist; cat src >> dist/all" });
    await check("true");
    const acceptedCommit = box.git("rev-parse", "HEAD");
    box.commit({ src: "rejected\n" });
    expect((await check("cat dist/all", { acceptedCommit })).output).toBe("base\nrejected\n");
    box.commit({ src: "mended\n" });
    expect((await check("cat dist/all", { acceptedCommit })).output).toBe("mended\n");
  });

  test("a free clone that is ready is preferred, and a fresh one is new, also after a restart", async () => {
    const box = new Scratch({ files: { list: "1" } });
    const settings = { setup: "echo >> count", setupInputs: ["list"] };
    const { use, check } = await openPool(box, settings);
    const [first, second] = [box.git("rev-parse", "HEAD"), box.commit({ list: "2" })];
    const used = await use({ commit: first }, async ({ clone }) => [clone.folder, (await check("true")).folder]);
    expect(await check("true", { commit: second })).toMatchObject({ didSetup: false, folder: used[1] });
    expect(await check("true", { commit: first })).toMatchObject({ didSetup: false, folder: used[0] });
    const fresh = await (await openPool(box, settings)).check("cat count", { fresh: true });
    expect([fresh.output, used.includes(fresh.folder)]).toEqual(["\n", false]);
  });

  test("with restoresTracked, its changes to tracked files are undone, however it hides them", async () => {
    const box = new Scratch({ files: { red: "red", hidden: "hidden" } });
    const setup =
      "git rm -q red; git commit -qm Gone; git update-index --skip-worktree hidden; echo > hidden; touch made";
    const { check } = await openPool(box, { setup, setupInputs: [] });
    for (const didSetup of [true, false])
      expect(await check("cat red hidden made", { restoresTracked: true })).toMatchObject({
        output: "redhidden",
        didSetup,
      });
  });

  test("the next check finds no file of an odd name, and an empty temporary folder", async () => {
    const { check } = await openPool(new Scratch(), { setup: "mkdir -p deps" });
    const first = await check("touch $'caf\\xe9' deps/$'caf\\xe9' $TMPDIR/report; printf $TMPDIR");
    expect(first.output).toBe(first.temporary);
    expect((await check("ls . deps $TMPDIR | grep -ac 'caf\\|report'")).output).toBe("0\n");
  });

  test("an install's inputs are its manifests, unless it runs or copies the project's own code", async () => {
    const box = new Scratch({
      files: { "package.json": { dependencies: {} }, "pyproject.toml": "", "requirements.txt": "six" },
    });
    const keys = new SetupKeys((await openRepository(box.repo, box.env)).git, () => undefined);
    const keysAfter = async (files) => {
      const commit = box.commit(files);
      const lines = ["npm ci", "npm ci --ignore-scripts", "uv sync", "pip install -r requirements.txt"];
      return Promise.all(lines.map((line) => keys.keyOf(line, commit)));
    };
    const first = await keysAfter({});
    expect(first).not.toContain(null);
    expect(await keysAfter({ "src/main.js": "", "src/main.py": "" })).toEqual(first);
    const changed = await keysAfter({ "web/package.json": {}, "src/new/__init__.py": "" });
    expect(changed.map((key, at) => key === first[at])).toEqual([false, false, false, true]);
    const own = {
      "web/package.json": { scripts: { prepare: "tsc" } },
      "pyproject.toml": "maturin",
      "requirements.txt": ".",
    };
    expect(await keysAfter(own)).toEqual([null, expect.any(String), null, null]);
  });
});

describe("what a check inherits", () => {
  test("paths into the checkout lead into the clone: spelt out, through a link, and behind a linked program", async () => {
    const box = new Scratch({
      files: { "bin/tool": "#!/bin/sh\necho committed\n", "lib/index.js": "console.log('committed')" },
    });
    box.sh("chmod +x bin/tool; git commit -qam Mode; echo 'echo uncommitted' >> bin/tool; echo '(' > lib/index.js");
    box.sh(
      "ln -s repo alias; ln -s $PWD/repo/bin/tool bin/linked; mkdir -p global/@our; ln -s $PWD/repo/lib global/@our",
      box.root,
    );
    const env = {
      PATH: `${box.root}/alias/bin:${box.bin}`,
      NODE_PATH: `${box.root}/global`,
      CLASSPATH: `${box.repo}/classes:/other`,
      GOFLAGS: `-mod=mod -modfile=${box.repo}/go.mod`,
      BUNDLE_GEMFILE: `${box.repo}/Gemfile`,
      npm_config_local_prefix: box.repo,
      DIRENV_DIR: `-${box.repo}`,
      CARGO_TARGET_DIR: `${box.home}/target`,
    };
    const { check } = await openPool(box, {}, env);
    expect((await check(`tool; linked; node -e 'require("@our/lib")'`)).output).toBe("committed\n".repeat(3));
    const { output, leadsOut } = await check("env");
    expect([output.includes(box.repo), leadsOut]).toEqual([false, undefined]);
    expect(await check("[[ $CARGO_TARGET_DIR = $PWD/* ]] && git status --short")).toMatchObject(passes);
  });

  test("versions that are chosen above the checkout hold, and git finds no repository above a clone", async () => {
    const box = new Scratch({ repoName: "work/repo" });
    writeFiles(box.root, { "work/.nvmrc": "20" });
    box.sh("git init -q", box.home);
    const { check } = await openPool(box);
    expect(await check("cat ../.nvmrc; rm -rf .git; git status 2>/dev/null")).toMatchObject({
      output: "20",
      passed: false,
    });
  });

  test("a line that names the checkout leads out, and the user is told at the start", async () => {
    const box = new Scratch();
    const [line, reason] = [`cat ${box.repo}/README.md`, /names a path in your checkout/];
    const { check, notices } = await openPool(box, { checks: [line] });
    expect((await check(line)).leadsOut).toMatch(reason);
    expect(notices).toEqual([expect.stringMatching(reason)]);
  });
});
