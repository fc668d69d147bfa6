// The secrets that an agent needs to reach its model. It gets no others, but for those that `passEnv` names.
import type { Env } from "../../util/secrets.ts";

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
export function providerKeys(agent: string | null, env: Env): Env {
  const own = PROVIDERS.filter((provider) => provider.agent === agent);
  // Cursor's key also starts and stops cloud agents, which is the engine's business.
  const providers = own.length > 0 ? own : PROVIDERS.filter((provider) => provider.agent !== "cursor");
  const inUse = providers.filter(({ when }) => !when || /^(1|true|yes|on)$/i.test(env[when] ?? ""));
  return Object.fromEntries(Object.entries(env).filter(([name]) => inUse.some(({ keys }) => keys.test(name))));
}
