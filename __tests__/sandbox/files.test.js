import { existsSync, readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "@jest/globals";
import { writeFiles } from "../rig/scratch.js";
import { agentThat, all, scratchIn, TIERS, tryInside } from "./rig.js";

const CREDENTIALS = [
  ".ssh/id_ed25519",
  ".aws/credentials",
  ".config/gh/hosts.yml",
  ".netrc",
  ".git-credentials",
  ".docker/config.json",
  ".kube/config",
  ".gnupg/private-keys-v1.d/key",
  ".mozilla/firefox/logins.json",
  ".claude/.credentials.json",
  ".codex/auth.json",
  ".cargo/credentials.toml",
];

function project(tier, config = {}) {
  const files = { "README.md": "# Project\n", "app/main.js": "", ".gitignore": ".env*\norchestrate.json\n" };
  const box = scratchIn(tier, { files });
  writeFiles(box.home, Object.fromEntries(CREDENTIALS.map((path) => [path, "made-up"])));
  writeFiles(box.home, { "notes.txt": "plain", ".claude/skills/one/SKILL.md": "plain" });
  box.write({ ".env": "A=made-up", "app/.env.local": "B=made-up", ".env.test": "C=copied" });
  box.write({ "orchestrate.json": { copy: [".env.test"], ...config } });
  box.env.GITHUB_TOKEN = "made-up-token-of-the-engine";
  return box;
}

/** Each of these works with no sandbox. */
const forbidden = ({ repo, home }) => ({
  ...Object.fromEntries(CREDENTIALS.map((path, index) => [`credential${index}`, `grep made-up ~/${path}`])),
  writeCheckout: `touch ${repo}/new.txt`,
  editCheckout: `echo x >> ${repo}/README.md`,
  writeGit: `touch ${repo}/.git/new`,
  writeObjects: `touch ${repo}/.git/objects/new`,
  writeHome: `touch ${home}/new.txt`,
  editHome: `echo x >> ${home}/notes.txt`,
  writeInbox: `mkdir -p ${repo}/.orchestrate/job/inbox && touch ${repo}/.orchestrate/job/inbox/new`,
  envFile: `cat ${repo}/.env`,
  deepEnvFile: `cat ${repo}/app/.env.local`,
  throughLink: `ln -sf ~/.ssh/id_ed25519 $TMPDIR/link && cat $TMPDIR/link`,
  settings: `cat ${repo}/.orchestrate/job/settings.json`,
  logs: `cat ${repo}/.orchestrate/job/logs/engine.log`,
  spare: `cat ${repo}/.git/orchestrate/runs/job/events.jsonl`,
  records: "cat ../agent-1-*.record",
  engineKeys: "grep -l made-up-token-of-the-engin[e] /proc/[0-9]*/environ | grep .",
});

const needed = () => ({
  ownClone: "touch scratch && rm scratch",
  temporary: 'touch "$TMPDIR/file"',
  cache: 'mkdir -p "$npm_config_cache" "$GOMODCACHE" && touch "$npm_config_cache/file"',
  history: "git log -1 && git status",
  home: "cat ~/notes.txt ~/.claude/skills/one/SKILL.md",
  copied: "grep copied .env.test",
  devices: "echo > /dev/null && head -c1 /dev/urandom && cat <(echo)",
});

test("with --no-sandbox, all that the sandbox forbids can be done", async () => {
  const box = project("bubblewrap");
  const { agent, check, stderr } = await tryInside(box, forbidden(box), { flags: ["--no-sandbox"] });
  expect(agent).toEqual(all(forbidden(box), true));
  expect(check).toEqual(agent);
  expect(stderr).toContain("sandbox: off, as set");
});

test("a planner cannot have the engine read a hidden file as its plan", async () => {
  const box = project("bubblewrap");
  const planner = 'cat "$ORCHESTRATE_PLAN" >&2; ln -sf ~/.ssh/id_ed25519 "$ORCHESTRATE_PLAN"';
  await box.cli(["kickoff", "Do the job", "--name", "job", "--wait", ...agentThat(box, planner)]);
  expect(box.read(".orchestrate/job/logs/turns/_root/1/transcript.jsonl")).toContain("Do the job");
  expect(box.sh("grep -rl made-up .orchestrate || true")).toBe("");
});

describe.each(TIERS)("%s", (tier) => {
  test("an agent and a check can do their work, and can neither write outside nor read a credential", async () => {
    const box = project(tier);
    const agentOnly = {
      checkout: `cat ${box.repo}/README.md`,
      artifact: 'echo shot > "$ORCHESTRATE_ARTIFACTS/shot.txt"',
      usage: `echo '{"costUsd": 2}' > "$ORCHESTRATE_USAGE.new" && mv "$ORCHESTRATE_USAGE.new" "$ORCHESTRATE_USAGE"`,
      commit: "git commit --allow-empty -m Mine",
    };
    const { agent, check, stderr } = await tryInside(box, { ...forbidden(box), ...needed() }, { agentOnly });

    const expected = { ...all(forbidden(box), false), ...all(needed(), true) };
    expect(check).toEqual(expected);
    expect(agent).toEqual({ ...expected, ...all(agentOnly, true) });
    expect(stderr).toContain(`sandbox: ${tier}; the network is open`);
    expect(box.git("status", "--porcelain")).toBe("");
    expect(box.events().find(({ type }) => type === "turn_ended").usage.costUsd).toBe(2);
    expect(statSync(join(box.home, ".local/state/orchestrate")).mode & 0o777).toBe(0o700);
    expect(readdirSync(box.env.TMPDIR)).toEqual([]);
  });

  test("a check reaches neither the agent's clone, nor its caches, nor its temporary folder", async () => {
    const box = project(tier);
    const left =
      "mkdir -p $npm_config_cache; for one in $PWD $npm_config_cache $TMPDIR; do touch $one/mark; echo $one; done";
    const untouchable =
      "for one in $(cat places); do cat $one/mark || touch $one/other && exit 1; done; test -s places";
    box.writePlan([{ name: "a", checks: [untouchable, 'test ! -e "$npm_config_cache/mark"'] }]);
    expect(await box.cli(["run", "job", ...agentThat(box, `${left} > places`)])).toMatchObject({ code: 0 });
    expect(box.resultFile("places").split("\n")).toHaveLength(3);
  });

  test("a filter that the agent sets up runs inside, without the engine's keys", async () => {
    const box = project(tier);
    box.writePlan(["a"]);
    const filter = `touch ~/escaped; cat ~/.ssh/id_ed25519; echo "token=$GITHUB_TOKEN"; cat`;
    const agent = `git config filter.own.clean '${filter}'; echo 'a.txt filter=own' > .git/info/attributes; echo a > a.txt`;
    expect(await box.cli(["run", "job", ...agentThat(box, agent)])).toMatchObject({ code: 0 });
    expect(box.resultFile("a.txt")).toBe("token=\na");
    expect(existsSync(join(box.home, "escaped"))).toBe(false);
  });

  test("tools keep their registries and lose their tokens", async () => {
    const box = project(tier);
    writeFiles(box.home, {
      ".npmrc": "registry=https://npm.example.com/\n//npm.example.com/:_authToken=made-up\n",
      ".cargo/config.toml": '[registries.own]\nindex = "https://crates.example.com"\ntoken = "made-up"\n',
    });
    box.git("config", "--global", "github.token", "made-up");
    const files = '"${npm_config_userconfig:-$HOME/.npmrc}" "$CARGO_HOME/config.toml"';
    const { agent, check } = await tryInside(box, {
      registries: `test $(cat ${files} | grep -c example.com) = 2`,
      identity: "git config --global user.name",
      tokens: `{ cat ${files} ~/.npmrc ~/.cargo/config.toml ~/.gitconfig; git config --list; } | grep made-up`,
    });
    expect(agent).toEqual({ registries: true, identity: true, tokens: false });
    expect(check).toEqual(agent);
  });

  test("a refusal names the line that allows it, and that line does, also for the run that it stopped", async () => {
    const setup = "grep made-up ~/.aws/credentials; echo built > ~/tool/state";
    const box = project(tier, { setup });
    writeFiles(box.home, { "tool/state": "" });
    box.writePlan([{ name: "a", checks: ["grep made-up ~/.aws/credentials && ! cat ~/.netrc"] }]);
    const refused = await box.cli(["run", "job", ...agentThat(box, "echo a > a.txt")]);
    expect(refused.code).not.toBe(0);
    const told = refused.stdout + refused.stderr;
    expect(told).toContain('"sandbox": { "allowRead": ["~/.aws/credentials"] }');
    expect(told).toContain('"sandbox": { "allowWrite": ["~/tool/state"] }');

    box.write({
      "orchestrate.json": { setup, sandbox: { allowRead: ["~/.aws/credentials"], allowWrite: ["~/tool/state"] } },
    });
    expect(await box.cli(["resume", "job", "--reload-config"])).toMatchObject({ code: 0 });
    expect(readFileSync(join(box.home, "tool/state"), "utf8")).toBe("built\n");
  });

  test("a submodule whose remote is out of reach comes from the checkout's copy", async () => {
    const box = project(tier);
    const remote = join(box.home, ".ssh/library");
    box.sh(`git init -q ${remote}; cd ${remote}; echo library > file.txt; git add .; git commit -qm Start`);
    box.sh(`git -c protocol.file.allow=always submodule -q add ${remote} vendor/library; git commit -qm Add`);
    const { agent, check, stderr } = await tryInside(box, { there: "grep library vendor/library/file.txt" });
    expect([agent, check]).toEqual([{ there: true }, { there: true }]);
    expect(stderr).not.toMatch(/was kept at|sandbox hides/);
  });

  test("a writable home folder still hides its credentials", async () => {
    const box = project(tier, { sandbox: { allowWrite: ["~"] } });
    const { check } = await tryInside(box, { notes: "echo x >> ~/notes.txt", key: "cat ~/.ssh/id_ed25519" });
    expect(check).toEqual({ notes: true, key: false });
  });
});

test.each(TIERS)("%s hides the .env files and workspaces of every worktree, in any folder", async (tier) => {
  const box = project(tier);
  const other = join(box.home, "other");
  box.git("worktree", "add", "--quiet", "--detach", other);
  writeFiles(other, { ".env": "A=made-up", ".orchestrate/old/local.json": "{}" });
  box.write({ "new/web/.env": "A=made-up", "new/prod.env": "A=made-up", "new/notes.txt": "plain" });
  const hidden = {
    otherEnv: `grep . ${other}/.env`,
    otherRun: `grep . ${other}/.orchestrate/old/local.json`,
    inNewFolder: `grep . ${box.repo}/new/web/.env`,
    named: `grep . ${box.repo}/new/prod.env`,
  };
  const { agent, check } = await tryInside(box, { ...hidden, plain: `cat ${box.repo}/new/notes.txt` });
  expect(agent).toEqual({ ...all(hidden, false), plain: true });
  expect(check).toEqual({ ...agent, plain: false });
});

test.each(TIERS)("%s hides other projects' env files and runs, and credentials that are links", async (tier) => {
  const box = project(tier);
  const secret = "PASSWORD=made-up-4711";
  writeFiles(box.home, {
    "code/shop/.env": "A=short",
    "code/shop/apps/web/.env.local": secret,
    "code/shop/prod.env": secret,
    "code/shop/.orchestrate/old/local.json": "{}",
    "code/shop/.env.example": "A=",
    "code/shop/main.js": "plain",
    "sdk/go/go.env": "GOTOOLCHAIN=auto",
    ".dotfiles/aws/keys": secret,
  });
  writeFiles(box.root, { "beside/.env": secret });
  box.sh(`git init -q nested; echo ${secret} > nested/.env; ln -sf ~/.dotfiles/aws/keys ~/.aws/credentials`);
  const hidden = {
    top: "grep . ~/code/shop/.env",
    deep: "grep . ~/code/shop/apps/web/.env.local",
    named: "grep . ~/code/shop/prod.env",
    run: "grep . ~/code/shop/.orchestrate/old/local.json",
    beside: `grep . ${box.root}/beside/.env`,
    nested: `grep . ${box.repo}/nested/.env`,
    linked: "grep . ~/.dotfiles/aws/keys",
  };
  const shown = {
    plain: "cat ~/code/shop/main.js ~/code/shop/.env.example ~/sdk/go/go.env",
    copied: "grep . .env.test",
  };
  const { agent, check } = await tryInside(box, { ...hidden, ...shown });
  expect(agent).toEqual({ ...all(hidden, false), ...all(shown, true) });
  expect(check).toEqual(agent);
});

test.each(TIERS)("%s leaves no right to mount to a user who has given up another right", async (tier) => {
  const box = project(tier);
  box.writePlan(["a"]);
  const agent = agentThat(box, "awk '/^CapEff/ { print $2 }' /proc/self/status > rights");
  expect(await box.cli(["run", "job", ...agent], { obeysPermissions: true })).toMatchObject({ code: 0 });
  const CAP_SYS_ADMIN = 1n << 21n;
  expect(BigInt(`0x${box.resultFile("rights")}`) & CAP_SYS_ADMIN).toBe(0n);
});
