// Secrets that agents and checks print stay on this machine.
import { execFileSync } from "node:child_process";
import { statSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { expect, test } from "@jest/globals";
import { stateFolder } from "../../scripts/store/state-folder.ts";
import { base64, madeUp, madeUpKey, webhook, withPassword } from "../rig/made-up-secrets.js";
import { Remote } from "../rig/remote.js";
import { onCleanup, Scratch } from "../rig/scratch.js";
import { kickoff, plans, runPlan, success } from "../rig/scripted-agent.js";
import { FakeSlack } from "../slack/fake-slack.js";

/** Has no pull requests, and keeps the text of each that it is asked to open. */
async function startGitHub() {
  const opened = [];
  const answer = async (request, response) => {
    const isNew = request.method === "POST";
    if (isNew) opened.push(await text(request));
    const reply = isNew
      ? { number: opened.length, html_url: `https://github.com/acme/shop/pull/${opened.length}` }
      : [];
    response.writeHead(isNew ? 201 : 200, { "content-type": "application/json" }).end(JSON.stringify(reply));
  };
  const server = createServer((request, response) => void answer(request, response));
  await new Promise((resolve) => server.listen(0, "127.0.0.1", resolve));
  onCleanup(() => server.close().closeAllConnections());
  return { opened, env: { GITHUB_API_URL: `http://127.0.0.1:${server.address().port}`, GITHUB_TOKEN: madeUp("gh") } };
}

const allObjects = (box, path) =>
  execFileSync("git", ["-C", path, "cat-file", "--batch-all-objects", "--batch"], {
    env: box.env,
    encoding: "latin1",
    maxBuffer: 1e9,
  });

test("no object on the remote, Slack message, pull request or page holds a planted secret", async () => {
  const names = "copied header mysql hook database docker line coloured encoded";
  const secret = Object.fromEntries(names.split(" ").map((name) => [name, madeUp(name)]));
  // It is looked for in short pieces, which in plain hex could be part of any commit's id.
  secret.coloured = secret.coloured.toUpperCase();
  const odd = `${madeUp("odd", 12)}/&${madeUp("odder", 12)}`;
  const [key, strangeKey] = [madeUpKey("copied"), madeUpKey("unknown to the run")];
  // Too long for a cut to step over it.
  const long = strangeKey.body.join("").replaceAll(/\W/g, "").toLowerCase();
  const variables = {
    MYSQL_PWD: secret.mysql,
    ALERTS: webhook(secret.hook),
    DATABASE_URL: withPassword("postgres", secret.database, "db/app"),
    DOCKER_AUTH_CONFIG: JSON.stringify({ auths: { "registry.example": { auth: base64(`me:${secret.docker}`) } } }),
    STRIPE_SECRET_KEY: secret.coloured,
    NPM_TOKEN: secret.encoded,
    AWS_SECRET_ACCESS_KEY: odd,
    SESSION_TOKEN: long,
  };
  const inBase64 = ["", "a", "ab"].map((before) => base64(before + secret.encoded));
  const forms = [
    ...Object.values(secret),
    variables.DOCKER_AUTH_CONFIG,
    encodeURIComponent(odd),
    ...inBase64,
    secret.coloured.replace(/.{6}/g, "$&\x1b[1m"),
    key.body[5],
  ].join("\n");

  const box = new Scratch({ files: { ".gitignore": "private/\n", "orchestrate.json": { copy: ["private"] } } });
  box.write({ "private/app.yml": `password: ${secret.copied}\n`, "private/deploy.pem": key.text });
  box.write({ "private/forms.txt": forms, "private/long.txt": `a ${long}` });
  const remote = new Remote(box);
  box.git("remote", "set-url", "origin", "git@github.com:acme/shop.git");
  box.git("config", `url.${remote.path}.insteadOf`, "git@github.com:acme/shop.git");
  box.git("config", "http.https://git.example/.extraheader", `Authorization: basic ${base64(`me:${secret.header}`)}`);
  const [slack, github] = [await FakeSlack.start(), await startGitHub()];

  const check = `PGPASSWORD=${secret.line} env | grep ^PGPASSWORD=Z9 && { test -e good || ! cat private/forms.txt; }`;
  const { agent, code, stdout, stderr } = await kickoff(
    box,
    {
      // The two that crash are then given up.
      _root: (turn) =>
        turn.writePlan([{ name: "a", checks: [check], openPR: true }, ...(turn.number === 1 ? ["key", "long"] : [])]),
      a(turn) {
        turn.write(turn.number === 1 ? { "a.txt": "a" } : { good: "yes" });
        return success(`I saw ${forms}\n${strangeKey.text}`);
      },
      key: () => ({ code: 1, stderr: `${strangeKey.text.split("-----END")[0]}: unreadable` }),
      long: () => ({ code: 1, stderr: `${long}: refused` }),
    },
    ["--push", "--pr", "--trust"],
    { env: { ...variables, ...slack.env, ...github.env } },
  );
  expect({ code, a: box.outcomes().a, turns: agent.of("a").length }).toEqual({ code: 0, a: "accepted", turns: 2 });
  for (const turn of agent.turns) expect(Object.keys(variables).filter((name) => name in turn.env)).toEqual([]);
  expect((await box.cli(["report", "job", "--html"])).code).toBe(0);

  expect(github.opened).toHaveLength(2);
  const places = {
    remote: allObjects(box, remote.path),
    slack: JSON.stringify(slack.calls),
    pulls: github.opened.join("\n"),
    page: box.read(".orchestrate/job/report.html"),
    report: box.read(".orchestrate/job/report.md"),
    terminal: stdout + stderr,
  };
  const traces = [
    ...Object.values(secret),
    ...odd.split("/&"),
    base64(`me:${secret.docker}`),
    ...inBase64.map((encoded) => encoded.slice(4, -4)),
    ...secret.coloured.match(/.{6}/g),
    ...[...key.body, ...strangeKey.body].map((line) => line.slice(-16)),
    ...long.match(/.{40}/g),
  ];
  const found = Object.entries(places).map(([place, held]) => ({
    place,
    isReached: held.includes("redacted"),
    leaked: traces.filter((trace) => held.includes(trace)).slice(0, 5),
  }));
  expect(found).toEqual(Object.keys(places).map((place) => ({ place, isReached: true, leaked: [] })));
});

test("a value that the base commit holds is no secret, unless --include-changes put it there", async () => {
  const [shared, own] = [madeUp("shared"), madeUp("own")];
  const box = new Scratch({ files: { ".gitignore": ".env\n", "compose.yml": `database: ${shared}\n` } });
  box.write({ ".env": `DB_PASSWORD=${shared}\nAPI_TOKEN=${own}\n`, "notes.txt": own });
  const script = {
    _root: plans(["a"]),
    a: (turn) => (turn.write({ "a.txt": "a" }), success(`Saw ${shared}, ${own}.`)),
  };
  expect((await kickoff(box, script, ["--include-changes"])).code).toBe(0);

  expect(box.read(".orchestrate/job/handoffs/a.md")).toContain(`Saw ${shared}, [redacted].`);
  expect(box.read(".orchestrate/job/report.md")).toContain(shared);
});

const PASSWORD = madeUp("line");
const LINE = `PGPASSWORD=${PASSWORD} env | grep -q ^PGPASSWORD=Z9`;

test.each([
  ["a task's check", { checks: [LINE] }, {}, "b: checks"],
  ["a measurement", { measurements: [{ name: "lines", command: LINE }] }, {}, "b: measurements"],
  ["the plan's check", {}, { checks: [LINE] }, "_root: checks"],
  ["the plan's setup", {}, { setup: LINE }, "_root: setup"],
])(
  "without local.json, resume asks for the secret of %s, and goes on once it has it",
  async (_what, own, rest, place) => {
    const box = new Scratch();
    const remote = new Remote(box);
    box.writePlan(["a", { name: "b", dependsOn: ["a"], ...own }], rest);
    const b = (turn) => (turn.write({ "b.txt": "b" }), `${success()}\n## Measurements\nlines: 0 -> 0\n`);
    const { agent } = await runPlan(box, { b }, ["--push", "--max-agents", "1"]);
    const cwd = remote.clone("other");
    const resume = () => box.cli(["resume", "job", "--max-agents", "9"], { cwd });

    const refused = await resume();
    expect(refused).toMatchObject({ code: 2, stderr: expect.stringContaining(place) });
    expect(agent.of("b")).toEqual([]);
    const asked = refused.stderr.match(/\{"secrets".*\}/)[0];
    box.write({ "../other/.orchestrate/job/local.json": asked.replace("<value>", PASSWORD) });
    expect(await resume()).toMatchObject({ code: 0 });
    expect(statSync(join(cwd, ".orchestrate/job/local.json")).mode & 0o777).toBe(0o600);
    expect(allObjects(box, remote.path)).not.toContain(PASSWORD);
  },
);

test("without local.json, resume asks for the secret of a setting, and takes it as a flag", async () => {
  const box = new Scratch();
  const remote = new Remote(box);
  box.writePlan([
    { name: "a", checks: [LINE] },
    { name: "b", dependsOn: ["a"] },
  ]);
  await runPlan(box, {}, ["--push", "--max-agents", "1", "--setup", LINE]);
  const cwd = remote.clone("other");
  const resume = (...flags) => box.cli(["resume", "job", "--max-agents", "9", ...flags], { cwd });

  expect(await resume()).toMatchObject({ code: 2, stderr: expect.stringMatching(/local\.json.*setup/) });
  // The check of `a` has done its work, so its secret is not asked for.
  expect(await resume("--setup", LINE)).toMatchObject({ code: 0 });
});

test.each([
  ["a run", (_remote, agent) => ["run", "second", ...agent.flags], null],
  ["a clone of an address", (remote) => ["resume", "job", "--repo", `file://${remote.path}`], null],
  ["a copy of a remote run", () => ["status", "job"], "other"],
])("%s makes the state folder private, even one that was open", async (_what, command, clone) => {
  const box = new Scratch();
  const remote = new Remote(box);
  box.writePlan(["a"]);
  const { agent } = await runPlan(box, {}, ["--push"]);
  const env = { HOME: join(box.root, "another-machine") };
  const folder = stateFolder(env);
  box.sh(`mkdir -p -m 755 '${folder}'`);
  const options = { env, cwd: clone ? remote.clone(clone) : box.repo };

  box.writePlan(["a"], {}, "second");
  expect(await box.cli(command(remote, agent), options)).toMatchObject({ code: 0 });
  expect(statSync(folder).mode & 0o777).toBe(0o700);
});
