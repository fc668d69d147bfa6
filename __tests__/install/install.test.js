// Each way of installing orchestrate, outside the checkout, must give a copy that runs the demo.
import { execFileSync } from "node:child_process";
import { cpSync, existsSync, lstatSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { pathToFileURL } from "node:url";
import { expect, test } from "@jest/globals";
import { parse } from "yaml";
import { shellWord } from "../../scripts/util/text.ts";
import { PACKAGE, Scratch } from "../rig/scratch.js";
import { allowNpm } from "./npm-access.js";

const TIMEOUT_MS = 600_000;

/** Its `source` is a repository of the checkout's files as they are now, committed or not. */
function scratchWithSource() {
  const box = new Scratch({ tools: ["npm"] });
  allowNpm(box);

  const source = join(box.root, "source");
  const files = execFileSync("git", ["ls-files", "-z", "--cached", "--others", "--exclude-standard"], {
    cwd: PACKAGE,
    encoding: "utf8",
  }).split("\0");
  for (const file of files.filter((one) => one && existsSync(join(PACKAGE, one))))
    cpSync(join(PACKAGE, file), join(source, file));
  box.sh("git init --quiet && git add --all && git commit --quiet -m Source", source);
  return { box, source };
}

function expectDemoToRun(box, program) {
  const demo = join(box.root, "demo");
  expect(box.sh(`${program} demo ${shellWord(demo)}`)).toContain("orchestrate summary (demo): succeeded");
  // The demo's own tests, on the branch that it made.
  expect(box.sh("git diff --name-only HEAD orch/demo/_result", demo)).toMatch(/^test\//m);
  box.sh("git checkout --quiet orch/demo/_result && node --test", demo);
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
  ["a tarball from npm pack", (box, source) => join(source, box.sh("npm pack --silent", source))],
  ["a git URL", (_box, source) => `git+${pathToFileURL(source).href}`],
])(
  "installed from %s, it runs the demo",
  (_name, locate) => {
    const { box, source } = scratchWithSource();
    const prefix = join(box.root, "global prefix");

    box.sh(`npm install -g --allow-git=all --prefix ${shellWord(prefix)} ${shellWord(locate(box, source))}`);
    box.sh(`rm -rf ${shellWord(source)}`);

    expectDemoToRun(box, shellWord(join(prefix, "bin/orchestrate")));
    expectWholeSkill(join(prefix, "lib/node_modules/orchestrate"));
  },
  TIMEOUT_MS,
);

test(
  "added by `skills add`, it installs its dependencies and runs the demo through its link",
  async () => {
    const { box, source } = scratchWithSource();
    const installer = join(box.root, "installer");
    cpSync(join(source, "__tests__/install"), installer, { recursive: true });
    box.sh("npm ci --ignore-scripts", installer);
    const environment = `PATH=${shellWord(join(installer, "node_modules/.bin"))}:$PATH DISABLE_TELEMETRY=1 DO_NOT_TRACK=1`;

    box.sh(`${environment} skills add ${shellWord(source)} -y -a cursor claude-code codex`);

    const link = join(box.repo, ".claude/skills/orchestrate");
    expect(lstatSync(link).isSymbolicLink()).toBe(true);
    expect(existsSync(join(link, "node_modules"))).toBe(false);
    expectWholeSkill(link);

    // An agent may well issue two commands at once, and reads stdout as JSON.
    const launcher = join(link, "bin/orchestrate.js");
    const firstUses = await Promise.all([1, 2].map(() => box.cli(["runs", "--json"], { launcher })));
    expect(firstUses).toMatchObject(Array(2).fill({ code: 0, stdout: "[]\n" }));
    expect(firstUses.filter(({ stderr }) => stderr.includes("installing dependencies"))).toHaveLength(1);
    expectDemoToRun(box, `node ${shellWord(launcher)}`);
    expect(box.git("status", "--porcelain", "--untracked-files=all")).not.toContain("node_modules");
  },
  TIMEOUT_MS,
);
