// Tells the engine what a runner reports, each thing once, also across engines.
import { join } from "node:path";
import type { Usage } from "../../model/schemas/state.ts";
import type { Heartbeat } from "../../model/schemas/turn.ts";
import { NO_USAGE } from "../../model/usage.ts";
import { OwnFolder } from "../../process/own-folder.ts";
import { readJson } from "../../store/files.ts";
import { plural } from "../../util/text.ts";
import type { TurnContext, TurnRequest } from "../contract.ts";
import type { Loss } from "./server.ts";

const WHOLE_TRANSCRIPT = "runner-transcript.jsonl";
const HEARD_FILE = "heard.json";

export class Relay {
  usage: Usage = NO_USAGE;
  readonly #turn: { id: string; request: TurnRequest; context: TurnContext };
  readonly #log: OwnFolder;
  #heard: { try: number; runner?: string; lines: number; hasGap: boolean };
  #triesLost = 0;
  #started = "";

  constructor(turn: { id: string; request: TurnRequest; context: TurnContext }) {
    this.#turn = turn;
    this.#log = new OwnFolder(turn.request.logFolder);
    this.#heard = readJson(join(this.#log.path, HEARD_FILE)) ?? { try: 0, lines: 0, hasGap: false };
  }

  hear(heartbeat: Heartbeat): void {
    const { id, request, context } = this.#turn;
    const status = (text: string) => context.onActivity({ kind: "status", text: `${text}\n` });
    const started = JSON.stringify([heartbeat.runner, heartbeat.started]);
    if (heartbeat.started && started !== this.#started) {
      this.#started = started;
      const agentId = `${request.task}-${request.agent.number}@${heartbeat.runner}`;
      context.onStarted({ agentId, runId: id, url: null, session: heartbeat.started.session });
    }
    if (JSON.stringify(heartbeat.usage) !== JSON.stringify(this.usage)) context.onUsage((this.usage = heartbeat.usage));
    for (const notice of heartbeat.notices) context.onNotice(notice);

    const before = this.#heard;
    const isSameTry = heartbeat.try === before.try;
    const heard = isSameTry ? before.lines : 0;
    const lines = heartbeat.firstLine + heartbeat.lines.length;
    if (isSameTry && lines <= heard) return;
    if (!isSameTry) status(`Try ${heartbeat.try} of this turn runs on ${heartbeat.runner}.`);
    const missed = heartbeat.firstLine - heard;
    if (missed > 0) status(`${plural(missed, "line")} did not fit in a heartbeat. ${WHOLE_TRANSCRIPT} will have all.`);
    for (const line of heartbeat.lines.slice(Math.max(-missed, 0))) context.onActivity(line);
    this.#heard = {
      try: heartbeat.try,
      runner: heartbeat.runner,
      lines,
      hasGap: missed > 0 || (isSameTry && before.hasGap),
    };
    this.#log.write(HEARD_FILE, JSON.stringify(this.#heard));
  }

  /** A try has ended without an answer. Call it before `hear` of a later try. */
  hearOfLoss({ tries, why }: Loss): void {
    const { request, context } = this.#turn;
    const heard = this.#heard;
    if (tries <= this.#triesLost || tries < heard.try) return;
    this.#triesLost = tries;
    const place = heard.try === tries && heard.runner ? `the runner ${heard.runner}` : "its runner";
    const next = "The next runner goes on from the last commit that was pushed.";
    context.onNotice(`${request.task}: try ${tries} of turn ${request.number} ended on ${place}: ${why}. ${next}`);
  }

  /** `heartbeat` holds the whole transcript. */
  hearLast(heartbeat: Heartbeat, mask: (line: object) => string): void {
    this.hear(heartbeat);
    if (!this.#heard.hasGap) return;
    const text = heartbeat.lines.map((line) => `${mask(line)}\n`).join("");
    this.#log.write(WHOLE_TRANSCRIPT, text);
  }
}
