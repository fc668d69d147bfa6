// What people may do from the thread: reply to the bot, and press buttons.
import type { Request } from "../model/requests.ts";
import { isAndonRaised } from "../model/tree.ts";
import { must } from "../util/errors.ts";
import { cordOf, type Cord } from "./cord.ts";
import { faultText, lastingFaultOf } from "./faults.ts";
import type { Link } from "./link.ts";
import type { Words } from "./memos.ts";
import { BUTTONS, openAsk, stopKey, type Action } from "./messages.ts";
import type { People } from "./people.ts";
import { meaningOf, type Meaning } from "./replies.ts";
import { withoutIds } from "./text.ts";
import type { Posted, Thread } from "./thread.ts";

interface Click {
  action: Action;
  user: string;
  run: string;
  /** The task to retry, or the key of the plan to approve. */
  subject: string;
  /** The same for a click that is delivered twice. */
  id: string;
}

const PASSED_ON = "orchestrate_click";
/** A Stop that was pressed while no engine ran must not end the run on the day that it is resumed. */
const CLICK_LIFE_SEC = 300;
const FROM_PEOPLE = [undefined, "thread_broadcast", "file_share"];

const DEEDS = { resume: "lift the cord", approve: "approve the plan", retry: "retry a task", stop: "stop this run" };
const FOR_ANYONE = "Anyone may ask `status?` here, or pause the run with :rotating_light: on its first message.";
const FOR_OPERATORS = "{operators} may mention {bot} with words for the planner, or with `resume` to lift the cord.";
const IN_REVIEW = "Reply `approve` to start the plan, or mention {bot} with what to change.";

export class Controls {
  /** Other runs' clicks, which Slack gave to this process. */
  readonly strays: { click: Click; place: { channel: string; thread_ts: string } }[] = [];
  readonly #link: Link;
  readonly #thread: Thread;
  readonly #people: People;
  readonly #cord: Cord;

  constructor(link: Link, thread: Thread, people: People, cord: Cord) {
    this.#link = link;
    this.#thread = thread;
    this.#people = people;
    this.#cord = cord;
  }

  /** For a reply in the run's thread, from the poll or the socket or both. What is not yet clear is left for a poll. */
  async onReply(reply: Posted): Promise<void> {
    const link = this.#link;
    const { ts, user, text = "", metadata } = reply;
    if (!ts || link.recall(`heard.${ts}`)) return;
    if (this.#thread.isOwn(reply)) {
      const click = metadata?.event_payload as Click | undefined;
      if (metadata?.event_type !== PASSED_ON || click?.run !== link.tree.state.id) return;
      return this.onClick(click, { ts, isOld: Date.now() / 1000 - Number(ts) > CLICK_LIFE_SEC });
    }
    const isEarlier = Number(ts) * 1000 < (link.recall("thread")?.adoptedAt ?? 0);
    if (!user || reply.bot_id || !FROM_PEOPLE.includes(reply.subtype) || isEarlier) return;
    const isOperator = this.#people.isOperator(user);
    // A quick answer can arrive before Slack has said when the question was posted.
    if (isOperator === null || link.recall(`sending.${stopKey(link.tree)}`)) return;
    const meaning = () =>
      meaningOf(text, {
        botId: must(link.bot, "bot").userId,
        asked: Number(ts) > Number(link.recall("asked")?.ts) ? openAsk(link.tree) : null,
        owesReason: !!this.#cord.unexplained(user, Number(ts) * 1000),
        isAndonRaised: isAndonRaised(link.tree.state),
        isOperator,
      });
    const { kind } = meaning();
    if (kind === "none" || (kind === "aside" && !isOperator)) return;
    await this.#answer(user, [ts], (by) => this.#obey({ user, by, ts }, meaning()));
  }

  async onClick(click: Click, passedOn?: { ts: string; isOld: boolean }): Promise<void> {
    const { action, user } = click;
    const link = this.#link;
    await this.#answer(user, passedOn ? [click.id, passedOn.ts] : [click.id], (by) => {
      const pressed = `${by} pressed ${BUTTONS[action]}`;
      const isOperator = this.#people.isOperator(user);
      if (passedOn?.isOld || (isOperator === null && action !== "pause"))
        return { text: `${pressed} while the run was not listening. Press it again.` };
      if (action !== "pause" && !isOperator) return this.#refusal(by, DEEDS[action]);
      if (action === "approve" && click.subject !== stopKey(link.tree))
        return { text: `${pressed}, but that plan no longer waits for review.` };
      const { ok, message } = link.request(requestFor(click, by, this.#cord), click.id);
      return ok ? null : { text: `${pressed}, but nothing changed. ${message}` };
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
    const by = withoutIds(await this.#people.nameOf(click.user)).replace(/[<>&@]/g, "");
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

  /** Acts once for all of `ids`, and says in the thread what `act` returns. news.ts tells of what it has changed. */
  async #answer(user: string, ids: string[], act: (by: string) => Words | null): Promise<void> {
    const link = this.#link;
    const id = must(ids[0], "id");
    const by = await this.#people.nameOf(user);
    const answer = link.recall(`heard.${id}`) || link.tree.state.requests.includes(id) ? null : act(by);
    for (const one of ids) link.save(`heard.${one}`, true);
    if (answer) link.tell(`answer.${id}`, answer);
  }

  #obey({ user, by, ts }: { user: string; by: string; ts: string }, { kind, words }: Meaning): Words | null {
    const link = this.#link;
    const ask = (request: Request) => {
      const { ok, message } = link.request(request, ts);
      return ok ? null : { text: `${by}, nothing changed. ${message}` };
    };
    const asOperator = (deed: string, request: Request) =>
      this.#people.isOperator(user) ? ask(request) : this.#refusal(by, deed);
    switch (kind) {
      case "status":
        return { text: "", withStatus: true };
      case "help":
        return { text: "", hint: link.operators.length > 0 ? `${FOR_ANYONE}\n${FOR_OPERATORS}` : FOR_ANYONE };
      case "pause":
        return ask(this.#cord.pull(cordOf("button", user), by, words));
      case "reason":
        return ask(this.#cord.pull(must(this.#cord.unexplained(user, Number(ts) * 1000), "cord"), by, words));
      case "resume":
        return asOperator(DEEDS.resume, { type: "andon_clear", by, note: words });
      case "approve":
        return asOperator(DEEDS.approve, { type: "approve", by });
      case "answer":
        // Others may well go on to discuss the question.
        if (!this.#people.isOperator(user) && !this.#isFirst("refusal", user)) return null;
        return asOperator("answer the question", { type: "steer", text: words, by });
      case "steer":
        return asOperator("steer this run", { type: "steer", text: words, by });
      case "aside": {
        if (!this.#isFirst("hint", user)) return null;
        const hint = openAsk(link.tree) === "review" ? IN_REVIEW : "To tell the planner something, mention {bot}.";
        return { text: `${by}, the agents did not hear that.`, hint };
      }
      case "none":
        return null;
    }
  }

  /** True once for each person, and again after each question or plan. */
  #isFirst(what: string, user: string): boolean {
    const key = `heard.${what}.${user}.${this.#link.recall("asked")?.ts ?? 0}` as const;
    const isFirst = !this.#link.recall(key);
    this.#link.save(key, true);
    return isFirst;
  }

  #refusal(by: string, deed: string): Words {
    const { operators, tree } = this.#link;
    const owner = tree.state.startedBy?.name ?? "Whoever started it";
    const text = `Sorry, ${by}: you may not ${deed}.`;
    if (operators.length > 0) return { text, hint: `Only {operators} may. ${FOR_ANYONE}` };
    return { text: `${text} Nobody may from Slack, as \`slack.operators\` is not set. ${owner} can at a terminal.` };
  }
}

function requestFor({ action, user, subject }: Click, by: string, cord: Cord): Request {
  switch (action) {
    case "pause":
      return cord.pull(cordOf("button", user), by);
    case "resume":
      return { type: "andon_clear", by, note: "" };
    case "approve":
      return { type: "approve", by };
    case "retry":
      return { type: "respawn", task: subject, cascade: true, by };
    case "stop":
      return { type: "kill", cascade: true, by };
  }
}
