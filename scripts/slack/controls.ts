// What people may do from the thread: reply to the bot, and press buttons.
import type { Request } from "../model/requests.ts";
import { must } from "../util/errors.ts";
import { faultText, lastingFaultOf } from "./faults.ts";
import type { Link } from "./link.ts";
import { BUTTONS, type Action } from "./messages.ts";
import type { People } from "./people.ts";
import { fromSlack } from "./text.ts";
import type { Posted, Thread } from "./thread.ts";

interface Click {
  action: Action;
  user: string;
  run: string;
  /** Empty but for Retry. */
  task: string;
  /** The same for a click that is delivered twice. */
  id: string;
}

const PASSED_ON = "orchestrate_click";
/** A Stop that was pressed while no engine ran must not end the run on the day that it is resumed. */
const CLICK_LIFE_SEC = 300;
const FROM_PEOPLE = [undefined, "thread_broadcast", "file_share"];

export class Controls {
  /** Other runs' clicks, which Slack gave to this process. */
  readonly strays: { click: Click; place: { channel: string; thread_ts: string } }[] = [];
  readonly #link: Link;
  readonly #thread: Thread;
  readonly #people: People;

  constructor(link: Link, thread: Thread, people: People) {
    this.#link = link;
    this.#thread = thread;
    this.#people = people;
  }

  /** For a reply in the run's thread, from the poll or the socket or both. */
  async onReply(reply: Posted): Promise<void> {
    const link = this.#link;
    const { ts, user, text = "", metadata } = reply;
    // Until the operators are known, the reply is left for a later poll.
    if (!ts || link.recall(`heard.${ts}`) || !this.#people.areKnown) return;
    if (this.#thread.isOwn(reply)) {
      const click = metadata?.event_payload as Click | undefined;
      if (metadata?.event_type !== PASSED_ON || click?.run !== link.tree.state.id) return;
      return this.onClick(click, { ts, isOld: Date.now() / 1000 - Number(ts) > CLICK_LIFE_SEC });
    }
    const botMention = new RegExp(`<@${link.bot?.userId}(\\|[^>]*)?>`, "g");
    const isEarlier = Number(ts) * 1000 < (link.recall("thread")?.adoptedAt ?? 0);
    if (!user || reply.bot_id || !FROM_PEOPLE.includes(reply.subtype) || isEarlier || text.search(botMention) < 0)
      return;
    const words = fromSlack(text.replace(botMention, "")).replace(/^[:,]\s*/, "");
    await this.#answer(user, [ts], (by) => this.#steer(user, by, words));
  }

  async onClick(click: Click, passedOn?: { ts: string; isOld: boolean }): Promise<void> {
    const { action, user } = click;
    await this.#answer(user, passedOn ? [click.id, passedOn.ts] : [click.id], (by) => {
      if (passedOn?.isOld) return `${by} pressed ${BUTTONS[action]} while the run was not listening. Press it again.`;
      if (action !== "pause" && !this.#people.operators.includes(user)) return refusal(by, `use ${BUTTONS[action]}`);
      const { ok, message } = this.#link.request(requestFor(click, by));
      if (!ok) return `${by} pressed ${BUTTONS[action]}, but nothing changed. ${message}`;
      if (action === "approve") return `${by} approved the plan.`;
      // Andon's notes and the closing message tell of the others.
      return action === "retry" ? `${by} sent ${click.task} to run again.` : null;
    });
  }

  /**
   * Puts one of the `strays` into its own run's thread, which that run's engine reads. A click counts once by its id,
   * so after a lost answer it is simply sent again.
   */
  async passOnStray(): Promise<boolean> {
    if (!this.strays[0]) return false;
    const { click, place } = this.strays[0];
    const button = BUTTONS[click.action];
    const by = (await this.#people.nameOf(click.user)).replace(/[<>&@]/g, "");
    const text = `${by} pressed ${button}. If nothing follows, this run needs \`orchestrate resume\`.`;
    try {
      await this.#link.api.post(place, { event_type: PASSED_ON, event_payload: { ...click } }, () => ({ text }));
    } catch (error) {
      this.#link.warn(
        `another run's ${button} came here and could not be passed on: ${faultText(lastingFaultOf(error))}`,
      );
    }
    this.strays.shift();
    return true;
  }

  /** Acts once for all of `ids`, and says in the thread what `act` returns. */
  async #answer(user: string, ids: string[], act: (by: string) => string | null): Promise<void> {
    const link = this.#link;
    const id = must(ids[0], "id");
    const by = await this.#people.nameOf(user);
    const answer = link.recall(`heard.${id}`) ? null : act(by);
    for (const one of ids) link.save(`heard.${one}`, true);
    if (answer) link.tell(`answer.${id}`, answer);
  }

  #steer(user: string, by: string, text: string): string {
    const link = this.#link;
    if (!this.#people.operators.includes(user)) return refusal(by, "steer it");
    if (!text) return `${by}, mention me together with what the planner should hear.`;
    const isInReview = link.tree.state.stop?.reason === "review";
    if (isInReview && /^approved?[.!]?$/i.test(text)) {
      link.request({ type: "approve", by });
      return `${by} approved the plan.`;
    }
    const { ok, message } = link.request({ type: "steer", text, by });
    if (!ok) return `${by}, that did not reach the planner. ${message}`;
    return `Passed on to the planner, from ${by}.${isInReview ? " The plan comes back for review." : ""}`;
  }
}

const refusal = (by: string, deed: string) =>
  `Sorry, ${by}: only this run's operators (slack.operators) may ${deed}. Anyone may pause it, with :rotating_light: on its first message.`;

function requestFor({ action, user, task }: Click, by: string): Request {
  switch (action) {
    case "pause":
      return { type: "andon_raise", cord: `button:${user}`, by, reason: "pressed Pause" };
    case "resume":
      return { type: "andon_clear", by, note: "pressed Resume" };
    case "approve":
      return { type: "approve", by };
    case "retry":
      return { type: "respawn", task, cascade: true, by };
    case "stop":
      return { type: "kill", cascade: true, by };
  }
}
