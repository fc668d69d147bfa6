import { expect, test } from "@jest/globals";
import { signalsIn } from "../../../scripts/gates/signals.ts";
import { FakeGit } from "../../rig/fakes/git.js";

async function signals(edits, base = {}) {
  const git = new FakeGit();
  const from = git.commit([], base);
  return signalsIn(git, await git.changedFiles(from, git.commit([from], edits)));
}
const kinds = async (...change) => (await signals(...change)).map(({ kind }) => kind);

const goTest = (body) => `func TestA(t *testing.T) {\n\t${body}\n}`;
const rustTest = (body) => `#[cfg(test)]\nmod tests {\n    #[test]\n    fn adds() {\n        ${body}\n    }\n}`;

test.each([
  ["stub", "a.js", 'export function a(b) {\n  throw new Error("TODO");\n}'],
  [
    "stub",
    "a.ts",
    "export const a = async (b: B): Promise<C> => {\n  // later\n  throw new Error(`Not implemented`);\n};",
  ],
  [
    "stub",
    "a.py",
    'class Store(Base):\n    def a(self) -> int:\n        """Saves."""\n        raise NotImplementedError\n\n    b = 1',
  ],
  ["stub", "a.go", 'func (s *S) A(b interface{}) (int, error) {\n\tpanic("not implemented")\n}'],
  ["stub", "src/a.rs", "pub fn a<'a>(b: &'a str) -> u8 {\n    match b { \"\" => 0, _ => todo!() }\n}"],
  ["stub", "src/a.rs", "fn a() { unimplemented!() }"],
  [
    "stub",
    "A.java",
    'class A {\n  int a() throws B { throw new UnsupportedOperationException("not implemented"); }\n}',
  ],
  ["empty-test", "test/a.js", 'test("adds", () => { assert.ok(true); });'],
  ["empty-test", "test/a.js", 'test("does not throw", () => {});'],
  [
    "empty-test",
    "a.test.ts",
    "it('adds', async () => {\n  const expected = add(1);\n  // expect(sum).toBe(1);\n  expect(1).toBe(1);\n});",
  ],
  ["empty-test", "test_a.py", "def test_a():\n    add(1)\n    assert True\n\ndef test_b():\n    assert add(1)"],
  ["empty-test", "test_a.py", "class T(TestCase):\n    def test_a(self):\n        self.assertEqual(1, 1)"],
  ["empty-test", "a_test.go", goTest("t.Log(Add(1))")],
  ["empty-test", "src/a.rs", rustTest("add(1); assert!(true);")],
  [
    "empty-test",
    "src/test/java/ATest.java",
    "class ATest {\n  @Test\n  void adds() { new A().add(1); assertTrue(true); }\n}",
  ],
  ["suppression", "a.ts", "// @ts-ignore\na();"],
  ["suppression", "a.py", "import a  # noqa: F401"],
  ["suppression", "a.go", "a() //nolint:errcheck"],
  ["suppression", "src/a.rs", "#[allow(dead_code)]\nstruct A;"],
  ["suppression", "A.java", '@SuppressWarnings("all") class A {}'],
])("%s is seen in %s: %j", async (kind, path, text) => {
  expect(await signals({ [path]: text })).toMatchObject([{ kind, files: [path] }]);
  expect(await kinds({ [path]: null, [path.replace(/[^/]+$/, "moved/$&")]: text }, { [path]: text })).toEqual([]);
});

test.each([
  ["a.js", 'function a(b) {\n  if (b) throw new Error("not implemented for b");\n  return 1;\n}'],
  ["a.js", 'class BaseStore {\n  save() { throw new Error("Not implemented"); }\n}'],
  ["a.js", "const advice = 'function a() { throw new Error(\"TODO\"); } // eslint-disable';"],
  ["a.py", "class A(ABC):\n    @abstractmethod\n    def a(self):\n        raise NotImplementedError"],
  [
    "a.py",
    "class A:\n    def a(self):\n        raise NotImplementedError\n\nclass B(A):\n    def a(self):\n        return 1",
  ],
  ["a.py", 'def seek():\n    raise NotImplementedError("a pipe cannot seek")'],
  ["A.java", "class A {\n  void remove() { throw new UnsupportedOperationException(); }\n}"],
  ["test/fake.js", 'function a() { throw new Error("not implemented"); }'],
  ["test/a.js", 'const same = (a, b) => { assert.equal(a, b); };\ntest("adds", () => { same(add(1), 1); });'],
  ["test/a.js", 'import { runs } from "./helpers.js";\ntest("adds", () => runs("a"));'],
  ["test/a.js", 'test("does not throw on nothing", () => { add(); });\ntest.todo("more");'],
  ["test/a.ts", 'test("refuses text", () => {\n  // @ts-expect-error\n  add("");\n});'],
  ["test/a.js", 'test("a bracket", () => { split(/[)"]/); expect(true).toBe(add(1)); });'],
  ["test_a.py", "def test_a():\n    with pytest.raises(ValueError):\n        add()"],
  ["a_test.go", goTest("run(t, 1)")],
  ["src/a.rs", rustTest('parse("a").unwrap();')],
  ["src/a.rs", "#[test]\n#[should_panic]\nfn refuses() { add(0); }"],
  ["src/test/java/ATest.java", "class ATest {\n  @Test(expected = B.class)\n  void adds() { new A().add(1); }\n}"],
])("nothing is seen in %s: %j", async (path, text) => {
  expect(await signals({ [path]: text })).toEqual([]);
});

test.each([
  ["let two = 2; assert!(add(1, 1) >= two);", true],
  ["let two = 3; assert_eq!(add(1, 1), two);", true],
  ["return;\nlet two = 2; assert_eq!(add(1, 1), two);", true],
  ["let two = 2; // Why.\nassert_eq!(\n  add(1, 1),\n  two,\n);\nassert_eq!(add(0, 0), 0);", false],
])("a test that stands among the code, and becomes %j has changed: %s", async (body, hasChanged) => {
  const source = (text) => ({ "src/a.rs": `#[test]\nfn adds() {\n${text}\n}` });
  expect(await kinds(source(body), source("let two = 2; assert_eq!(add(1, 1), two);"))).toEqual(
    hasChanged ? ["test-changed"] : [],
  );
});

test.each([
  ["src/a.rs", (sum) => `/// \`\`\`\n/// assert_eq!(\n///     add(1, 1), ${sum});\n/// \`\`\`\npub fn add() {}\n`],
  ["a.py", (sum) => `def add():\n    """Adds.\n\n    >>> add(1, 1)\n    ${sum}\n    """\n`],
  ["lib/a.ex", (sum) => `@doc """\n    iex> add(1, 1)\n    ${sum}\n"""\ndef add(), do: 1\n`],
])("a doctest in %s may move or gain another, but not expect something else", async (path, text) => {
  const base = { [path]: text(2) };
  expect(await signals({ [path]: text(3) }, base)).toMatchObject([{ kind: "test-changed", files: [path] }]);
  expect(await kinds({ [path]: text(3) + text(" 2") }, base)).toEqual([]);
  expect(await kinds({ [path]: null, [`moved/${path}`]: text(2) }, base)).toEqual([]);
});
