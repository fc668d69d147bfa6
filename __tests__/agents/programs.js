// Puts this package's agent programs in a scratch folder, with a dummy key, pointed at a scripted model.
import { realpathSync, rmSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { writeFiles } from "../rig/scratch.js";

const MODULES = fileURLToPath(new URL("node_modules", import.meta.url));

export const PROGRAMS = {
  claude: {
    program: "claude-agent-acp",
    cli: `@anthropic-ai/claude-agent-sdk-${process.platform}-${process.arch}/claude`,
    configure(box, url) {
      Object.assign(box.env, {
        ANTHROPIC_BASE_URL: url,
        ANTHROPIC_API_KEY: "dummy-key",
        CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1",
        CLAUDE_CODE_MAX_RETRIES: "0",
        DISABLE_AUTOUPDATER: "1",
        // As when the skill starts a run from inside Claude Code.
        CLAUDECODE: "1",
      });
    },
  },
  codex: {
    program: "codex-acp",
    cli: ".bin/codex",
    configure(box, url) {
      box.env.MOCK_KEY = "dummy-key";
      // The default model calls its tools in a form that aimock cannot write.
      const config = `
        model = "gpt-5.5"
        model_provider = "mock"
        check_for_update_on_startup = false
        analytics.enabled = false
        feedback.enabled = false
        features.plugins = false
        [model_providers.mock]
        name = "mock"
        base_url = "${url}/v1"
        wire_api = "responses"
        env_key = "MOCK_KEY"
        request_max_retries = 0
        stream_max_retries = 0`;
      writeFiles(box.home, { ".codex/config.toml": config });
    },
  },
  gemini: {
    program: "gemini",
    configure(box, url) {
      Object.assign(box.env, {
        GOOGLE_GEMINI_BASE_URL: url,
        GEMINI_API_KEY: "dummy-key",
        METADATA_SERVER_DETECTION: "none",
      });
      const settings = {
        // Its default asks another model which one to use.
        model: { name: "gemini-2.5-pro" },
        security: { auth: { selectedType: "gemini-api-key" } },
        privacy: { usageStatisticsEnabled: false },
        telemetry: { enabled: false },
        tools: { useRipgrep: false },
        general: { enableAutoUpdate: false, enableAutoUpdateNotification: false, maxAttempts: 1 },
      };
      writeFiles(box.home, { ".gemini/settings.json": settings });
    },
  },
  opencode: {
    program: "opencode",
    // Its `bin` entry is made by an install script, which newer versions of npm do not run.
    cli: `opencode-${process.platform}-${process.arch}/bin/opencode`,
    configure(box, url) {
      for (const feature of ["AUTOUPDATE", "MODELS_FETCH", "DEFAULT_PLUGINS", "LSP_DOWNLOAD"])
        box.env[`OPENCODE_DISABLE_${feature}`] = "1";
      Object.assign(box.env, { MOCK_API_KEY: "dummy-key", npm_config_offline: "true" });
      const model = { cost: { input: 3, output: 15 }, limit: { context: 200_000, output: 8000 } };
      const mock = {
        npm: "@ai-sdk/openai-compatible",
        options: { baseURL: `${url}/v1`, apiKey: "{env:MOCK_API_KEY}" },
        models: { first: model, second: model },
      };
      const config = { model: "mock/first", share: "disabled", enabled_providers: ["mock"], provider: { mock } };
      writeFiles(box.home, { ".config/opencode/opencode.json": config });
    },
  },
};

export function link(box, name, path) {
  rmSync(join(box.bin, name), { force: true });
  symlinkSync(realpathSync(join(MODULES, path)), join(box.bin, name));
}

export function installAgent(box, name, model) {
  const { program, cli, configure } = PROGRAMS[name];
  link(box, "node", ".bin/node");
  link(box, program, (program === name && cli) || `.bin/${program}`);
  configure(box, model.url);
  // Whatever else a program may ask for stays on this machine.
  Object.assign(box.env, { HTTPS_PROXY: model.url, NO_PROXY: "127.0.0.1" });
}
