import { execFileSync } from "node:child_process";
import { PACKAGE } from "../rig/scratch.js";

const NETWORK_VARIABLE = /^(NODE_EXTRA_CA_CERTS|(https?|no)_proxy|npm_config_(ca|cafile|(https_|no)?proxy))$/i;

/** A scratch folder's HOME and environment are private, so its npm must be told how this machine gets its packages. */
export function allowNpm(box, { sharesCache = true } = {}) {
  for (const [name, value] of Object.entries(process.env)) if (NETWORK_VARIABLE.test(name)) box.env[name] = value;
  // `--prefix` would move the global config too.
  for (const key of ["registry", "userconfig", "globalconfig", ...(sharesCache ? ["cache"] : [])]) {
    const value = execFileSync("npm", ["config", "get", key], { cwd: PACKAGE, encoding: "utf8" });
    box.env[`npm_config_${key}`] = value.trim();
  }
  Object.assign(box.env, {
    npm_config_audit: "false",
    npm_config_fund: "false",
    npm_config_prefer_offline: "true",
  });
}
