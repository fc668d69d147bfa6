// Who started the run, who may steer it, and what to call them.
import { faultText, lastingFaultOf } from "./faults.ts";
import { within } from "./lane.ts";
import type { Link } from "./link.ts";

/** A name is not worth holding up the cord for. */
const NAME_WITHIN_MS = 500;

export class People {
  readonly #link: Link;
  readonly #names = new Map<string, Promise<string>>();
  #isLookedUp = false;

  constructor(link: Link) {
    this.#link = link;
  }

  get operators(): readonly string[] {
    const id = this.#link.recall("dispatcher")?.id;
    return this.#link.options.operators ?? (id ? [id] : []);
  }

  /** Until then, a refusal could be wrong. */
  get areKnown(): boolean {
    return this.#isLookedUp || this.operators.length > 0;
  }

  /** Whoever started the run stays its dispatcher, also when someone else resumes it. */
  async findDispatcher(): Promise<void> {
    const link = this.#link;
    const { email } = link.options;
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
    if (this.operators.length > 0 || link.options.operators) return;
    link.warn(
      `nobody may steer this run from its thread: ${why} List member ids under slack.operators in orchestrate.json.`,
    );
  }

  /** Never a mention. Anyone can take any name, so the id stays. */
  async nameOf(id: string): Promise<string> {
    const lookUp = async () => {
      const { user } = await this.#link.api.call("users.info", (client) => client.users.info({ user: id }));
      const name = user?.real_name || user?.name;
      return name ? `${name} (${id})` : id;
    };
    const name = this.#names.get(id) ?? lookUp().catch(() => id);
    this.#names.set(id, name);
    return (await within(NAME_WITHIN_MS, name)) ?? id;
  }
}
