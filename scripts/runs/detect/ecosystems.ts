// The table of ecosystems. docs/checks.md sums it up for users.
import { LINT_NAMES, when, type Ecosystem } from "./ecosystem.ts";
import { at, parsed } from "./manifest-values.ts";
import { node } from "./node.ts";
import type { Project } from "./project.ts";
import { python } from "./python.ts";

/** A wrapper pins its tool's version. One that was committed on Windows is not executable. */
const wrapped = (project: Project, wrapper: string, tool: string) =>
  project.has(wrapper) ? `${project.isExecutable(wrapper) ? "./" : "bash "}${wrapper}` : tool;

const go: Ecosystem = {
  manifests: ["go.mod"],
  tools: /^(go|gotestsum|golangci-lint)$/,
  nests: true,
  guess: ({ project, ci }) => ({
    setup: when(/^require\b/m.test(project.text("go.mod")), "go mod download"),
    lints: when(
      ci.some((line) => /^go vet\b/.test(line)),
      "go vet ./...",
    ),
    tests: when(project.find(/\.go$/).length, "go test ./..."),
  }),
};

const cargo: Ecosystem = {
  manifests: ["Cargo.toml"],
  tools: /^cargo$/,
  guess({ project, ci }) {
    const inCi = ci.filter((line) => /^cargo (test|nextest run)\b/.test(line));
    const isAlways = (flag: string) => inCi.length > 0 && inCi.every((line) => line.includes(flag));
    const isWorkspace = /^\[workspace[\].]/m.test(project.text("Cargo.toml"));
    const excluded = isWorkspace ? (inCi[0]?.match(/--exclude[ =][\w-]+/g) ?? []).filter(isAlways) : [];
    const flags = [...when(isWorkspace, "--workspace"), ...excluded, ...["--all-features"].filter(isAlways)];
    // Most settings in rustfmt.toml work only with a nightly toolchain.
    const checksFormat =
      ci.some((line) => /^cargo fmt .*--check/.test(line)) && !project.has("rustfmt.toml", ".rustfmt.toml");
    return {
      setup: ["cargo fetch"],
      lints: when(checksFormat, "cargo fmt --all --check"),
      tests: [["cargo test", ...flags].join(" ")],
    };
  },
};

const maven: Ecosystem = {
  manifests: ["pom.xml"],
  tools: /^(\.\/)?mvnw?$/,
  guess({ project, ci }) {
    // The phase `verify` is also where a release is signed.
    const signs = project
      .text("pom.xml")
      .replace(/<profiles>[^]*<\/profiles>/, "")
      .includes("maven-gpg-plugin");
    const verifies = !signs && ci.some((line) => /\bmvnw?\b.* (verify|install)\b/.test(line) && !/skip/i.test(line));
    return { tests: [`${wrapped(project, "mvnw", "mvn")} --batch-mode ${verifies ? "verify" : "test"}`] };
  },
};

const gradle: Ecosystem = {
  manifests: ["settings.gradle", "settings.gradle.kts", "build.gradle", "build.gradle.kts"],
  tools: /^(\.\/)?gradlew?$/,
  // Where both are there, they build the same code.
  guess: ({ project }) => ({ tests: when(!project.has("pom.xml"), `${wrapped(project, "gradlew", "gradle")} check`) }),
};

const bundler: Ecosystem = {
  manifests: ["Gemfile"],
  tools: /^(bundle|rake|rspec)$/,
  guess({ project }) {
    const runners = [
      ...when(project.find(/^spec\/.*_spec\.rb$/).length, "bundle exec rspec"),
      ...when(project.has("bin/rails"), "bin/rails test"),
      ...when(/TestTask|task\W+test\b/.test(project.text("Rakefile")), "bundle exec rake test"),
    ];
    return {
      // Bundler would install into Ruby's own folder, which the sandbox shuts.
      setup: ["bundle config set --local path vendor/bundle", "bundle install"],
      lints: when(project.has(".rubocop.yml") && project.text("Gemfile").includes("rubocop"), "bundle exec rubocop"),
      tests: runners.slice(0, 1),
    };
  },
};

const composer: Ecosystem = {
  manifests: ["composer.json"],
  tools: /^(composer|php|vendor\/bin\/.*)$/,
  guess({ project, scripts, isSafe }) {
    const manifest = parsed(JSON.parse, project.text("composer.json"));
    const declared = (pattern: RegExp) =>
      scripts
        .names("composer")
        .filter((name) => pattern.test(name))
        .map((name) => `composer run-script ${name}`)
        .filter(isSafe);
    const isLaravel = project.has("artisan");
    const runners = [
      ...declared(/^tests?$/),
      ...when(isLaravel, "php artisan test"),
      ...when(at(manifest, "require-dev", "pestphp/pest"), "vendor/bin/pest"),
      ...when(project.find(/^phpunit(\.dist)?\.xml(\.dist)?$/).length, "vendor/bin/phpunit"),
    ];
    const makesKey = "if [ ! -f .env ]; then cp .env.example .env && php artisan key:generate; fi";
    return {
      setup: ["composer install --no-interaction", ...when(isLaravel && project.has(".env.example"), makesKey)],
      lints: declared(LINT_NAMES),
      tests: runners.slice(0, 1),
    };
  },
};

export const ECOSYSTEMS: Ecosystem[] = [
  // Before Node, since a Laravel app's scripts read its PHP packages.
  composer,
  { manifests: ["package.json"], tools: /^(npm|npx|pnpm|yarn|bun|node|(\.\/)?node_modules\/.*)$/, guess: node },
  { manifests: ["pyproject.toml", "setup.py", "requirements.txt"], tools: /^(uv|poetry)$/, guess: python },
  go,
  cargo,
  maven,
  gradle,
  bundler,
  { manifests: ["mix.exs"], tools: /^mix$/, guess: () => ({ setup: ["mix deps.get"], tests: ["mix test"] }) },
];
