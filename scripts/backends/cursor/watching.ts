// Follows a run to its end. The stream carries the news; only a plain read of the run says that it is over.
import { join } from "node:path";
import type { Run, SDKMessage } from "@cursor/sdk";
import type { Activity } from "../../model/events.ts";
import { OwnFolder } from "../../process/own-folder.ts";
import { readText } from "../../store/files.ts";
import type { TurnContext } from "../contract.ts";
import { pause } from "./calls.ts";
import { isPassing, outOfReach, TurnError } from "./errors.ts";
import { streamCloser, type RunView, type Service } from "./service.ts";

const CANCEL_LOOKS = 5;
/** A poll may find the run ended before the stream has brought its last lines. */
const STREAM_LAG_MS = 2000;
const COUNT_FILE = "streamed";

export interface Watch {
  service: Service;
  context: TurnContext;
  logFolder: string;
  pollGapMs(): number;
  /** Called at each poll that finds the run live. */
  onPoll(): Promise<void>;
}

export interface WatchedRun extends RunView {
  /** Unknown if no stream was read as far as the final message. */
  usedTools?: boolean;
}

/** Null if the engine is leaving. After a cancel, the run may still turn out to have finished. */
export async function watchRun(watch: Watch, first: Run): Promise<WatchedRun | null> {
  const { service, context } = watch;
  const { signal } = context;
  const { agentId, id } = first;
  const transcript = new Transcript(watch);
  let stream = transcript.listen(first);
  let reopened = 0;
  try {
    while (!signal.aborted) {
      await stream.endOrWait(watch.pollGapMs());
      if (signal.aborted) break;
      // The agent works on while we are offline, so that is no reason to give its turn up.
      const view = await service.read(agentId, id, signal).catch((error: unknown) => {
        if (!isPassing(error)) throw error;
        if (!signal.aborted) context.onNotice(outOfReach(error));
      });
      if (view?.ending) {
        await stream.endOrWait(Math.min(service.pollMs, STREAM_LAG_MS));
        return transcript.complete(view);
      }
      if (view) await watch.onPoll();
      if (!stream.hasEnded()) continue;
      stream.close();
      await pause(service.growingMs(reopened++), signal);
      if (view) stream = transcript.listen(view.run);
    }
    return signal.reason === "detach" ? null : transcript.complete(await stop(service, first));
  } finally {
    stream.close();
  }
}

async function stop(service: Service, { agentId, id }: Run): Promise<RunView> {
  await service.cancel(agentId, id);
  for (let looks = 0; looks < CANCEL_LOOKS; looks++) {
    const view = await service.read(agentId, id);
    if (view.ending) return view;
    await pause(service.growingMs(looks));
  }
  throw new TurnError({ class: "network", detail: "the run is still live after its cancel" });
}

/** Passes each message on once, though every new stream replays the run from its start. */
class Transcript {
  readonly #context: TurnContext;
  readonly #log: OwnFolder;
  #told: number;
  #text = "";
  #sawTool = false;

  constructor({ context, logFolder }: Watch) {
    this.#context = context;
    this.#log = new OwnFolder(logFolder);
    this.#told = Number(readText(join(logFolder, COUNT_FILE))) || 0;
  }

  listen(run: Run) {
    const closeStream = streamCloser(run);
    const ended = new AbortController();
    const end = () => ended.abort();
    // A stream that fails has lost only news, and polling goes on without it.
    if (closeStream) void this.#read(run, ended.signal).then(end, end);
    return {
      hasEnded: () => ended.signal.aborted,
      endOrWait: (ms: number) => pause(ms, AbortSignal.any([ended.signal, this.#context.signal])),
      close() {
        end();
        closeStream?.();
      },
    };
  }

  /** Adds the final message if no stream brought it. */
  complete(view: RunView): WatchedRun {
    const text = view.run.result?.trim() ?? "";
    const wasStreamed = this.#text.includes(text.slice(-200));
    if (!wasStreamed) this.#context.onActivity({ kind: "text", text: `\n${text}\n` });
    return this.#sawTool || (text && wasStreamed) ? { ...view, usedTools: this.#sawTool } : view;
  }

  async #read(run: Run, closed: AbortSignal): Promise<void> {
    let count = 0;
    for await (const message of run.stream()) {
      const activity = activityOf(message);
      if (!activity || closed.aborted) continue;
      if (activity.kind === "text") this.#text = (this.#text + activity.text).slice(-2000);
      this.#sawTool ||= activity.kind === "tool";
      if (++count <= this.#told) continue;
      this.#context.onActivity(activity);
      this.#log.write(COUNT_FILE, String((this.#told = count)));
    }
  }
}

function activityOf(message: SDKMessage): Activity | null {
  if (message.type === "thinking") return { kind: "thinking", text: message.text };
  if (message.type === "assistant") {
    const blocks = message.message.content;
    return { kind: "text", text: blocks.map((block) => (block.type === "text" ? block.text : "")).join("") };
  }
  if (message.type !== "tool_call") return null;
  const { call_id: id, name, status, args, result } = message;
  return { kind: "tool", text: name, tool: { id, name, status, args, result } };
}
