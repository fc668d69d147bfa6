// Puts together a repository's `setup` and checks from its ecosystems, its task runner and what it declares for worktrees.
import { dirname } from "node:path/posix";
import { shellWord } from "../../util/text.ts";
import { LINT_NAMES, type Ecosystem, type Evidence, type Guess } from "./ecosystem.ts";
import { ECOSYSTEMS } from "./ecosystems.ts";
import { hazardIn, reach, wholeText } from "./hazards.ts";
import type { Project } from "./project.ts";
import { Scripts } from "./scripts.ts";
import { programsIn } from "./shell-words.ts";
import { ciCommands } from "./workflows.ts";
import type { DeclaredStep } from "./worktrees.ts";

export interface Commands {
  /** Empty if a clone needs none. */
  setup: string;
  checks: string[];
  /** Lines that were not chosen, each with the reason. */
  passedOver: string[];
}

type Found = Required<Guess> & { ecosystem: Ecosystem };

const NO_PROJECT =
  /(^|\/)([._].*|examples?|samples?|demos?|docs?|website|tests?|testdata|e2e|.*fixtures?|templates?|bench.*|fuzz|tools|scripts|vendor|third.party|node_modules|bindings)(\/|$)/;
const MAX_FOLDERS = 20;

export function guessCommands(project: Project, declared: readonly DeclaredStep[] = []): Commands {
  const passedOver = new Set<string>();
  const ci = ciCommands(project);
  const evidenceIn = (part: Project): Evidence => {
    const scripts = new Scripts(part);
    const isSafe = (line: string) => {
      const hazard = hazardIn(wholeText(part, scripts.line(line)));
      if (hazard) passedOver.add(`\`${line}\`, which ${hazard}`);
      return !hazard;
    };
    return { project: part, scripts, ci, isSafe };
  };
  const top = evidenceIn(project);
  const found = ECOSYSTEMS.flatMap((ecosystem) => projectsOf(ecosystem, top, evidenceIn));

  const targets = taskTargets(top);
  const chosen = (kind: "lints" | "tests") => {
    const own = targets.filter((target) => target.kind === kind);
    const calls = ({ tools }: Ecosystem) => own.some(({ programs }) => programs.some((program) => tools.test(program)));
    // A test target that calls none of the known tools runs the tests in a way of its own.
    const isOpaque = kind === "tests" && own.length > 0 && !ECOSYSTEMS.some(calls);
    return [
      ...found.flatMap((one) => (isOpaque || calls(one.ecosystem) ? [] : one[kind])),
      ...own.map(({ line }) => line),
    ];
  };

  const steps = declared.filter(({ text }) => top.isSafe(text));
  const installs = (step: string) =>
    new RegExp(`\\b${/^\w+/.exec(step)?.[0]}( (ci|i|install|sync|mod|fetch)\\b|$)`, "m").test(
      steps.map(({ text }) => text).join("\n"),
    );
  const setup = [
    ...found.flatMap((one) => one.setup).filter((step) => !installs(step)),
    ...steps.map(({ line }) => line),
  ];
  const checks = [...found.flatMap(({ builds }) => builds), ...chosen("lints"), ...chosen("tests")];
  return { setup: setup.join(" && "), checks: [...new Set(checks)], passedOver: [...passedOver] };
}

/** The project at the top and, if that has no tests, those in the folders below that have some. */
function projectsOf(ecosystem: Ecosystem, top: Evidence, evidenceIn: (part: Project) => Evidence): Found[] {
  const { manifests, nests } = ecosystem;
  const guessIn = (evidence: Evidence, placed: (lines: string[]) => string[]): Found => {
    const { setup = [], builds = [], lints = [], tests = [] } = ecosystem.guess(evidence);
    const each = (lines: string[]) => lines.flatMap((line) => placed([line]));
    return { ecosystem, setup: placed(setup), builds: each(builds), lints: each(lints), tests: each(tests) };
  };
  const own = top.project.has(...manifests) ? [guessIn(top, (lines) => lines)] : [];
  if (own[0]?.tests.length && !nests) return own;

  const marked = top.project.paths.filter((path) => manifests.some((name) => path.endsWith(`/${name}`))).map(dirname);
  const folders = [...new Set(marked)].filter(
    (folder) => !NO_PROJECT.test(folder) && (nests || folder.split("/").length <= 2),
  );
  const below = folders
    .filter((folder) => nests || !folders.includes(dirname(folder)))
    .slice(0, MAX_FOLDERS)
    .map((folder) =>
      guessIn(evidenceIn(top.project.within(folder)), (lines) =>
        lines.length > 0 ? [`(cd ${shellWord(`./${folder}`).replace(/^\.\/(?!-)/, "")} && ${lines.join(" && ")})`] : [],
      ),
    );
  return [...own, ...below.filter(({ tests }) => tests.length > 0)];
}

/** These need more than a clone, or a virtualenv that the target does not make. */
const NOT_IN_A_CLONE = /^(sudo|docker.*|podman|curl|wget|tox|nox|python[\d.]*|pip3?|pytest|coverage|ruff|mypy|flake8)$/;

/** The targets of make or just that can stand for the ecosystems' commands. They hold the flags that the project needs. */
function taskTargets({ project, scripts, isSafe }: Evidence) {
  const hasPython = project.has("pyproject.toml", "setup.py", "requirements.txt");
  const isKnown = (program: string) =>
    ECOSYSTEMS.some(({ tools }) => tools.test(program) && program !== "golangci-lint");
  for (const runner of ["make", "just"] as const) {
    const names = scripts.names(runner);
    const test = ["test", "tests", "check"].find((name) => names.includes(name));
    const targets = names
      .filter((name) => name === test || LINT_NAMES.test(name))
      .flatMap((name) => {
        const line = `${runner} ${name}`;
        const reached = reach(project, scripts.line(line));
        // What a package's script calls, its own manager provides.
        const text = reached.flatMap(({ id, text }) => (/^(node|composer) /.test(id) ? [] : [text])).join("\n");
        const programs = programsIn(text);
        const isUsable = (program: string) =>
          NOT_IN_A_CLONE.test(program)
            ? program.startsWith("python") && !hasPython
            : program.includes("/") || isKnown(program) || project.isInstalled(program);
        const fits = programs.every(isUsable) && !/\bgo (install|get)\b/.test(text) && isSafe(line);
        const kind = name === test ? ("tests" as const) : ("lints" as const);
        return fits
          ? [{ kind, line, programs, id: scripts.get(runner, name)?.id, calls: reached.slice(2).map(({ id }) => id) }]
          : [];
      });
    const tests = targets.find(({ kind }) => kind === "tests");
    // A target that runs the tests and more, as `check` often does, would run them twice.
    if (tests)
      return targets.filter(({ id = "", calls }) => !tests.calls.includes(id) && !calls.includes(tests.id ?? ""));
  }
  return [];
}
