import { expect, test } from "@jest/globals";
import { NamedFiles } from "../../scripts/clones/named-files.ts";

const FILES = ["web/package.json", "src/index.js"];
const named = (words) => new NamedFiles({ pathsAllowed: [], text: "", ...words }, (path) => FILES.includes(path));

test.each([
  [{ text: "Write web/lib/money.js." }, true],
  [{ text: "Add a helper (`./web/lib/money.js`), then test it" }, true],
  [{ text: "In web, add lib/money.js" }, true],
  [{ text: "Put the helpers in web/lib/" }, true],
  [{ pathsAllowed: ["web/lib/money.js"] }, true],
  [{ pathsAllowed: ["web/lib/**"] }, true],
  [{ pathsAllowed: ["web/**", "**/*.js", "web"] }, false],
  [{ text: "Write web/lib/money.json, for the money lib" }, false],
])("%j names web/lib/money.js: %s", (words, expected) => {
  expect(named(words).has("web/lib/money.js", "web/lib")).toBe(expected);
});

test("a source's name does not stand for what was compiled from it", () => {
  expect(named({ text: "Edit src/index.js" }).has("lib/src/index.js", "lib")).toBe(false);
});

test.each([
  [".env", false],
  [".env.example", true],
  ["package-lock.json", false],
  ["server.log", false],
  ["eslint.config.js", true],
])("%s, when named, is work: %s", (file, expected) => {
  expect(named({ text: `See ${file}.` }).has(file, file)).toBe(expected);
});

test.each([
  ["src/node_modules", [], false],
  ["dist", ["dist/app.js"], false],
  ["build", ["build/**"], false],
  ["web/build", [], false],
  ["web/src/build", [], true],
  ["build", ["build/deploy.sh"], true],
  ["web/lib", [], true],
])("%s, with pathsAllowed %j, may hold work: %s", (folder, pathsAllowed, expected) => {
  expect(named({ pathsAllowed }).mayBeIn(folder)).toBe(expected);
});
