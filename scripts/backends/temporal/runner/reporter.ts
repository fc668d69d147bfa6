// What a runner tells the engine about a try. All of it is masked here, since only this machine knows its secrets.
import type { Activity } from "../../../model/events.ts";
import type { Usage } from "../../../model/schemas/state.ts";
import type { Mask } from "../../../model/secrets.ts";
import { keepBothEnds, oneLine } from "../../../model/text.ts";
import { addUsage } from "../../../model/usage.ts";
import { TurnLog } from "../../../store/turn-log.ts";
import type { TurnContext } from "../../contract.ts";
import type { Pulse } from "../protocol.ts";

/** The server stores every heartbeat, so they stay far below its limit. */
const WINDOW_CHARS = 32_000;
const LINE_CHARS = 4000;
const MAX_NOTICES = 20;

export class Reporter {
  readonly #log: TurnLog;
  readonly #mask: Mask;
  readonly #earlier: Usage;
  readonly #pulse: Pulse;

  /** `earlier` is what the turn's earlier tries had spent. */
  constructor(options: { runner: string; try: number; earlier: Usage; logFolder: string; mask: Mask }) {
    const { runner, earlier, logFolder, mask } = options;
    this.#log = new TurnLog(logFolder, mask);
    this.#mask = mask;
    this.#earlier = earlier;
    this.#pulse = { runner, try: options.try, started: null, usage: earlier, notices: [], firstLine: 0, lines: [] };
  }

  contextFor(signal: AbortSignal): TurnContext {
    const pulse = this.#pulse;
    return {
      signal,
      onStarted: ({ session }) => void (pulse.started = { session }),
      onActivity: (activity) => void pulse.lines.push(...this.#log.record(activity)),
      onUsage: (usage) => void (pulse.usage = addUsage(this.#earlier, usage)),
      onNotice: (message) => this.notice(message),
      idleAgents: () => [],
    };
  }

  notice(message: string): void {
    const { notices } = this.#pulse;
    const notice = oneLine(this.#mask(message), 1000);
    if (notices.length < MAX_NOTICES && !notices.includes(notice)) notices.push(notice);
  }

  /** For a heartbeat. */
  get latest(): Pulse {
    const all = this.#pulse.lines;
    const lines: Activity[] = [];
    for (let index = all.length - 1, room = WINDOW_CHARS; index >= 0 && room > 0; index--) {
      const line = shortened(all[index] as Activity);
      room -= JSON.stringify(line).length;
      lines.unshift(line);
    }
    return { ...this.#pulse, firstLine: all.length - lines.length, lines };
  }

  /** For the answer. `usage` is this try's. */
  finish(usage: Usage): Pulse {
    const pulse = this.#pulse;
    pulse.lines.push(...this.#log.flush());
    if (Object.values(usage).some((amount) => amount !== null)) pulse.usage = addUsage(this.#earlier, usage);
    return pulse;
  }
}

function shortened(line: Activity): Activity {
  if (JSON.stringify(line).length <= LINE_CHARS) return line;
  const { kind, text, tool } = line;
  const bare = tool && { id: oneLine(tool.id), name: oneLine(tool.name), status: oneLine(tool.status) };
  return { kind, text: keepBothEnds(text, LINE_CHARS), ...(bare && { tool: bare }) };
}
