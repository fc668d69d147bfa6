import { expect, test } from "@jest/globals";
import { caseClashes, contentGate } from "../../../scripts/gates/content.ts";
import { checkPlan } from "../../../scripts/model/plan-rules.ts";
import { Submission } from "./submission.js";

const seen = async (changes, options, spec = {}) =>
  (await new Submission(spec, changes, options).see(contentGate)).map(({ kind, files }) => [kind, ...files].join(" "));

test("`protect` is read widely, and mayChangeTests does not lift it", async () => {
  const options = { protect: ["*.sql", "golden/*"], base: { "golden/a/b": "b" } };
  const one = new Submission({ mayChangeTests: ["."] }, { "db/a.sql": "a", "golden/a/b": null, fine: "a" }, options);
  expect(await one.inspect(contentGate)).toMatchObject({
    passed: false,
    detail: expect.stringMatching(/: golden\/a\/b, db\/a.sql$/),
  });
});

test("a plan may not allow only what `protect` covers", () => {
  const pathsAllowed = ["test", "./test/unit/**", "db/*.sql", "src", "db/**", "tests", "."];
  const problems = checkPlan(
    { tasks: [{ name: "a", pathsAllowed }] },
    { scope: "_root", maxDepth: 1, bans: { copy: [], protect: ["test/**", "*.sql"] } },
  );
  expect(problems.map(({ path }) => pathsAllowed[path.at(-1)])).toEqual(pathsAllowed.slice(0, 3));
});

test("a dependency folder is refused unless it is tracked, a fixture, or asked for", async () => {
  const installed = { "web/node_modules/a/node_modules/b.js": "a", "env/pyvenv.cfg": "a", "vendor/modules.txt": "a" };
  expect(await seen(installed)).toEqual(["dependency-folder web/node_modules env vendor"]);
  expect(await seen({ "node_modules/b.js": "b" }, { base: { "node_modules/a.js": "a" } })).toEqual([]);
  expect(await seen({ "test/fixtures/node_modules/a.js": "a", "vendor/chart.js": "a" })).toEqual([]);
  expect(await seen({ "vendor/modules.txt": "a" }, {}, { pathsAllowed: ["vendor/**"] })).toEqual([]);
});

test("a link may not leave the repository, even by way of another", async () => {
  const links = {
    abs: "/etc",
    "a/up": "../../b",
    "a/top": "..",
    sly: "a/top/..",
    git: ".git/config",
    "a/fine": "../b",
    loop: "loop",
  };
  const changes = Object.fromEntries(Object.entries(links).map(([path, to]) => [path, `link ${to}`]));
  expect(await seen(changes)).toEqual(["outside-link abs a/up sly git"]);
});

test("a new path may not differ from another only by case, though one may be renamed so", async () => {
  const base = { "ui/Modal.js": "a", OLD: "a", old: "a" };
  expect(await seen({ "ui/modal.js": "a", "UI/b.js": "a" }, { base })).toEqual(["case-clash ui/modal.js UI"]);
  expect(await seen({ "ui/modal.js": "a", "ui/Modal.js": null, old: "b" }, { base })).toEqual([]);
});

test("a clash is found between two landings that were each fine alone", async () => {
  const { git, base } = new Submission({}, {});
  const first = git.commit([base], { "Modal.js": "a" });
  expect(await caseClashes(git, { from: base, to: first })).toEqual([]);
  const second = git.commit([first], { "modal.js": "a" });
  expect(await caseClashes(git, { from: first, to: second })).toMatchObject([
    { kind: "case-clash", files: ["modal.js"] },
  ]);
});
