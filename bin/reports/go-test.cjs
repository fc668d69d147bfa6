// Runs one package's test program. Only a verbose run names the tests that pass, so this asks for one, and prints what
// a quiet run would have.
"use strict";
const { spawn } = require("child_process");
const fs = require("fs");
const { constants } = require("os");
const path = require("path");
const { claim, quietly } = require("./record.cjs");

/** Since Go 1.20, this can start each line that is the runner's own and not a test's. */
const MARK = "\x16";
const OUTCOMES = { PASS: "passed", FAIL: "failed", SKIP: "skipped" };
/** For a process that a test left behind, which holds the pipe open. */
const LINGER_MS = 1000;

function importPath(folder) {
  const text = quietly(fs.readFileSync)(path.join(folder, "go.mod"), "utf8");
  const found = /^module\s+"?([^\s"]+)/m.exec(text || "");
  if (found || folder === path.dirname(folder)) return found ? found[1] : "";
  return `${importPath(path.dirname(folder))}/${path.basename(folder)}`;
}

function filesByTest() {
  const files = new Map();
  for (const file of fs.readdirSync(".").filter((name) => name.endsWith("_test.go")))
    for (const [, name] of fs.readFileSync(file, "utf8").matchAll(/^func (\w+)\(/gm))
      files.set(name, path.resolve(file));
  return files;
}

/** Gets the output line by line, and returns what is left of it for a quiet run. */
function reader(record, isMarked) {
  const group = importPath(process.cwd());
  const files = quietly(filesByTest)() || new Map();
  const [logs, paused, unexplained] = [new Map(), new Set(), []];
  let [current, hasEnded, hasFailed, panic] = ["", false, false, ""];
  const add = (name, outcome, message) => {
    hasFailed = hasFailed || outcome === "failed";
    const file = files.get(name.split("/")[0]);
    const [title, why] = [name, message].map((text) => Buffer.from(text, "latin1").toString());
    record.add({ group, file, names: title ? [title] : [], outcome, message: why });
  };
  const readOwn = (line) => {
    const [, verb, started] = /^=== (RUN|PAUSE|CONT|NAME|ATTR|ARTIFACTS) *([^ \n]*)/.exec(line) || [];
    if (verb) {
      current = started;
      if (verb === "RUN") logs.set(current, "");
      if (verb === "PAUSE") paused.add(current);
      if (verb === "CONT") paused.delete(current);
      return "";
    }
    if (/^(PASS|FAIL)\n/.test(line)) hasEnded = true;
    const [, word, name] = /^\s*--- (PASS|FAIL|SKIP): ([^ ]+) \(/.exec(line) || [];
    if (!logs.has(name)) return null;
    const log = logs.get(name);
    logs.delete(name);
    // A panic is printed after its test's result.
    if (word === "FAIL" && !log) unexplained.push(name);
    else add(name, OUTCOMES[word], log);
    return word === "FAIL" ? line + log : "";
  };
  const readOther = (line) => {
    if (/^(panic|fatal error): /.test(line)) panic = panic || line;
    if (!line.startsWith("    ") || !logs.has(current)) return line;
    logs.set(current, logs.get(current) + line);
    return "";
  };
  return {
    read(text) {
      // Go also marks the start and the end of an error's text.
      const line = text.replaceAll("\x0e", "").replaceAll("\x0f", "");
      // A test's own output may lack its last newline.
      const at = isMarked ? line.indexOf(MARK) : Math.max(0, line.search(/--- (PASS|FAIL|SKIP): /));
      if (at < 0) return readOther(line);
      const [before, own] = [line.slice(0, at), line.slice(at).replace(MARK, "")];
      return readOther(before) + (readOwn(own) ?? readOther(own));
    },
    finish(code) {
      for (const name of unexplained) add(name, "failed", panic);
      for (const [name, log] of logs) if (!paused.has(name)) add(name, "failed", panic || log || "It did not finish.");
      if (code !== 0 && !hasFailed) add("", "failed", panic || `It exited with ${code}.`);
      if (hasEnded) record.end();
      return [...logs.values()].join("");
    },
  };
}

const [program, ...given] = process.argv.slice(2);
if (process.env.ORCHESTRATE_HELD_OPTIONS) process.env.NODE_OPTIONS = process.env.ORCHESTRATE_HELD_OPTIONS;
delete process.env.ORCHESTRATE_HELD_OPTIONS;
const begin = claim();
const chosen = given.findLast((arg) => /^-test\.v(=|$)/.test(arg));
const isQuiet = begin && !chosen;
const canMark = () => quietly(() => fs.readFileSync(program).includes("test2json"))();
const flag = isQuiet ? `-test.v=${canMark() ? "test2json" : "true"}` : chosen;
const args = isQuiet && program.endsWith(".test") ? [flag, ...given] : given;
const tests = begin && (chosen || args !== given) && reader(begin(), flag === "-test.v=test2json");

// One pipe for both streams keeps their order, as Go's own does.
const child = spawn("/bin/sh", ["-c", 'exec "$@" 2>&1', "sh", program, ...args], { stdio: ["inherit", "pipe", 2] });
for (const signal of ["SIGINT", "SIGTERM", "SIGQUIT"]) process.on(signal, () => child.kill(signal));

// As Latin-1, any bytes pass through unchanged.
const print = (text) => process.stdout.write(text, "latin1");
let rest = "";
child.stdout.setEncoding("latin1").on("data", (chunk) => {
  if (!tests || !isQuiet) print(chunk);
  if (!tests) return;
  const lines = chunk.split("\n");
  lines[0] = rest + lines[0];
  rest = lines.pop();
  const quiet = lines.map((line) => tests.read(`${line}\n`)).join("");
  if (isQuiet) print(quiet);
});
child.on("exit", () => setTimeout(() => setImmediate(() => child.stdout.destroy()), LINGER_MS).unref());
child.on("close", (code, signal) => {
  process.exitCode = signal ? 128 + constants.signals[signal] : code;
  const unfinished = tests && tests.finish(process.exitCode);
  if (tests && isQuiet) print(rest + unfinished);
});
