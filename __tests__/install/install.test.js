// Each way of installing orchestrate, outside the checkout, must give a copy that runs the demo.
import { execFileSync } from "node:child_process";
import { cpSync, existsSync, lstatSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { pathToFileURL } from "node:url";
import { expect, test } from "@jest/globals";
import { parse } from "yaml";
import { shellWord } from "../../scripts/util/text.ts";
import { PACKAGE, Scratch, writeFiles } from "../rig/scratch.js";
import { scriptedAgent } from "../rig/scripted-agent.js";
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
    cpSync(join(PACKAGE, file), join(source, file), { verbatimSymlinks: true });
  box.sh("git init --quiet && git add --all --force && git commit --quiet -m Source", source);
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

  const pages = new Set([join(folder, /`(node_modules\/\S+\.md)`/.exec(skill)[1])]);
  for (const page of pages) {
    for (const [, link] of readFileSync(page, "utf8").matchAll(/\]\(([\w./-]+\.md)/g))
      pages.add(join(dirname(page), link));
  }
  expect([...pages]).toContain(join(folder, "node_modules/orchestrate/references/planner.md"));
}

/** The tools that a project runs over all of its files. Gives what each finds. */
function projectToolsIn(box) {
  const tool = (name) => `node ${shellWord(join(PACKAGE, "node_modules", name))}`;
  return {
    jest: box.sh(`${tool("jest/bin/jest.js")} --listTests`),
    prettier: box.sh(`${tool("prettier/bin/prettier.cjs")} --list-different . || true`),
    oxlint: box.sh(`${tool("oxlint/bin/oxlint")} --format unix -D all | grep -v '^$' | cut -d: -f1 | sort -u`),
  };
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
  },
  TIMEOUT_MS,
);

test(
  "as a project's dependency, it is a library for plain Node and for TypeScript",
  () => {
    const { box, source } = scratchWithSource();
    const project = join(box.root, "project");
    const tarball = join(source, box.sh("npm pack --silent", source));
    const typed = `import { listRuns, openRun, startRun } from "orchestrate";
const run = await startRun({ goal: "Add it", checks: ["true"] });
const grade: string | undefined = (await (await openRun(run.rootSlug)).result).proof?.grade;
const live: boolean | undefined = (await listRuns())[0]?.live;
// @ts-expect-error
await startRun({ gaol: grade, live });
`;
    const compilerOptions = { module: "nodenext", strict: true, noEmit: true, types: [] };
    writeFiles(project, {
      "package.json": { type: "module" },
      "typed.ts": typed,
      "tsconfig.json": { compilerOptions },
    });
    box.sh(`npm install ${shellWord(tarball)} && rm -rf ${shellWord(source)}`, project);
    const installed = join(project, "node_modules/orchestrate");

    box.sh(`node ${shellWord(join(PACKAGE, "node_modules/typescript/bin/tsc"))}`, project);

    cpSync(join(installed, "examples/library/run.mjs"), join(project, "run.mjs"));
    cpSync(join(installed, "examples/demo/repository"), box.repo, { recursive: true });
    box.sh("git add --all && git commit --quiet -m Textstats");
    box.write({ "orchestrate.json": { agentCommand: `node ${shellWord(join(installed, "examples/demo/agent.js"))}` } });
    expect(box.sh(`node ${shellWord(join(project, "run.mjs"))} "Count words" </dev/null`)).toMatch(
      /has landed\n[^]*The run has succeeded. Grade: proven/,
    );
  },
  TIMEOUT_MS,
);

test.each([
  ["a folder", (source) => source],
  ["a git URL", (source) => pathToFileURL(join(source, ".git")).href],
])(
  "added from %s by `skills add`, it runs a goal, and the project's tools do not see it",
  async (_name, locate) => {
    const { box, source } = scratchWithSource();
    const installer = join(box.root, "installer");
    cpSync(join(source, "__tests__/install"), installer, { recursive: true });
    box.sh("npm ci --ignore-scripts", installer);
    const environment = `PATH=${shellWord(join(installer, "node_modules/.bin"))}:$PATH DISABLE_TELEMETRY=1 DO_NOT_TRACK=1`;
    const style = '{ "proseWrap": "always", "semi": false }\n';
    box.write({ "package.json": "{}\n", ".prettierrc": style, "own.test.js": "var unused;\n" });
    box.sh("git add --all && git commit --quiet -m Tools");
    const before = projectToolsIn(box);
    expect(Object.values(before)).toEqual(Array(3).fill(expect.stringContaining("own.test.js")));

    box.sh(`${environment} skills add ${shellWord(locate(source))} -y -a cursor claude-code codex`);
    box.sh(`rm -rf ${shellWord(source)}`);

    const link = join(box.repo, ".claude/skills/orchestrate");
    const program = join(link, "node_modules/orchestrate");
    expect(lstatSync(link).isSymbolicLink()).toBe(true);
    expect(["node_modules", "__tests__", "docs"].filter((name) => existsSync(join(program, name)))).toEqual([]);
    expectWholeSkill(link);

    // An agent may well issue two commands at once, and reads stdout as JSON.
    const launcher = join(program, "bin/orchestrate.js");
    const firstUses = await Promise.all([1, 2].map(() => box.cli(["runs", "--json"], { launcher })));
    expect(firstUses).toMatchObject(Array(2).fill({ code: 0, stdout: "[]\n" }));
    expect(firstUses.filter(({ stderr }) => stderr.includes("installing dependencies"))).toHaveLength(1);
    expectDemoToRun(box, `node ${shellWord(launcher)}`);
    expect(projectToolsIn(box)).toEqual(before);
    // The installer makes these two by itself.
    expect(box.git("ls-files", "--others", "--exclude-standard")).toBe(".claude/skills/orchestrate\nskills-lock.json");

    box.write({ "mine.txt": "mine" });
    const agent = await scriptedAgent(box);
    const asked = ["kickoff", "Do it", "--name", "job", "--solo", "--include-changes", "--wait", ...agent.flags];
    expect(await box.cli(asked, { launcher })).toMatchObject({ code: 0 });
    expect(box.git("diff", "--name-only", "HEAD", "orch/job/_result")).toBe("mine.txt\nsolo.txt");
  },
  TIMEOUT_MS,
);
