import { expect, test } from "@jest/globals";
import { seen } from "../rig/collected.js";
import { pythonProject } from "./runners.js";

const PYTEST = {
  "pytest.ini": "[pytest]\ntestpaths = tests\n",
  "fixture/test_inner.py": "def test_inner(): assert False\n",
  "tests/test_a.py": `
import os, subprocess, sys, pytest

class TestSum:
    @pytest.mark.parametrize("text", ["a::b", "c"])
    def test_adds(self, text): assert text == "c", "not c"

@pytest.mark.skip
def test_later(): pass

@pytest.mark.xfail
def test_known(): assert False

@pytest.fixture
def leaky():
    yield
    raise OSError("left open")

def test_teardown(leaky): pass

def test_starts_a_runner():
    assert "ORCHESTRATE_RECORDS" not in os.environ and "reports" not in os.environ.get("PYTHONPATH", "")
    assert subprocess.run([sys.executable, "-m", "pytest", "fixture"]).returncode == 1
    assert pytest.main(["fixture"]) == 1
`,
};
const OUTCOMES = {
  "tests/test_a.py > TestSum > test_adds[a::b]": "failed",
  "tests/test_a.py > TestSum > test_adds[c]": "passed",
  "tests/test_a.py > test_later": "skipped",
  "tests/test_a.py > test_known": "skipped",
  "tests/test_a.py > test_teardown": "failed",
  "tests/test_a.py > test_starts_a_runner": "passed",
};

test("pytest gives each test, and prints what it does by itself", async () => {
  const project = pythonProject(PYTEST);
  const line = "pytest -p no:junitxml -p no:cacheprovider --tb=line";
  const result = await project.check(line);
  expect([result.outcomes, result.isWhole]).toEqual([OUTCOMES, true]);
  expect(result.tests["tests/test_a.py > test_teardown"]).toEqual({
    outcome: "failed",
    file: "tests/test_a.py",
    message: "OSError: left open",
  });
  expect(seen(result)).toEqual(seen(await project.plain(line)));
  expect((await project.check("pytest --collect-only; pytest --version")).report).toBeNull();
});

test.each([
  ["xdist", "pytest -n 2", {}],
  ["make, with a PYTHONPATH of its own", "make test", { Makefile: "test:\n\tPYTHONPATH=src python -m pytest\n" }],
  [
    "tox",
    "PYTEST=$(command -v pytest) tox -e py",
    { "tox.ini": "[testenv]\nskip_install = true\nallowlist_externals = *\ncommands = {env:PYTEST}\n" },
  ],
])("pytest reports under %s", async (_name, line, files) => {
  const { outcomes, isWhole } = await pythonProject({ ...PYTEST, ...files }).check(line);
  expect([outcomes, isWhole]).toEqual([OUTCOMES, true]);
});

test("pytest's own XML can be declared", async () => {
  const { outcomes } = await pythonProject(PYTEST).check("pytest --junitxml out/r.xml", { report: "out/*.xml" });
  expect(outcomes).toMatchObject({
    "pytest > tests.test_a.TestSum > test_adds[a::b]": "failed",
    "pytest > tests.test_a.TestSum > test_adds[c]": "passed",
    "pytest > tests.test_a > test_known": "skipped",
  });
});

test.each([
  ["test_a.py", "import missing", { "test_a.py": "failed" }],
  ["conftest.py", "import missing", { "conftest.py": "failed" }],
  ["test_a.py", "import os\ndef test_a(): pass\ndef test_b(): os._exit(0)", { "test_a.py > test_a": "passed" }],
  ["test_a.py", "import pytest\ndef test_a(): pytest.exit('', 0)\ndef test_b(): assert 0", {}],
])("pytest is not whole with %s as %j", async (file, text, expected) => {
  const { outcomes, isWhole } = await pythonProject({ [file]: text }).check("pytest");
  expect([outcomes, isWhole]).toEqual([expected, false]);
});

test("unittest gives each test, and the project's sitecustomize still loads", async () => {
  const project = pythonProject({
    "site/sitecustomize.py": "MINE = True\n",
    "test_broken.py": "import missing\n",
    "inner.py": "import unittest\nclass Inner(unittest.TestCase):\n    def test_inner(self): self.fail()\n",
    "test_a.py": `
import io, os, subprocess, sys, unittest

class Sum(unittest.TestCase):
    def test_adds(self):
        for number in (1, 2, 3):
            with self.subTest(number): self.assertEqual(number, 3)
    @unittest.skip("later")
    def test_later(self): pass
    @unittest.expectedFailure
    def test_known(self): self.fail()
    def test_site(self):
        import sitecustomize
        self.assertEqual((sitecustomize.MINE, os.environ["PYTHONPATH"]), (True, "site"))
    def test_starts_a_runner(self):
        self.assertEqual(subprocess.run([sys.executable, "-m", "unittest", "inner"]).returncode, 1)
        unittest.TextTestRunner(io.StringIO()).run(unittest.defaultTestLoader.loadTestsFromName("inner"))
`,
  });
  project.env.PYTHONPATH = "site";
  const result = await project.check("python -m unittest");
  expect(result.outcomes).toEqual({
    "test_a.py > Sum > test_adds": "failed",
    "test_a.py > Sum > test_later": "skipped",
    "test_a.py > Sum > test_known": "skipped",
    "test_a.py > Sum > test_site": "passed",
    "test_a.py > Sum > test_starts_a_runner": "passed",
    test_broken: "failed",
  });
  expect(result.tests["test_a.py > Sum > test_adds"].message).toBe("AssertionError: 1 != 3");
  expect(result.isWhole).toBe(true);
  expect(seen(result)).toEqual(seen(await project.plain("python -m unittest")));

  project.write({
    "exits.py": "import os, unittest\nclass A(unittest.TestCase):\n  def test(_): os._exit(0)\nunittest.main()",
  });
  expect(await project.check("python exits.py")).toMatchObject({ code: 0, report: { tests: {}, isWhole: false } });
});
