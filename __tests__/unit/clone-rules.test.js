import { mkdirSync, mkdtempSync, realpathSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { expect, test } from "@jest/globals";
import { Redirect } from "../../scripts/clones/redirect.ts";
import { inputsOfInstall } from "../../scripts/clones/setup-inputs.ts";
import { cloneHome } from "../../scripts/store/state-folder.ts";
import { onCleanup } from "../rig/scratch.js";

const redirect = new Redirect(["/app", "/app/.trees/b (2)"]);

test.each([
  ["/app/bin:/usr/bin:/app", "/$&/bin:/usr/bin:/$&"],
  ["-I/app/include --file=/app/x", "-I/$&/include --file=/$&/x"],
  ["{'lib': '/app/lib'} #!/app/bin/python", "{'lib': '/$&/lib'} #!/$&/bin/python"],
  ["sqlite:////app/dev.db file:///app", "sqlite:////$&/dev.db file:///$&"],
  ["/app/.trees/b (2)/src", "/$&/src"],
])("%s is redirected", (text, result) => expect(redirect.into("/$&", text)).toBe(result));

test.each(["/usr/src/app", "/apple", "/app-2", "/app/../other", "postgres:///app", "https://app/x", "http://host/app"])(
  "%s is not the checkout",
  (text) => expect(redirect.isNamedIn(text)).toBe(false),
);

test.each([
  "npm ci",
  "HUSKY=0 npm install --no-audit",
  "corepack enable && pnpm install --frozen-lockfile",
  "cd web && yarn",
  "uv sync --locked --group dev && cargo fetch",
  "python3 -m venv .venv && .venv/bin/pip install -e '.[test]' 'pytest>=8' -r dev.txt",
  "go mod download",
  "mvn -B dependency:go-offline",
])("%s is a plain install", (line) => expect(inputsOfInstall(line)).not.toBeNull());

test.each([
  "npm ci && npm run build",
  "npm ci; make",
  "npm install ./local",
  "yarn build",
  "yarn --silent build",
  "pip install .",
  "pip install -r $(ls)",
  "uv sync --no-editable",
  "composer install -o",
  "./install.sh",
])("%s may depend on any file", (line) => expect(inputsOfInstall(line)).toBeNull());

test("clones go where the path has no space and no hidden folder, outside the checkout", () => {
  const top = realpathSync(mkdtempSync(`${tmpdir()}/orchestrate-homes-`));
  onCleanup(() => rmSync(top, { recursive: true }));
  mkdirSync(`${top}/First Last`);
  const shared = expect.stringMatching(/\/var\/tmp\/orchestrate-clones-\d+$/);
  expect(cloneHome({ HOME: top }, `${top}/app`)).toBe(`${top}/orchestrate-clones`);
  expect(cloneHome({ HOME: `${top}/First Last` }, `${top}/app`)).toEqual(shared);
  expect(cloneHome({ HOME: top }, top)).toEqual(shared);
});
