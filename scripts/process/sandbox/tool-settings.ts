// Files that name a tool's registries and mirrors, and often hold their tokens too. Inside, a tool gets a copy without those.
import { join } from "node:path";
import type { Env } from "../../util/secrets.ts";
import { withFlags } from "./caches.ts";

export interface ToolSettings {
  path: string;
  /** Leads the tool to the copy, where a copy cannot be put in the file's place. */
  variablesFor?(copy: string): Env;
  /** The tool looks for it beside its cache, so a copy always goes to this path among the caches. */
  inCaches?: string;
  isYarns?: true;
}

export function toolSettings(home: string, env: Env): ToolSettings[] {
  const config = env.XDG_CONFIG_HOME || join(home, ".config");
  const named = (variable: string, usual: string): ToolSettings => ({
    path: env[variable] || usual,
    variablesFor: (copy) => ({ [variable]: copy }),
  });
  const besideCache = (variable: string, folder: string, name: string): ToolSettings => ({
    path: join(env[variable] || join(home, folder), name),
    inCaches: join(folder, name),
  });
  return [
    named(env.NPM_CONFIG_USERCONFIG ? "NPM_CONFIG_USERCONFIG" : "npm_config_userconfig", join(home, ".npmrc")),
    named("GIT_CONFIG_GLOBAL", join(home, ".gitconfig")),
    named("PIP_CONFIG_FILE", join(config, "pip/pip.conf")),
    named("UV_CONFIG_FILE", join(config, "uv/uv.toml")),
    named("GOENV", join(config, "go/env")),
    named("BUNDLE_USER_CONFIG", join(home, ".bundle/config")),
    {
      path: join(home, ".m2/settings.xml"),
      variablesFor: (copy) => ({ MAVEN_ARGS: withFlags(env.MAVEN_ARGS, `--settings ${copy}`) }),
    },
    besideCache("CARGO_HOME", ".cargo", "config.toml"),
    besideCache("CARGO_HOME", ".cargo", "config"),
    besideCache("GRADLE_USER_HOME", ".gradle", "gradle.properties"),
    besideCache("GRADLE_USER_HOME", ".gradle", "init.gradle"),
    besideCache("GRADLE_USER_HOME", ".gradle", "init.gradle.kts"),
    ...[".npmrc", ".yarnrc", ".yarnrc.yml"].map((name) => ({ path: join(home, name), isYarns: true as const })),
    ...[".bunfig.toml", ".pip/pip.conf", ".condarc"].map((name) => ({
      path: join(home, name),
    })),
    ...["git/config", "pnpm/rc"].map((name) => ({ path: join(config, name) })),
  ];
}

const SECRET_KEY =
  /^[^=\s]*(_auth|authident|token|password|passphrase|secret|api[_.-]?key|extraheader|smtppass|\.key)["']?(\s*[=:]|\s+["']|\s+[\w+/=.-]+$)/i;
/** Bundler names such a setting after its host. */
const HOST_LOGIN = /^BUNDLE_\w+__\w+: "?[^\s:/]+:[^\s/]+$/;
const SECRET_ELEMENT = /<(password|passphrase|privateKey|httpHeaders)>(?!\$\{)[^]*?<\/\1>/g;
const LOGIN_IN_URL = /(?<=https?:\/\/)[^\s/@$"]+@/g;

/** A value that is taken from a variable stays, since `passEnv` decides about that. */
export function withoutTokens(text: string): string {
  const isSecret = (line: string) => (SECRET_KEY.test(line) || HOST_LOGIN.test(line)) && !line.includes("${");
  const lines = text.split("\n").filter((line) => !isSecret(line.trim()));
  return lines.join("\n").replace(SECRET_ELEMENT, "").replace(LOGIN_IN_URL, "");
}
