// Andon in the thread. Each person's reaction is a cord of its own. Only a change of reactions counts, because the bot
// cannot remove a person's: one that `andon clear` has lifted stays lifted until it is put there anew.
import pLimit from "p-limit";
import { shortHash } from "../store/state-folder.ts";
import { must } from "../util/errors.ts";
import { faultOf } from "./faults.ts";
import type { Link } from "./link.ts";
import type { People } from "./people.ts";

export const CORD_EMOJI = "rotating_light";

const REACTION = "reaction:";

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
    const isWanted = (link.tree.state.andon?.cords ?? []).some(({ id }) => !id.startsWith(REACTION));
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

  /** Tells the thread who raised or lifted a cord since it was last told, also while no engine ran. */
  announce(lifted?: { by: string; note: string }): void {
    const link = this.#link;
    const { andon } = link.tree.state;
    const [told, cords] = [link.recall("cords") ?? [], andon?.cords ?? []];
    const keyOf = ({ id, at }: (typeof cords)[number]) => shortHash(`${id} ${at}`);
    const onlyIn = (these: typeof cords, those: typeof cords) =>
      these.filter((cord) => !those.some((other) => keyOf(other) === keyOf(cord)));
    const [gone] = onlyIn(told, cords);
    const raised = onlyIn(cords, told);
    if (!gone && raised.length === 0) return;
    if (gone) {
      const { by, note } = lifted ?? { by: andon?.clearedBy, note: andon?.clearNote };
      const what = cords.length === 0 ? "✅ ANDON CLEARED" : "A cord was lifted";
      const rest = cords[0] ? `. Andon stays raised by ${cords[0].by}.` : "";
      link.tell(`lifted.${keyOf(gone)}`, `${what}${by ? ` by ${by}` : ""}${note ? `: ${note}` : ""}${rest}`);
    }
    for (const cord of raised) {
      const dispatcher = link.recall("dispatcher")?.id;
      const mentionsDispatcher = cord === cords[0] && !cord.id.endsWith(`:${dispatcher}`);
      link.tell(`raised.${keyOf(cord)}`, `🚨 ANDON RAISED by ${cord.by}: ${cord.reason}`, { mentionsDispatcher });
    }
    link.save("cords", cords);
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
        const reason = `reacted with :${CORD_EMOJI}:`;
        link.request({ type: "andon_raise", cord: REACTION + user, by: await this.#people.nameOf(user), reason });
      }
      for (const user of removed) {
        const note = "removed the reaction";
        link.request({ type: "andon_clear", cord: REACTION + user, by: await this.#people.nameOf(user), note });
      }
      link.save("reactors", after);
    });
  }
}
