// Where a user's credentials lie, and the sockets through which a program could act with the user's full rights.
import { existsSync, statSync } from "node:fs";
import { isAbsolute, join } from "node:path";
import type { Env } from "../../util/secrets.ts";
import { entriesOf, realPath } from "./real-paths.ts";
import { hide, isWithin, read, type Rule } from "./rules.ts";

const words = (text: string) => text.trim().split(/\s+/);

/** Their `skills` and `agents` stay readable, since prompts name files there. */
const AGENT_FOLDERS = words(".claude .codex .cursor .gemini .copilot .qwen .continue .factory");

const IN_HOME = words(`
  .ssh .gnupg .netrc .git-credentials .git-credential-cache .cache/git/credential .password-store .1password .pki
  .aws .azure .oci .kube .docker .dockercfg .minikube .boto .s3cfg .vault-token .terraformrc .fly .railway .wrangler
  .terraform.d/credentials.tfrc.json .pulumi/credentials.json .databrickscfg .snowflake .dbt/profiles.yml .kaggle
  .pgpass .my.cnf .mylogin.cnf .pypirc .gem/credentials .cargo/credentials .cargo/credentials.toml .sentryclirc
  .m2/settings-security.xml .ivy2/.credentials .sbt/.credentials .composer/auth.json .hex/hex.config
  .huggingface/token .cache/huggingface/token .cache/huggingface/stored_tokens .claude.json .claude.json.backup
  .aider.conf.yml .env .envrc .secrets .Xauthority .bash_history .zsh_history .psql_history .mysql_history
  .mozilla .thunderbird .var/app snap/firefox snap/chromium .colima .lima .orbstack/run
`);

const IN_CONFIG = words(`
  gh hub glab-cli git/credentials gcloud doctl hcloud heroku netlify .wrangler stripe rclone sops op 1Password
  Bitwarden containers/auth.json helm/registry helm/repositories.yaml configstore composer/auth.json temporalio
  pypoetry/auth.toml github-copilot Cursor Code Slack discord Signal
  google-chrome chromium BraveSoftware microsoft-edge vivaldi opera mozilla
`);

const AGENTS_IN_CONFIG = words("cursor anthropic goose opencode");

const IN_DATA = words(
  "keyrings kwalletd python_keyring com.vercel.cli opencode uv/credentials gem/credentials fish/fish_history",
);

const IN_MAC_LIBRARY = [
  ...words("Cookies Safari Mail Messages"),
  ...words("Google/Chrome Firefox BraveSoftware Arc Slack Code Cursor Claude com.vercel.cli").map(
    (name) => `Application Support/${name}`,
  ),
];

const ON_SYSTEM = words(`
  /run/user /run/docker.sock /var/run/docker.sock /run/docker /run/containerd /run/podman /run/libvirt /run/dbus
  /run/systemd/private /run/secrets /run/credentials /var/snap/lxd/common/lxd/unix.socket
`);

/** Variables that name another place for one of the above. */
const NAMED_BY = words(`
  SSH_AUTH_SOCK GNUPGHOME NETRC KUBECONFIG DOCKER_CONFIG GH_CONFIG_DIR CLOUDSDK_CONFIG AZURE_CONFIG_DIR PGPASSFILE
  AWS_SHARED_CREDENTIALS_FILE AWS_WEB_IDENTITY_TOKEN_FILE GOOGLE_APPLICATION_CREDENTIALS SOPS_AGE_KEY_FILE
  XDG_RUNTIME_DIR XAUTHORITY CLAUDE_CONFIG_DIR CODEX_HOME TEMPORAL_TLS_CLIENT_KEY_PATH
`);

/** A manager of dotfiles leaves links in `folder`, and keeps the files elsewhere under the home folder. */
function linkedFiles(folder: string, home: string): string[] {
  const targets = entriesOf(folder).flatMap((entry) =>
    entry.isSymbolicLink() ? realPath(join(folder, entry.name)) : [],
  );
  return targets.filter((path) => isWithin(path, realPath(home)) && existsSync(path) && statSync(path).isFile());
}

export function credentialRules(home: string, env: Env): Rule[] {
  const within = (folders: (string | undefined)[], names: string[]) =>
    [...new Set(folders)].flatMap((folder) => (folder ? names.map((name) => join(folder, name)) : []));
  const agentFolders = within([home], AGENT_FOLDERS);
  const configs = [join(home, ".config"), env.XDG_CONFIG_HOME];
  const usual = [...within([home], IN_HOME), ...within(configs, IN_CONFIG)];
  const hidden = [
    ...agentFolders,
    ...within(configs, AGENTS_IN_CONFIG),
    ...usual,
    ...usual.flatMap((folder) => linkedFiles(folder, home)),
    ...within([join(home, ".local/share"), env.XDG_DATA_HOME], IN_DATA),
    ...within([join(home, "Library")], IN_MAC_LIBRARY),
    ...within([env.GEMINI_CLI_HOME], [".gemini"]),
    ...within([env.CARGO_HOME], ["credentials", "credentials.toml"]),
    ...ON_SYSTEM,
    ...NAMED_BY.flatMap((name) => env[name]?.split(":") ?? []),
  ];
  const shown = [
    ...within(agentFolders, ["skills", "agents"]),
    // fnm puts Node on PATH through links in this folder.
    ...within([env.XDG_RUNTIME_DIR], ["fnm_multishells"]),
  ];
  // A variable may name /dev/null to mean "none", or a folder that holds much else.
  const isOwnPlace = (path: string) => isAbsolute(path) && !["/", "/tmp", "/dev/null", home].includes(path);
  return [...hidden.filter(isOwnPlace).map(hide), ...shown.map(read)];
}
