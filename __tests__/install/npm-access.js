import { execFileSync } from "node:child_process";
import { PACKAGE } from "../rig/sandbox.js";

/** A sandbox's HOME is private, so its npm must be told where this machine gets its packages. */
export function allowNpm(sandbox, keys = ["registry", "userconfig", "cache"]) {
  for (const key of keys) {
    const value = execFileSync("npm", ["config", "get", key], { cwd: PACKAGE, encoding: "utf8" });
    sandbox.env[`npm_config_${key}`] = value.trim();
  }
  Object.assign(sandbox.env, {
    npm_config_audit: "false",
    npm_config_fund: "false",
    npm_config_prefer_offline: "true",
  });
}
