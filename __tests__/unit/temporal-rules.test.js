// The parts of the Temporal backend that need no server. The rest is in __tests__/fleet.
import { existsSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "@jest/globals";
import { unpackArtifacts } from "../../scripts/backends/temporal/artifacts.ts";
import { Mailbox, newKey } from "../../scripts/backends/temporal/mailbox.ts";
import { completeSettings } from "../../scripts/backends/registry.ts";
import { temporalAddressOf, queueOf } from "../../scripts/backends/temporal/address.ts";
import { isMessage, PROTOCOL, requireMessage } from "../../scripts/backends/temporal/protocol.ts";
import { gapBefore } from "../../scripts/backends/temporal/runner/reporter.ts";
import { Waiting } from "../../scripts/backends/temporal/waiting.ts";
import { openRepository } from "../../scripts/git/repository.ts";
import { Scratch } from "../rig/scratch.js";
import { remoteOf } from "../../scripts/git/remote-address.ts";

test("every address of a repository gives one task queue, without its credentials", () => {
  const queue = (url, settings = completeSettings({}).settings.temporal) =>
    queueOf({ remote: remoteOf({ root: "/work", config: [], env: {} }, { name: "origin", url }) }, settings).name;
  const urls = [
    "git@example.com:Team/app.git",
    "https://me:pw@example.com/team/app/",
    "ssh://git@example.com/team/app",
  ];
  expect(new Set(urls.map((url) => queue(url)))).toEqual(new Set(["orchestrate:example.com/team/app"]));
  expect(queue(urls[0], { taskQueue: "gpu" })).toBe("gpu:example.com/team/app");
});

test("a key or a TLS setting switches TLS on, and half a setting is refused", () => {
  const tls = (env) => temporalAddressOf("[::1]:7233", env).connection.tls;
  expect([{}, { TEMPORAL_API_KEY: "k", TEMPORAL_TLS: "false" }].map(tls)).toEqual([false, false]);
  expect([{ TEMPORAL_API_KEY: "k" }, { TEMPORAL_TLS: "TRUE" }].map(tls)).toEqual([{}, {}]);
  expect(() => tls({ TEMPORAL_TLS: "on" })).toThrow("true or false");
  expect(() => tls({ TEMPORAL_TLS_CLIENT_CERT_DATA: "pem" })).toThrow("Set both");
  expect(() => tls({ TEMPORAL_TLS_SERVER_CA_CERT_PATH: "missing.pem" })).toThrow("CA_CERT_PATH cannot be read");
  expect(() => temporalAddressOf("host:99999", {})).toThrow("Give host:port");
});

test("TLS is on for every server that is not loopback, unless TEMPORAL_TLS says no", () => {
  const tls = (host, env = {}) => temporalAddressOf(`${host}:7233`, env).connection.tls;
  for (const host of ["localhost", "LOCALHOST", "127.0.0.1", "127.8.0.1", "[::1]"]) expect(tls(host)).toBe(false);
  for (const host of ["temporal", "192.0.2.1", "127.0.0.1.example", "localhost.example", "[2001:db8::1]"])
    expect([tls(host), tls(host, { TEMPORAL_TLS: "false" })]).toEqual([{}, false]);
});

test("a TLS file is read only up to a limit", () => {
  const box = new Scratch({ files: null });
  box.write({ "huge.pem": "a".repeat(1_000_001) });
  const env = { TEMPORAL_TLS_SERVER_CA_CERT_PATH: `${box.repo}/huge.pem` };
  expect(() => temporalAddressOf("localhost:7233", env)).toThrow(/CA_CERT_PATH cannot be read: .* limit of 1 MB/);
});

test("a parcel opens only with its key, and the latest try is the only one that counts", async () => {
  const box = new Scratch();
  box.addRemote();
  const head = box.commit({ ".lfsconfig": "[lfs]\n" });
  const mailbox = new Mailbox(await openRepository(box.repo, box.env), "orch/job/_turns/a/1/1/");
  const key = newKey();
  const parcel = await mailbox.seal({ prompt: "李子" }, key, [head, head]);

  expect(await mailbox.open(parcel, key)).toEqual({ prompt: "李子" });
  await expect(mailbox.open(parcel, newKey())).rejects.toThrow("unable to authenticate");
  expect(box.git("ls-tree", "--name-only", parcel)).toBe(".lfsconfig\nparcel");
  await Promise.all([mailbox.pushOrder(parcel), mailbox.push(9, "answer", parcel), mailbox.push(10, "work", head)]);
  expect(await mailbox.fetch()).toEqual({ number: 10, work: head, answer: null });
});

test("a runner's artifacts cannot leave their folder", () => {
  const { root } = new Scratch({ files: null });
  for (const name of ["../answer.md", join(root, "answer.md")])
    expect(() => unpackArtifacts(root, [[name, "eA=="]])).toThrow("is outside");
  expect(existsSync(join(root, "answer.md"))).toBe(false);
});

test("a missing fleet is told from a busy one, and the wait ends when the turns move", () => {
  const waiting = new Waiting({ queue: "q", runnerCommand: "it" });
  expect(waiting.set("a", "queued", 0)).toBeNull();
  expect(waiting.set("a", "queued", 6000)).toContain("No runner is polling q");
  expect(waiting.set("b", "moving", 7000)).toContain("every runner's slots are taken");
  expect(waiting.set("b", { trouble: "It is down." }, 8000)).toBe("It is down.");
  // The slot that has just come free is about to be filled.
  expect(waiting.set("b", null, 9000)).toContain("every runner's slots are taken");
  expect(waiting.set("a", "moving", 9500)).toBeNull();
});

const [commit, key] = ["a".repeat(40), "b".repeat(64)];
const usage = { costUsd: 0.5, inputTokens: 3, outputTokens: null };
const failure = { class: "auth", detail: "no", cure: "Sign in." };
const line = { kind: "tool", text: "ls", tool: { id: "1", name: "ls", status: "done", args: { any: ["key"] } } };
const heartbeat = { runner: "r", try: 1, started: { session: null }, usage, notices: [], firstLine: 0, lines: [line] };
const ticket = { protocol: PROTOCOL, prefix: "orch/job/_turns/a/1/2/", order: commit, key };
const answer = (result, more) => ({ result: { commit, usage, ...result }, heartbeat, artifacts: [["a", ""]], ...more });

test.each([
  ["Ticket", ticket],
  ["Heartbeat", heartbeat],
  ["Receipt", { answer: commit, key }],
  ["Receipt", { failure }],
  ["Answer", answer({ kind: "finished", message: "done", plan: null })],
  ["Answer", answer({ kind: "failed", failure })],
  ["Answer", answer({ kind: "interrupted", commit: null })],
])("a %s keeps what it should hold, and loses unknown keys at every depth", (kind, message) => {
  const padded = JSON.parse(JSON.stringify(message), (name, value) =>
    value && typeof value === "object" && !Array.isArray(value) && name !== "args" ? { ...value, stray: 1 } : value,
  );
  expect(requireMessage(kind, padded)).toEqual(message);
});

test.each([
  ["another version", "Ticket", { ...ticket, protocol: PROTOCOL + 1 }],
  ["a prefix outside the turns", "Ticket", { ...ticket, prefix: "orch/job/" }],
  ["a short key", "Ticket", { ...ticket, key: "b" }],
  ["a ref for a commit", "Receipt", { answer: "main", key }],
  ["an unknown class", "Receipt", { failure: { ...failure, class: "other" } }],
  ["a negative cost", "Heartbeat", { ...heartbeat, usage: { ...usage, costUsd: -1 } }],
  ["a missing amount", "Heartbeat", { ...heartbeat, usage: { costUsd: 1 } }],
  ["a negative line number", "Heartbeat", { ...heartbeat, firstLine: -1 }],
  ["nothing", "Heartbeat", null],
  ["a short commit", "Answer", answer({ kind: "interrupted", commit: "abc123" })],
  ["a failure with no cause", "Answer", answer({ kind: "failed" })],
  ["an unknown ending", "Answer", answer({ kind: "detached" })],
  ["an artifact with no content", "Answer", answer({ kind: "interrupted" }, { artifacts: [["a"]] })],
])("%s is refused in a %s", (_fault, kind, message) => {
  expect(isMessage(kind, message)).toBe(false);
  expect(() => requireMessage(kind, message)).toThrow(`malformed: ${kind}`);
});

test("a heartbeat is due at once for an agent's start, after 15 s for other news, and else only to show life", () => {
  const gap = (change, deadAfterMs = 60_000) => gapBefore({ ...heartbeat, ...change }, heartbeat, deadAfterMs);
  expect([gap({ try: 2 }), gap({ started: { session: "s" } }), gapBefore(heartbeat, null, 60_000)]).toEqual([0, 0, 0]);
  expect([gap({ firstLine: 9 }), gap({}), gap({ firstLine: 9 }, 9000)]).toEqual([15_000, 20_000, 3000]);
});
