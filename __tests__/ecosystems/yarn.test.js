// Yarn 1 reads ~/.npmrc whatever a variable says, and gives up if it cannot.
import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { expect, test } from "@jest/globals";
import { writeFiles } from "../rig/scratch.js";
import { scratchIn, TIERS, tryInside } from "../sandbox/rig.js";

const YARN = fileURLToPath(new URL("node_modules/yarn/bin/yarn.js", import.meta.url));

test.each(TIERS)("under %s Yarn keeps its settings and loses its tokens", async (tier) => {
  const manifest = { name: "shop", version: "1.0.0", license: "MIT", scripts: { test: "node -e 0" } };
  const files = {
    "package.json": manifest,
    ".gitignore": "node_modules\n",
    "yarn.lock": "# yarn lockfile v1\n",
    "orchestrate.json": { setup: "", checks: [] },
  };
  const box = scratchIn(tier, { files });
  symlinkSync(YARN, join(box.bin, "yarn"));
  writeFiles(box.home, {
    ".npmrc": "save-prefix=kept\n//localhost/:_authToken=made-up\n",
    ".yarnrc": 'disable-self-update-check true\ninit-license kept\n"//localhost/:_authToken" made-up\n',
  });
  const { agent, check } = await tryInside(box, {
    works: "yarn install --offline && yarn test",
    settings: "test $(yarn config list | grep -c kept) -ge 2",
    tokens: "yarn config list | grep made-up",
  });
  expect(agent).toEqual({ works: true, settings: true, tokens: false });
  expect(check).toEqual(agent);
});
