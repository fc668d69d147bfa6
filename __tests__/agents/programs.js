// Puts this package's agent programs in a scratch folder, with a dummy key, pointed at a scripted model.
import { realpathSync, rmSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { writeFiles } from "../rig/scratch.js";

const MODULES = fileURLToPath(new URL("node_modules", import.meta.url));

export const PROGRAMS = {
  claude: {
    adapter: "claude-agent-acp",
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
    adapter: "codex-acp",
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
};

export function link(box, name, path) {
  rmSync(join(box.bin, name), { force: true });
  symlinkSync(realpathSync(join(MODULES, path)), join(box.bin, name));
}

export function installAgent(box, name, model) {
  const { adapter, configure } = PROGRAMS[name];
  link(box, "node", ".bin/node");
  link(box, adapter, `.bin/${adapter}`);
  configure(box, model.url);
}
