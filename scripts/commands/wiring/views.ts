import type { Subscriber } from "../../engine/subscriber.ts";
import type { Tree } from "../../model/tree.ts";
import type { Site } from "../../runs/environment.ts";
import { writeWhole } from "../../store/files.ts";
import { progressLine } from "../../views/progress.ts";
import { reportMarkdown } from "../../views/report-markdown.ts";
import { RunSource } from "../../views/run-source.ts";
import { say } from "../output.ts";

/** Whether a stream can show a picture that changes. A terminal that gives no size is a CI job's or a script's. */
export const canRedraw = (stream: NodeJS.WriteStream): boolean =>
  stream.isTTY && stream.columns > 0 && process.env.TERM !== "dumb";

/** What shows the run while it is in the foreground, and writes its report when it stops. */
export async function viewSubscribers({ workspace, mask }: Site, tree: Tree): Promise<Subscriber[]> {
  const source = new RunSource({ workspace, tree, mask });
  const report: Subscriber = {
    name: "the report",
    stop: () => writeWhole(workspace.file("report.md"), reportMarkdown(source.report())),
  };
  return [canRedraw(process.stderr) ? await liveTree(source) : progressLines(source), report];
}

async function liveTree(source: RunSource): Promise<Subscriber> {
  const { LiveTerminal } = await import("../../views/live-terminal.ts");
  const terminal = new LiveTerminal(source, process.stderr);
  return { name: "the live view", start: () => terminal.start(), stop: () => terminal.stop() };
}

function progressLines({ tree, mask }: RunSource): Subscriber {
  return {
    name: "the progress view",
    onEvent(event) {
      const line = progressLine(tree, event);
      if (line) say(mask(line));
    },
  };
}
