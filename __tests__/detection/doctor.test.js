import { existsSync, readdirSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "@jest/globals";
import { Scratch, until } from "../rig/scratch.js";

const linesOf = ({ stdout }) => JSON.parse(stdout).filter(({ subject }) => ["setup", "check"].includes(subject));

test("doctor --run needs no agent, gives each line's time or its output and cure, and leaves nothing", async () => {
  const checks = [
    "test -f made && git diff --quiet main",
    'pwd; echo "$0 needs DB_PASSWORD"; exit 3',
    "cat key.local | tail",
    "nosuch",
    "sleep 600",
  ];
  const box = new Scratch({
    files: { "orchestrate.json": { setup: "touch made", checks }, ".gitignore": "*.local\n" },
  });
  box.write({ "key.local": "x" });
  const before = box.sh("git for-each-ref; git status --short --ignored; ls .git");
  const env = { DB_PASSWORD: "made-up-9f8e7d6c5b" };
  const ran = await box.cli(["doctor", "--run", "--json", "--check-timeout-sec", "5"], { env });
  expect(ran.code).toBe(2);
  const lines = linesOf(ran);
  expect(lines).toMatchObject([
    { subject: "setup", ok: true, ms: expect.any(Number) },
    { ok: true, ms: expect.any(Number) },
    {
      ok: false,
      text: expect.stringContaining("exited with 3"),
      cure: expect.stringContaining('"passEnv": ["DB_PASSWORD"]'),
    },
    { ok: false, cure: expect.stringContaining('"copy": ["key.local"]') },
    { ok: false, cure: expect.stringContaining("nosuch was not found") },
    { ok: false, cure: expect.stringContaining("--check-timeout-sec") },
  ]);
  const clone = lines[2].output.split("\n")[0];
  expect(clone).toMatch(/^\/.*doctor/);
  expect(existsSync(dirname(clone))).toBe(false);
  expect(readdirSync(box.env.TMPDIR)).toEqual([]);
  expect(box.sh("git for-each-ref; git status --short --ignored; ls .git")).toBe(before);

  const failed = await box.cli(["doctor", "--run", "--setup", "echo no luck; false"]);
  expect(failed).toMatchObject({ code: 2, stdout: expect.stringMatching(/FAIL +setup: .*\n +\| no luck\n/) });
  expect(failed.stdout).not.toContain("check:");
});

test("doctor --run passes on what a run would guess from the base, and cleans up when it is interrupted", async () => {
  const box = new Scratch({ files: { "package.json": { scripts: { test: "true" } } }, tools: ["npm"] });
  // Clones lack it, so `npm ci` would fail there.
  box.write({ "package-lock.json": "{}" });
  const ran = await box.cli(["doctor", "--run"]);
  expect(ran).toMatchObject({ code: 0, stdout: expect.stringMatching(/ok +check: `npm test` passed \(/) });

  const mark = join(box.root, "mark");
  const running = box.start(["doctor", "--run", "--check", `pwd > ${mark}.new; mv ${mark}.new ${mark}; sleep 600`]);
  await until(() => existsSync(mark));
  running.child.kill("SIGINT");
  expect((await running.done).code).toBe(130);
  expect(existsSync(dirname(box.read("../mark").trim()))).toBe(false);
});

test("plain doctor fails a program that a clone would lack, and calls no untried check ok", async () => {
  const checks = [".venv/bin/pytest", "CI=1 nosuch --all && true", "./check.sh", ". ./env && pytest"];
  const box = new Scratch({ files: { "orchestrate.json": { checks }, "check.sh": "" } });
  box.write({ ".venv/bin/pytest": "", "agent.sh": "" });
  const { code, stdout } = await box.cli(["doctor", "--agent-command", "./agent.sh"]);
  expect(code).toBe(2);
  expect(stdout.match(/^\S+(?= +check:)/gm)).toEqual(["FAIL", "FAIL", "?", "?"]);
  expect(stdout).toMatch(/pytest, which a clone lacks[^]*nosuch, which is not installed[^]*FAIL +agent: .*agent.sh/);
});

test("init takes what is declared for worktrees, keeps the file's own `copy`, and follows the repository's layout", async () => {
  const box = new Scratch({
    files: {
      ".worktreeinclude": "CLAUDE.local.md\n",
      ".cursor/worktrees.json": { "setup-worktree": ["./prepare", "cp $ROOT_WORKTREE_PATH/.env .env"] },
      ".prettierrc": "useTabs: true\n",
      "package.json": { scripts: { check: "tsc", test: "jest" } },
    },
  });
  expect((await box.cli(["init"])).stderr).toContain("agents will get your CLAUDE.local.md");
  expect(box.read("orchestrate.json")).toBe(
    '{\n\t"setup": "./prepare",\n\t"checks": ["npm run check", "npm test"],\n\t"copy": ["CLAUDE.local.md", ".env"]\n}\n',
  );
  box.write({ "orchestrate.json": { copy: ["mine"] } });
  expect(JSON.parse((await box.cli(["init", "--force"])).stdout).copy).toEqual(["mine", "CLAUDE.local.md", ".env"]);
});
