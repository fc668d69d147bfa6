// One turn with a running agent, from the handshake until it has exited.
import { Readable, Writable } from "node:stream";
import { setImmediate as immediate, setTimeout as sleep } from "node:timers/promises";
import * as acp from "@agentclientprotocol/sdk";
import { failureInLog, failureInReply, isAccountFault, isPassingFault, type Failure } from "../../../model/failure.ts";
import { Capture } from "../../../process/capture.ts";
import type { Program } from "../../../process/supervisor.ts";
import { errorMessage } from "../../../util/errors.ts";
import type { DriverResult, DriverTurn } from "../driver.ts";
import type { Profile } from "../profiles.ts";
import { failureOfError, failureOfStop, failureOfText } from "./failures.ts";
import { Meter } from "./meter.ts";
import { Reply } from "./reply.ts";
import { chooseModel, openSession } from "./session.ts";

export interface ConversationOptions {
  turn: DriverTurn;
  profile: Profile;
  /** For a role whose own model the agent lacks. */
  defaultModel: string | null;
  /** The agent's command, for messages. */
  line: string;
  /** Called once its session is open. */
  onOpen(): void;
}

type Outcome = { message: string } | { failure: Failure };

const START_LIMIT_SEC = 300;
const CANCEL_GRACE_MS = 2000;
/** Agents save their conversation as they exit. */
const EXIT_GRACE_MS = 5000;

/** The SDK settles a request before it has handled the updates that came just ahead of the answer. */
const drained = () => immediate();

export class Conversation {
  readonly #program: Program;
  readonly #options: ConversationOptions;
  readonly #connection: acp.ClientConnection;
  readonly #meter: Meter;
  readonly #reply: Reply;
  readonly #stderr: Capture;
  /** Set while our prompt is being answered. What comes earlier is a replay of old turns. */
  #prompted: string | null = null;
  #hasSession = false;
  #isSessionRecorded = false;

  constructor(program: Program, options: ConversationOptions) {
    this.#program = program;
    this.#options = options;
    const { turn, profile } = options;
    this.#meter = new Meter(turn, profile);
    this.#reply = new Reply(turn.mask);
    this.#stderr = new Capture({ headChars: 0, tailChars: 4000 }, turn.mask);
    const { stdin, stdout, stderr } = program.child;
    // Not passed on as activity, or an agent that only logs would never be seen to be stuck.
    stderr.setEncoding("utf8").on("data", (text: string) => this.#stderr.add(text));

    const client = acp
      .client({ name: "orchestrate" })
      .onRequest("session/request_permission", ({ params }) => this.#permit(params))
      .onNotification("session/update", ({ params }) => this.#hear(params));
    const anyParams = (params: unknown) => params;
    for (const [method, answer] of Object.entries(profile.answers ?? {}))
      client.onRequest(method, anyParams, () => answer);
    this.#connection = client.connect(
      acp.ndJsonStream(Writable.toWeb(stdin), Readable.toWeb(stdout) as ReadableStream<Uint8Array>),
    );
  }

  async run(): Promise<DriverResult> {
    const { turn, profile } = this.#options;
    const exited = this.#program.exited.then(
      (code) => `exit code ${code}`,
      (error: unknown) => errorMessage(error),
    );
    void exited.then(drained).then(() => this.#connection.close());
    const cancel = () => void this.#cancel();
    turn.signal.addEventListener("abort", cancel);
    const ending = await this.#talk().catch((error: unknown) => ({ error }));
    turn.signal.removeEventListener("abort", cancel);
    this.#prompted = null;

    this.#program.child.stdin.end();
    const graceMs = turn.signal.aborted ? CANCEL_GRACE_MS : EXIT_GRACE_MS;
    const overdue = setTimeout(() => this.#program.stop(), graceMs);
    const exit = await exited;
    clearTimeout(overdue);

    const { usedTools } = this.#reply;
    if ("message" in ending) return { ...ending, usage: this.#meter.finish(), usedTools };
    const failureOf = (error: unknown) =>
      error instanceof acp.RequestError
        ? failureOfError(error)
        : failureInLog(`${profile.name} gave no answer (${errorMessage(error)}; ${exit})`, this.#stderr.masked);
    const failure = "failure" in ending ? ending.failure : failureOf(ending.error);
    const cure = this.#cureFor(failure);
    // Codex gives the size of its context also for a call that was refused, and so cost nothing.
    const isRefused = !usedTools && (isAccountFault(failure) || isPassingFault(failure));
    const usage = isRefused ? this.#meter.finish() : this.#meter.finishEarly();
    return { failure: { ...failure, ...(cure && { cure }) }, usage, usedTools };
  }

  #cureFor(failure: Failure): string | undefined {
    if (failure.class === "auth") return this.#options.profile.signIn;
    if (failure.class !== "crash" || this.#hasSession) return undefined;
    const { line } = this.#options;
    return `The agent did not start. Check its profile, and that \`${line}\` runs and speaks the Agent Client Protocol.`;
  }

  async #talk(): Promise<Outcome> {
    const { turn, profile, defaultModel } = this.#options;
    const { agent } = this.#connection;
    const silence = new Error(`it opened no Agent Client Protocol session in ${START_LIMIT_SEC} s`);
    const overdue = setTimeout(() => this.#connection.close(silence), START_LIMIT_SEC * 1000);
    const session = await openSession(agent, turn, profile).finally(() => clearTimeout(overdue));
    this.#hasSession = true;
    this.#options.onOpen();
    const failure = await chooseModel(agent, session, { turn, agentName: profile.name, defaultModel });
    if (failure) return { failure };
    await drained();
    turn.signal.throwIfAborted();

    const { request } = turn;
    const text = (session.isReopened && request.followUp) || request.prompt;
    this.#meter.start(session);
    this.#prompted = session.id;
    const response = await agent
      .request("session/prompt", { sessionId: session.id, prompt: [{ type: "text", text }] })
      .finally(drained);
    this.#meter.countTokens(response);

    const { message, isError } = this.#reply;
    const inReply = isError ? failureOfText(message) : failureInReply(message);
    if (inReply) return { failure: inReply };
    return response.stopReason === "end_turn"
      ? { message }
      : { failure: failureOfStop(response.stopReason, this.#options.turn.mask(message)) };
  }

  #hear({ sessionId, update }: acp.SessionNotification): void {
    const { turn, profile } = this.#options;
    if (update.sessionUpdate === "notice") {
      const text = [update.title, update.description].filter(Boolean).join(": ");
      turn.onActivity({ kind: "status", text: `${text}\n` });
      if (update.severity !== "info") turn.onNotice(`${profile.name}: ${text}`);
    }
    if (sessionId !== this.#prompted) return;
    this.#meter.hear(update);
    const activity = this.#reply.add(update);
    if (!activity) return;
    // Not sooner: a later turn must not send a follow-up to a session that never took in the whole prompt.
    if (!this.#isSessionRecorded) turn.onSession(sessionId);
    this.#isSessionRecorded = true;
    turn.onActivity(activity);
  }

  #permit({ options }: acp.RequestPermissionRequest): acp.RequestPermissionResponse {
    // Ids differ between agents. "Always" comes second because some agents write it to the user's settings.
    const option = ["allow_once", "allow_always"].flatMap((kind) => options.filter((one) => one.kind === kind))[0];
    if (!option || this.#options.turn.signal.aborted) return { outcome: { outcome: "cancelled" } };
    return { outcome: { outcome: "selected", optionId: option.optionId } };
  }

  async #cancel(): Promise<void> {
    if (this.#prompted !== null) {
      this.#connection.agent.notify("session/cancel", { sessionId: this.#prompted }).catch(() => {});
      await sleep(CANCEL_GRACE_MS, null, { ref: false });
    }
    this.#connection.close();
  }
}
