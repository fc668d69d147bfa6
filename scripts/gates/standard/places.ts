// Where projects keep what decides whether their checks pass. Paths alone are judged here.
import { isLockfile, isManifest } from "../../model/lockfiles.ts";

const anyOf = (...patterns: RegExp[]) => new RegExp(patterns.map(({ source }) => `(?:${source})`).join("|"));

const NEVER_TESTS = anyOf(
  /(^|\/)(node_modules|vendor|third_party|src\/main)\//,
  /^(docs?|website|\.github)\//,
  // They are compiled with the source, which names them. Their ids guard them.
  /(^|\/)src\/(.*\/)?(?<!(^|\/)tests?\/.*src\/.*)[^/]+\.rs$/,
  /(^|\/)(tests?|spec|__tests__)\/README(\.\w+)?$/,
);
const FIXTURES = /(^|\/)(__(snapshots|mocks|fixtures)__|test[-_]?(data|fixtures|resources)|testFixtures)\/|^fixtures\//;
const TEST_FOLDER = anyOf(
  FIXTURES,
  /(^|\/)(__tests?__|test[-_]?helpers?|internal\/testutils?|src\/(it|\w+Test))\//,
  /(^|(?<!(^|\/)(packages|crates|cmd|commands|lib|routes|pages))\/)[Tt]ests?\//,
  /(^|\/)lib\/tests\//,
  /^((packages|apps|crates)\/[^/]+\/)?(e2e|cypress|test-d|typetests|(unit|integration|e2e|type|smoke)[-_]tests?|tests?[-_](unit|integration|e2e|types))\//,
  /^features\/(.*\.feature$|step_definitions\/|support\/|steps\/)/,
);
const TEST_NAME = anyOf(
  /\.(test|spec|test-d|e2e-spec|cy|tst)\.[cm]?[jt]sx?$/,
  /(^|\/)(test_[^/]*|[^/]*_test|tests|conftest)\.py$/,
  /_test\.(go|rb|exs|dart|[jt]s)$|_spec\.rb$|\.(snap|golden|ambr|bats|phpt)$/,
);
/** Among a product's source, these are its own: `lib/spec.js`, `src/commands/test.ts`, `src/ab-test.js`. */
const TEST_OUTSIDE_SOURCE = anyOf(
  /(^|\/)(tests?|tests?[-_][^/]*|[^/]*-test)\.[cm]?[jt]sx?$/,
  /(^|\/)spec\/(.*\.(rb|[cm]?[jt]sx?|php)$|(fixtures|support|cassettes)\/)/,
  /[a-z0-9](Tests?|IT)\.(java|kt|scala|groovy|php)$/,
);
const SOURCE_FOLDER = /(^|\/)(src|source|lib|app|pkg|internal|cmd|commands|bin|dist|examples?)\//;

export const isAmongSource = (path: string): boolean => SOURCE_FOLDER.test(path);

export const isNamedAsTest = (path: string): boolean => TEST_NAME.test(path);

/** A test, a fixture, a snapshot or a tests' helper. */
export const isTestFile = (path: string): boolean =>
  !NEVER_TESTS.test(path) &&
  (TEST_FOLDER.test(path) || TEST_NAME.test(path) || (!isAmongSource(path) && TEST_OUTSIDE_SOURCE.test(path)));

/** Data for tests, though it may look like code or config. */
export const isFixture = (path: string): boolean =>
  FIXTURES.test(path) || (isTestFile(path) && /(^|\/)(fixtures?|snapshots|resources|data)\//.test(path));

const CI = anyOf(
  /^(\.github\/(workflows|actions)|\.(gitea|forgejo)\/workflows|\.circleci|\.buildkite|\.woodpecker|\.gitlab\/ci|\.ci)\/(?!.*\.md$)/,
  /^\.?(gitlab-ci|travis|drone|cirrus|woodpecker|appveyor|azure-pipelines|bitbucket-pipelines|cloudbuild)\.ya?ml$/,
  /^(Jenkinsfile|orchestrate\.json)$/,
);

export const isCiFile = (path: string): boolean => CI.test(path);

/** The programs that read one kind of config, by the names that a command line gives them. */
const programs = (names: string) => new Set(names.split(" "));

const JS_RUNNERS = "jest vitest mocha ava tap jasmine karma playwright cypress react-scripts";
const COMPILERS = `tsc tsgo vue-tsc tsx ts-node tsd tsup tsdown unbuild babel eslint oxlint xo bun deno ${JS_RUNNERS}`;
const PYTEST = "pytest py.test";
const PYTHONS = `python ${PYTEST} unittest coverage`;

/** By a file's name, or the end of its path. A tool's section in a manifest has the tool's own name. */
const CONFIG: [RegExp, string][] = [
  [
    /jest(\.[\w-]+)*\.config\.[\w.]+|jest[.-][\w.-]*\.json|jest[.-]setup\.\w+|setupTests\.\w+/,
    "jest react-scripts vitest",
  ],
  [/vitest(\.[\w-]+)*\.(config|workspace|projects|setup)\.[\w.]+/, "vitest"],
  [/vite\.config\.\w+/, "vitest"],
  [/\.mocharc(\.\w+)?|mocha\.opts/, "mocha"],
  [/ava\.config\.\w+/, "ava"],
  [/\.taprc/, "tap"],
  [/jasmine\.(json|mjs)/, "jasmine"],
  [/karma\.conf\.\w+/, "karma"],
  [/playwright\.config\.\w+/, "playwright"],
  [/cypress\.(config\.\w+|json)/, "cypress"],
  [/node\.config\.json/, "node"],
  [/\.(nyc|c8)rc(\.\w+)?|(nyc|c8)\.config\.\w+/, "nyc c8"],
  [/[jt]sconfig([.-][\w.-]+)?\.json/, COMPILERS],
  [/\.babelrc(\.\w+)?|babel\.config\.\w+|\.swcrc/, `babel ${JS_RUNNERS}`],
  [/\.eslintrc(\.\w+)?|\.eslintignore|eslint\.config\.\w+|eslint-suppressions\.json/, "eslint xo"],
  [/\.xo-config(\.\w+)?|xo\.config\.\w+/, "xo"],
  [/\.oxlintrc\.jsonc?|oxlint\.config\.\w+/, "oxlint"],
  [/\.oxfmtrc\.jsonc?/, "oxfmt"],
  [/biome\.jsonc?/, "biome"],
  [/\.prettierrc(\.\w+)?|\.prettierignore|prettier\.config\.\w+/, "prettier eslint oxfmt"],
  [/\.stylelintrc(\.\w+)?|\.stylelintignore|stylelint\.config\.\w+/, "stylelint"],
  [/\.flowconfig/, "flow"],
  [/\.npmrc|\.yarnrc(\.yml)?|\.pnpmfile\.cjs|bunfig\.toml/, "npm npx yarn pnpm bun"],
  [/turbo\.jsonc?|nx\.json|lerna\.json/, "turbo nx lerna"],
  [/[Gg]ulpfile\.\w+|Gruntfile\.\w+/, "gulp grunt"],
  [/\.?pytest\.(ini|toml)/, PYTEST],
  [/(site|user)customize\.py/, PYTHONS],
  [/\.coveragerc/, `coverage ${PYTEST}`],
  [/\.?mypy\.ini/, "mypy"],
  [/pyrightconfig\.json/, "pyright basedpyright"],
  [/\.?ruff\.toml/, "ruff"],
  [/\.flake8/, "flake8"],
  [/\.?pylintrc/, "pylint"],
  [/\.isort\.cfg/, "isort"],
  [/noxfile\.py/, "nox"],
  [/uv\.toml|poetry\.toml|pip\.conf|hatch\.toml/, "uv poetry pip hatch"],
  [/\.pre-commit-config\.ya?ml/, "pre-commit prek"],
  [/\.golangci\.\w+|staticcheck\.conf|revive\.toml/, "golangci-lint staticcheck revive"],
  [/\.cargo\/config(\.toml)?|rust-toolchain(\.toml)?/, "cargo"],
  [/\.config\/nextest\.toml/, "nextest"],
  [/\.?clippy\.toml/, "clippy"],
  [/\.?rustfmt\.toml/, "fmt rustfmt"],
  [/\.mvn\/(maven\.config|jvm\.config|extensions\.xml)|mvnw/, "mvn"],
  [/gradlew/, "gradle"],
  [/junit-platform\.properties|testng\.xml|(checkstyle|spotbugs|pmd|detekt)[\w-]*\.(xml|yml)/, "mvn gradle"],
  [/\.rspec|\.simplecov/, "rspec rake rails"],
  [/\.rubocop(_todo)?\.yml|\.standard\.yml/, "rubocop standardrb"],
  [/\.bundle\/config/, "bundle"],
  [/Rakefile|[^/]+\.rake/, "rake rails"],
  [/phpunit(\.dist)?\.xml(\.dist)?/, "phpunit pest"],
  [/phpstan[\w.-]*\.neon(\.dist)?|psalm[\w-]*\.xml(\.dist)?/, "phpstan psalm"],
  [/\.?phpcs\.xml(\.dist)?|\.php-cs-fixer(\.dist)?\.php/, "phpcs php-cs-fixer"],
  [/[Tt]askfile(\.dist)?\.ya?ml/, "task"],
  [/magefile\.go/, "mage"],
  [/\.shellcheckrc/, "shellcheck"],
];
const READERS = CONFIG.map(([name, names]) => [new RegExp(`(?:^|/)(?:${name.source})$`), programs(names)] as const);

/** The programs that read the file as their config, or null if it is none's. */
export const readersOf = (path: string): ReadonlySet<string> | null =>
  READERS.find(([name]) => name.test(path))?.[1] ?? null;

export const isConfigReader = (program: string): boolean => READERS.some(([, names]) => names.has(program));

/** Where a runner's config may be, from the folder that it starts in. */
export function runnerConfigs(program: string): string[] {
  const scripts = (stem: string) => ["js", "cjs", "mjs", "ts", "mts", "cts", "json"].map((end) => `${stem}.${end}`);
  if (["jest", "ava", "playwright"].includes(program)) return [...scripts(`${program}.config`), "package.json"];
  if (program === "vitest") return [...scripts("vitest.config"), ...scripts("vite.config")];
  if (program === "mocha") return [...scripts(".mocharc"), ".mocharc.yml", ".mocharc.yaml", "package.json"];
  if (program === "bun") return ["bunfig.toml"];
  return program === "phpunit" ? ["phpunit.xml", "phpunit.xml.dist", "phpunit.dist.xml"] : [];
}

const OTHER_DEPENDENCIES =
  /(^|\/)(vendor|node_modules|requirements|\.yarn)\/|(^|\/)([^/]*(requirements|constraints)[^/]*\.(txt|in)|setup\.py|pnpm-workspace\.yaml|[^/]+\.(gemspec|lockfile|versions\.toml))$/;

/** It says which packages are installed, or holds them. */
export function isAboutDependencies(path: string): boolean {
  return isLockfile(path) || isManifest(path) || OTHER_DEPENDENCIES.test(path);
}

const ANALYSERS = programs(
  "tsc tsgo vue-tsc tsd flow eslint oxlint xo standard biome oxfmt prettier stylelint nyc c8 coverage mypy pyright basedpyright ruff flake8 pylint isort black pre-commit prek golangci-lint staticcheck revive gofmt clippy fmt rustfmt rubocop standardrb phpstan psalm phpcs php-cs-fixer shellcheck",
);

/** A linter, a type checker, a formatter or a measure of coverage: it can fail a check with no test failing. */
export const isAnalyser = (program: string): boolean => ANALYSERS.has(program);
