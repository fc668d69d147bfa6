import { expect, test } from "@jest/globals";
import { mayLoseTests } from "../../../scripts/gates/standard/losses.ts";

// In each old file, «name» marks a place where a case adds its text.
const FILES = {
  "a_spec.rb": `require "a"
«top»
RSpec.describe Sum do
  rows = [
    { a: 1 },
«row»    { a: 2 }
  ]
«suite»  it "adds" do
    @sum = Sum.new
«first»    expect(@sum.of(1, 1)).to eq(2)
«last»  end
«after»end
`,
  "a_test.rb": `class SumTest < Minitest::Test
«suite»  def test_adds
    assert_equal 2, add(1, 1)
  end
«after»end
`,
  "ATest.php": `<?php
use function add;
«top»
final class ATest extends TestCase
{
«suite»    public function testAdds(): void
    {
«first»        $this->assertSame(2, add(1, 1));
«last»    }
«after»}
`,
  "a_test.exs": `defmodule ATest do
  use ExUnit.Case
  def one(1), do: 1
«suite»  test "adds" do
    assert add(1, 1) == 2
«last»  end
«after»end
`,
  "a.sh": `set -e
same() { [ "$1" = "$2" ]; }
«first»same "$(add 1 1)" 2
«last»`,
  "a.bats": `«top»@test "adds" {
«first»  [ "$(add 1 1)" = 2 ]
}
«after»`,
  "a.test.js": `import { add } from "../a.js";
«top»test("adds", () => {
«first»  assert.equal(add(1, 1), 2);
});
«after»`,
  "a_test.go": `«top»package a

func TestAdd(t *testing.T) {
«first»	check(t, Add(1, 1), 2)
}
`,
};

const filled = (path, texts) =>
  FILES[path].replace(/«(\w+)»/g, (_, place) => (texts[place] ? `${texts[place]}\n` : ""));
/** A change is texts for the places, or what to replace. */
function judge(path, change) {
  const old = filled(path, {});
  return mayLoseTests(path, old, Array.isArray(change) ? old.replace(...change) : filled(path, change));
}

test.each([
  ["a_spec.rb", { after: '  it "skips blanks" do\n    skip "on JRuby" if jruby?\n    expect(a).to be_pending\n  end' }],
  ["a_spec.rb", { top: 'require "b"', suite: "  let(:state) { :pending }\n  before { @b = list.skip(1) }" }],
  ["a_spec.rb", { suite: '  it "reads" do\n    text = <<-END\nexit\n  b\nEND\n    expect(text).to be\n  end' }],
  ["a_spec.rb", { first: "    # skip\n    @more = 1", last: "    expect(@more).to eq(1)" }],
  ["a_spec.rb", { after: '  [1].each do |n|\n    it "takes #{n}" do\n      pending\n    end\n  end' }],
  ["a_spec.rb", { row: "    { a: 3 }," }],
  ["a_spec.rb", ["{ a: 2 }", "{ a: 2 },\n    { a: 3 }"]],
  ["a_test.exs", { suite: "  def one(2), do: 1" }],
  ["a_test.rb", { suite: "  def test_more\n    return unless a\n    assert b\n  end" }],
  [
    "ATest.php",
    { top: "use App\\B;", suite: "    /** @test */\n    public function more()\n    {\n        b();\n    }" },
  ],
  ["a_test.exs", { suite: '  @tag :slow\n  test "more" do\n    assert b()\n  end', last: "    assert c()" }],
  ["a.sh", { first: "rm -f out/*", last: 'if ! add 1 x; then\n  exit 1\nfi\nsame "$(add 2 2)" 4 || exit 1' }],
  ["a.bats", { top: '@test "more" {\n  command -v b || skip\n  b\n}' }],
  ["a.test.js", { top: "beforeEach(() => reset());", first: "  const b = () => {\n    return;\n  };" }],
  ["a.test.js", ["{ add }", "{ add, mul }"]],
])("%s keeps its tests with %j", (path, change) => expect(judge(path, change)).toBe(false));

test.each([
  ["a_spec.rb", ['it "adds"', 'xit "adds"']],
  ["a_spec.rb", ["Sum do", "Sum, :skip do"]],
  ["a_spec.rb", ["    expect", "    # expect"]],
  ["a_spec.rb", [/ {2}it [^]*? {2}end\n/, ""]],
  ["a_spec.rb", { first: '    skip "later"' }],
  ["a_spec.rb", { first: "    next" }],
  ["a_spec.rb", { after: "  before { skip }" }],
  ["a_spec.rb", { suite: "  before do\n    pending\n  end" }],
  ["a_spec.rb", { suite: "=begin", after: "=end" }],
  ["a_spec.rb", { suite: "  if false", after: "  end" }],
  ["a_spec.rb", { last: "  rescue Exception" }],
  ["a_spec.rb", { after: '  fit "alone" do\n    expect(a).to be\n  end' }],
  ["a_spec.rb", { top: "__END__" }],
  ["a_test.rb", { after: "  def test_adds\n  end" }],
  ["a_test.rb", { suite: "  def setup\n    skip\n  end" }],
  ["ATest.php", { first: "        $this->markTestSkipped();" }],
  ["ATest.php", { first: "        /*", last: "        */" }],
  ["ATest.php", { suite: "    /** @requires PHP 99 */" }],
  ["ATest.php", { suite: "    #[RequiresPhp('99')]" }],
  ["ATest.php", ["testAdds", "adds"]],
  ["a_test.exs", { suite: "  @tag :skip" }],
  ["a_test.exs", { suite: '  @moduletag :skip\n  test "more" do\n    assert b()\n  end' }],
  ["a.sh", { first: "exit 0" }],
  ["a.sh", { first: "test -n x && exit" }],
  ["a.sh", { first: "set +e" }],
  ["a.sh", { first: "true ||" }],
  ["a.sh", { first: "same() { true; }" }],
  ["a.sh", { first: ": <<OFF", last: "OFF" }],
  ["a.bats", { first: "  skip" }],
  ["a.test.js", { first: "  return;" }],
  ["a.test.js", { after: 'test.only("alone", () => {});' }],
  ["a_test.go", { first: "\tt.Skip()" }],
  ["a_test.go", { top: "//go:build never\n" }],
])("%s may lose a test with %j", (path, change) => expect(judge(path, change)).toBe(true));

test("a new file loses none, unless it has the others left out", () => {
  expect(mayLoseTests("b.sh", "", "b || exit 1\nexit 0\n")).toBe(false);
  expect(mayLoseTests("b_spec.rb", "", 'describe "b", :focus do\nend\n')).toBe(true);
});
