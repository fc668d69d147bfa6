# Python loads this at every start in a check, whatever its version. It waits for a test runner to be imported, and
# then gives way to the sitecustomize that it hides, if there is one.
import os
import sys

HERE = os.path.dirname(__file__)


class Watcher(object):
    """An import finder that finds nothing itself. It calls a hook once the module has loaded."""

    waiting = {"_pytest.config": "hear_pytest", "unittest": "hear_unittest", "tox": "pass_through_tox"}
    hooks = None

    def find_spec(self, name, path=None, target=None):
        if name not in self.waiting:
            return None
        others = [finder for finder in sys.meta_path if finder is not self and hasattr(finder, "find_spec")]
        spec = next(filter(None, (finder.find_spec(name, path, target) for finder in others)), None)
        if spec and type(spec.loader).__name__ == "SourceFileLoader":
            load = spec.loader.exec_module

            def exec_module(module):
                load(module)
                self.call(self.waiting.pop(name, None), module)

            spec.loader.exec_module = exec_module
        return spec

    def call(self, hook, module):
        try:
            if self.hooks is None:
                self.hooks = {"__name__": "orchestrate_hooks"}
                with open(os.path.join(HERE, "hooks.py"), "rb") as source:
                    exec(compile(source.read(), "<orchestrate>", "exec"), self.hooks)
            self.hooks[hook](module)
        except Exception:
            pass  # A fault in a hook must never fail a check.


def start():
    sys.path[:] = [entry for entry in sys.path if entry != HERE]
    if sys.version_info >= (3, 6) and "ORCHESTRATE_RECORDS" in os.environ:
        sys.meta_path.insert(0, Watcher())
    this = sys.modules.pop("sitecustomize")
    try:
        __import__("sitecustomize")
    except ImportError:
        pass
    finally:
        sys.modules.setdefault("sitecustomize", this)


start()
