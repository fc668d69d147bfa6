import { rmSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "@jest/globals";
import { sandboxFor } from "../../scripts/clones/sandbox.ts";
import { openRepository } from "../../scripts/git/repository.ts";
import { runShell } from "../../scripts/process/shell.ts";
import { Supervisor } from "../../scripts/process/supervisor.ts";
import { writeFiles } from "../rig/scratch.js";
import { scratchIn } from "./rig.js";

test("under Landlock, a file that goes just as a command starts does not fail it", async () => {
  const box = scratchIn("Landlock");
  writeFiles(box.root, { "home/passing": "", "clones/one/file": "" });
  const [folder, clone] = [join(box.root, "clones"), join(box.root, "clones/one")];
  const sandbox = await sandboxFor(await openRepository(box.repo, box.env), { copy: [] }, { folder });
  await sandbox.open(() => {});
  const supervisor = new Supervisor(join(folder, "processes"));
  let [starts, output] = [0, ""];
  const start = (program) => {
    starts += 1;
    rmSync(join(box.home, "passing"), { force: true });
    return supervisor.start(program);
  };
  const add = (text) => (output += text);
  const enclosure = sandbox.enclose({ kind: "checks", clone });
  const options = { enclosure, cwd: clone, env: box.env, signal: new AbortController().signal, timeoutSec: 60 };

  const { code } = await runShell(
    { start },
    { ...options, line: "cat", input: "prompt", onStdout: add, onStderr: add },
  );

  expect({ code, starts, output }).toEqual({ code: 0, starts: 2, output: "prompt" });
});
