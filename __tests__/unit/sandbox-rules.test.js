import { dirname } from "node:path";
import { describe, expect, test } from "@jest/globals";
import fc from "fast-check";
import { mountsFor } from "../../scripts/process/sandbox/bubblewrap.ts";
import { cacheVariables } from "../../scripts/process/sandbox/caches.ts";
import { credentialRules } from "../../scripts/process/sandbox/credentials.ts";
import { isAllowedHost, localPortsIn } from "../../scripts/process/sandbox/hosts.ts";
import { grantsFor, LauncherFilter, OLD_KERNEL_NOTE } from "../../scripts/process/sandbox/landlock.ts";
import { allowedRules, namedInTmp } from "../../scripts/process/sandbox/policy.ts";
import { pathRefusals } from "../../scripts/process/sandbox/refusals.ts";
import { accessAt, hide, isWithin, read, simplified, withAllowed, write } from "../../scripts/process/sandbox/rules.ts";
import { profileFor } from "../../scripts/process/sandbox/seatbelt.ts";
import { withoutTokens } from "../../scripts/process/sandbox/tool-settings.ts";

describe("over any rules in a small tree", () => {
  const NAMES = ["a", "ab"];
  const below = (folders) => folders.flatMap((folder) => NAMES.map((name) => `${folder}/${name}`));
  const files = below(below(below([""])));
  const paths = [...below([""]), ...below(below([""])), ...files];
  const anyRules = fc.array(
    fc.record({ path: fc.constantFrom(...paths), access: fc.constantFrom("none", "read", "write") }),
  );
  const holds = (check) => fc.assert(fc.property(anyRules, check), { seed: 1, numRuns: 300 });

  test("simplifying changes no access", () =>
    holds((rules) => {
      expect(paths.map((path) => accessAt(simplified(rules), path))).toEqual(
        paths.map((path) => accessAt(rules, path)),
      );
    }));

  test("Landlock's grants, which only add up, give each file just its access", () =>
    holds((rules) => {
      const grants = grantsFor(simplified(rules), (folder) => (files.includes(folder) ? [] : NAMES));
      const granted = (file) =>
        ["write", "read"].find((access) => grants.some((one) => one.access === access && isWithin(file, one.path))) ??
        "none";
      expect(files.map(granted)).toEqual(files.map((file) => accessAt(rules, file)));
    }));
});

test("Landlock grants a folder that must be whole, whatever is guarded in it", () => {
  const rules = [hide("/"), { ...write("/agent"), isWhole: true }, read("/agent/settings")];
  expect(grantsFor(rules, () => ["settings"])).toEqual([write("/agent")]);
});

test("what the user allows opens what it names, and takes nothing away", () => {
  const allowances = { allowRead: ["~", "~/.aws/config", "/clone/src"], allowWrite: ["build"] };
  const own = [...credentialRules("/h", { KUBECONFIG: "/k/one:/k/two", NETRC: "/dev/null" }), write("/clone")];
  const rules = withAllowed(own, allowedRules(allowances, { home: "/h", checkout: "/repo" }));
  const expected = {
    "/h/.ssh/id": "none",
    "/h/.aws/credentials": "none",
    "/k/two": "none",
    "/dev/null": "read",
    "/h/.aws/config": "read",
    "/clone/src": "write",
    "/repo/build/out": "write",
  };
  expect(Object.fromEntries(Object.keys(expected).map((path) => [path, accessAt(rules, path)]))).toEqual(expected);
});

test("only the entries of /tmp that a command names are shown", () => {
  const env = {
    PATH: "/tmp/sdk/bin:/var/tmp/other",
    LINE: "bash '/tmp/agent.sh'; ls /tmp/.. /tmp /tmp/tmux-0",
    EDITOR_IPC: "/tmp/editor",
  };
  const rules = [hide("/tmp"), ...namedInTmp({ command: "bash", args: [], env })];
  expect(["/tmp/sdk/lib", "/tmp/agent.sh", "/tmp/other"].map((path) => accessAt(rules, path))).toEqual([
    "read",
    "read",
    "none",
  ]);
  expect(rules.filter(({ path }) => /\.\.|tmux|editor/.test(path))).toEqual([]);
});

test("bubblewrap seals a hidden folder only after what lies in it is mounted", () => {
  const rules = [hide("/state"), write("/state/clone")].map((rule) => ({ ...rule, isFolder: true }));
  expect(mountsFor({ rules, links: new Map(), standIns: new Map() }).join(" ")).toMatch(
    /--tmpfs \/state --bind-try \/state\/clone \/state\/clone --remount-ro \/state$/,
  );
});

test("a Seatbelt profile quotes its paths, and puts the narrower rule last", () => {
  const rules = simplified([write('/state/a "clone"'), hide("/state")]);
  const lines = profileFor({ rules, gateway: null }).split("\n");
  expect(lines.filter((line) => line.includes("file-read-data"))).toEqual([
    '(deny file-read-data (subpath "/state"))',
    '(allow file-read-data (subpath "/state/a \\"clone\\""))',
  ]);
});

test("a cache is moved unless the user has made it writable, and installed browsers stay", () => {
  const facts = { home: "/h", folder: "/c", exists: () => true, isWritable: (path) => isWithin(path, "/h/.m2") };
  const variables = cacheVariables({ GOCACHE: "/fast/go" }, facts);
  expect(variables).toMatchObject({
    GOCACHE: "/c/.cache/go-build",
    MAVEN_USER_HOME: "/h/.m2",
    PLAYWRIGHT_BROWSERS_PATH: "/h/.cache/ms-playwright",
  });
  expect(variables).not.toHaveProperty("MAVEN_OPTS");
});

test.each([
  ["registry=https://r.example/\n//r.example:8443/:_authToken=abc", "registry=https://r.example/"],
  ["//r.example/:_authToken=${NPM_TOKEN}\nalways-auth=true", "//r.example/:_authToken=${NPM_TOKEN}\nalways-auth=true"],
  ["index-url = https://me:abc@r.example/simple", "index-url = https://r.example/simple"],
  ['npmScopes:\n  own:\n    npmAuthToken: "abc"', "npmScopes:\n  own:"],
  ["<server><id>own</id><password>abc</password></server>", "<server><id>own</id></server>"],
  ['BUNDLE_GEMS__EXAMPLE__COM: "me:abc"\nBUNDLE_JOBS: "4"', 'BUNDLE_JOBS: "4"'],
  [
    '[url "git@example.com:"]\n\tsigningkey = ABC\n\textraheader = Basic abc',
    '[url "git@example.com:"]\n\tsigningkey = ABC',
  ],
])("tokens are taken out of %j", (text, expected) => expect(withoutTokens(text)).toBe(expected));

test("hosts match by name, domain and port", () => {
  const allowed = ["Example.com", "*.example.org", "127.0.0.1:5432"];
  const targets = ["example.com:443", "a.b.example.org:80", "localhost:5432"];
  const others = ["a.example.com:443", "badexample.org:443", "example.com.example.net:443", "localhost:22"];
  expect([...targets, ...others].filter((target) => isAllowedHost(allowed, target))).toEqual(targets);
  expect(localPortsIn(allowed)).toEqual([5432]);
});

test("what Landlock's launcher says is told from a program's errors, wherever the text is cut", () => {
  const gone = "landlock-run: cannot open rule path: /a: No such file or directory\n";
  const cases = [
    [OLD_KERNEL_NOTE + gone, "", gone],
    [`${OLD_KERNEL_NOTE}land ho\n${gone}`, `land ho\n${gone}`, ""],
    ["land", "land", ""],
  ];
  for (const [text, ...expected] of cases)
    for (let cut = 0; cut < text.length; cut++) {
      let passed = "";
      const filter = new LauncherFilter((chunk) => (passed += chunk));
      for (const chunk of [text.slice(0, cut), text.slice(cut)]) filter.add(chunk);
      const complaint = filter.end();
      expect([passed, complaint]).toEqual(expected);
    }
});

describe("refusals", () => {
  const files = ["/h/.aws/credentials", "/h/tool/old", "/usr/bin/bash", "/clone/file", "/h/project/README.md"];
  const exists = (path) => files.some((file) => isWithin(file, path));
  const facts = {
    rules: [hide("/h/.aws"), write("/clone")],
    home: "/h",
    checkout: "/h/project",
    realPath: (path) => path,
    exists,
    mayWrite: (path) => dirname(path) !== "/usr/bin",
  };

  test.each([
    ["cat: /h/.aws/credentials: No such file or directory", '"allowRead": ["~/.aws/credentials"]'],
    ["Error: EACCES: permission denied, open '/h/.aws/credentials'", '"allowRead": ["~/.aws/credentials"]'],
    ["/usr/bin/bash: line 1: /h/tool/new: Read-only file system", '"allowWrite": ["~/tool"]'],
    ["mkdir: cannot create directory ‘/h/.new/a b’: Permission denied", "create /h/.new and"],
    ["touch: cannot touch '/h/project/x': Read-only file system", '"allowWrite": ["~/project/x"]'],
  ])("%s", (line, advice) => expect(pathRefusals(line, facts)).toEqual([expect.stringContaining(advice)]));

  test.each([
    "cat: /h/.aws/absent: No such file or directory",
    "/usr/bin/bash: /clone/file: Permission denied",
    "ls: cannot open directory '/h': Permission denied",
    "reading /h/.aws/credentials",
  ])("the sandbox is not blamed for: %s", (line) => expect(pathRefusals(line, facts)).toEqual([]));
});
