// The secrets that an agent needs to reach its model. It gets no others, but for those that `passEnv` names.
import { join } from "node:path";
import { readJson, readText } from "../../store/files.ts";
import { homeFolder } from "../../store/state-folder.ts";
import { UserError } from "../../util/errors.ts";
import type { Env } from "../../util/secrets.ts";
import { opencodeConfigs } from "./agent-homes.ts";

interface Provider {
  /** The built-in agent whose provider it is. */
  agent?: string;
  /** A cloud's keys open far more than a model, so they go only to an agent that this variable sends there. */
  when?: string;
  keys: RegExp;
}

const GOOGLE_CLOUD = /^(GOOGLE_APPLICATION_CREDENTIALS|CLOUDSDK_AUTH_ACCESS_TOKEN)$/;

const PROVIDERS: readonly Provider[] = [
  {
    agent: "claude",
    keys: /^(ANTHROPIC_((\w+_)?(API_KEY|AUTH_TOKEN|BASE_URL)|CUSTOM_HEADERS)|CLAUDE_CODE_\w*(TOKEN|KEY)\w*)$/,
  },
  {
    agent: "claude",
    when: "CLAUDE_CODE_USE_BEDROCK",
    keys: /^AWS_(ACCESS_KEY_ID|SECRET_ACCESS_KEY|SESSION_TOKEN|BEARER_TOKEN_BEDROCK|CONTAINER_\w+)$/,
  },
  { agent: "claude", when: "CLAUDE_CODE_USE_VERTEX", keys: GOOGLE_CLOUD },
  { agent: "claude", when: "CLAUDE_CODE_USE_FOUNDRY", keys: /^AZURE_CLIENT_(SECRET|CERTIFICATE_PASSWORD)$/ },
  { agent: "codex", keys: /^((OPENAI|CODEX|AZURE_OPENAI)_API_KEY|OPENAI_BASE_URL)$/ },
  { agent: "gemini", keys: /^(GEMINI|GOOGLE)_API_KEY$/ },
  { agent: "gemini", when: "GOOGLE_GENAI_USE_VERTEXAI", keys: GOOGLE_CLOUD },
  { agent: "cursor", keys: /^CURSOR_(API_KEY|AUTH_TOKEN)$/ },
  {
    keys: /^((OPENROUTER|OPENCODE|GOOGLE_GENERATIVE_AI|MISTRAL|GROQ|DEEPSEEK|XAI|TOGETHER|FIREWORKS|CEREBRAS|MOONSHOT)_API_KEY|AWS_BEARER_TOKEN_BEDROCK)$/,
  },
];

/** An agent that has no provider of its own, such as a command, gets the keys of the usual ones. */
export function providerKeys(agent: string | null, env: Env, configured: Configured = { switches: {}, keys: {} }): Env {
  const own = PROVIDERS.filter((provider) => provider.agent === agent);
  // Cursor's key also starts and stops cloud agents, which is the engine's business.
  const providers = own.length > 0 ? own : PROVIDERS.filter((provider) => provider.agent !== "cursor");
  const inUse = providers.filter(
    ({ when }) => !when || /^(1|true|yes|on)$/i.test(configured.switches[when] ?? env[when] ?? ""),
  );
  const isOwn = (name: string) =>
    inUse.some(({ keys }) => keys.test(name)) || !!configured.keys[agent ?? ""]?.includes(name);
  return Object.fromEntries(Object.entries(env).filter(([name]) => isOwn(name)));
}

/** What the user's own settings of the agents say about their providers. */
interface Configured {
  switches: Env;
  /** The names of more keys, by agent. */
  keys: Record<string, string[]>;
}

export function configuredProviders(env: Env): Configured {
  const claude = join(env.CLAUDE_CONFIG_DIR || join(homeFolder(env), ".claude"), "settings.json");
  const codex = join(env.CODEX_HOME || join(homeFolder(env), ".codex"), "config.toml");
  try {
    const named = Array.from(
      (readText(codex, 1_000_000) ?? "").matchAll(/^[^#\n]*\benv_key\s*=\s*["'](\w+)/gm),
      ([, name = ""]) => name,
    );
    const opencode = opencodeConfigs(homeFolder(env), env).flatMap((file) =>
      Array.from(
        (readText(file, 1_000_000) ?? "").matchAll(/"apiKey"\s*:\s*"\{env:(\w+)\}"/g),
        ([, name = ""]) => name,
      ),
    );
    return { switches: readJson<{ env?: Env }>(claude)?.env ?? {}, keys: { codex: named, opencode } };
  } catch (error) {
    // The agent will itself complain of settings that cannot be read.
    if (error instanceof UserError) return { switches: {}, keys: {} };
    throw error;
  }
}
