import type { Subscriber } from "../../engine/subscriber.ts";
import type { Tree } from "../../model/tree.ts";
import { progressLine } from "../../views/progress.ts";
import { say } from "../output.ts";
import type { Site } from "./site.ts";

/** What shows the run while it is in the foreground, and writes its report when it stops. */
export async function viewSubscribers({ mask }: Site, tree: Tree): Promise<Subscriber[]> {
  const progress: Subscriber = {
    name: "the progress view",
    onEvent(event) {
      const line = progressLine(tree, event);
      if (line) say(mask(line));
    },
  };
  return [progress];
}
