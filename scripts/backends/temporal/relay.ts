// Tells the engine what a runner reports, each thing once, also across engines.
import { join } from "node:path";
import type { Usage } from "../../model/schemas/state.ts";
import { plural } from "../../model/text.ts";
import { NO_USAGE } from "../../model/usage.ts";
import { readText, writeWhole } from "../../store/files.ts";
import type { TurnContext, TurnRequest } from "../contract.ts";
import type { Pulse } from "./protocol.ts";

const WHOLE_TRANSCRIPT = "runner-transcript.jsonl";

export class Relay {
  usage: Usage = NO_USAGE;
  readonly #turn: { id: string; request: TurnRequest; context: TurnContext };
  readonly #file: string;
  #heard: { try: number; lines: number; hasGap: boolean };
  #started = "";

  constructor(turn: { id: string; request: TurnRequest; context: TurnContext }) {
    this.#turn = turn;
    this.#file = join(turn.request.logFolder, "heard.json");
    this.#heard = JSON.parse(readText(this.#file) || '{ "try": 0, "lines": 0, "hasGap": false }');
  }

  hear(pulse: Pulse): void {
    const { id, request, context } = this.#turn;
    const status = (text: string) => context.onActivity({ kind: "status", text: `${text}\n` });
    const started = JSON.stringify([pulse.runner, pulse.started]);
    if (pulse.started && started !== this.#started) {
      this.#started = started;
      const agentId = `${request.task}-${request.agent.number}@${pulse.runner}`;
      context.onStarted({ agentId, runId: id, url: null, session: pulse.started.session });
    }
    if (JSON.stringify(pulse.usage) !== JSON.stringify(this.usage)) context.onUsage((this.usage = pulse.usage));
    for (const notice of pulse.notices) context.onNotice(notice);

    const before = this.#heard;
    const isSameTry = pulse.try === before.try;
    const heard = isSameTry ? before.lines : 0;
    const lines = pulse.firstLine + pulse.lines.length;
    if (isSameTry && lines <= heard) return;
    if (!isSameTry) status(`Try ${pulse.try} of this turn runs on ${pulse.runner}.`);
    const missed = pulse.firstLine - heard;
    if (missed > 0) status(`${plural(missed, "line")} did not fit in a heartbeat. ${WHOLE_TRANSCRIPT} will have all.`);
    for (const line of pulse.lines.slice(Math.max(-missed, 0))) context.onActivity(line);
    this.#heard = { try: pulse.try, lines, hasGap: missed > 0 || (isSameTry && before.hasGap) };
    writeWhole(this.#file, JSON.stringify(this.#heard));
  }

  /** `pulse` holds the whole transcript. */
  hearLast(pulse: Pulse, mask: (line: object) => string): void {
    this.hear(pulse);
    if (!this.#heard.hasGap) return;
    const text = pulse.lines.map((line) => `${mask(line)}\n`).join("");
    writeWhole(join(this.#turn.request.logFolder, WHOLE_TRANSCRIPT), text);
  }
}
