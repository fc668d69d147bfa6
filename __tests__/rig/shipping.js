// For tests that ship a run called `job`.
import { success } from "./scripted-agent.js";

export const SHIP = "orch/job/_ship";

/** A worker that writes `files`, and proposes `message`. */
export const proposes = (message, files) => (turn) => {
  turn.write(files);
  return `${success()}\n## Commit message\n${message}\n\n## Suggested follow-ups\nNone.\n`;
};

/** The commits that `tip` adds to `base`, oldest first, each as its subject and then the files that it changes. */
export function seriesOf(box, tip = SHIP, base = "main") {
  const log = box.git("log", "--reverse", "--first-parent", "--name-only", "--format=%x00%s", `${base}..${tip}`);
  return log
    .split("\0")
    .slice(1)
    .map((entry) => entry.split("\n").filter(Boolean).join(" | "));
}
