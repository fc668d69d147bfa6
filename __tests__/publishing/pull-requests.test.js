import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { Octokit } from "@octokit/rest";
import { expect, test } from "@jest/globals";
import { createEmulator } from "emulate";
import { Remote } from "../rig/remote.js";
import { onCleanup, Scratch } from "../rig/scratch.js";
import { kickoff, plans, scriptedAgent, success } from "../rig/scripted-agent.js";

const REPO = { owner: "acme", repo: "shop" };

/** A repository whose origin has GitHub's address, which git rewrites to a bare repository. */
function onGitHub() {
  const box = new Scratch();
  const remote = new Remote(box);
  box.git("remote", "set-url", "origin", "git@github.com:acme/shop.git");
  box.git("config", `url.${remote.path}.insteadOf`, "git@github.com:acme/shop.git");
  return { box, remote };
}

/** The emulator, behind a relay through which `relay.onCreated` can keep the reply to a new pull request back. */
async function startGitHub() {
  const seed = {
    tokens: { "dummy-github-token": { login: "acme", scopes: ["repo"] } },
    github: { users: [{ login: "acme" }], repos: [{ owner: "acme", name: "shop", auto_init: true }] },
  };
  const emulator = await createEmulator({ service: "github", port: 0, seed });
  const baseUrl = emulator.url.replace("localhost", "127.0.0.1");
  const relay = {};
  const pass = async (request, response) => {
    const { method, url, headers } = request;
    const body = (await text(request)) || undefined;
    const forwarded = { authorization: headers.authorization, "content-type": "application/json" };
    const reply = await fetch(baseUrl + url, { method, headers: forwarded, ...(body && { body }) });
    if (method === "POST" && (await relay.onCreated?.(JSON.parse(body)))) return response.destroy();
    response.writeHead(reply.status, { "content-type": "application/json" }).end(await reply.text());
  };
  const server = createServer((request, response) => void pass(request, response));
  await new Promise((resolve) => server.listen(0, "127.0.0.1", resolve));
  onCleanup(() => (server.close().closeAllConnections(), emulator.close()));
  const { pulls } = new Octokit({ baseUrl, auth: "dummy-github-token" }).rest;
  const env = { GITHUB_API_URL: `http://127.0.0.1:${server.address().port}`, GITHUB_TOKEN: "dummy-github-token" };
  const byHead = async () => {
    const { data } = await pulls.list({ ...REPO, state: "all" });
    expect(new Set(data.map(({ head }) => head.ref)).size).toBe(data.length);
    return Object.fromEntries(data.map((pull) => [pull.head.ref, pull]));
  };
  return { pulls, env, relay, byHead };
}

test("each pull request is opened once, across a lost reply and a crash, and an agent's own is adopted", async () => {
  const { box, remote } = onGitHub();
  const github = await startGitHub();
  const open = (name) => ({ name, openPR: true, scopedGoal: `Add ${name}\nfor @someone` });
  const agent = await scriptedAgent(box, {
    _root: plans([open("a"), open("own"), "plain"], { summary: "Three things" }),
    async own(turn) {
      turn.write({ "own.txt": "own" });
      const { data } = await github.pulls.create({ ...REPO, head: "agents-branch", base: "main", title: "Mine" });
      return success(`Opened https://github.com/acme/shop/pull/${data.number}`);
    },
  });
  const first = box.start(["kickoff", "Job", "--wait", "--pr", ...agent.flags], { env: github.env });
  github.relay.onCreated = ({ head }) => (head === "orch/job/a" ? true : first.child.kill("SIGKILL"));
  expect((await first.done).signal).toBe("SIGKILL");
  const { code, stdout } = await box.cli(["resume", "job"], { env: github.env });

  expect(code).toBe(0);
  const pulls = await github.byHead();
  expect(Object.keys(pulls).sort()).toEqual(["agents-branch", "orch/job/_result", "orch/job/a"]);
  expect(pulls["orch/job/a"]).toMatchObject({ draft: true, title: "Add a", base: { ref: "main" } });
  expect(pulls["orch/job/a"].body).not.toContain("@someone");
  expect(pulls["orch/job/_result"]).toMatchObject({ draft: true, title: "Three things" });
  expect(pulls["orch/job/_result"].body).toMatch(/Grade: unchecked[^]*## What\n[^]*## Why[^]*<details>[^]*plain/);
  expect([box.row("a"), box.row("own"), box.row("plain"), box.state().root].map(({ prNumber }) => prNumber)).toEqual([
    pulls["orch/job/a"].number,
    pulls["agents-branch"].number,
    null,
    pulls["orch/job/_result"].number,
  ]);
  expect(stdout).toContain(`Pull request for the result: ${pulls["orch/job/_result"].html_url}`);
  expect(remote.branches()).toEqual(["orch/job/_result", "orch/job/a", "orch/job/own"]);
});

test("with no token the compare link is printed, and a planner alone cannot make a local run push", async () => {
  const { box, remote } = onGitHub();
  const planned = await kickoff(box, { _root: plans([{ name: "a", openPR: true }]) });
  expect(planned.stderr).toContain("this run pushes nothing. `orchestrate resume job --push`");
  expect(remote.branches()).toEqual([]);

  const { code, stdout } = await box.cli(["resume", "job", "--push"]);
  expect(code).toBe(0);
  expect(stdout).toContain("https://github.com/acme/shop/compare/main...orch/job/a?expand=1");
});

test("doctor says whether a pull request can be opened, and clean keeps its branch until it is closed and merged", async () => {
  const { box, remote } = onGitHub();
  const { pulls, env } = await startGitHub();
  const agent = await scriptedAgent(box);
  const doctor = (flags, more) => box.cli(["doctor", ...agent.flags, ...flags], { env: { ...env, ...more } });
  const noToken = { GITHUB_TOKEN: "" };
  expect(await Promise.all([doctor([], noToken), doctor(["--pr"], noToken), doctor(["--pr"])])).toMatchObject([
    { code: 0, stdout: expect.stringMatching(/warn +github: no token[^]*gh auth login/) },
    { code: 2, stdout: expect.stringMatching(/FAIL +github: no token/) },
    { code: 0, stdout: expect.stringMatching(/ok +github: the token from GITHUB_TOKEN reaches acme\/shop/) },
  ]);

  box.writePlan(["a"]);
  await box.cli(["run", "job", "--pr", ...agent.flags], { env });
  const { prNumber } = box.state().root;
  const [head] = remote.branches();
  const clean = async (...flags) => (await box.cli(["clean", "--branches", ...flags], { env })).stdout;
  expect(await clean("--force")).toContain(`kept ${head} on origin: pull request #${prNumber} is open`);

  await pulls.update({ ...REPO, pull_number: prNumber, state: "closed" });
  expect(await clean()).toContain(`kept ${head} on origin: it is not merged there`);
  remote.commit("main", { "a.txt": "a\n" });
  expect(await clean()).toContain(`removed ${head} on origin\n`);
  expect([remote.branches(), box.git("for-each-ref", "refs/orchestrate", "refs/heads/orch")]).toEqual([[], ""]);
});
