// Where each agent program keeps its own things, and which hosts it needs.
import { existsSync } from "node:fs";
import { join } from "node:path";
import { realPath } from "../../process/sandbox/real-paths.ts";
import type { Env } from "../../util/secrets.ts";

export interface AgentHome {
  /** Its settings, hooks and login. */
  folder: string;
  /** A login is renewed by making and renaming files there, and the old one is void by then. */
  mustWriteFolder: boolean;
  /** Entries of `folder` that decide what the agent does for the user, outside the sandbox. */
  settings: readonly string[];
  /** Entries that the user's own sessions write all the time. They are hidden where that can be done. */
  sessions?: readonly string[];
  /** Made if they are missing. */
  writable?: readonly string[];
  readable?: readonly string[];
  /** Files that it must find or write outside `folder` as it starts, with their text. They too are made if missing. */
  firstFiles?: Record<string, string>;
  /** Files that may name a gateway, if not the usual ones in `folder`. */
  configFiles?: readonly string[];
}

export interface AgentNeeds {
  homeOf(place: { home: string; env: Env; clone: string }): AgentHome;
  hosts: readonly string[];
}

const words = (text: string) => text.trim().split(/\s+/);

export const CLAUDE: AgentNeeds = {
  hosts: ["api.anthropic.com", "platform.claude.com", "console.anthropic.com", "claude.ai"],
  homeOf({ home, env, clone }) {
    const folder = env.CLAUDE_CONFIG_DIR || join(home, ".claude");
    return {
      folder,
      // On macOS the login is in the keychain, but its lock is here.
      mustWriteFolder: process.platform === "darwin" || existsSync(join(folder, ".credentials.json")),
      settings: words(`
        settings.json settings.local.json CLAUDE.md AGENTS.md keybindings.json agents commands skills plugins rules
        workflows hooks output-styles local`),
      sessions: words("projects shell-snapshots session-env history.jsonl file-history ide"),
      writable: [join(folder, "projects", realPath(clone).replace(/[^A-Za-z0-9]/g, "-"))],
      readable: [join(env.CLAUDE_CONFIG_DIR || home, ".claude.json")],
    };
  },
};

export const CODEX: AgentNeeds = {
  hosts: ["api.openai.com", "auth.openai.com", "chatgpt.com"],
  homeOf: ({ home, env }) => ({
    folder: env.CODEX_HOME || join(home, ".codex"),
    // It does not start otherwise.
    mustWriteFolder: true,
    settings: words(`
      config.toml hooks.json .env environments.toml AGENTS.md AGENTS.override.md agents rules skills prompts hooks
      plugins packages`),
    sessions: words("shell_snapshots tmp history.jsonl"),
  }),
};

export const CURSOR: AgentNeeds = {
  hosts: ["*.cursor.sh", "cursor.com", "*.cursor.com"],
  homeOf: ({ home, env }) => ({
    folder: join(home, ".cursor"),
    mustWriteFolder: true,
    settings: words("hooks.json hooks mcp.json rules commands skills agents plugins extensions"),
    writable: [join(env.XDG_CONFIG_HOME || join(home, ".config"), "cursor")],
  }),
};

export const GEMINI: AgentNeeds = {
  hosts: ["generativelanguage", "cloudcode-pa", "oauth2", "aiplatform"].map((name) => `${name}.googleapis.com`),
  homeOf: ({ home, env }) => ({
    folder: join(env.GEMINI_CLI_HOME || home, ".gemini"),
    mustWriteFolder: true,
    settings: words(
      "settings.json GEMINI.md .env trustedFolders.json extensions commands policies skills agents hooks",
    ),
  }),
};

function opencodeFolders(home: string, env: Env): string[] {
  const more = [join(home, ".opencode"), env.OPENCODE_CONFIG_DIR ?? ""].filter((folder) => existsSync(folder));
  return [join(env.XDG_CONFIG_HOME || join(home, ".config"), "opencode"), ...more];
}

export const opencodeConfigs = (home: string, env: Env): string[] => [
  ...opencodeFolders(home, env).flatMap((folder) => [join(folder, "opencode.json"), join(folder, "opencode.jsonc")]),
  ...(env.OPENCODE_CONFIG ? [env.OPENCODE_CONFIG] : []),
];

/** What OpenCode installs beside its settings. It dies if it can neither find nor write a .gitignore there. */
const OPENCODE_IGNORES = ".gitignore\nbun.lock\nnode_modules\npackage-lock.json\npackage.json\n";

export const OPENCODE: AgentNeeds = {
  hosts: ["opencode.ai", "models.dev", "openrouter.ai", ...CLAUDE.hosts, ...CODEX.hosts, ...GEMINI.hosts],
  // Its settings are elsewhere, under the config folder, which stays read-only.
  homeOf: ({ home, env }) => ({
    folder: join(env.XDG_DATA_HOME || join(home, ".local/share"), "opencode"),
    mustWriteFolder: true,
    settings: ["bin"],
    writable: [join(env.XDG_STATE_HOME || join(home, ".local/state"), "opencode")],
    readable: opencodeFolders(home, env),
    firstFiles: Object.fromEntries(
      opencodeFolders(home, env).map((one) => [join(one, ".gitignore"), OPENCODE_IGNORES]),
    ),
    configFiles: opencodeConfigs(home, env),
  }),
};

/** For a command, which may talk to any. */
export const USUAL_HOSTS = [...new Set([...OPENCODE.hosts, ...CURSOR.hosts])];
