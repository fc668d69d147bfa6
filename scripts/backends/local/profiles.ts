// How each agent is started and what is peculiar to it. docs/agents.md describes them for users.
import type { AgentProfile } from "../../model/settings.ts";
import { UserError } from "../../util/errors.ts";
import type { Env } from "../../util/secrets.ts";
import { suggest } from "../../util/suggest.ts";
import { CLAUDE, CODEX, CURSOR, GEMINI, OPENCODE, type AgentNeeds } from "./agent-homes.ts";

/** Speaks the Agent Client Protocol for a program that does not. */
export interface Adapter {
  program: string;
  /** What npx fetches if the adapter is not installed. __tests__/agents pins the same version. */
  package: string;
  /** Tells the adapter where the agent's own program is. */
  pathVariable: string;
}

export interface Profile {
  name: string;
  /** The agent's program, under each name that it goes by. */
  programs: readonly string[];
  args: readonly string[];
  adapter?: Adapter;
  env?: Env;
  /** Sent only if the agent asks for it. */
  authMethod?: string;
  mode?: string;
  /** Copies that start together fight over one database. */
  startsAlone?: boolean;
  /** Its own sandbox, in a mode that has one, lets it write only to the clone's files and to folders that are named. */
  isSandboxed?: boolean;
  needs?: AgentNeeds;
  /** The token counts that it gives for a turn are those of its last model call. */
  undercountsTokens?: boolean;
  /** Its session's total cost outlasts the engine, so the next turn pays for one that died with it. */
  keepsTotalCost?: boolean;
  /** Fixed answers to requests of its own invention, which block it until they are answered. */
  answers?: Record<string, unknown>;
  signIn?: string;
}

/** In order of preference. */
export const BUILT_IN: readonly Profile[] = [
  {
    name: "claude",
    needs: CLAUDE,
    programs: ["claude"],
    args: [],
    adapter: {
      program: "claude-agent-acp",
      package: "@agentclientprotocol/claude-agent-acp@0.101.0",
      pathVariable: "CLAUDE_CODE_EXECUTABLE",
    },
    env: {
      // Set when Claude Code is what started the run. A turn is a session of its own, not a nested one.
      CLAUDECODE: undefined,
      // Else each turn is followed by a paid call that guesses what a person would type next.
      CLAUDE_CODE_ENABLE_PROMPT_SUGGESTION: "false",
    },
    // `auto` has a model veto commands, and root is refused `bypassPermissions`.
    mode: "acceptEdits",
    keepsTotalCost: true,
    signIn: "Set ANTHROPIC_API_KEY, or check that `claude` works by itself.",
  },
  {
    name: "codex",
    needs: CODEX,
    programs: ["codex"],
    args: [],
    adapter: { program: "codex-acp", package: "@agentclientprotocol/codex-acp@2.13.0", pathVariable: "CODEX_PATH" },
    env: { NO_BROWSER: "1" },
    // Its own sandbox cannot start inside ours, nor where user namespaces are forbidden, as in Docker.
    mode: "agent-full-access",
    startsAlone: true,
    isSandboxed: true,
    signIn: "Run `codex login`.",
  },
  {
    name: "cursor",
    needs: CURSOR,
    programs: ["cursor-agent", "agent"],
    args: ["acp"],
    env: { NO_OPEN_BROWSER: "1" },
    authMethod: "cursor_login",
    mode: "agent",
    answers: {
      "cursor/ask_question": {
        outcome: { outcome: "skipped", reason: "Nobody is watching. Decide, and say so in your final message." },
      },
      "cursor/create_plan": { outcome: { outcome: "accepted" } },
    },
    signIn: "Run `agent login`, or set CURSOR_API_KEY.",
  },
  {
    name: "gemini",
    needs: GEMINI,
    programs: ["gemini"],
    args: ["--acp"],
    // Each clone is a folder that it has never seen, and it ignores the project's settings in an untrusted one.
    env: { GEMINI_CLI_TRUST_WORKSPACE: "true" },
    signIn: "Set GEMINI_API_KEY, or check that `gemini` works by itself.",
  },
  {
    name: "opencode",
    needs: OPENCODE,
    programs: ["opencode"],
    args: ["acp"],
    mode: "build",
    startsAlone: true,
    undercountsTokens: true,
    keepsTotalCost: true,
    signIn: "Run `opencode auth login`.",
  },
];

const BUILT_IN_NAMES = BUILT_IN.map(({ name }) => name);

/** `env` supplies the `${NAME}`s in a configured profile's environment. */
export function profileNamed(name: string, agents: Record<string, AgentProfile>, env: Env): Profile {
  const own = Object.hasOwn(agents, name) ? agents[name] : undefined;
  const base = BUILT_IN.find((profile) => profile.name === (own?.extends ?? name));
  if (!own) {
    if (base) return base;
    throw new UserError(
      `There is no agent named "${name}". ${suggest(name, [...BUILT_IN_NAMES, ...Object.keys(agents)])}`,
      "Define it under `agents` in orchestrate.json, or give --agent-command. `orchestrate demo` needs no agent.",
    );
  }

  const place = `orchestrate.json: agents.${name}`;
  if (own.extends !== undefined && !base)
    throw new UserError(`${place}.extends: "${own.extends}" is not built in.`, suggest(own.extends, BUILT_IN_NAMES));
  if (!base && !own.command) {
    throw new UserError(
      `${place} names no program.`,
      `Give it "command", or "extends" with one of ${BUILT_IN_NAMES.join(", ")}.`,
    );
  }
  if (own.command && /^[^/]+\//.test(own.command)) {
    throw new UserError(
      `${place}.command: "${own.command}" is a relative path, and agents run in clones.`,
      'Give an absolute path or the name of a program on PATH, with its arguments in "args".',
    );
  }

  const { adapter, ...inherited } = base ?? { programs: [], args: [] };
  const variables = { ...base?.env };
  for (const [key, value] of Object.entries(own.env ?? {})) variables[key] = expand(value, env, `${place}.env.${key}`);
  return {
    ...inherited,
    ...(own.command ? { programs: [own.command] } : adapter && { adapter }),
    ...(own.args && { args: own.args }),
    ...(own.mode && { mode: own.mode }),
    name,
    env: variables,
  };
}

function expand(value: string, env: Env, place: string): string {
  return value.replace(/\$\{([A-Za-z_]\w*)\}/g, (_whole, name: string) => {
    const found = env[name];
    if (typeof found === "string") return found;
    throw new UserError(
      `${place} uses ${name}, which is not set for agents.`,
      "Export it. If it is a Slack, GitHub or Cursor key, also name it in `passEnv`.",
    );
  });
}
