// The variables that lead Node, Python and Go to the hooks in bin/reports/.
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { OwnFolder } from "../../process/own-folder.ts";
import type { Env } from "../../util/secrets.ts";

const HOOKS = fileURLToPath(new URL("../../../bin/reports", import.meta.url));

/** The programs that get a stand-in if a script sets the variable, and so drops the hook. */
const READERS = {
  NODE_OPTIONS: ["node"],
  PYTHONPATH: ["python", "python3", "pytest", "coverage", "uv", "poetry"],
  GOFLAGS: ["go"],
};

/** `scripts` is the text of the check's line and of the scripts that it is likely to call. */
export function withHooks(env: Env, records: string, scripts: string): Env {
  const changed: Env = { ...env, ORCHESTRATE_RECORDS: records };
  const add = (name: string, text: string, value = env[name]) => {
    const parts = name.endsWith("PATH") ? [text, value] : [value, text];
    changed[name] = parts.filter(Boolean).join(name.endsWith("PATH") ? ":" : " ");
    changed[`ORCHESTRATE_ADDED_${name}`] = text;
  };

  const preload = join(HOOKS, "preload.cjs");
  add("NODE_OPTIONS", `--require ${/[\s"\\]/.test(preload) ? JSON.stringify(preload) : preload}`);
  add("PYTHONPATH", join(HOOKS, "python"));

  // -json or -v would also change `go vet`, `go list` and `go build`. Go has no way to escape a quote in a flag.
  const goFlags = env.GOFLAGS || storedGoFlags(env);
  const wrapper = ["/bin/sh", join(HOOKS, "go-exec.sh"), process.execPath];
  if (!/-exec\b/.test(goFlags) && !/['"]/.test(wrapper.join("")))
    add("GOFLAGS", `'-exec=${wrapper.map((word) => `"${word}"`).join(" ")}'`, goFlags);

  const folders = env.PATH?.split(":") ?? [];
  const programs = Object.entries(READERS)
    .flatMap(([name, readers]) => (scripts.includes(name) ? readers : []))
    .filter((program) => folders.some((folder) => existsSync(join(folder, program))));
  if (programs.length > 0) {
    // These outlast the check, since a build may have noted where it found a program.
    const standIns = OwnFolder.fresh(`${records}-path-`);
    for (const program of programs) standIns.link(join(HOOKS, "stand-in.sh"), program, { isSymbolic: true });
    add("PATH", standIns.path);
  }
  return changed;
}

/** Those of `go env -w`, which a variable would displace. */
function storedGoFlags({ GOENV, HOME = "/", XDG_CONFIG_HOME }: Env): string {
  const config =
    process.platform === "darwin"
      ? join(HOME, "Library/Application Support")
      : XDG_CONFIG_HOME || join(HOME, ".config");
  try {
    return /^GOFLAGS=(.*)/m.exec(readFileSync(GOENV || join(config, "go/env"), "utf8"))?.[1] ?? "";
  } catch {
    return "";
  }
}
