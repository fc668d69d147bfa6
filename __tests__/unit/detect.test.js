import { describe, expect, test } from "@jest/globals";
import fc from "fast-check";
import { guessCommands } from "../../scripts/runs/detect/guess.ts";
import { hazardIn } from "../../scripts/runs/detect/hazards.ts";
import { Project } from "../../scripts/runs/detect/project.ts";
import { programsIn } from "../../scripts/runs/detect/shell-words.ts";
import { declaredForWorktrees } from "../../scripts/runs/detect/worktrees.ts";

const textOf = (content = "") => (typeof content === "string" ? content : JSON.stringify(content));

function guess(files, installed = ["make", "just"]) {
  const project = new Project({
    paths: Object.keys(files),
    texts: new Map(Object.entries(files).map(([path, content]) => [path, textOf(content)])),
    executables: new Set(["mvnw"]),
    isInstalled: (program) => installed.includes(program),
  });
  return guessCommands(project, declaredForWorktrees((path) => textOf(files[path])).steps);
}

const each = (rows) =>
  test.each(rows)("%s", (_name, files, setup, checks) => expect(guess(files)).toMatchObject({ setup, checks }));
const pkg = (scripts, rest) => ({ "package.json": { scripts, ...rest } });
const workflow = (on, ...lines) =>
  `on: ${on}\njobs:\n  a:\n    steps:\n${lines.map((line) => `      - run: ${line}\n`).join("")}`;
const ci = (...lines) => ({ ".github/workflows/ci.yml": workflow("[push]", ...lines) });

describe("Node", () => {
  const tested = pkg({ test: "jest" });
  const members = {
    "packages/a/package.json": { name: "a", scripts: { test: "jest" } },
    "packages/b/package.json": { name: "b" },
  };
  const workspace = { ...pkg({}, { workspaces: ["packages/*"] }), ...members };
  each([
    ["no dependencies need no setup", pkg({ test: "node --test" }), "", ["npm test"]],
    [
      "no lockfile",
      pkg({ test: 'echo "Error: no test specified"' }, { dependencies: { a: "1" } }),
      "npm install --no-package-lock",
      [],
    ],
    [
      "npm, with a script named check",
      { ...pkg({ check: "tsc", test: "jest" }), "package-lock.json": "" },
      "npm ci",
      ["npm run check", "npm test"],
    ],
    ["pnpm", { ...tested, "pnpm-lock.yaml": "" }, "pnpm install --frozen-lockfile", ["pnpm test"]],
    ["Yarn 1", { ...tested, "yarn.lock": "" }, "yarn install --frozen-lockfile", ["yarn test"]],
    ["Yarn Berry", { ...tested, "yarn.lock": "", ".yarnrc.yml": "" }, "yarn install --immutable", ["yarn test"]],
    [
      "Bun's own runner",
      { ...pkg({}), "bun.lock": "", "a.test.ts": "" },
      "bun install --frozen-lockfile",
      ["bun test"],
    ],
    [
      "packageManager outranks a stray lockfile",
      { ...pkg({}, { packageManager: "yarn@4.1.0" }), "pnpm-lock.yaml": "", "yarn.lock": "" },
      "yarn install --immutable",
      [],
    ],
    ["npm workspaces", workspace, "npm install --no-package-lock", ["npm run test --workspaces --if-present"]],
    [
      "Yarn 1 workspaces",
      { ...workspace, "yarn.lock": "" },
      "yarn install --frozen-lockfile",
      ["yarn workspace a run test"],
    ],
    [
      "Berry workspaces",
      { ...workspace, "yarn.lock": "", ".yarnrc.yml": "" },
      "yarn install --immutable",
      ["yarn workspaces foreach --all --topological-dev run test"],
    ],
    [
      "Bun workspaces",
      { ...workspace, "bun.lock": "" },
      "bun install --frozen-lockfile",
      ["bun run --filter '*' test"],
    ],
    [
      "pnpm workspaces are built first",
      { ...pkg({ build: "tsc -b" }), ...members, "pnpm-workspace.yaml": "packages: ['packages/*']" },
      "pnpm install",
      ["pnpm run build", "pnpm --recursive run test"],
    ],
    [
      "what test runs is not run twice",
      pkg({ lint: "eslint .", build: "tsc", pretest: "npm run build", test: "run-s lint unit", unit: "jest" }),
      "",
      ["npm test"],
    ],
    [
      "CI adds a build and a lint, but no browser",
      {
        ...pkg({ build: "tsc", "lint:css": "stylelint", "test:e2e": "cypress run", "test:node": "jest" }),
        ...ci("npm run test:e2e", "npm run build", "npm run lint:css && npm run test:node"),
      },
      "",
      ["npm run build", "npm run lint:css", "npm run test:node"],
    ],
    [
      "a release is no evidence",
      { ...pkg({ build: "tsc", test: "jest" }), ".github/workflows/x.yml": workflow("release", "npm run build") },
      "",
      ["npm test"],
    ],
    [
      "a build that the tests make comes before a type check too",
      { ...pkg({ build: "x", types: "tsc", pretest: "npm run build", test: "jest" }), ...ci("npm test") },
      "",
      ["npm run build", "npm run types", "npm test"],
    ],
    ["react-scripts is told not to watch", pkg({ test: "react-scripts test" }), "", ["CI=true npm test"]],
    [
      "a test that watches yields to one that ends",
      pkg({ test: "jest --watch", "test:ci": "jest" }),
      "",
      ["npm run test:ci"],
    ],
    [
      "a test that formats yields to its harmless part",
      pkg({ test: "npm run format && npm run test-api", format: "prettier . --write", "test-api": "node test.js" }),
      "",
      ["npm run test-api"],
    ],
  ]);

  test.each([
    ["a hook", pkg({ test: "jest", posttest: "npm publish" })],
    [
      "a script two calls away, in a circle",
      pkg({ test: "yarn a", a: "pnpm run b", b: "npm t && npm run a && eslint --fix ." }),
    ],
    ["a glob", pkg({ test: "npm-run-all 'do:*'", "do:it": "tsc -w" })],
    ["a pattern", pkg({ test: "pnpm run /^do:/", "do:it": "oxlint --fix" })],
    ["concurrently", pkg({ test: 'concurrently "npm:up"', up: "nodemon ." })],
    ["an argument", pkg({ test: "npm run go -- --watchAll", go: "jest" })],
    [
      "a member's script",
      { ...pkg({ test: "turbo run test" }), "apps/web/package.json": { scripts: { test: "vitest watch" } } },
    ],
    ["a shell file", { ...pkg({ test: "./scripts/test.sh" }), "scripts/test.sh": "jest\ngit push origin main" }],
    ["make", { ...pkg({ test: "make all" }), Makefile: "all: ship\nship:\n\t@wrangler deploy" }],
    ["wireit", pkg({ test: "wireit" }, { wireit: { test: { command: "jest -u" } } })],
  ])("harm through %s is seen, and said", (_name, files) => {
    expect(guess(files)).toMatchObject({ checks: [], passedOver: [expect.stringMatching(/^`npm test`, which /)] });
  });
});

describe("Python", () => {
  const py = (toml, rest) => ({ "pyproject.toml": `[build-system]\n${toml}`, "tests/test_a.py": "", ...rest });
  const pip = (...installs) =>
    ["python3 -m venv .venv", ...installs.map((what) => `.venv/bin/pip install ${what}`)].join(" && ");
  const inVenv = (...lines) => lines.map((line) => `. .venv/bin/activate && ${line}`);
  const tools = '[tool.ruff]\n[tool.mypy]\nfiles = ["src"]\n';
  each([
    [
      "the extras that hold the tools",
      py(`${tools}[project.optional-dependencies]\ndocs = ["sphinx"]\ntest = ["pytest"]\nlint = ["ruff", "mypy"]`),
      pip("-e '.[test,lint]'"),
      inVenv("ruff check --no-fix", "mypy", "pytest"),
    ],
    ["a tool that nothing installs is no check, but for the runner", py(tools), pip("-e . pytest"), inVenv("pytest")],
    [
      "mypy's files, as CI names them",
      py('[dependency-groups]\ndev = ["mypy", "pytest"]', ci("python -m mypy --strict src")),
      pip("--upgrade pip", "-e . --group dev"),
      inVenv("mypy --strict src", "pytest"),
    ],
    [
      "mypy with no list of files",
      py('[dependency-groups]\ndev = ["mypy", "pytest"]', { "uv.lock": "" }),
      "uv sync --frozen",
      ["uv run --no-sync pytest"],
    ],
    [
      "files of requirements",
      { "requirements.txt": "flask", "requirements/dev.txt": "pytest==8", "tests.py": "" },
      pip("-r requirements.txt -r requirements/dev.txt"),
      inVenv("pytest tests.py"),
    ],
    [
      "setup.py's extras",
      { "setup.py": 'setup(extras_require={"testing": ["pytest"]})', "a_test.py": "" },
      pip("-e '.[testing]'"),
      inVenv("pytest"),
    ],
    [
      "tox's requirements",
      py("", { "tox.ini": "[testenv]\ndeps =\n  pytest >= 7\n  py38: mock\n  freezegun\ncommands = pytest" }),
      pip("-e . 'pytest>=7' freezegun"),
      inVenv("pytest"),
    ],
    [
      "Django",
      { "requirements.txt": "django", "manage.py": "" },
      pip("-r requirements.txt"),
      inVenv("python manage.py test"),
    ],
    [
      "a uv workspace",
      py('[tool.uv.workspace]\n[dependency-groups]\ntest = ["pytest"]', { "uv.lock": "" }),
      "uv sync --frozen --all-packages --group test",
      ["uv run --no-sync pytest"],
    ],
    [
      "Poetry's optional group",
      py('[tool.poetry.group.test]\noptional = true\ndependencies = { pytest = "*" }'),
      "poetry install --no-interaction --with test",
      ["poetry run pytest"],
    ],
    [
      "a target that counts on an active virtualenv",
      py("", { Makefile: "test:\n\tpython -m pytest" }),
      pip("-e . pytest"),
      inVenv("pytest"),
    ],
  ]);
});

describe("other ecosystems", () => {
  const go = { "go.mod": "require a v1", "a.go": "" };
  each([
    [
      "Go's modules, but no examples",
      { ...go, "b/go.mod": "", "b/b.go": "", "examples/go.mod": "", "examples/c.go": "", ...ci("go vet ./...") },
      "go mod download",
      ["go vet ./...", "(cd b && go vet ./...)", "go test ./...", "(cd b && go test ./...)"],
    ],
    [
      "a Cargo workspace, with CI's flags",
      { "Cargo.toml": "[workspace]", "a/Cargo.toml": "", ...ci("cargo test --all-features --exclude gui") },
      "cargo fetch",
      ["cargo test --workspace --exclude gui --all-features"],
    ],
    [
      "Maven's wrapper, and CI's phase",
      { "pom.xml": "", mvnw: "", ...ci("./mvnw -B verify") },
      "",
      ["./mvnw --batch-mode verify"],
    ],
    ["Maven never signs", { "pom.xml": "maven-gpg-plugin", ...ci("mvn verify") }, "", ["mvn --batch-mode test"]],
    ["Gradle's wrapper, not executable", { "build.gradle.kts": "", gradlew: "" }, "", ["bash gradlew check"]],
    [
      "Bundler",
      { Gemfile: "", "spec/a_spec.rb": "" },
      "bundle config set --local path vendor/bundle && bundle install",
      ["bundle exec rspec"],
    ],
    [
      "Composer's scripts",
      { "composer.json": { scripts: { lint: "@fix", fix: "pint", analyse: "phpstan", test: ["phpunit"] } } },
      "composer install --no-interaction",
      ["composer run-script analyse", "composer run-script test"],
    ],
    [
      "Laravel",
      {
        "composer.json": {},
        artisan: "",
        ".env.example": "",
        ...pkg({ dev: "vite", build: "vite build" }),
        "package-lock.json": "",
      },
      expect.stringMatching(/^composer install.*key:generate.* && npm ci$/),
      ["npm run build", "php artisan test"],
    ],
    [
      "projects in folders",
      {
        "my api/go.mod": "require a v1",
        "my api/a.go": "",
        "web/package.json": { scripts: { test: "jest" } },
        "docs/package.json": { scripts: { test: "x" } },
      },
      "(cd './my api' && go mod download)",
      ["(cd web && npm test)", "(cd './my api' && go test ./...)"],
    ],
    [
      "make stands for the ecosystem that it calls",
      {
        ...go,
        ...pkg({ test: "jest" }),
        Makefile: "GO ?= go\n.PHONY: test\ntest: vet ## Test\n\t@$(GO) test \\\n\t\t./...\nvet:\n\tgo vet\ncheck: test",
      },
      "go mod download",
      ["npm test", "make test"],
    ],
    [
      "a target whose program is missing",
      { ...go, Makefile: "test:\n\tgo test\nlint:\n\tgolangci-lint run" },
      "go mod download",
      ["make test"],
    ],
    [
      "a target that formats first",
      { ...go, Makefile: "test: fmt\n\tgo test\nfmt:\n\tgofmt -w ." },
      "go mod download",
      ["go test ./..."],
    ],
    [
      "just",
      {
        "Cargo.toml": "",
        justfile:
          "set shell := ['sh']\ntest *args: build\n  cargo test {{args}}\nbuild:\n  cargo build\nlint file:\n  cargo clippy",
      },
      "cargo fetch",
      ["just test"],
    ],
  ]);
});

describe("what is declared for worktrees", () => {
  const steps = [
    "pnpm i",
    "cp $ROOT_WORKTREE_PATH/.env .env",
    'ln -s "$ROOT_WORKTREE_PATH/node_modules" .',
    "cd db; ./seed",
    "pnpm run dev",
  ];
  const files = {
    ...pkg({ dev: "next dev" }),
    "pnpm-lock.yaml": "",
    ".cursor/worktrees.json": { "setup-worktree": steps },
    ".worktreeinclude": "# Mine\nCLAUDE.local.md\n\n*.pem\n",
  };
  each([
    ["its steps, less those that serve or lead to the checkout", files, "pnpm i && (cd db; ./seed)", []],
    [
      "a script that installs nothing comes after the install",
      {
        ...files,
        ".cursor/worktrees.json": { "setup-worktree": ["x"], "setup-worktree-unix": "up.sh" },
        ".cursor/up.sh": "./seed",
      },
      "pnpm install --frozen-lockfile && bash .cursor/up.sh",
      [],
    ],
  ]);
  test("what it takes from the checkout is for `copy`", () => {
    expect(declaredForWorktrees((path) => textOf(files[path])).copy).toEqual({
      ".worktreeinclude": ["CLAUDE.local.md", "*.pem"],
      ".cursor/worktrees.json": [".env"],
    });
  });
});

test.each([
  "vitest",
  "jest --watchAll=false -w 2",
  "pnpm -w test",
  "prettier --check .",
  "cargo fmt --all -- --check",
  "black --check .",
  "npm publish --dry-run",
  "eslint --fix-dry-run .",
  "echo run eslint --fix now",
  "gofmt -l .",
  "vendor/bin/pint --test",
])("`%s` does no harm", (line) => expect(hazardIn(line)).toBeNull());

test("a line's programs are found behind variables, keywords, quotes and redirections", () => {
  const line = `A="b c" jest 2>&1 >out | 'tee' x; if test -f y; then (cd z && ./run "a && b") fi # lint\n$TOOL go`;
  expect(programsIn(line)).toEqual(["jest", "tee", "./run"]);
});

test("no manifest, however odd, is an error", () => {
  const key = fc.constantFrom(
    "scripts",
    "test",
    "workspaces",
    "packages",
    "packageManager",
    "jobs",
    "on",
    "run",
    "setup-worktree",
  );
  const leaf = fc.oneof(
    fc.jsonValue({ maxDepth: 1 }),
    fc.string({ unit: fc.constantFrom(...'npm *([\\"!@:\n\t'.split("")) }).map((text) => `npm ${text}`),
  );
  const content = fc.oneof(
    fc.string(),
    fc.dictionary(key, fc.oneof(leaf, fc.array(fc.string()), fc.dictionary(key, leaf))),
  );
  const name = fc.constantFrom(
    ..."package.json a/package.json composer.json pyproject.toml Makefile justfile pnpm-workspace.yaml .gitlab-ci.yml .cursor/worktrees.json".split(
      " ",
    ),
  );
  fc.assert(
    fc.property(fc.dictionary(name, content), (files) => Array.isArray(guess(files).checks)),
    { seed: 16, numRuns: 200 },
  );
});
