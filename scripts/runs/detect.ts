// Guesses a repository's `setup` and `checks` from the files at its top.

export interface Guess {
  setup: string[];
  checks: string[];
}

type Read = (file: string) => string | null;

const CHECK_NAMES = ["typecheck", "type-check", "lint", "test"];

const NODE_INSTALLS = [
  ["pnpm-lock.yaml", "pnpm", "pnpm install --frozen-lockfile"],
  ["yarn.lock", "yarn", "yarn install --frozen-lockfile"],
  ["bun.lock", "bun", "bun install --frozen-lockfile"],
  ["bun.lockb", "bun", "bun install --frozen-lockfile"],
  ["package-lock.json", "npm", "npm ci"],
] as const;

function node(read: Read): Guess | null {
  const text = read("package.json");
  if (text === null) return null;
  let scripts: Record<string, unknown>;
  try {
    scripts = (JSON.parse(text) as { scripts?: Record<string, unknown> }).scripts ?? {};
  } catch {
    return null;
  }
  const [, tool, install] = NODE_INSTALLS.find(([lockfile]) => read(lockfile) !== null) ?? ["", "npm", "npm install"];
  // `npm init` writes a test script that only fails.
  const names = CHECK_NAMES.filter(
    (name) => typeof scripts[name] === "string" && !scripts[name].includes("no test specified"),
  );
  return {
    setup: [install],
    checks: names.map((name) => (name === "test" && tool !== "bun" ? `${tool} test` : `${tool} run ${name}`)),
  };
}

function python(read: Read): Guess | null {
  const [project, requirements] = [read("pyproject.toml"), read("requirements.txt")];
  if (project === null && requirements === null) return null;
  const extra = read("requirements-dev.txt");
  const sources = [
    requirements === null ? "-e ." : "-r requirements.txt",
    extra === null ? "" : " -r requirements-dev.txt",
  ].join("");
  let [setup, prefix] = [`python3 -m venv .venv && .venv/bin/pip install ${sources}`, ".venv/bin/"];
  if (read("poetry.lock") !== null) [setup, prefix] = ["poetry install", "poetry run "];
  if (read("uv.lock") !== null) [setup, prefix] = ["uv sync", "uv run "];
  const tools = ["ruff check .", "mypy .", "pytest"].filter((line) =>
    `${project} ${requirements} ${extra}`.includes(line.split(" ")[0] ?? ""),
  );
  return { setup: [setup], checks: tools.map((line) => prefix + line) };
}

const BY_FILE: Record<string, Guess> = {
  "Cargo.toml": { setup: ["cargo fetch"], checks: ["cargo test"] },
  "go.mod": { setup: ["go mod download"], checks: ["go vet ./...", "go test ./..."] },
  Gemfile: { setup: ["bundle install"], checks: [] },
  ".rspec": { setup: [], checks: ["bundle exec rspec"] },
  "mix.exs": { setup: ["mix deps.get"], checks: ["mix test"] },
  "pom.xml": { setup: [], checks: ["mvn --batch-mode verify"] },
  gradlew: { setup: [], checks: ["./gradlew check"] },
};

export function guessCommands(read: Read): Guess {
  const byFile = Object.entries(BY_FILE).map(([file, guess]) => (read(file) === null ? null : guess));
  const guesses = [node(read), python(read), ...byFile].filter((guess) => guess !== null);
  // A Makefile's targets usually wrap the language's own commands, with the flags that the project needs.
  const makefile = read("Makefile") ?? "";
  const targets = [...CHECK_NAMES, "check"].filter((name) => new RegExp(`^${name}\\s*:(?!=)`, "m").test(makefile));
  const checks =
    targets.includes("test") || targets.includes("check")
      ? targets.map((name) => `make ${name}`)
      : guesses.flatMap((guess) => guess.checks);
  return { setup: guesses.flatMap((guess) => guess.setup), checks };
}
