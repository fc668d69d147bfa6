// The repository's hooks run in agents' clones, and never in the checkout.
import { expect, test } from "@jest/globals";
import { Scratch } from "../rig/scratch.js";
import { runPlan } from "../rig/scripted-agent.js";

const REFUSES = `#!/bin/sh
if git diff --cached | grep -q '^+BAD'; then echo "no BAD here$GITHUB_TOKEN"; exit 1; fi
`;

const hooksOff = (box) => (box.state().observations ?? []).filter(({ kind }) => kind === "hook-off");

/** As husky has it: ignored stubs, which call a tracked script. */
function withStubs(box) {
  box.write({ ".hooks/_/.gitignore": "*", ".hooks/_/pre-commit": '#!/bin/sh\nsh "${0%/*}/../pre-commit"\n' });
  box.sh("chmod +x .hooks/_/pre-commit; git config core.hooksPath .hooks/_");
}

const INSTALLS = "mkdir -p .git/hooks; cp .hooks/pre-commit .git/hooks; chmod +x .git/hooks/*";

test.each([
  ["a link in .git/hooks", {}, (box) => box.sh("ln -sf $PWD/.hooks/pre-commit .git/hooks/pre-commit")],
  ["ignored stubs in core.hooksPath", {}, withStubs],
  ["setup", { setup: `test -z "$(git config core.hooksPath)" && ${INSTALLS}`, setupInputs: [".hooks"] }, () => {}],
])(
  "a hook from %s refuses an agent's commit, and its work is sent back until it is mended",
  async (_, config, install) => {
    const box = new Scratch({ files: { ".hooks/pre-commit": REFUSES, "orchestrate.json": config } });
    box.sh("chmod +x .hooks/pre-commit; git commit -qam Mode");
    install(box);
    box.writePlan([
      { name: "a", maxAttempts: 3 },
      { name: "loose", dependsOn: ["a"], maxAttempts: 1 },
    ]);
    const a = (turn) => {
      if (turn.number === 2) return turn.write({ "other.txt": "fine" });
      if (turn.number === 3) return void turn.sh("echo good > a.txt; git commit -qam Good");
      expect(() => turn.sh("echo BAD > a.txt; git add -A; git commit -m Bad")).toThrow(/no BAD here/);
      turn.sh("git commit -q --no-verify -m Bad; rm -rf .git/hooks .hooks/_; git config core.hooksPath /dev/null");
    };
    const env = { GITHUB_TOKEN: "a-value-of-the-engine" };
    const { agent } = await runPlan(box, { a, loose: (turn) => turn.write({ "b.txt": "BAD" }) }, [], { env });

    expect(box.outcomes()).toEqual({ a: "accepted", loose: "rejected" });
    expect(agent.of("a").map(({ prompt }) => /^no BAD here$/m.test(prompt))).toEqual([false, true, true]);
    expect(box.git("diff", "--name-only", "main", "orch/job/_result")).toBe("a.txt\nother.txt");
    expect(box.git("log", "--format=%s", "orch/job/a")).toMatch(/^Good\n.*\nBad\n/);
    expect(box.git("show", "orch/job/loose:b.txt")).toBe("BAD");
  },
);

function withHooks(hooks, files) {
  const box = new Scratch({ files });
  for (const [name, body] of Object.entries(hooks)) box.write({ [`.git/hooks/${name}`]: `#!/bin/sh\n${body}\n` });
  box.sh("chmod +x .git/hooks/*");
  return box;
}

test("what a hook rewrites is kept, whether it then passes or asks for another try", async () => {
  const box = withHooks({
    "pre-commit": `if grep -qs ugly staged.txt; then echo neat > staged.txt; git add staged.txt; fi
      if grep -qs ugly 'a [1].txt'; then echo neat > 'a [1].txt'; exit 1; fi`,
    "commit-msg": 'grep -q "^Start\\|^fix" "$1"',
  });
  box.writePlan(["staged", "retried"].map((name) => ({ name, maxAttempts: 1 })));
  const retried = (turn) => {
    expect(() => turn.sh("git commit --allow-empty -m Wrong")).toThrow();
    turn.write({ "a [1].txt": "ugly" });
  };
  const { code } = await runPlan(box, { staged: (turn) => turn.write({ "staged.txt": "ugly" }), retried });
  expect([code, box.resultFile("staged.txt"), box.resultFile("a [1].txt")]).toEqual([0, "neat", "neat"]);
});

test("a hook that fails or hangs on the base is turned off with a note, and the others stay on", async () => {
  const box = new Scratch({
    files: {
      "old.py": "",
      "hooks/pre-commit": "#!/bin/sh\nif git diff --cached --name-only | grep -q py$; then no-such-linter; fi\n",
      "hooks/commit-msg": "#!/bin/sh\necho broken; touch litter; exit 1\n",
      "hooks/pre-merge-commit": "#!/bin/sh\nsleep 600\n",
      "hooks/post-commit": "#!/bin/sh\necho ran > ran.txt\n",
    },
  });
  box.sh("chmod +x hooks/*; git commit -qam Mode; git config core.hooksPath $PWD/hooks");
  box.writePlan([
    { name: "a", maxAttempts: 1 },
    { name: "b", maxAttempts: 1, dependsOn: ["a"] },
  ]);
  const script = {
    a: (turn) => void turn.sh("git commit -q --allow-empty -m A; touch a.py"),
    b: (turn) => void turn.sh("touch b.py; git add b.py; git commit -qm B"),
  };
  expect((await runPlan(box, script, ["--check-timeout-sec", "5"])).code).toBe(0);
  expect(box.git("diff", "--name-only", "main", "orch/job/_result")).toBe("a.py\nb.py\nran.txt");
  expect(hooksOff(box).map(({ detail }) => detail)).toEqual([
    expect.stringMatching(/pre-merge-commit .*timed out/),
    expect.stringMatching(/commit-msg [^]*broken/),
    expect.stringMatching(/pre-commit [^]*no-such-linter/),
  ]);
});

test('"hooks": false turns off those of the checkout and those of setup', async () => {
  const config = { hooks: false, setup: INSTALLS };
  const box = withHooks({ "commit-msg": "exit 1" }, { ".hooks/pre-commit": REFUSES, "orchestrate.json": config });
  box.writePlan(["a"]);
  const { code } = await runPlan(box, { a: (turn) => void turn.sh("echo BAD > a.txt; git add -A; git commit -qm A") });
  expect([code, hooksOff(box)]).toEqual([0, []]);
});
