import { expect, test } from "@jest/globals";
import { secretsAround } from "../../scripts/store/settings.ts";
import { madeUp } from "../rig/made-up-secrets.js";
import { Scratch } from "../rig/scratch.js";

test("a large folder that `copy` names does not keep the secrets of another from being read", () => {
  const box = new Scratch({ files: null });
  box.write(Object.fromEntries(Array.from({ length: 2100 }, (_, index) => [`data/${index}.csv`, ""])));
  box.write({ "private/live/app.yml": `password: ${madeUp("live")}\n` });

  expect(secretsAround({ root: box.repo, env: {} }, { copy: ["data", "private"] })).toEqual([madeUp("live")]);
});
