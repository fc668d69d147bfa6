import { expect, test } from "@jest/globals";
import { seen } from "../rig/collected.js";
import { writeFiles } from "../rig/scratch.js";
import { goProject } from "./runners.js";

const FILES = {
  "sum/sum_test.go": `package sum
import ("fmt"; "os"; "os/exec"; "strings"; "testing")
func TestAdds(t *testing.T) { t.Log("noise"); fmt.Print("no newline") }
func TestTable(t *testing.T) {
  t.Run("größe eins", func(t *testing.T) { t.Parallel() })
  t.Run("two", func(t *testing.T) { t.Parallel(); t.Error("not 3") })
}
func TestLater(t *testing.T) { t.Skip() }
func TestStartsARunner(t *testing.T) {
  out, _ := exec.Command("go", "test", "-v", "./testdata").Output()
  if !strings.Contains(string(out), "--- PASS: TestInner") || os.Getenv("GOFLAGS") != "" { t.Fatal(string(out)) }
}`,
  "sum/testdata/inner_test.go": `package inner\nimport "testing"\nfunc TestInner(t *testing.T) {}`,
  "broken/a_test.go": `package broken\nvar _ = missing`,
};
const OUTCOMES = {
  "example.com/m/sum > TestAdds": "passed",
  "example.com/m/sum > TestTable": "failed",
  "example.com/m/sum > TestTable/größe_eins": "passed",
  "example.com/m/sum > TestTable/two": "failed",
  "example.com/m/sum > TestLater": "skipped",
  "example.com/m/sum > TestStartsARunner": "passed",
};

test("go test gives each test, and stays as quiet or as verbose as it was asked to be", async () => {
  const project = goProject(FILES);
  const quiet = await project.check("go test ./...");
  expect([quiet.code, quiet.outcomes, quiet.isWhole]).toEqual([
    1,
    { ...OUTCOMES, "example.com/m/broken": "failed" },
    true,
  ]);
  expect(quiet.tests["example.com/m/sum > TestTable/two"]).toEqual({
    outcome: "failed",
    file: "sum/sum_test.go",
    message: "sum_test.go:6: not 3",
  });
  expect(quiet.stdout).toMatch(/--- FAIL: TestTable\/two .*\n +sum_test.go:6: not 3\n/);
  expect(quiet.stdout).not.toMatch(/=== |PASS|noise|[^\n\t -~]/);

  expect((await project.check("go test -json ./sum > out.json")).outcomes).toEqual(OUTCOMES);
  expect((await project.check("go test -json ./sum > out.json", { report: "out.json" })).outcomes).toEqual(OUTCOMES);
  const line = "go test -v -count=1 -run 'Adds|Later' ./sum";
  const verbose = await project.check(line);
  expect(seen(verbose)).toEqual(seen(await project.plain(line)));
  expect([Object.values(verbose.outcomes), verbose.isWhole]).toEqual([["passed", "skipped"], true]);
});

test("Go's other commands, its stored flags and its cache hide or change nothing", async () => {
  const project = goProject({
    "main.go": `package main\nimport ("fmt"; "os")\nfunc main() { fmt.Printf("%d", "text"); os.Exit(3) }`,
    "a/a_test.go": `//go:build mine\npackage a\nimport "testing"\nfunc TestA(t *testing.T) {}`,
  });
  writeFiles(project.root, { goenv: "GOFLAGS=-tags=mine\n" });
  project.env.GOENV = `${project.root}/goenv`;
  const line = "go list ./...; go build ./...; go run .; go mod tidy; go env GOARCH; go vet ./...";
  const others = await project.check(line);
  expect([others.code, others.report]).toEqual([1, null]);
  expect(seen(others)).toEqual(seen(await project.plain(line)));

  await project.plain("go test ./a");
  for (const line of ["go test ./a", "go test ./a | tail -1", "GOFLAGS=-tags=mine go test -cover ./a"])
    expect((await project.check(line)).outcomes).toEqual({ "example.com/m/a > TestA": "passed" });
});

test("an exit or a panic in mid-run shows", async () => {
  const project = goProject({
    "a_test.go": `package a\nimport ("syscall"; "testing")
func TestA(t *testing.T) { syscall.Exit(0) }\nfunc TestB(t *testing.T) { t.Fail() }`,
  });
  const { code, outcomes, isWhole } = await project.check("go test ./...");
  expect([code, outcomes, isWhole]).toEqual([0, { "example.com/m > TestA": "failed" }, false]);

  project.write({ "a_test.go": `package a\nimport "testing"\nfunc TestA(t *testing.T) { panic("no room") }` });
  expect((await project.check("go test ./...")).tests["example.com/m > TestA"].message).toContain("panic: no room");
});
