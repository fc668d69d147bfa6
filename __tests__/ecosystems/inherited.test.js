// With each real tool, a check tests the clone. The checkout holds other code, so the output tells which was used.
import { execFileSync } from "node:child_process";
import { dirname } from "node:path";
import { describe, expect, test } from "@jest/globals";
import which from "which";
import { openPool } from "../clones/rig.js";
import { Scratch, writeFiles } from "../rig/scratch.js";

const ask = (program, ...args) => execFileSync(program, args, { encoding: "utf8" }).trim();

/** The programs themselves, since a version manager's shims need their owner's home folder. */
const PYTHON = ask("python3", "-c", "import sys, os; print(os.path.realpath(sys.executable))");

/** A build backend that needs no registry. Its editable install is a path file, as hatchling's and Poetry's are. */
const BACKEND = `
import os, zipfile
def wheel(folder, files):
    files["app-1.dist-info/METADATA"] = "Metadata-Version: 2.1\\nName: app\\nVersion: 1\\n"
    files["app-1.dist-info/WHEEL"] = "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\nTag: py3-none-any\\n"
    files["app-1.dist-info/entry_points.txt"] = "[console_scripts]\\napp = app:main\\n"
    files["app-1.dist-info/RECORD"] = "".join(name + ",,\\n" for name in files)
    with zipfile.ZipFile(folder + "/app-1-py3-none-any.whl", "w") as archive:
        for name, text in files.items(): archive.writestr(name, text)
    return "app-1-py3-none-any.whl"
def build_editable(folder, *rest): return wheel(folder, {"app.pth": os.path.abspath("src") + "\\n"})
def build_wheel(folder, *rest): return wheel(folder, {"app.py": open("src/app.py").read()})
`;

describe.each(["bubblewrap", ""])("in the sandbox %j", (sandbox) => {
  function pythonProject(install) {
    const files = {
      "pyproject.toml": '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n',
      "backend.py": BACKEND,
      "src/app.py": "def main(): print('clone')",
      ".gitignore": ".venv\n__pycache__\n",
    };
    const box = new Scratch({ files, sandbox });
    box.env.PIP_DISABLE_PIP_VERSION_CHECK = box.env.PIP_NO_INDEX = "1";
    box.write({ "src/app.py": "def main(): print('checkout')" });
    box.sh(`ln -s ${PYTHON} ${box.bin}/python3; ${install}`);
    return box;
  }
  const activated = (box, venv) => ({ VIRTUAL_ENV: venv, PATH: `${venv}/bin:${box.bin}` });
  const RUN = "app; python -c 'import app; app.main()'";

  test("an active or copied virtualenv with an editable install", async () => {
    const box = pythonProject("python3 -m venv .venv; .venv/bin/pip install -e .");
    const env = activated(box, `${box.repo}/.venv`);
    for (const settings of [{}, { setup: "pip install -e ." }, { copy: [".venv"] }]) {
      const { check } = await openPool(box, settings, env);
      expect((await check(`${RUN}; git status --short`)).output).toBe("clone\nclone\n");
    }
    expect((await (await openPool(box, { copy: [".venv"] })).check(".venv/bin/app")).output).toBe("clone\n");
    expect(box.sh(".venv/bin/app")).toBe("checkout");
  });

  test("an editable install with no virtualenv", async () => {
    const box = pythonProject("site=$(python3 -m site --user-site); mkdir -p $site; echo $PWD/src > $site/app.pth");
    const line = "python3 -c 'import app; app.main()'";
    expect(box.sh(line)).toBe("checkout");
    expect((await (await openPool(box)).check(line)).output).toBe("clone\n");
  });

  test("an installed copy of the project leads out, until setup installs it again", async () => {
    const box = pythonProject("python3 -m venv ~/venv; ~/venv/bin/pip install .");
    const env = activated(box, `${box.home}/venv`);
    const { check, notices } = await openPool(box, {}, env);
    expect((await check("app")).leadsOut).toMatch(/imports a copy of app/);
    expect(notices.join()).toMatch(/Checks will not count/);
    const { output, leadsOut } = await (await openPool(box, { setup: "pip install ." }, env)).check(RUN);
    expect([output, leadsOut]).toEqual(["clone\nclone\n", undefined]);
  });

  test("mise and direnv, which trust only the checkout", async () => {
    const files = { "mise.toml": '[env]\nWHO = "mise"\n[tasks.test]\nrun = "echo $WHO > out"\n', ".envrc": "mine\n" };
    const box = new Scratch({ files, sandbox });
    box.env.PATH = [box.bin, ...["mise", "direnv"].map((name) => dirname(which.sync(name)))].join(":");
    box.env.MISE_OFFLINE = "1";
    writeFiles(box.home, { ".config/direnv/direnvrc": "mine() { export WHO=direnv; }\n" });
    box.sh("mise trust; direnv allow");
    const { check } = await openPool(box);
    const line = "mise run test && direnv exec . sh -c 'echo $WHO >> out' && echo $(cat out)";
    expect((await check(line)).output).toMatch(/^mise direnv$/m);
  });

  test("a Go workspace above the checkout", async () => {
    const box = new Scratch({
      files: { "go.mod": "module app\ngo 1.18\n", "main.go": "package main\n" },
      sandbox,
      repoName: "work/repo",
    });
    box.write({ "../go.work": "go 1.18\nuse (\n\t./repo\n)\n" });
    const PATH = `${ask("go", "env", "GOROOT")}/bin:${box.bin}`;
    for (const GOWORK of [`${dirname(box.repo)}/go.work`, ""]) {
      const { check } = await openPool(box, {}, { PATH, GOWORK, CGO_ENABLED: "0" });
      const { output, folder } = await check("go list -f '{{.Dir}}' app; go env GOWORK");
      expect(output).toBe(`${folder}\n.orchestrate/own/go.work\n`);
    }
  });

  test("a target folder that Cargo's config shares", async () => {
    const files = {
      "Cargo.toml": '[package]\nname = "app"\nedition = "2021"\n',
      "src/lib.rs": "",
      ".gitignore": "Cargo.lock",
    };
    const box = new Scratch({ files, sandbox });
    writeFiles(box.home, { ".cargo/config.toml": `[build]\ntarget-dir = "${box.home}/shared"\n` });
    const { check } = await openPool(box, {}, { PATH: `${ask("rustc", "--print", "sysroot")}/bin:${box.bin}` });
    expect(await check("cargo check --quiet --offline && git status --short")).toMatchObject({
      passed: true,
      output: "",
    });
    expect(box.sh("ls ~")).not.toContain("shared");
  });
});
