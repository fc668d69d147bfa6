// What each entry of the table in ecosystems.ts is given, and gives back.
import type { Project } from "./project.ts";
import type { Scripts } from "./scripts.ts";

/** Shell lines. Checks run in this order, since tests may need the build. */
export interface Guess {
  setup?: string[];
  builds?: string[];
  lints?: string[];
  tests?: string[];
}

export interface Evidence {
  project: Project;
  scripts: Scripts;
  /** The commands that the repository's CI runs. */
  ci: readonly string[];
  /** Whether a line does no harm, with all that it calls. The user is told of one that does. */
  isSafe: (line: string) => boolean;
}

export interface Ecosystem {
  /** One of these marks a project's folder. */
  manifests: string[];
  /** Its programs. A Makefile's target that calls one stands for this ecosystem's own command. */
  tools: RegExp;
  /** A project's commands do not reach the projects in its folders. */
  nests?: true;
  guess(evidence: Evidence): Guess;
}

export const when = (condition: unknown, ...lines: string[]): string[] => (condition ? lines : []);

/** Scripts and targets of these names look at the code without running it. */
export const LINT_NAMES =
  /^(lint|check|vet|tsc|types|analy[sz]e|phpstan|type[-:]?check|check[-:](types|format)|(test|lint)[-:]types|(format|fmt|prettier|lint|types)[-:]check)$/;
