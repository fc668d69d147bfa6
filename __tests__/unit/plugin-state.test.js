import { expect, test } from "@jest/globals";
import { parsePluginState } from "../../scripts/runs/cursor-plugin/state.ts";
import { pluginRow } from "../switching/plugin-workspace.js";

test.each([
  ["null", "must be an object"],
  ['{"rootSlug": "job", "tasks": {"a": {}}}', "tasks: must be a list"],
  ['{"rootSlug": "job", "tasks": [null]}', "tasks[0]: must be an object"],
  ['{"rootSlug": "job", "tasks": [', "is missing"],
  [{ tasks: [pluginRow("a"), pluginRow("a")] }, "tasks[1].name: an earlier row has this name"],
  [{ tasks: [pluginRow("../a")] }, "may hold only lowercase letters"],
  [{ tasks: [pluginRow("a", { verification: "pass" })] }, "tasks[0].verification: must be null or one of"],
])("the state %#, which the plugin would refuse, names its fault", (state, error) => {
  const text = typeof state === "string" ? state : JSON.stringify({ rootSlug: "job", ...state });
  expect(parsePluginState(text, "state.json").errors).toEqual([expect.stringContaining(error)]);
});
