import { expect, test } from "@jest/globals";
import { likelyCauses } from "../../scripts/checks/causes.ts";

const causes = (failed) => likelyCauses({ line: "npm test", code: 1, output: "", withheld: [], ...failed });

test.each([
  [{ code: 127, output: "bash: line 1: pnpm: command not found\n" }, /^pnpm was not found/],
  [{ code: 127, output: "sh: 1: jest: not found" }, /^jest was not found/],
  [{ code: 2, output: "make: golangci-lint: No such file or directory\nmake: *** Error 127" }, /^golangci-lint was/],
  [{ code: 127, output: "bash: line 1: .venv/bin/pytest: No such file or directory" }, /pytest is not in a clone/],
  [{ code: 126, output: "bash: line 1: ./gradlew: Permission denied" }, /gradlew is not executable/],
  [{ output: "E   ModuleNotFoundError: No module named 'freezegun'" }, /^freezegun is not installed/],
  [{ output: "go: go.mod requires go >= 1.99" }, /another version.*1\.99/],
  [{ code: null }, /--check-timeout-sec/],
  [{ code: null, output: "\u001b[1mWatch Usage\u001b[22m" }, /watches for changes/],
  [{ output: "Error: connect ECONNREFUSED 127.0.0.1:5432" }, /cannot reach PostgreSQL/],
  [{ output: "Cannot connect to the Docker daemon" }, /cannot reach Docker/],
  [{ output: "getaddrinfo ENOTFOUND example.test" }, /cannot find a host/],
  [{ output: "ENOENT: no such file, open './certs/dev.pem'", ignored: ["certs", "cert"] }, /"copy": \["certs"\]$/],
  [{ output: "Error: API_URL is not set", ignored: [".env.test", "tmp"] }, /"copy": \[".env.test"\]$/],
  [{ output: "Cannot find module '../dist/index.js'", ignored: ["dist"] }, /ignores dist.*build it/],
])("%j has one cause", (failed, cause) => {
  expect(causes(failed)).toEqual([expect.stringMatching(cause)]);
});

test("withheld variables are named with passEnv: the output's, then the repository's, and the rest only for want of a cause", () => {
  const withheld = ["NPM_TOKEN", "STRIPE_KEY", "DATABASE_URL"];
  expect(causes({ withheld, mentioned: ["STRIPE_KEY"], output: "KeyError: 'DATABASE_URL' MY_NPM_TOKEN" })).toEqual([
    expect.stringContaining('"passEnv": ["DATABASE_URL","STRIPE_KEY"]'),
  ]);
  expect(causes({ withheld })).toEqual([expect.stringMatching(/NPM_TOKEN, STRIPE_KEY, DATABASE_URL.*passEnv/)]);
  expect(causes({ withheld, code: 127 }).join()).not.toContain("NPM_TOKEN");
});

test("a test that simply fails has no cause", () => {
  expect(causes({ output: "not ok 1 - user not found\nexpected 2, got 3", ignored: [".env"] })).toEqual([]);
});
