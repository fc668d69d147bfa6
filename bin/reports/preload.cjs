// Loaded into every Node process of a check. It listens to a test runner, if there is one, and changes no flag or
// reporter, so the runner prints and exits as it always does.
"use strict";
const { EventEmitter } = require("events");
const fs = require("fs");
const Module = require("module");
const path = require("path");
const { claim, quietly } = require("./record.cjs");

const messageOf = (error) => error && (error.message || String(error));

/** Shows `look` each event of `prototype`'s emitters, until it returns true. */
function watchEvents(prototype, look) {
  const own = Object.getOwnPropertyDescriptor(prototype, "emit");
  const { emit } = prototype;
  let isDone = false;
  prototype.emit = function watched(...args) {
    if (!isDone && quietly(look)(this, ...args)) {
      isDone = true;
      if (prototype.emit === watched) {
        if (own) prototype.emit = emit;
        else delete prototype.emit;
      }
    }
    return emit.apply(this, args);
  };
}

/** Calls `before` with the arguments of each call of the method. */
function spyOn(target, name, before) {
  const original = target[name];
  target[name] = function (...args) {
    quietly(before).apply(this, args);
    return original.apply(this, args);
  };
}

/** Jest's packages export getters, which cannot be assigned to. */
const withExports = (exports, changed) =>
  new Proxy(exports, { get: (target, key) => (Object.keys(changed).includes(key) ? changed[key] : target[key]) });

/** Wrappers for two of its packages, by name. They also meet a jest that another program, such as react-scripts, calls. */
function jestWrappers() {
  let begin, record;
  const addFile = (result) => {
    const file = result.testFilePath;
    const project = result.displayName ? [result.displayName.name || result.displayName] : [];
    for (const { ancestorTitles, title, status, failing, failureMessages } of result.testResults) {
      const outcome = status === "failed" || (status === "passed" && !failing) ? status : "skipped";
      record.add({ file, names: [...project, ...ancestorTitles, title], outcome, message: failureMessages[0] });
    }
    if (result.testExecError) record.add({ file, names: project, outcome: "failed", message: result.failureMessage });
  };
  return {
    "@jest/core": (core) =>
      withExports(core, {
        async runCLI(...args) {
          begin = begin || claim();
          const outcome = await core.runCLI(...args);
          if (record) record.end();
          record = undefined;
          return outcome;
        },
      }),
    "@jest/test-result": (results) =>
      withExports(results, {
        // Only now is it sure that tests are to run, and not just to be listed.
        makeEmptyAggregatedTestResult(...args) {
          record = record || (begin && begin());
          return results.makeEmptyAggregatedTestResult(...args);
        },
        addResult(all, result) {
          if (record) quietly(addFile)(result);
          return results.addResult(all, result);
        },
      }),
  };
}

function hearMocha() {
  let record, loading;
  watchEvents(EventEmitter.prototype, (emitter, event, _context, file) => {
    const isLoading = event === "pre-require" && emitter.root === true && file;
    const isStart = event === "start" && emitter.suite && emitter.suite.root === true;
    if (!isLoading && !isStart) return false;
    if (!record) {
      const begin = claim();
      if (!begin) return true;
      record = begin();
      process.on("exit", (code) => {
        if (loading && code) record.add({ file: loading, names: [], outcome: "failed", message: "It failed to load." });
      });
    }
    loading = isLoading ? file : undefined;
    if (isLoading) return false;

    let hasFailed = false;
    for (const [name, outcome] of Object.entries({ pass: "passed", fail: "failed", pending: "skipped" })) {
      const add = (test, error) => {
        hasFailed = hasFailed || outcome === "failed";
        const file = test.file || (test.parent && test.parent.file);
        record.add({ file, names: test.titlePath(), outcome, message: messageOf(error) });
      };
      emitter.on(name, quietly(add));
    }
    const hasBailed = () => hasFailed && emitter.suite.bail();
    emitter.once(
      "end",
      quietly(() => hasBailed() || record.end()),
    );
    return true;
  });
}

/** A `--reporter` would displace those of the project's config, so this finds the running Vitest and listens there. */
async function hearVitest(folder) {
  const begin = claim();
  if (!begin || ["list", "bench", "init"].includes(process.argv[2])) return;
  let record;
  const onReport = (vitest, event) => {
    if (event === "onPathsCollected" || event === "onTestRunStart") record = record || begin();
    if (!record || (event !== "onFinished" && event !== "onTestRunEnd")) return;
    const unfinished = vitest.state.getFiles().filter((file) => {
      return !addVitestTask(record, file, file.filepath, file.projectName ? [file.projectName] : []);
    });
    for (const error of vitest.state.getUnhandledErrors().slice(0, 1))
      record.add({ group: "vitest", names: ["unhandled errors"], outcome: "failed", message: messageOf(error) });
    if (unfinished.length === 0 && !vitest.isCancelling) record.end();
    record = undefined;
  };
  const listen = (target) =>
    spyOn(target, "report", function (event) {
      onReport(this, event);
    });

  const load = (...names) => import(require("url").pathToFileURL(path.join(folder, "dist", ...names)).href);
  const chunks = fs.existsSync(`${folder}/dist/chunks`) ? fs.readdirSync(`${folder}/dist/chunks`) : [];
  for (const chunk of chunks.filter((name) => /^cli-api\..*js$/.test(name))) {
    const Vitest = Object.values(await load("chunks", chunk)).find((value) => value && value.name === "Vitest");
    if (Vitest) return listen(Vitest.prototype);
  }
  // Older versions do not export the class, but show the instance to each reporter.
  let isHeard = false;
  for (const { prototype } of Object.values((await load("reporters.js")).ReportersMap)) {
    if (!prototype.onInit) continue;
    spyOn(prototype, "onInit", (vitest) => {
      if (!isHeard) listen(vitest);
      isHeard = true;
    });
  }
}

/** False if it, or a test in it, never ended. */
function addVitestTask(record, task, file, names) {
  const { state = task.mode, errors = [] } = task.result || {};
  const message = messageOf(errors[0]);
  if (task.tasks) {
    if (errors.length > 0) record.add({ file, names, outcome: "failed", message });
    const ended = task.tasks.map((child) => addVitestTask(record, child, file, [...names, child.name]));
    return ended.every(Boolean) && state !== "queued" && (state !== "run" || task.tasks.length > 0);
  }
  const outcome = { pass: task.fails ? "skipped" : "passed", fail: "failed", skip: "skipped", todo: "skipped" }[state];
  if (outcome) record.add({ file, names, outcome, message });
  return Boolean(outcome);
}

/** In the process of one test file, since newer versions preload nothing into the one that starts those. */
function hearNodeTest(onlyFile) {
  const begin = claim();
  if (!begin) return;
  const record = begin();
  const names = [];
  let [hasTests, hasEnded, hasFailed, crash] = [false, false, false, undefined];
  const onEvent = (event, data) => {
    if (event === "test:start") names.splice(data.nesting, Infinity, data.name);
    if (event === "test:plan" && data.nesting === 0) hasEnded = true;
    if (event !== "test:pass" && event !== "test:fail") return;
    const { type, error } = data.details || {};
    const isExcused = data.skip !== undefined || data.todo !== undefined || data.expectFailure;
    const outcome = isExcused ? "skipped" : event === "test:pass" ? "passed" : "failed";
    if (type === "suite" && (outcome === "passed" || (error && error.failureType === "subtestsFailed"))) return;
    hasFailed = hasFailed || outcome === "failed";
    const file = onlyFile || data.file;
    record.add({ file, names: [...names.slice(0, data.nesting), data.name], outcome, message: messageOf(error) });
  };
  watchEvents(require("stream").Readable.prototype, (stream, event, data) => {
    if (stream.constructor.name !== "TestsStream" || !String(event).startsWith("test:")) return false;
    hasTests = true;
    spyOn(stream, "emit", onEvent);
    onEvent(event, data);
    return true;
  });
  process.on("uncaughtExceptionMonitor", (error) => (crash = error));
  process.on("exit", (code) => {
    // Node, too, takes a file without tests for one test. That is right for a plain script, and not for a file that
    // took up `node:test` and ended before its first test.
    const outcome = code ? "failed" : process.moduleLoadList.includes("NativeModule test") ? "skipped" : "passed";
    if (code ? !hasFailed : !hasTests) record.add({ file: onlyFile, names: [], outcome, message: messageOf(crash) });
    if (hasEnded || !hasTests) record.end();
  });
}

function start() {
  if (!process.env.ORCHESTRATE_RECORDS || !require("worker_threads").isMainThread) return;
  if (process.env.NODE_TEST_CONTEXT) return hearNodeTest(process.argv[1]);
  if (process.execArgv.includes("--test"))
    return /test-isolation[= ]none/.test(process.execArgv.join(" ")) ? hearNodeTest() : undefined;

  const given = process.argv[1] || "";
  const program = /vitest|mocha/.test(given) ? quietly(fs.realpathSync)(given) || given : given;
  const vitest = /^(.*\/vitest)\/(vitest\.mjs|dist\/cli\.js)$/.exec(program);
  if (vitest) return void hearVitest(vitest[1]).catch(() => {});
  if (/\/mocha\/(bin\/_?mocha|lib\/cli\/cli)(\.c?js)?$/.test(program)) return hearMocha();

  const wrappers = new Map(Object.entries(jestWrappers()));
  const load = Module._load;
  Module._load = function (request, ...rest) {
    const exports = load.call(this, request, ...rest);
    return wrappers.has(request) ? wrappers.get(request)(exports) : exports;
  };
}

quietly(start)();
//# sourceURL=orchestrate-preload
