// Who started the run, who may steer it, and what to call them.
import { faultText, lastingFaultOf } from "./faults.ts";
import { within } from "./lane.ts";
import type { Link } from "./link.ts";
import { withoutIds } from "./text.ts";

/** A name is not worth holding up the cord for. */
const NAME_WITHIN_MS = 1000;
const POSTED_NAME_WITHIN_MS = 3000;
const MAX_NAMED_OPERATORS = 5;

export class People {
  readonly #link: Link;
  readonly #names = new Map<string, Promise<string>>();
  #isLookedUp = false;

  constructor(link: Link) {
    this.#link = link;
  }

  /** Null until the dispatcher has been looked up, since it may be them. */
  isOperator(user: string): boolean | null {
    const link = this.#link;
    return link.operators.includes(user) || (this.#isLookedUp || link.recall("dispatcher")?.id ? false : null);
  }

  /** Whoever started the run stays its dispatcher, also when someone else resumes it. */
  async findDispatcher(): Promise<void> {
    const link = this.#link;
    const { email } = link.tree.state.startedBy ?? link.options;
    if (this.#isLookedUp) return;
    let why = "git has no user.email to find the dispatcher by.";
    if (email && !link.recall("dispatcher")?.id) {
      try {
        const { user } = await link.api.call("users.lookupByEmail", (client) => client.users.lookupByEmail({ email }));
        const found = user?.profile?.first_name || (user?.real_name || user?.name)?.trim().split(/\s/)[0];
        const firstName = link.recall("dispatcher")?.firstName ?? found ?? null;
        link.save("dispatcher", { firstName, id: user?.id ?? null });
      } catch (error) {
        why = `looking up ${email} gave ${faultText(lastingFaultOf(error))}`;
      }
    }
    this.#isLookedUp = true;
    if (link.recall("dispatcher")?.id) return;
    const who = link.operators.length > 0 ? "only those in slack.operators" : "nobody";
    link.warn(
      `${who} may steer this run from its thread: ${why} Your member id belongs under slack.operators in orchestrate.json.`,
    );
  }

  /** Never a mention. Anyone can take any name, so the id stays. */
  async nameOf(id: string, withinMs = NAME_WITHIN_MS): Promise<string> {
    const lookUp = async () => {
      const { user } = await this.#link.api.call("users.info", (client) => client.users.info({ user: id }));
      const name = user?.real_name || user?.name;
      return name ? `${name} (${id})` : id;
    };
    const name = this.#names.get(id) ?? lookUp().catch(() => id);
    this.#names.set(id, name);
    return (await within(withinMs, name)) ?? id;
  }

  /** Joined by "or". */
  async operatorNames(): Promise<string> {
    const { operators } = this.#link;
    const named = operators.slice(0, MAX_NAMED_OPERATORS).map((id) => this.nameOf(id, POSTED_NAME_WITHIN_MS));
    const rest = operators.length > MAX_NAMED_OPERATORS ? ["another operator"] : [];
    const names = [...(await Promise.all(named)).map(withoutIds), ...rest];
    return new Intl.ListFormat("en", { type: "disjunction" }).format(names);
  }
}
