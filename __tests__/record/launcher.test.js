import { cpSync, readdirSync, statSync, symlinkSync, utimesSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "@jest/globals";
import { PACKAGE, Scratch, until } from "../rig/scratch.js";

test("an upgrade deletes compiled code that nothing has used for a week, and keeps what an engine runs on", async () => {
  const box = new Scratch({ files: null });
  cpSync(join(PACKAGE, "bin"), join(box.repo, "bin"), { recursive: true });
  symlinkSync(join(PACKAGE, "node_modules"), join(box.repo, "node_modules"));
  box.write({
    "package.json": { type: "module", dependencies: {} },
    "schemas/none.json": {},
    "fast-clock.js": "const { setInterval } = globalThis; globalThis.setInterval = (act) => setInterval(act, 20);",
  });
  const cache = join(box.repo, ".cache");
  function startVersion(source, env) {
    box.write({ "scripts/cli.ts": source });
    return box.start([], { launcher: join(box.repo, "bin/orchestrate.js"), env });
  }

  await startVersion("// The first.").done;
  const [unused] = readdirSync(cache);
  const engine = startVersion('console.error("up"); setTimeout(() => {}, 1e6);', {
    NODE_OPTIONS: "--import=./fast-clock.js",
  });
  await engine.prints(/up/);
  const inUse = readdirSync(cache).find((name) => name !== unused);
  for (const name of [unused, inUse]) utimesSync(join(cache, name), 1, 1);
  await until(() => statSync(join(cache, inUse)).mtimeMs > 1000);

  await startVersion("// The third.").done;
  expect(readdirSync(cache).filter((name) => [unused, inUse].includes(name))).toEqual([inUse]);
});
