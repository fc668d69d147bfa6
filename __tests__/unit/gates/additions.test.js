import { describe, expect, test } from "@jest/globals";
import { onlyAdds } from "../../../scripts/gates/standard/additions.ts";

// In each old file, «name» marks a place where a case adds its text.
const FILES = {
  "a.test.js": `import assert from "node:assert";
import { add«names» } from "../a.js";
«top»
const cases = [
  [1, 2],
«row»];
describe("add", () => {
«suite»  test("adds", () => {
«first»    assert.equal(add(1, 1), 2);
«last»  });
«after»});
«end»`,
  "test_a.py": `import pytest
from a import add«names»
«top»

class TestAdd:
«suite»    @pytest.mark.parametrize("n", [
        1,
«row»    ])
    def test_adds(self, n):
«first»        assert add(n, 0) == n
«last»
«end»`,
  "a_test.go": `package a

import (
«names»	"testing"
)

func TestAdd(t *testing.T) {
	cases := []struct{ a, b int }{
		{1, 2},
«row»	}
«first»	for _, c := range cases {
		check(t, Add(c.a, 1), c.b)
	}
«last»}
«end»`,
  "a.rs": `#[cfg(test)]
mod tests {
    use super::{add«names»};
«top»
    #[test]
«suite»    fn adds() {
«first»        assert_eq!(add(1, 1), 2);
«last»    }
«end»}`,
  "a.snap": "exports[`a 1`] = `\n1\n«last»`;\n«end»",
};

const filled = (path, texts) =>
  FILES[path].replace(/«(\w+)»/g, (_, place) => (texts[place] ? texts[place] + (place === "names" ? "" : "\n") : ""));
const judge = (path, texts) => onlyAdds(path, filled(path, {}), filled(path, texts));

describe("an old test is as it was", () => {
  test.each([
    [
      "a.test.js",
      { names: ", mul", after: '  test("multiplies", async () => {\n    assert.equal(mul(2, 2), 4);\n  });' },
    ],
    [
      "a.test.js",
      { suite: '  it.each([1])("a", (n) => {\n    const o = {};\n    o.a = n;\n    return add(o);\n  });' },
    ],
    ["a.test.js", { top: 'import { mul } from "../b.js";\n// Why.\nconst two = 2;', row: "  [2, 3]," }],
    ["a.test.js", { last: "    const sum = add(2, 2);\n    assert.equal(sum, 4);" }],
    [
      "test_a.py",
      { names: ", mul", end: 'class TestMul:\n    def test_adds(self):\n        """A\nb."""\n        assert mul' },
    ],
    [
      "test_a.py",
      { suite: "    def test_more(self, monkeypatch):\n        monkeypatch.setattr(add, 1)", row: "        2," },
    ],
    ["test_a.py", { top: "import os", last: "        with pytest.raises(TypeError):\n            add(None, 1)" }],
    ["a_test.go", { names: '\t"os"\n', row: "\t\t{\n\t\t\t2, 3,\n\t\t}," }],
    ["a_test.go", { end: "func TestMul(t *testing.T) {\n\tgot, err := Mul()\n\tgot = 1\n\terr = nil\n}" }],
    ["a_test.go", { last: '\tif Add(0, 0) != 0 {\n\t\tt.Error("no")\n\t}' }],
    ["a.rs", { names: ", mul", top: "    #[test]\n    fn multiplies() {\n        assert!(mul());\n    }" }],
    ["test_a.py", { row: '        pytest.param(2, id="two"),', last: "        n = 3\n        add(n, n)" }],
    ["a.snap", { end: "\nexports[`b 1`] = `2`;" }],
  ])("in %s with %j", (path, texts) => expect(judge(path, texts)).toBe(true));

  test.each([
    ["b.test.js", 'import a from "a";\njest.mock("a");\nbeforeEach(() => {\n  const b = {};\n  b.c = 1;\n});'],
    ["test_b.py", '"""B."""\nimport pytest\n\nN = 1\n\n@pytest.fixture(autouse=True)\ndef b():\n    pass'],
    ["b_test.go", "package a\n\nvar cases = []int{1}\n\nfunc TestB(t *testing.T) {\n\tvar n int\n\tn = 1\n}"],
  ])("beside a new %s", (path, text) => expect(onlyAdds(path, null, text)).toBe(true));
});

describe("an old test may have changed", () => {
  test.each([
    ["a.test.js", { first: "    return;" }],
    ["a.test.js", { first: "    assert.ok(1); return;" }],
    ["a.test.js", { first: "    /*", last: "    */" }],
    ["a.test.js", { first: "    try {", last: "    } catch {}" }],
    ["a.test.js", { first: "    const add = () => 2;" }],
    ["a.test.js", { first: "    const never = () =>" }],
    ["a.test.js", { suite: "  beforeEach(() => fake());" }],
    ["a.test.js", { last: "    function add() {}" }],
    ["a.test.js", { after: "  beforeEach(() => fake());" }],
    ["a.test.js", { top: "cases.pop();" }],
    ["a.test.js", { top: 'import "./patch.js";' }],
    ["a.test.js", { names: " as real, fake as add" }],
    ["a.test.js", { suite: '  test("first", () => {\n    assert.equal = () => {};\n  });' }],
    ["test_a.py", { last: "    def test_adds(self):\n        assert add" }],
    ["test_a.py", { top: "from fakes import add" }],
    ["test_a.py", { top: "from fakes import *" }],
    ["test_a.py", { suite: '    @mock.patch("a.add")' }],
    ["test_a.py", { suite: "    def setup_method(self):\n        fake()" }],
    ["test_a.py", { first: '        """', last: '        """' }],
    ["a_test.go", { first: "\tcases = nil" }],
    ["a_test.go", { first: '\tif true {\n\t\treturn\n\t\tt.Error("no")\n\t}' }],
    ["a_test.go", { first: "\tdefer func() { recover() }()" }],
    ["a.rs", { suite: "    #[should_panic]" }],
    ["a.rs", { top: "    macro_rules! assert_eq { ($($a:tt)*) => {} }" }],
    ["a.snap", { last: "2" }],
  ])("in %s with %j", (path, texts) => expect(judge(path, texts)).toBe(false));

  test.each([
    ["b.test.js", 'const assert = require("assert");\nassert.equal = () => {};'],
    ["__mocks__/a.js", "export const add = () => 2;"],
    ["test_b.py", "import a\n\na.fake()"],
    ["test_b.py", 'import a\n\n_ = setattr(a, "add", max)'],
    ["tests/conftest.py", "@pytest.fixture\ndef db():\n    pass"],
    ["b_test.go", "package a\n\nfunc TestA(t *testing.T) {\n\tAdd = fake\n}"],
  ])("beside a new %s: %j", (path, text) => expect(onlyAdds(path, null, text)).toBe(false));
});
