import { hostname, uptime } from "node:os";
import { PassThrough } from "node:stream";
import { expect, test } from "@jest/globals";
import { ownIdentity, sightOf } from "../../scripts/process/identity.ts";
import { OutputIncomplete, readToEnd } from "../../scripts/process/pipes.ts";
import { engineLine, leaderLine, parseRecord } from "../../scripts/process/records.ts";
import { aliveUntil } from "../../scripts/remote/remote-run.ts";

const self = ownIdentity();
const gone = { ...self, started: `${self.started}0` };
const ofAnotherBoot = { ...self, started: "another-boot/1" };
const beforeBoot = Date.now() - uptime() * 1000 - 60_000;

test.each([
  ["this process", self, {}, "alive"],
  ["one whose pid was reused", gone, {}, "dead"],
  ["one of another namespace", { ...gone, space: "another" }, {}, "unseen"],
  ["one that could not see itself", { ...self, started: "" }, {}, "unseen"],
  ["one of this machine's earlier boot", ofAnotherBoot, { at: beforeBoot }, "dead"],
  ["one of another host", ofAnotherBoot, { at: beforeBoot, host: "another" }, "unseen"],
  ["one of another host with the same name", ofAnotherBoot, {}, "unseen"],
  ["the release's, of another boot", { pid: self.pid, started: "another-boot/1" }, { host: "another" }, "dead"],
  ["the release's, running", { pid: self.pid, started: self.started }, {}, "alive"],
])("the sight of %s", (_what, identity, last, sight) => {
  expect(sightOf(identity, { host: hostname(), at: Date.now(), ...last })).toBe(sight);
});

test("a pipe that is never found empty is an error, and is closed", async () => {
  let bytes = 0;
  const stdout = Object.defineProperty(new PassThrough(), "bytesRead", { get: () => bytes++ });
  await expect(readToEnd({ stdout, stderr: null, spawnfile: "bash" })).rejects.toThrow(OutputIncomplete);
  expect(stdout.destroyed).toBe(true);
});

test("a lease is void at once only if its engine can be seen to be dead", () => {
  const lease = { phase: "running", beats: false, machine: hostname(), at: new Date().toISOString() };
  const processes = [gone, self, { ...gone, space: "another" }, { pid: "garbled" }];
  expect(processes.map((process) => aliveUntil({ ...lease, process }))).toEqual([0, Infinity, Infinity, Infinity]);
});

test("a process record reads back as written, and what is damaged names no process", () => {
  const [engine, leader] = [
    { pid: 7, started: "b/1", space: "My Mac" },
    { pid: 8, started: "b/2" },
  ];
  const text = engineLine(engine, 99) + leaderLine(leader);
  expect(parseRecord("m", text)).toEqual({ mark: "m", engine, leader, deadline: 99 });
  expect(parseRecord("m", text.slice(0, -2))).toMatchObject({ engine, leader: null });
  expect(parseRecord("m", "7 b/1\n8 b/2\n")).toEqual({
    mark: "m",
    engine: { pid: 7, started: "b/1" },
    leader,
    deadline: 0,
  });
  for (const junk of ["", "\0\0\0", "-1 b/1\n0 b/2\n", "x y\n8\n"])
    expect(parseRecord("m", junk)).toMatchObject({ engine: null, leader: null });
});
