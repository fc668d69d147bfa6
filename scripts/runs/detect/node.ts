// npm, pnpm, Yarn and Bun, with their workspaces.
import { resolveCommand } from "package-manager-detector/commands";
import { LOCKS } from "package-manager-detector/constants";
import { normalizeAgentVersion, resolveAgent } from "package-manager-detector/detect";
import { shellWord } from "../../util/text.ts";
import { LINT_NAMES, when, type Evidence, type Guess } from "./ecosystem.ts";
import { reach, wholeText } from "./hazards.ts";
import { at, entriesOf, stringsOf } from "./manifest-values.ts";
import type { Project } from "./project.ts";
import { membersOf, packageOf } from "./scripts.ts";

type Agent = Parameters<typeof resolveCommand>[0];
type Name = Parameters<typeof resolveAgent>[0];

const TEST_NAME = /^(tests?|unit|spec|jest|vitest|mocha)([-:].*)?$/;
const USUAL_TESTS = ["test:ci", "test:run", "test:once", "test:unit", "tests", "unit"];
/** These need more than a clone, or judge something else than the code's behaviour. */
const SPECIAL =
  /e2e|browser|integration|visual|smoke|bench|perf|deno|bun|edge|docker|watch|debug|update|size|commit|dist/;
/** They watch unless they believe that they are in CI. */
const WATCHES_OUTSIDE_CI = /\b(react-scripts|craco|react-app-rewired|tsdx|dts) test\b/;

export function node(evidence: Evidence): Guess {
  const { project, scripts, ci, isSafe } = evidence;
  const { agent, lockfile } = managerOf(project);
  const tool = agent.replace(/[@-].*/, "");
  const members = membersOf(project);
  const runs = (name: string) =>
    name === "test" && tool !== "bun" ? `${tool} test` : `${tool} run ${shellWord(name)}`;
  const reached = (line: string) => reach(project, scripts.line(line));
  // `npm init` writes a test script that only fails.
  const namesIn = (folder = "") =>
    scripts
      .names("node", folder)
      .filter((name) => !/no test specified|^\s*$/.test(scripts.get("node", name, folder)?.text ?? ""));
  const names = namesIn();
  const calledBy = (lines: readonly string[]) => {
    const ids = new Set(lines.flatMap(reached).map(({ id }) => id));
    return names.filter((name) => ids.has(scripts.get("node", name)?.id ?? ""));
  };
  const inCi = calledBy(ci).filter((name) => !SPECIAL.test(name));
  const safe = (some: string[]) =>
    some
      .filter((name) => names.includes(name))
      .map(runs)
      .filter(isSafe);
  /** For a script that only the members have. */
  const inMembers = (name: string) => {
    const having = names.includes(name) ? [] : members.filter((folder) => namesIn(folder).includes(name));
    const packages = having.flatMap((folder) => stringsOf(at(packageOf(project, folder), "name")));
    return when(having.length > 0, ...inEachMember(agent, name, packages)).filter(isSafe);
  };

  const isTest = (name: string) => TEST_NAME.test(name) && !LINT_NAMES.test(name) && !SPECIAL.test(name);
  const choices = [
    () => safe(["test"]),
    () => safe(inCi.filter(isTest)).slice(0, 1),
    // The harmless parts of a `test` that does harm.
    () => safe(calledBy([runs("test")]).filter(isTest)).slice(0, 1),
    () => safe(USUAL_TESTS).slice(0, 1),
    () => inMembers("test"),
    () => when(tool === "bun" && project.find(/[._](test|spec)\.[jt]sx?$/).length > 0, "bun test"),
  ];
  const tests = choices.reduce<string[]>((found, choose) => (found.length > 0 ? found : choose()), []);
  const isLint = (name: string) =>
    LINT_NAMES.test(name) || (inCi.includes(name) && /^(lint|check|format|prettier)\b/.test(name));
  const ownLints = safe(names.filter(isLint));
  const lints = ownLints.length > 0 ? ownLints : ["typecheck", "lint"].flatMap(inMembers);
  // A workspace's packages mostly import what the others have built.
  const wantsBuild = inCi.includes("build") || members.length > 0 || tests.length === 0;
  const builds = when(wantsBuild, ...safe(["build"]), ...inMembers("build"));

  const all = [...builds, ...lints, ...tests];
  const isRunBy = (line: string, other: string) => {
    const [theirs, own] = [reached(other).map(({ id }) => id), reached(line).slice(1)];
    return own.length > 0 && own.every(({ id }) => theirs.includes(id));
  };
  const isNeeded = (line: string) => !all.some((other) => isRunBy(line, other) && !isRunBy(other, line));
  const once = (line: string) =>
    WATCHES_OUTSIDE_CI.test(wholeText(project, scripts.line(line))) ? `CI=true ${line}` : line;
  const manifest = packageOf(project);
  const hasDependencies = entriesOf(manifest).some(
    ([key, value]) => key.endsWith("ependencies") && entriesOf(value).length > 0,
  );
  return {
    setup: when(lockfile || hasDependencies || members.length > 0, installOf(agent, lockfile)),
    // A type check may need the build, which the tests would make too late.
    builds: lints.some(isNeeded) ? builds : builds.filter(isNeeded),
    lints: lints.filter(isNeeded),
    tests: tests.filter(isNeeded).map(once),
  };
}

/** The library's own `detect` reads the disk, where an ignored lockfile would mislead it. */
function managerOf(project: Project): { agent: Agent; lockfile: boolean } {
  const manifest = packageOf(project);
  const wanted = at(manifest, "devEngines", "packageManager");
  const [name = "", version] =
    stringsOf(at(manifest, "packageManager"))[0]?.replace(/^\^/, "").split("@") ??
    [at(wanted, "name"), at(wanted, "version")].flatMap(stringsOf);
  const marks = Object.entries(LOCKS).filter(([file]) => project.has(file));
  const found = resolveAgent(name as Name, normalizeAgentVersion(version)) ?? resolveAgent(marks[0]?.[1] ?? "npm");
  const isBerry = found?.agent === "yarn" && !version && project.has(".yarnrc.yml");
  return {
    agent: isBerry ? "yarn@berry" : (found?.agent ?? "npm"),
    lockfile: marks.some(([file, owner]) => owner === found?.name && !file.includes("workspace")),
  };
}

function installOf(agent: Agent, lockfile: boolean): string {
  const { command = "npm", args = [] } = resolveCommand(agent, lockfile ? "frozen" : "install", []) ?? {};
  const words = [command, ...args.map((word) => (word === "i" ? "install" : word))];
  return [...words, ...when(agent === "npm" && !lockfile, "--no-package-lock")].join(" ");
}

function inEachMember(agent: Agent, name: string, packages: string[]): string[] {
  if (agent.startsWith("pnpm")) return [`pnpm --recursive run ${name}`];
  if (agent === "yarn@berry") return [`yarn workspaces foreach --all --topological-dev run ${name}`];
  if (agent === "bun") return [`bun run --filter '*' ${name}`];
  // Yarn 1 fails at the first package that lacks the script.
  if (agent === "yarn") return [packages.map((one) => `yarn workspace ${shellWord(one)} run ${name}`).join(" && ")];
  return [`npm run ${name} --workspaces --if-present`];
}
