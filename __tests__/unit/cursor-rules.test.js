import { expect, jest, test } from "@jest/globals";
import { isAddress, isSameRepository, webAddress } from "../../scripts/git/address.ts";
import { Branches } from "../../scripts/backends/cursor/branches.ts";
import { failureOf } from "../../scripts/backends/cursor/errors.ts";
import { agentIdOf } from "../../scripts/backends/cursor/identity.ts";
import { selectModel } from "../../scripts/backends/cursor/models.ts";
import { PushBatcher } from "../../scripts/backends/cursor/push-batcher.ts";
import { openRepository } from "../../scripts/git/repository.ts";
import { Scratch, signal } from "../rig/scratch.js";

test.each([
  ["git@github.com:team/app.git", "https://github.com/team/app"],
  ["github.com:/team/app", "https://github.com/team/app"],
  ["ssh://git@ssh.github.com:443/team/app.git/", "https://github.com/team/app"],
  ["git@github.com-work:team/app.git", "https://github.com/team/app"],
  ["git://forge.example/team/app.git", "https://forge.example/team/app"],
  ["https://name:secret@forge.example:8443/a/b/app.git?token=1#x", "https://forge.example:8443/a/b/app"],
  ["http://token@127.0.0.1:8000/app.git", "http://127.0.0.1:8000/app.git"],
  ["file:///srv/app.git", "file:///srv/app.git"],
  ["/srv/a:b/app.git", "/srv/a:b/app.git"],
])("the remote %s is given to Cursor as %s", (remote, expected) => {
  expect(webAddress(remote)).toBe(expected);
  expect(isAddress(remote)).toBe(!remote.startsWith("/"));
});

test("a plan's repoUrl matches the remote in any spelling", () => {
  expect(isSameRepository("git@github.com:Team/App.git", "github.com/team/app/")).toBe(true);
  expect(isSameRepository("git@github.com:team/app.git", "https://github.com/fork/app")).toBe(false);
});

const reasoning = { id: "reasoning", values: [{ value: "high" }] };
const MODELS = [
  { id: "gpt-5.5", aliases: ["gpt"], parameters: [reasoning] },
  { id: "composer-2", variants: [{ params: [{ id: "fast", value: "true" }] }] },
  { id: "gpt-xhigh" },
];
const high = { id: "gpt-5.5", params: [{ id: "reasoning", value: "high" }] };

test.each([
  ["gpt", { id: "gpt-5.5" }],
  ["gpt-5.5[ reasoning = high ]", high],
  ["gpt-5.5-high-fast", high],
  ["composer-2-fast", { id: "composer-2", params: [{ id: "fast", value: "true" }] }],
  ["gpt-xhigh", { id: "gpt-xhigh" }],
  ["gpt-5.5[reasoning=low]", { error: 'gpt-5.5: reasoning may be high, but not "low".' }],
  ["gpt-5.5[reasonin=high]", { error: 'gpt-5.5 has no parameter "reasonin". Did you mean "reasoning"?' }],
  ["opus-max", { error: expect.stringContaining('no model "opus-max"') }],
])("the model %s", (name, expected) => {
  expect(selectModel(MODELS, name)).toEqual(expected);
});

const paramsOf = (text) => text.split(",").map((pair) => ({ id: pair.split("=")[0], value: pair.split("=")[1] }));
const VARIED = [
  "context=1m,effort=low,fast=true",
  "context=1m,effort=high,fast=false",
  "context=200k,effort=low,fast=false",
  "context=200k,effort=high,fast=false",
].map((text, index) => ({ params: paramsOf(text), isDefault: index === 2 }));

test.each([
  ["m", "context=200k,effort=low,fast=false"],
  ["m[effort=high]", "context=200k,effort=high,fast=false"],
  ["m[fast=true]", "context=1m,effort=low,fast=true"],
  ["m[fast=false,context=1m]", "context=1m,effort=high,fast=false"],
])("%s is completed to the listed variant that is nearest to the default", (name, expected) => {
  expect(selectModel([{ id: "m", variants: VARIED }], name)).toEqual({ id: "m", params: paramsOf(expected) });
});

test("parameters that no variant has together are refused, with the nearest that one has", () => {
  expect(selectModel([{ id: "m", variants: VARIED }], "m[effort=high,fast=true]").error).toMatch(
    /^m has no variant with effort=high and fast=true\..*m\[context=200k,effort=high,fast=false\]/,
  );
});

test.each([
  [400, "validation_error", "Model 'gpt-5.5' does not match a known variant", "model"],
  [403, "service_account_required", "", "auth"],
  [400, "invalid_branch_name", "", "auth"],
  [400, "repository_required", "", "auth"],
  [403, "a_code_that_is_new", "", "auth"],
  [499, "client_cancelled", "", "network"],
  [429, "usage_limit_exceeded", "", "quota"],
  [429, "rate_limit_exceeded", "", "rate-limit"],
  [400, "validation_error", "Upgrade to run more Cloud Agents", "capacity"],
  [400, "validation_error", "Failed to verify existence of branch 'orch/upgrade-react/a'", "network"],
  [400, "validation_error", "The branch 'orch/job/rate-limit' is not valid", "crash"],
  [400, "validation_error", "The name 'upgrade-to-concurrent-mode/a' is not valid", "crash"],
  [400, "invalid_model", "", "model"],
  [403, "repository_access", "", "auth"],
  [408, "unknown", "", "network"],
  [502, "upstream_error", "", "network"],
])("%i %s (%s) is a failure of class %s", (status, code, message, expected) => {
  expect(failureOf({ status, code, message }).class).toBe(expected);
});

test("an agent's id differs with the run, the task and the number, and with nothing else", () => {
  const id = (run, task, number) => agentIdOf(run, { task, agent: { number } });
  expect(new Set([id("r", "a", 1), id("r", "a", 1), id("s", "a", 1), id("r", "a1", 1), id("r", "a", 11)]).size).toBe(4);
  expect(id("r", "a", 1)).toMatch(/^bc-[\da-f]{8}-[\da-f]{4}-4[\da-f]{3}-8[\da-f]{3}-[\da-f]{12}$/);
});

test("turns that start one by one share pushes, and none waits long for company", async () => {
  jest.useFakeTimers();
  try {
    const batcher = new PushBatcher(() => 50);
    const pushedAt = [];
    for (let turn = 0; turn < 200; turn++) {
      void batcher.join().then(() => pushedAt.push(Date.now()));
      await jest.advanceTimersByTimeAsync(160);
    }
    await jest.advanceTimersByTimeAsync(2000);
    expect(pushedAt).toHaveLength(200);
    expect(new Set(pushedAt).size).toBeLessThanOrEqual(30);
  } finally {
    jest.useRealTimers();
  }
});

test("turns that name the result at different commits still go up in one push", async () => {
  const box = new Scratch();
  const remote = box.addRemote();
  box.sh("printf '#!/bin/sh\\necho push >> pushes' > hooks/pre-receive; chmod +x hooks/pre-receive", remote);
  const [first, second, third] = ["1", "2", "3"].map((text) => box.commit({ "file.txt": text }));
  const allReady = signal();
  let joined = 0;
  const batcher = { join: () => (++joined === 3 && allReady.open(), allReady.opened) };
  const branches = new Branches(await openRepository(box.repo, box.env), "main", batcher);
  const turn = (start, index) => ({
    branch: `orch/job/t${index}`,
    start,
    plan: null,
    branches: { "orch/job/_result": start },
  });
  await Promise.all([first, third, second].map(turn).map((request) => branches.publish(request)));

  expect(box.sh("cat pushes; git rev-parse orch/job/_result orch/job/t0", remote)).toBe(`push\n${third}\n${first}`);
});
