// What each gate checked, in plain words.
import type { Evidence } from "./schemas/state.ts";

/** The gates that take no command or name: what passing each means, and what failing it does. */
export const ROUTINE_GATES: Partial<Record<Evidence["gate"], [passed: string, failed: string]>> = {
  paths: ["kept to its paths", "left its paths"],
  change: ["did something", "changed nothing, or what it should not"],
  whole: ["no conflict marker or lost submodule", "left a conflict marker or a lost submodule"],
  merge: ["result merged in", "did not merge the result in"],
  content: ["no known secret or stray file", "holds a secret or a stray file"],
  tests: ["no test lost, but for any findings", "lost a test or weakened a check"],
};

/** What was checked, with a shell line between backticks. */
export const gateWords = ({ gate, name, passed }: Pick<Evidence, "gate" | "name" | "passed">): string =>
  ROUTINE_GATES[gate]?.[passed ? 0 : 1] ??
  `${gate === "landing" || gate === "final" ? `${gate} check` : gate} \`${name}\``;
