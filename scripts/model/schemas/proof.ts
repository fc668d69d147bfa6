// What gates observe, and how far a run's result is proven. proof/policy.ts says what follows from each kind.
import Type, { type Static } from "typebox";
import { closed, nullable } from "./parts.ts";

const { Array: List, Enum } = Type;

const Kind = Enum([
  // A task's commit as a whole.
  "unmerged",
  "one-sided",
  "outside-paths",
  "no-change",
  "needs-no-change",
  "markers",
  "submodule",
  "case-clash",
  // What it holds.
  "secret",
  "decrypted",
  "large-file",
  "dependency-folder",
  "outside-link",
  "secret-like",
  "stub",
  "empty-test",
  "suppression",
  // What it does to the standard.
  "protected",
  "test-lost",
  "test-removed",
  "checks-weakened",
  "test-changed",
  "check-changed",
  "ci-changed",
  // The run around it.
  "check-removed",
  "check-broken",
  "task-dropped",
  "task-withdrawn",
  "no-audit",
  "audit-failed",
  "flaky",
  "overspend",
  "planner-setup",
  "checkout-changed",
  "red-on-base",
  "check-dropped",
  "not-counted",
  "hook-off",
]);

export const Observation = closed({
  kind: Kind,
  task: nullable(Type.String({ description: "The task that caused it" })),
  files: List(Type.String(), { description: "The first 50" }),
  run: Type.Optional(Type.String({ description: "For check-broken: the check's shell line" })),
  detail: Type.String({ description: "One sentence, and then any output that shows it" }),
});

export const Proof = closed({
  grade: Enum(["proven", "guarded", "review", "unchecked"]),
  findings: List(Observation, { description: "What a person should look at before merging" }),
  notes: List(Observation, { description: "Worth knowing, and no part of the grade" }),
});

export type Observation = Static<typeof Observation>;
export type Proof = Static<typeof Proof>;
