// What `init` writes works with the real tools, which come from their registries.
import { execFileSync } from "node:child_process";
import { expect, test } from "@jest/globals";
import { Scratch } from "../rig/scratch.js";

/** The program itself, since a version manager's shims need their owner's home folder. */
const PYTHON = execFileSync("python3", ["-c", "import os, sys; print(os.path.realpath(sys.executable))"], {
  encoding: "utf8",
}).trim();
const REACHES_REGISTRY = /^(PIP_(CERT|INDEX_URL)|SSL_CERT_\w+|REQUESTS_CA_BUNDLE|https?_proxy)$/i;

test("a Python project's setup installs its checks' tools, and mypy keeps to the project's files", async () => {
  const box = new Scratch({
    files: {
      "pyproject.toml": [
        '[build-system]\nrequires = ["flit_core"]\nbuild-backend = "flit_core.buildapi"',
        '[project]\nname = "app"\nversion = "1"\ndescription = "An app"',
        '[project.optional-dependencies]\ntest = ["pytest"]\ntypes = ["mypy"]',
        '[tool.mypy]\nfiles = ["src"]',
      ].join("\n"),
      "src/app.py": "def one() -> int:\n    return 1\n",
      "docs/conf.py": "release: int = 'not for mypy'\n",
      "tests/test_app.py": "from app import one\ndef test_one():\n    assert one() == 1\n",
    },
  });
  box.sh(`ln -s "${PYTHON}" ${box.bin}/python3`);
  const env = Object.fromEntries(Object.entries(process.env).filter(([name]) => REACHES_REGISTRY.test(name)));
  await box.cli(["init"]);
  const { code, stdout } = await box.cli(["doctor", "--run"], { env });
  expect(stdout).toMatch(/ok +check: .*mypy` passed.*\nok +check: .*pytest` passed/);
  expect(code).toBe(0);
}, 600_000);
