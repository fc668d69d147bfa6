// What any command does for the thread of an engine that was killed. It may only be reading the run, or a copy of it,
// so it writes no record: its memos last as long as `tree`, which must be its own.
import { reduce } from "../model/reduce.ts";
import type { Request } from "../model/requests.ts";
import type { Tree } from "../model/tree.ts";
import { within } from "./lane.ts";
import { Link, type SlackOptions } from "./link.ts";
import { recall } from "./memos.ts";
import { botName, nextStepIn, openAsk, whatToDo } from "./messages.ts";
import { joinLines, mention } from "./text.ts";
import { ThreadSync } from "./thread-sync.ts";
import { Thread } from "./thread.ts";

const WITHIN_MS = 5000;
const GONE = "The run's engine is gone, so nothing moves, and replies here wait. No work is lost.";

/** Takes back what the engine left in the thread, and says once that it is gone. False if Slack did not take that. */
export async function showEngineGone(options: SlackOptions, tree: Tree, isStillGone: () => boolean): Promise<boolean> {
  const key = `gone.${recall(tree.state, "listener")}`;
  const request = (asked: Request) => {
    const { journal, updatedAt } = tree.state;
    if (asked.type === "memo") reduce(tree, { ...asked, type: "memo_saved", seq: journal.seq, at: updatedAt });
    return { ok: true, message: "" };
  };
  const link = new Link(options, { tree, request });
  const thread = new Thread(link);
  const sync = new ThreadSync(link, thread);
  const notice = () => ({
    username: botName(link),
    text: joinLines(mention(link.recall("dispatcher")?.id) + GONE, whatToDo(link, nextStepIn(link))),
  });
  const isNews = tree.state.status === "running" || !!openAsk(tree);
  let isSaid = false;
  async function show(): Promise<void> {
    await link.signIn();
    link.api.spendKeptEdits();
    sync.leaveQueuedTasks();
    if (isStillGone()) await sync.edit();
    if (isStillGone() && isNews) await thread.post(key, notice, () => {});
    isSaid = true;
    while (isStillGone() && (await sync.edit()));
  }
  await within(WITHIN_MS, Promise.allSettled([show()]));
  link.api.close();
  return isSaid;
}
