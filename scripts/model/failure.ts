import type { FailureMode } from "./schemas/state.ts";
import type { Failure } from "./schemas/turn.ts";

export type { Failure };

const SIGNS: [Failure["class"], RegExp][] = [
  ["oom", /out of memory|oomkilled|exit code 137\b/i],
  [
    "quota",
    /insufficient[_ ]quota|quota (is )?exceeded|exceeded your (current )?quota|credit balance|usage[_ ]?limit|billing_error/i,
  ],
  ["auth", /invalid[_ ](x-)?api[_ -]?key|authentication[_ ](error|failed|required)|401 unauthorized|not logged in/i],
  ["rate-limit", /rate[_ -]?limit|too many requests|\b(http|status|code|error)\W{1,3}(429|529)\b|overloaded/i],
  [
    "network",
    /\bE(CONNRESET|CONNREFUSED|TIMEDOUT|NOTFOUND|AI_AGAIN)\b|socket hang up|fetch failed|network error|service unavailable|bad gateway/i,
  ],
  ["tool", /tool[_ -]?(use[_ -]?failed|error)/i],
];

/** For the error output of a turn that has failed. A handoff is never read this way. */
export function classifyFailure(detail: string): Failure {
  return { class: SIGNS.find(([, sign]) => sign.test(detail))?.[0] ?? "crash", detail };
}

export function failureModeOf(failure: Failure): FailureMode {
  const modes: Partial<Record<Failure["class"], FailureMode>> = {
    oom: "oom",
    timeout: "cap-hit",
    tool: "tool-error",
    network: "network-drop",
  };
  return modes[failure.class] ?? "unknown";
}

export const ADVICE: Record<FailureMode, string> = {
  oom: "It ran out of memory. Give it a smaller part of the work, or fewer things to run at once.",
  "cap-hit": "It ran into a limit. Split the task, or raise its timeoutSec or budgetUsd.",
  "tool-error": "Its tools kept failing. Try another model.",
  "network-drop": "The network failed. Run it again as it is.",
  unknown: "Run it again once. If it fails the same way, change the task.",
};
