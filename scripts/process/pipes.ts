// The output of a program that has exited. Another process may hold its pipes open, so their end may never come. No
// clock can stand in for it, since a timer may fire before a loaded engine has read anything. Looks are counted instead.
import type { ChildProcess } from "node:child_process";
import type { Socket } from "node:net";
import { setImmediate as immediate, setTimeout as sleep } from "node:timers/promises";

/** Far more than it takes to empty a full pipe. */
const MAX_LOOKS = 100;
const RELAY_LOOKS = 25;
const RELAY_LOOK_MS = 10;

export class OutputIncomplete extends Error {}

const openPipesOf = ({ stdout, stderr }: ChildProcess) =>
  ([stdout, stderr] as (Socket | null)[]).flatMap((pipe) => (pipe?.readable ? [pipe] : []));

/** Resolves once the event loop has taken in what was waiting for it, such as output or an exit. */
export async function caughtUp(): Promise<void> {
  // The first may run before the loop polls again.
  await immediate();
  await immediate();
}

/** Whether `pipes` were empty, and stayed so during `pause`. */
async function areQuiet(pipes: Socket[], pause?: Promise<unknown>): Promise<boolean> {
  const before = pipes.map((pipe) => pipe.resume().bytesRead);
  await pause;
  await caughtUp();
  return pipes.every((pipe, index) => pipe.bytesRead === before[index] && pipe.readableLength === 0);
}

/** Gives a relay, such as the `tee` of `exec > >(tee log)`, a moment to pass on what the program printed. */
export async function awaitRelays(child: ChildProcess): Promise<void> {
  const closed = new Promise((resolve) => child.once("close", resolve));
  for (let look = 0, quiet = 0; look < MAX_LOOKS && quiet < RELAY_LOOKS && openPipesOf(child).length > 0; look++)
    quiet = (await areQuiet(openPipesOf(child), Promise.race([closed, sleep(RELAY_LOOK_MS)]))) ? quiet + 1 : 0;
}

/** All that the program printed is in its pipes by now, so it has been read once they are found empty. Closes them. */
export async function readToEnd(child: ChildProcess): Promise<void> {
  try {
    for (let look = 0; look < MAX_LOOKS; look++) {
      const pipes = openPipesOf(child);
      if (pipes.length === 0 || (await areQuiet(pipes))) return;
    }
    throw new OutputIncomplete(
      `the output of ${child.spawnfile} could not be read whole: a process that it left behind does not stop printing`,
    );
  } finally {
    for (const pipe of openPipesOf(child)) pipe.destroy();
  }
}
