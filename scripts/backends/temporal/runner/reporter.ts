// What a runner tells the engine about a try. All of it is masked here, since only this machine knows its secrets.
import { isDeepStrictEqual } from "node:util";
import type { Activity } from "../../../model/events.ts";
import type { Usage } from "../../../model/schemas/state.ts";
import type { Heartbeat } from "../../../model/schemas/turn.ts";
import { addUsage } from "../../../model/usage.ts";
import { TurnLog } from "../../../store/turn-log.ts";
import type { Mask } from "../../../util/secrets.ts";
import { keepBothEnds, oneLine } from "../../../util/text.ts";
import type { TurnContext } from "../../contract.ts";

/** The server stores every heartbeat, so they stay far below its limit. */
const WINDOW_CHARS = 32_000;
const LINE_CHARS = 4000;
const MAX_NOTICES = 20;
const NEWS_EVERY_MS = 15_000;

/**
 * How long after `sent` the heartbeat `latest` is due. Temporal Cloud bills each one, so only an agent's start goes out
 * at once. Without news, three fit in the silence after which the runner counts as dead.
 */
export function gapBefore(latest: Heartbeat | null, sent: Heartbeat | null, deadAfterMs: number): number {
  const differ = (part: (one: Heartbeat) => unknown) => !isDeepStrictEqual(latest && part(latest), sent && part(sent));
  if (latest?.started && differ((one) => [one.try, one.started])) return 0;
  return Math.min(deadAfterMs / 3, differ((one) => one) ? NEWS_EVERY_MS : Infinity);
}

export class Reporter {
  readonly #log: TurnLog;
  readonly #mask: Mask;
  readonly #earlier: Usage;
  readonly #heartbeat: Heartbeat;

  /** `earlier` is what the turn's earlier tries had spent. */
  constructor(options: { runner: string; try: number; earlier: Usage; logFolder: string; mask: Mask }) {
    const { runner, earlier, logFolder, mask } = options;
    this.#log = new TurnLog(logFolder, mask);
    this.#mask = mask;
    this.#earlier = earlier;
    this.#heartbeat = { runner, try: options.try, started: null, usage: earlier, notices: [], firstLine: 0, lines: [] };
  }

  contextFor(signal: AbortSignal): TurnContext {
    const heartbeat = this.#heartbeat;
    return {
      signal,
      onStarted: ({ session }) => void (heartbeat.started = { session }),
      onActivity: (activity) => void heartbeat.lines.push(...this.#log.record(activity)),
      onUsage: (usage) => void (heartbeat.usage = addUsage(this.#earlier, usage)),
      onNotice: (message) => this.notice(message),
      idleAgents: () => [],
    };
  }

  notice(message: string): void {
    const { notices } = this.#heartbeat;
    const notice = oneLine(this.#mask(message), 1000);
    if (notices.length < MAX_NOTICES && !notices.includes(notice)) notices.push(notice);
  }

  /** For a heartbeat. */
  get latest(): Heartbeat {
    const all = this.#heartbeat.lines;
    const lines: Activity[] = [];
    for (let index = all.length - 1, room = WINDOW_CHARS; index >= 0 && room > 0; index--) {
      const line = shortened(all[index] as Activity);
      room -= JSON.stringify(line).length;
      lines.unshift(line);
    }
    return { ...this.#heartbeat, notices: [...this.#heartbeat.notices], firstLine: all.length - lines.length, lines };
  }

  /** For the answer. `usage` is this try's. */
  finish(usage: Usage): Heartbeat {
    const heartbeat = this.#heartbeat;
    heartbeat.lines.push(...this.#log.flush());
    if (Object.values(usage).some((amount) => amount !== null)) heartbeat.usage = addUsage(this.#earlier, usage);
    return heartbeat;
  }
}

function shortened(line: Activity): Activity {
  if (JSON.stringify(line).length <= LINE_CHARS) return line;
  const { kind, text, tool } = line;
  const bare = tool && { id: oneLine(tool.id), name: oneLine(tool.name), status: oneLine(tool.status) };
  return { kind, text: keepBothEnds(text, LINE_CHARS), ...(bare && { tool: bare }) };
}
