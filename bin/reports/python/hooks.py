# Listens to pytest and unittest, and writes the same records as ../record.cjs.
import functools
import json
import os
import sys
import time
import traceback

ADDED = "ORCHESTRATE_ADDED_"
FOLDER = os.environ["ORCHESTRATE_RECORDS"]
PROCESS = os.getpid()
# Tests replace such things with fakes.
dumps, write, getpid = json.dumps, os.write, os.getpid
# A runner that starts while another is at work belongs to one of that one's tests.
at_work = []


def quietly(action):
    @functools.wraps(action)
    def guarded(*args, **options):
        try:
            action(*args, **options)
        except Exception:
            pass

    return guarded


def gap_in(name):
    return ":" if name.endswith("PATH") else " "


def restore_environment():
    """Tests then see what they always see, and runners that they start report nothing."""
    os.environ.pop("ORCHESTRATE_RECORDS", None)
    for key in [key for key in os.environ if key.startswith(ADDED)]:
        name, added = key[len(ADDED) :], os.environ.pop(key)
        gap = gap_in(name)
        rest = (gap + os.environ.pop(name, "") + gap).replace(gap + added + gap, gap, 1)[1:-1]
        if rest:
            os.environ[name] = rest


class Record:
    @quietly
    def __init__(self):
        name = "%d-%d-%s.jsonl" % (time.time() * 1000, PROCESS, os.urandom(4).hex())
        self.descriptor = os.open(os.path.join(FOLDER, name), os.O_WRONLY | os.O_APPEND | os.O_CREAT | os.O_EXCL)

    @quietly
    def write(self, entry):
        if getpid() == PROCESS:
            write(self.descriptor, (dumps(entry) + "\n").encode())

    def add(self, file, names, outcome, message=""):
        self.write({"file": file, "names": names, "outcome": outcome, "message": message[:4000]})

    def end(self):
        self.write({"end": True})


def hear_pytest(module):
    from pluggy import HookimplMarker

    hookimpl = HookimplMarker("pytest")

    class Plugin:
        record = None

        def __init__(self):
            self.running, self.ended = {}, set()

        def add(self, nodeid, outcome, message=""):
            head, bracket, parameters = nodeid.partition("[") if "::" in nodeid.partition("[")[0] else (nodeid, "", "")
            file, *names = head.split("::")
            if names:
                names[-1] += bracket + parameters
            self.record.add(os.path.join(self.root, file), names, outcome, message)

        @hookimpl(hookwrapper=True)
        def pytest_load_initial_conftests(self):
            error = ((yield).excinfo or [None, None])[1]
            if hasattr(error, "path"):
                Record().add(str(error.path), [], "failed", str(error))

        @quietly
        def pytest_sessionstart(self, session):
            config = session.config
            self.root = str(getattr(config, "rootpath", None) or config.rootdir)
            if not any(config.getoption(name, False) for name in ("collectonly", "showfixtures", "setuponly")):
                self.record = Record()

        @quietly
        def pytest_collectreport(self, report):
            if not report.passed:
                self.add(report.nodeid, report.outcome, reason_in(report))

        @quietly
        def pytest_runtest_logreport(self, report):
            nodeid = report.nodeid
            is_subtest = hasattr(report, "context")
            if self.running.get(nodeid, [None])[0] != "failed":
                if report.failed or (not is_subtest and (report.skipped or (report.passed and report.when == "call"))):
                    self.running[nodeid] = (report.outcome, reason_in(report))
            # Where a worker of xdist has crashed, there is no teardown.
            if report.when not in ("setup", "call") and nodeid in self.running:
                self.ended.add(nodeid)
                self.add(nodeid, *self.running.pop(nodeid))

        @quietly
        def pytest_sessionfinish(self, session, exitstatus):
            if len(self.ended) >= session.testscollected and exitstatus not in (2, 3, 4):
                self.record.end()

        def pytest_unconfigure(self):
            at_work.clear()

    def reason_in(report):
        if not report.failed:
            return ""
        crash = getattr(report.longrepr, "reprcrash", None)
        return crash.message if crash else "\n".join(str(report.longrepr).splitlines()[-4:])

    parse = module.Config.parse

    @functools.wraps(parse)
    def parse_with_plugin(config, *args, **options):
        __tracebackhide__ = True
        if not at_work:
            at_work.append(config)
            restore_environment()
            quietly(config.pluginmanager.register)(Plugin(), "orchestrate")
        return parse(config, *args, **options)

    module.Config.parse = parse_with_plugin


def hear_unittest(unittest):
    outcomes = {
        "addSuccess": "passed",
        "addFailure": "failed",
        "addError": "failed",
        "addSubTest": "failed",
        "addUnexpectedSuccess": "failed",
        "addSkip": "skipped",
        "addExpectedFailure": "skipped",
    }

    def place_of(test):
        module, name = type(test).__module__, test.id()
        if module == "doctest" or module.startswith("unittest."):
            # A doctest, or what stands for a module that did not load or for a class that could not be set up.
            return None, [name.replace("unittest.loader._FailedTest.", "")]
        return os.path.abspath(sys.modules[module].__file__), name[len(module) + 1 :].split(".", 1)

    def listen(result, record):
        last = [None]

        @quietly
        def add(method, test, *details):
            if method == "addSubTest" and details[-1] is None:
                return
            # One entry for a test, however many of its subtests fail or are skipped.
            test = getattr(test, "test_case", test) if type(test).__name__ == "_SubTest" else test
            if last[0] == (test, outcomes[method]):
                return
            last[0] = (test, outcomes[method])
            error = details[-1] if details and isinstance(details[-1], tuple) else None
            message = "".join(traceback.format_exception_only(*error[:2])) if error else ""
            if type(test).__name__ == "_FailedTest":
                message = message.strip().splitlines()[-1]
            record.add(*place_of(test), outcomes[method], message)

        def spy(method, original):
            def heard(*args, **options):
                add(method, *args)
                return original(*args, **options)

            return heard

        for method in outcomes:
            if hasattr(result, method):
                setattr(result, method, spy(method, getattr(result, method)))
        return result

    run, start = unittest.TextTestRunner.run, unittest.TestProgram.__init__

    @functools.wraps(run)
    def run_and_record(runner, *args, **options):
        if at_work:
            return run(runner, *args, **options)
        at_work.append(runner)
        restore_environment()
        record, make_result = Record(), runner._makeResult
        runner._makeResult = lambda: listen(make_result(), record)
        try:
            result = run(runner, *args, **options)
        finally:
            at_work.clear()
            del runner._makeResult
        if not getattr(result, "shouldStop", False):
            record.end()
        return result

    @functools.wraps(start)
    def start_with_clean_environment(*args, **options):
        restore_environment()
        start(*args, **options)

    unittest.TextTestRunner.run = run_and_record
    unittest.TestProgram.__init__ = start_with_clean_environment


def pass_through_tox(_module):
    """tox gives its commands only the variables that it knows."""
    ours = {key: os.environ[key] for key in ("ORCHESTRATE_RECORDS", ADDED + "PYTHONPATH")}
    added = ours[ADDED + "PYTHONPATH"]

    def on_event(event, args):
        env = args[3] if event == "subprocess.Popen" else None
        if isinstance(env, dict) and "TOX_ENV_NAME" in env and not at_work:
            others = [entry for entry in env.get("PYTHONPATH", "").split(":") if entry and entry != added]
            env.update(ours, PYTHONPATH=":".join([added] + others))

    sys.addaudithook(on_event)
