// uv, Poetry and pip. Whatever a check calls, `setup` installs.
import { parse } from "smol-toml";
import { shellWord } from "../../util/text.ts";
import { when, type Evidence, type Guess } from "./ecosystem.ts";
import { at, entriesOf, parsed, stringsOf } from "./manifest-values.ts";
import type { Project } from "./project.ts";
import { commandsIn } from "./shell-words.ts";

/** A list of requirements that is installed only if it is asked for. */
interface Source {
  kind: "group" | "extra" | "file";
  name: string;
  text: string;
}

const mentions = (text: string, tool: string) => new RegExp(`(?<![\\w-])${tool}(?![\\w-])`).test(text);

export function python(evidence: Evidence): Guess {
  const { project } = evidence;
  const manifest = parsed(parse, project.text("pyproject.toml"));
  const isPoetry = project.has("poetry.lock") || (!project.has("uv.lock") && !!at(manifest, "tool", "poetry"));
  const isUv = !isPoetry && (project.has("uv.lock") || !!at(manifest, "tool", "uv", "workspace"));
  const sources = sourcesOf(project, manifest).filter(({ kind }) => kind !== "file" || !(isPoetry || isUv));
  const always = [
    JSON.stringify([at(manifest, "project", "dependencies"), at(manifest, "tool", "poetry", "dependencies")]),
    isPoetry || isUv ? "" : project.text("requirements.txt"),
  ].join("\n");
  const isDeclared = (tool: string) =>
    [always, ...sources.map(({ text }) => text)].some((text) => mentions(text, tool));

  const lints = lintsOf(evidence, manifest).filter((line) => isDeclared(line.replace(/ .*/, "")));
  const tests = testsOf(project, isDeclared("pytest"));
  const tools = [...new Set([...tests, ...lints].map((line) => line.replace(/ .*/, "")))].filter(
    (tool) => tool !== "python",
  );
  const named = (pattern: RegExp) => sources.filter(({ name }) => pattern.test(name));
  const forTests = named(/(^|[^a-z])test(s|ing)?([-_.]requirements)?(\.txt)?$/);
  const forWork = named(/(^|[^a-z])dev(elop(ment)?)?([-_.]requirements)?(\.txt)?$/);
  const chosen = forTests.length > 0 ? forTests : forWork;
  const isChosen = (tool: string) => [always, ...chosen.map(({ text }) => text)].some((text) => mentions(text, tool));
  for (const tool of tools)
    if (!isChosen(tool)) chosen.push(...sources.filter(({ text }) => mentions(text, tool)).slice(0, 1));
  // What only tox would install, and a runner that is named nowhere.
  const fromTox = chosen.length > 0 || isPoetry || isUv ? [] : toxRequirements(project);
  const more = [...fromTox, ...tools.filter((tool) => !isChosen(tool) && !mentions(fromTox.join(" "), tool))];

  const of = (kind: Source["kind"]) => chosen.filter((source) => source.kind === kind).map(({ name }) => name);
  const wish = { project, manifest, groups: of("group"), extras: of("extra"), files: of("file"), more };
  const { setup, prefix } = (isPoetry ? poetry : isUv ? uv : pip)(wish);
  return { setup, lints: lints.map((line) => prefix + line), tests: tests.map((line) => prefix + line) };
}

interface Wish {
  project: Project;
  manifest: unknown;
  groups: string[];
  extras: string[];
  files: string[];
  more: string[];
}

const flagged = (flag: string, values: string[]) => values.map((value) => `${flag} ${shellWord(value)}`.trim());

function uv({ project, manifest, groups, extras, more }: Wish) {
  const sync = [
    "uv sync",
    ...when(project.has("uv.lock"), "--frozen"),
    ...when(at(manifest, "tool", "uv", "workspace"), "--all-packages"),
    ...flagged(
      "--group",
      groups.filter((name) => name !== "dev" || at(manifest, "tool", "uv", "default-groups")),
    ),
    ...flagged("--extra", extras),
  ];
  return {
    setup: [sync.join(" "), ...when(more.length, `uv pip install ${more.join(" ")}`)],
    prefix: "uv run --no-sync ",
  };
}

function poetry({ manifest, groups, extras, more }: Wish) {
  const optional = groups.filter((name) => at(manifest, "tool", "poetry", "group", name, "optional"));
  const install = ["poetry install --no-interaction", ...flagged("--with", optional), ...flagged("--extras", extras)];
  return {
    setup: [install.join(" "), ...when(more.length, `poetry run pip install ${more.join(" ")}`)],
    prefix: "poetry run ",
  };
}

function pip({ project, manifest, groups, extras, files, more }: Wish) {
  const isPackage =
    project.has("setup.py") ||
    at(manifest, "build-system") ||
    (at(manifest, "project") && !project.has("requirements.txt"));
  const wanted = [
    ...flagged("-e", when(isPackage, extras.length > 0 ? `.[${extras.join(",")}]` : ".")),
    ...flagged("-r", [...when(project.has("requirements.txt"), "requirements.txt"), ...files]),
    ...flagged("--group", groups),
    ...flagged("", more),
  ];
  // pip has known groups only since 25.1.
  const installs = [...when(groups.length, "--upgrade pip"), wanted.join(" ")].map(
    (what) => `.venv/bin/pip install ${what}`,
  );
  return { setup: when(wanted.length, "python3 -m venv .venv", ...installs), prefix: ". .venv/bin/activate && " };
}

function sourcesOf(project: Project, manifest: unknown): Source[] {
  const table = (kind: Source["kind"], entries: [string, unknown][]) =>
    entries.map(([name, list]) => ({ kind, name, text: JSON.stringify(list ?? "") }));
  const inSetup =
    /extras_require\W+([^]*?)(\n\[|\}|$)/.exec(project.text("setup.cfg") + project.text("setup.py"))?.[1] ?? "";
  const extras = [...inSetup.matchAll(/([\w-]+)["']?(?:: *(\[[^]*?\])| =(.*(?:\n[ \t].*)*))/g)];
  const files = project.find(
    /^((tests?|requirements)\/)?[\w.-]*requirements[\w.-]*\.txt$|^requirements\/[\w.-]+\.txt$/,
  );
  return [
    ...table("group", entriesOf(at(manifest, "dependency-groups"))),
    ...table("group", entriesOf(at(manifest, "tool", "poetry", "group"))),
    ...table(
      "group",
      entriesOf(at(manifest, "tool", "poetry")).flatMap(([key, list]) =>
        key === "dev-dependencies" ? [["dev", list]] : [],
      ),
    ),
    ...table(
      "group",
      entriesOf(at(manifest, "tool", "uv")).flatMap(([key, list]) =>
        key === "dev-dependencies" ? [["dev", list]] : [],
      ),
    ),
    ...table("extra", entriesOf(at(manifest, "project", "optional-dependencies"))),
    ...extras.map(([, name = "", list, lines]): Source => ({ kind: "extra", name, text: list ?? lines ?? "" })),
    ...files
      .filter((name) => name !== "requirements.txt")
      .map((name): Source => ({ kind: "file", name, text: project.text(name) })),
  ];
}

/** Those that hold for every environment. */
function toxRequirements(project: Project): string[] {
  const section = /^\[testenv\]\n((?!\[).*\n?)*/m.exec(project.text("tox.ini"))?.[0] ?? "";
  const lines = /^deps *=(.*(?:\n[ \t].*)*)/m.exec(section)?.[1]?.split("\n") ?? [];
  return lines.map((line) => line.replace(/#.*|\s/g, "")).filter((line) => /^\w[^:{]*$/.test(line));
}

function testsOf(project: Project, hasPytest: boolean): string[] {
  if (project.has("manage.py") && !hasPytest) return ["python manage.py test"];
  const hasUsualFiles = project.find(/(^|\/)(test_[^/]*|[^/]*_test|conftest)\.py$/).length > 0;
  if (
    hasUsualFiles ||
    /python_files/.test(["pyproject.toml", "pytest.ini", "setup.cfg", "tox.ini"].map(project.text).join())
  )
    return ["pytest"];
  // pytest runs unittest's tests too, but finds these only if it is told.
  const files = project.find(/^(tests?\/)?tests?\.py$/);
  return when(files.length, `pytest ${files.join(" ")}`);
}

function lintsOf({ project, ci }: Evidence, manifest: unknown): string[] {
  const hasRuff = at(manifest, "tool", "ruff") || project.has("ruff.toml", ".ruff.toml");
  const config = ["mypy.ini", ".mypy.ini", "setup.cfg"].map(project.text).join("\n");
  const hasFileList =
    ["files", "packages", "modules"].some((key) => at(manifest, "tool", "mypy", key)) ||
    /^\[mypy\]\n((?!\[).*\n)*?(files|packages|modules) *=/m.test(config);
  // Else the project names the files where it calls mypy.
  const called = [
    ...ci,
    ...commandsIn(project.text("tox.ini").replace(/^commands *=/gm, "") + project.text("Makefile")).map((words) =>
      words.join(" "),
    ),
  ]
    .map((line) => /^(?:@|(?:uv|poetry) run (?:--\S+ )*|python3? -m )?(mypy(?: [\w./=-]+)+)$/.exec(line)?.[1])
    .find((line) => line && !/ [=\d]/.test(line));
  return [...when(hasRuff, "ruff check --no-fix"), ...(hasFileList ? ["mypy"] : stringsOf(called))];
}
