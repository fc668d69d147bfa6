import type { Launch } from "./mechanism.ts";

/** The sandbox around one clone. Agents, `setup`, checks and git, with its hooks and filters, all start through `run`. */
export interface Enclosure {
  /**
   * `start` gets the command that does `launch` inside, and resolves when that has ended. It is called again if
   * `errorsOf` its result shows that the sandbox could not be set up, and so that nothing has run.
   */
  run<T>(launch: Launch, start: (launch: Launch) => Promise<T>, errorsOf: (result: T) => string): Promise<T>;
  /** For after a failure: what the sandbox refused, each with the line that allows it. The user is told too. */
  explain(output: string): string[];
}

export const NO_ENCLOSURE: Enclosure = { run: (launch, start) => start(launch), explain: () => [] };
