// Each way of installing orchestrate, outside the checkout, must give a copy that runs the demo.
import { execFileSync } from "node:child_process";
import { cpSync, existsSync, lstatSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { pathToFileURL } from "node:url";
import { expect, test } from "@jest/globals";
import { parse } from "yaml";
import { shellWord } from "../../scripts/model/text.ts";
import { PACKAGE, Sandbox } from "../rig/sandbox.js";
import { allowNpm } from "./npm-access.js";

const TIMEOUT_MS = 600_000;

/** Its `source` is a repository of the checkout's files as they are now, committed or not. */
function sandboxWithSource() {
  const sandbox = new Sandbox({ tools: ["npm"] });
  allowNpm(sandbox);

  const source = join(sandbox.root, "source");
  const files = execFileSync("git", ["ls-files", "-z", "--cached", "--others", "--exclude-standard"], {
    cwd: PACKAGE,
    encoding: "utf8",
  }).split("\0");
  for (const file of files.filter((one) => one && existsSync(join(PACKAGE, one))))
    cpSync(join(PACKAGE, file), join(source, file));
  sandbox.sh("git init --quiet && git add --all && git commit --quiet -m Source", source);
  return { sandbox, source };
}

function expectDemoToRun(sandbox, program) {
  const demo = join(sandbox.root, "demo");
  expect(sandbox.sh(`${program} demo ${shellWord(demo)}`)).toContain("orchestrate summary (demo): succeeded");
  // The demo's own tests, on the branch that it made.
  expect(sandbox.sh("git diff --name-only HEAD orch/demo/_result", demo)).toMatch(/^test\//m);
  sandbox.sh("git checkout --quiet orch/demo/_result && node test/run.mjs", demo);
}

function expectWholeSkill(folder) {
  const skill = readFileSync(join(folder, "SKILL.md"), "utf8");
  expect(parse(skill.split("---\n")[1])).toMatchObject({ name: "orchestrate", "disable-model-invocation": true });
  const { policy } = parse(readFileSync(join(folder, "agents/openai.yaml"), "utf8"));
  expect(policy).toEqual({ allow_implicit_invocation: false });

  const pages = new Set([join(folder, "SKILL.md")]);
  for (const page of pages) {
    for (const [, link] of readFileSync(page, "utf8").matchAll(/\]\(([\w./-]+\.md)/g))
      pages.add(join(dirname(page), link));
  }
  expect([...pages]).toContain(join(folder, "references/planner.md"));
}

test.each([
  ["a tarball from npm pack", (sandbox, source) => join(source, sandbox.sh("npm pack --silent", source))],
  ["a git URL", (_sandbox, source) => `git+${pathToFileURL(source).href}`],
])(
  "installed from %s, it runs the demo",
  (_name, locate) => {
    const { sandbox, source } = sandboxWithSource();
    const prefix = join(sandbox.root, "global prefix");

    sandbox.sh(`npm install -g --allow-git=all --prefix ${shellWord(prefix)} ${shellWord(locate(sandbox, source))}`);
    sandbox.sh(`rm -rf ${shellWord(source)}`);

    expectDemoToRun(sandbox, shellWord(join(prefix, "bin/orchestrate")));
    expectWholeSkill(join(prefix, "lib/node_modules/orchestrate"));
  },
  TIMEOUT_MS,
);

test(
  "added by `skills add`, it installs its dependencies and runs the demo through its link",
  async () => {
    const { sandbox, source } = sandboxWithSource();
    const installer = join(sandbox.root, "installer");
    cpSync(join(source, "__tests__/install"), installer, { recursive: true });
    sandbox.sh("npm ci --ignore-scripts", installer);
    const environment = `PATH=${shellWord(join(installer, "node_modules/.bin"))}:$PATH DISABLE_TELEMETRY=1 DO_NOT_TRACK=1`;

    sandbox.sh(`${environment} skills add ${shellWord(source)} -y -a cursor claude-code codex`);

    const link = join(sandbox.repo, ".claude/skills/orchestrate");
    expect(lstatSync(link).isSymbolicLink()).toBe(true);
    expect(existsSync(join(link, "node_modules"))).toBe(false);
    expectWholeSkill(link);

    // An agent may well issue two commands at once, and reads stdout as JSON.
    const launcher = join(link, "bin/orchestrate.js");
    const firstUses = await Promise.all([1, 2].map(() => sandbox.cli(["runs", "--json"], { launcher })));
    expect(firstUses).toMatchObject(Array(2).fill({ code: 0, stdout: "[]\n" }));
    expect(firstUses.filter(({ stderr }) => stderr.includes("installing dependencies"))).toHaveLength(1);
    expectDemoToRun(sandbox, `node ${shellWord(launcher)}`);
    expect(sandbox.git("status", "--porcelain", "--untracked-files=all")).not.toContain("node_modules");
  },
  TIMEOUT_MS,
);
