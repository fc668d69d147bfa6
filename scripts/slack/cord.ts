// Andon in the thread. Each person's reaction is a cord of its own. Only a change of reactions counts, because the bot
// cannot remove a person's: one that `andon clear` has lifted stays lifted until it is put there anew.
import pLimit from "p-limit";
import type { Request } from "../model/requests.ts";
import { must } from "../util/errors.ts";
import { faultOf } from "./faults.ts";
import type { Link } from "./link.ts";
import type { People } from "./people.ts";

export const CORD_EMOJI = "rotating_light";

/** A person may say what is wrong and then pull the cord, which a poll sees later still. */
const REASON_AHEAD_MS = 15_000;

export const cordOf = (how: "reaction" | "button", user: string): string => `${how}:${user}`;

export const isReaction = (cord: string): boolean => cord.startsWith("reaction:");

/** Null for a cord from a command or a handoff. */
export const pullerOf = (cord: string): string | null => /^(?:reaction|button):(.*)/.exec(cord)?.[1] ?? null;

export class Cord {
  readonly #link: Link;
  readonly #people: People;
  readonly #inTurn = pLimit(1);
  #events = 0;
  /** Whether the bot's own reaction is there; null before the first look. */
  #isShown: boolean | null = null;

  constructor(link: Link, people: People) {
    this.#link = link;
    this.#people = people;
  }

  /** With `raises` false, the reactions that are there count as lifted. */
  async poll(raises = true): Promise<void> {
    const link = this.#link;
    const { channel, ts: timestamp } = must(link.kickoff, "thread");
    const events = this.#events;
    const { message } = await link.api.call("reactions.get", (client) =>
      client.reactions.get({ channel, timestamp, full: true }),
    );
    const { users = [], count = 0 } = message?.reactions?.find(({ name }) => name === CORD_EMOJI) ?? {};
    const people = users.filter((user) => user !== link.bot?.userId);
    this.#isShown ??= people.length < users.length;
    // An event that came meanwhile is newer than this answer.
    if (events !== this.#events) return;
    // Slack may list only some of those who reacted.
    if (raises) await this.#change((before) => (count > users.length ? [...before, ...people] : people));
    else link.save("reactors", people);
  }

  async onReaction(user: string, isAdded: boolean): Promise<void> {
    this.#events++;
    await this.#change((before) => (isAdded ? [...before, user] : before.filter((other) => other !== user)));
  }

  /** Puts the bot's own reaction on the kickoff message while a cord is up that has none. */
  async show(): Promise<boolean> {
    const link = this.#link;
    const isWanted = (link.tree.state.andon?.cords ?? []).some(({ id }) => !isReaction(id));
    if (this.#isShown === null || this.#isShown === isWanted) return false;
    const { channel, ts: timestamp } = must(link.kickoff, "thread");
    const verb = isWanted ? "add" : "remove";
    await link.api
      .call(`reactions.${verb}`, (client) => client.reactions[verb]({ channel, timestamp, name: CORD_EMOJI }))
      .catch((error: unknown) => {
        // Such as already_reacted, after a lost answer.
        if (faultOf(error).kind !== "refused") throw error;
      });
    this.#isShown = isWanted;
    return true;
  }

  /** Agents have a shell, so they are told neither the reason nor the name of someone who is no operator. */
  pull(cord: string, by: string, reason = ""): Request {
    const isStranger = !this.#people.isOperator(must(pullerOf(cord), "puller"));
    return { type: "andon_raise", cord, by, reason, isStranger };
  }

  /** The id of the cord that `user` has pulled with no reason, if words written at that time could be the reason. */
  unexplained(user: string, writtenAt: number): string | undefined {
    const isTheirs = (id: string) => id === cordOf("reaction", user) || id === cordOf("button", user);
    return this.#link.tree.state.andon?.cords.find(
      ({ id, reason, at }) => isTheirs(id) && !reason && writtenAt > Date.parse(at) - REASON_AHEAD_MS,
    )?.id;
  }

  #change(next: (before: string[]) => string[]): Promise<void> {
    const link = this.#link;
    return this.#inTurn(async () => {
      const before = link.recall("reactors") ?? [];
      const after = [...new Set(next(before))];
      const added = after.filter((user) => !before.includes(user));
      const removed = before.filter((user) => !after.includes(user));
      if (added.length + removed.length === 0) return;
      // Raised first, so that no turn slips through when one person's reaction replaces another's.
      for (const user of added) {
        link.request(this.pull(cordOf("reaction", user), await this.#people.nameOf(user)));
      }
      for (const user of removed) {
        const [cord, by] = [cordOf("reaction", user), await this.#people.nameOf(user)];
        link.request({ type: "andon_clear", cord, by, note: "" });
      }
      link.save("reactors", after);
    });
  }
}
