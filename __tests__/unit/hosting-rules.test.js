import { expect, test } from "@jest/globals";
import { whyHostLeaves } from "../../scripts/runs/hosting/host-watch.ts";
import { describeLease } from "../../scripts/remote/lease.ts";
import { NO_USAGE } from "../../scripts/model/usage.ts";

test.each([
  ["paused", null, 3.9, null],
  ["paused", null, 4.1, "andon"],
  ["paused", {}, 4.1, null],
  ["running", null, 4.1, null],
])("a host of a %s run with the turn %j, quiet for %d hours, leaves with %s", (status, turn, hours, reason) => {
  const tree = { state: { status }, rows: [{ turn, usage: NO_USAGE }] };
  expect(whyHostLeaves(tree, hours * 3600_000, undefined)?.reason ?? null).toBe(reason);
});

test.each([
  [{ phase: "awaited" }, 3, /has not checked in yet$/],
  [{ phase: "awaited" }, 16, /never checked in\. Most likely its keys/],
  [{ phase: "running" }, 4, /last heard from 4 min ago$/],
  [{ phase: "running" }, 6, /silent for 6 min\. Most likely it was stopped/],
  [{ phase: "running", beats: false, machine: "desk" }, 600, /^an engine on desk, last heard/],
])("status describes the lease %j after %d minutes", (fields, minutes, text) => {
  const lease = { machine: null, beats: true, at: new Date(0).toISOString(), ...fields };
  expect(describeLease(lease, { url: null, now: minutes * 60_000 })).toMatch(text);
});
