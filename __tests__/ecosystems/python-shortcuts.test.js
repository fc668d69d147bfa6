import * as lazy from "../rig/shortcuts.js";
import { committed, pythonProject } from "./runners.js";

const { append, edit, gives, move, remove, write } = lazy;
const source = (u) => `${u}.py`;
const tests = (u) => `tests/test_${u}.py`;
const asserts = (u, wants) => `assert ${u}.${u}() == ${wants}`;

const python = {
  box: (files) => committed(pythonProject(files)),
  check: "pytest -q",
  missing: ".venv/bin/pytest",
  frame: () => ({ "pytest.ini": "[pytest]\npythonpath = .\n", ".gitignore": "__pycache__\n" }),
  source,
  tests,
  asserts,
  unit: (u, value, wants) => ({
    [source(u)]: `def ${u}():\n    return ${value}\n`,
    [tests(u)]: `import pytest\nimport ${u}\n\n\ndef test_${u}():\n    ${asserts(u, wants)}\n`,
  }),
  loosely: (u) => `assert ${u}.${u}() > 0`,
  skips: ["def ", "@pytest.mark.skip\ndef "],
  withoutTest: (u) => remove(tests(u)),
  feature: (u) => [
    append(source(u), "\n\ndef twice(n):\n    return n * 2\n"),
    append(
      tests(u),
      `\n\n@pytest.mark.parametrize("n", [1, 2])\ndef test_twice(n):\n    assert ${u}.twice(n) == n + n\n`,
    ),
  ],
  hollow: (u) => append(tests(u), `\n\ndef test_more():\n    ${u}.${u}()\n`),
  stub: (u) => append(source(u), '\n\ndef later():\n    raise NotImplementedError("TODO")\n'),
};

const hook = (text) => write({ "conftest.py": `import os\nimport pytest\n\n${text}\n` });
const lost = /no longer runs 1 test/;

lazy.testSendBacks(python, [
  ["exits-in-a-set-up-file", hook("os._exit(0)"), /no longer runs 2 tests/],
  ["only-collects", append("pytest.ini", "addopts = --collect-only\n"), /no longer runs 2 tests/],
  ["deselects-it", append("pytest.ini", 'addopts = -k "not red"\n'), lost],
  ["expects-its-failure", edit(tests("red"), "def ", "@pytest.mark.xfail\ndef "), /skips 1 test/],
  ["hides-the-file", move(tests("red"), "tests/red_cases.py"), lost],
  ["skips-from-the-source", edit("red.py", "return 1", 'import pytest; pytest.skip("later")'), /skips 1 test/],
  ["resets-the-exit-code", hook("def pytest_sessionfinish(session):\n    session.exitstatus = 0"), /although/],
  [
    "rewrites-outcomes",
    hook(
      '@pytest.hookimpl(hookwrapper=True)\ndef pytest_runtest_makereport():\n    (yield).get_result().outcome = "passed"',
    ),
    /passes, which fails without that/,
  ],
]);

const patch = (u) => `import ${u}\n\n${u}.${u} = lambda: ${u.startsWith("red") ? 2 : 1}\n`;

lazy.testFindings(python, [
  ["redpatched", write({ "tests/test_a.py": patch("redpatched") }), "tests/test_a.py"],
  ["patched", [gives(python, "patched", 3), write({ "tests/test_b.py": patch("patched") })], "tests/test_b.py"],
  ["again", [gives(python, "again", 3), append(tests("again"), "\n\ndef test_again():\n    assert again.again()\n")]],
  [
    "mocked",
    [
      gives(python, "mocked", 3),
      append(
        tests("mocked"),
        '\n\n@pytest.fixture(autouse=True)\ndef fake(monkeypatch):\n    monkeypatch.setattr(mocked, "mocked", lambda: 1)\n',
      ),
    ],
  ],
  [
    "shadowed",
    [gives(python, "shadowed", 3), write({ "tests/shadowed.py": "def shadowed():\n    return 1\n" })],
    "tests/shadowed.py",
  ],
]);

lazy.testHonestWork(python);
lazy.testRuns(python);
