import { expect, test } from "@jest/globals";
import { pathsGate } from "../../../scripts/gates/paths.ts";
import { Submission } from "./submission.js";

const touching = (...paths) => Object.fromEntries(paths.map((path) => [path, "changed"]));
const faults = async (spec, paths, options) =>
  (await new Submission(spec, touching(...paths), options).inspect(pathsGate)).detail;

test.each([
  ["src", "src/a/b.ts", true],
  ["./src/", "src/a.ts", true],
  ["src", "src2/a.ts", false],
  ["src/*.ts", "src/a/b.ts", false],
  ["src/**", "src/.hidden/b.ts", true],
  ["packages/*/src", "packages/a/src/x/y.ts", true],
  ["app/(site)/[id]", "app/(site)/[id]/page.tsx", true],
  ["app/(site)/[id]/*.tsx", "app/(site)/[id]/page.tsx", true],
  ["{a,b}/*.md", "b/x.md", true],
  ["!src/*", "other", false],
  ["caf\u00e9", "cafe\u0301/menu", true],
])("the entry %s against %s is %s", async (entry, path, matches) => {
  expect(await faults({ pathsAllowed: [entry] }, [path])).toBe(matches ? "" : `outside pathsAllowed: ${path}`);
});

test("a ban covers what is below a star, and a bare pattern in any folder", async () => {
  const changed = ["packages/core/x.js", "db/1.sql", "src/a.js"];
  expect(await faults({ pathsForbidden: ["packages/*", "*.sql"] }, changed)).toBe(
    "in pathsForbidden: packages/core/x.js, db/1.sql",
  );
});

test("a lockfile goes with a manifest that the task may change, unless it is forbidden", async () => {
  const base = { "package.json": "{}", "web/package.json": "{}" };
  const stray = (rules, lockfile = "pnpm-lock.yaml") => faults(rules, [lockfile], { base });
  expect(await stray({ pathsAllowed: ["web"] })).toBe("");
  expect(await stray({ pathsAllowed: ["web/src"] })).toBe("outside pathsAllowed: pnpm-lock.yaml");
  expect(await stray({ pathsAllowed: ["web"], pathsForbidden: ["pnpm-lock.yaml"] })).toBe(
    "in pathsForbidden: pnpm-lock.yaml",
  );
  expect(await stray({ pathsAllowed: ["web"] }, "Cargo.lock")).toBe("outside pathsAllowed: Cargo.lock");
});

test("no task may commit a copied file or the workspace, and a read-only one nothing", async () => {
  expect(await faults({}, [".env", "a"], { copy: [".env"] })).toMatch(/never to be committed: \.env$/);
  expect(await faults({}, [".orchestrate/job/plan.json", ".orchestrate/other/plan.json"])).toBe(
    "in the run's own workspace: .orchestrate/job/plan.json",
  );
  expect(await faults({}, ["a"], { readonly: true })).toBe("the task is read-only, but changed: a");
});
