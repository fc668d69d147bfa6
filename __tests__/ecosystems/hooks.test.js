// The real hook managers, in the sandbox.
import { realpathSync, symlinkSync } from "node:fs";
import { expect, test } from "@jest/globals";
import { Scratch } from "../rig/scratch.js";
import { agentThat } from "../sandbox/rig.js";

/** Tidies the files that it is given, and refuses one that says BAD. */
const LINT = `#!/bin/sh
for file; do
  if grep -q BAD "$file"; then echo "lint refuses $file"; exit 1; fi
  if grep -q ugly "$file"; then echo neat > "$file"; fi
done
`;

const MANAGERS = {
  husky: {
    packages: ["husky", "lint-staged"],
    install: "husky",
    files: { ".husky/pre-commit": "lint-staged\n", ".lintstagedrc": { "*.txt": "sh lint.sh" } },
  },
  lefthook: {
    packages: ["lefthook"],
    install: "lefthook install",
    files: {
      "lefthook.yml": `pre-commit:
        commands:
          lint: { glob: "*.txt", run: "sh lint.sh {staged_files}", stage_fixed: true }\n`,
    },
  },
  "pre-commit": {
    tools: ["pre-commit"],
    install: "pre-commit install",
    files: {
      ".pre-commit-config.yaml": `repos:
        - repo: local
          hooks: [{ id: lint, name: lint, language: system, entry: sh lint.sh, files: txt$ }]\n`,
    },
  },
};

const cases = Object.keys(MANAGERS).flatMap((name) => ["setup", "the user"].map((by) => [name, by]));

test.each(cases)("%s, installed by %s, refuses and rewrites in a clone", async (name, by) => {
  const { tools = [], packages = [], install, files } = MANAGERS[name];
  const box = new Scratch({ files: { ...files, "lint.sh": LINT }, tools, sandbox: "bubblewrap" });
  for (const program of packages)
    symlinkSync(realpathSync(new URL(`node_modules/.bin/${program}`, import.meta.url)), `${box.bin}/${program}`);
  if (by === "setup") box.write({ "orchestrate.json": { setup: install } });
  else box.sh(install);
  box.writePlan([
    { name: "a", maxAttempts: 2 },
    { name: "b", maxAttempts: 1, dependsOn: ["a"] },
  ]);
  const agent = agentThat(
    box,
    `case $ORCHESTRATE_TASK$ORCHESTRATE_TURN in
      a1) echo BAD > a.txt; git add a.txt; git commit -qm Bad >/dev/null 2>&1 || echo yes > refused;;
      a2) echo ugly > a.txt;;
      b1) echo BAD > b.txt; git add b.txt; git commit -qm Bad --no-verify;;
    esac`,
  );
  const { stderr } = await box.cli(["run", "job", ...agent]);

  expect(stderr).not.toMatch(/hook is off/);
  expect(box.outcomes()).toEqual({ a: "accepted", b: "rejected" });
  expect(box.read(".orchestrate/job/logs/turns/a/2/prompt.md")).toContain("lint refuses");
  expect(box.git("diff", "--name-only", "main", "orch/job/_result")).toBe("a.txt\nrefused");
  expect(box.resultFile("a.txt")).toBe("neat");
});
