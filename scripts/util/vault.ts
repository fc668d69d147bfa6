// Text enters a run's record in one of two ways. What a program reports is masked, for good. What a person or a planner
// instructs, such as a goal or a check's line, must still work, so its secrets are sealed: the record gets a
// placeholder, and the value stays in a private file. Names and ids pass as they are.
import { isSecretName, MASKED, PLACEHOLDER, secretReplacer, type Mask } from "./secrets.ts";

const INSTRUCTIONS = new Set(
  "goal context summary notes acceptanceCriteria scopedGoal brief acceptance verify repoUrl setup checks requiredChecks run command agentCommand args".split(
    " ",
  ),
);
const REPORTS = new Set("message commitMessage cause note detail text findings risks after error".split(" "));

export class Vault {
  /** Also knows each secret that has been sealed since. */
  readonly mask: Mask;
  readonly #secrets: readonly string[];
  #replaceSecrets: ReturnType<typeof secretReplacer>;
  readonly #kept: Map<string, string>;
  readonly #save: (kept: Record<string, string>) => void;

  /** `kept` holds values by placeholder. `save` must have them on disk when it returns. `maskMore` is for reports alone. */
  constructor(
    secrets: readonly string[],
    kept: Record<string, string>,
    save: (kept: Record<string, string>) => void,
    maskMore: Mask = String,
  ) {
    this.mask = (text) => maskMore(this.#replaceSecrets(text.replace(PLACEHOLDER, MASKED), () => MASKED));
    this.#secrets = secrets;
    this.#replaceSecrets = secretReplacer([...secrets, ...Object.values(kept)]);
    this.#kept = new Map(Object.entries(kept));
    this.#save = save;
  }

  /** The JSON of an event, a plan or settings, as the record holds it. */
  recordable(value: unknown): string {
    const known = this.#kept.size;
    const json = this.#recordable(value);
    // A secret that showed itself by its shape may also stand bare, earlier in the text.
    return this.#kept.size === known ? json : this.#recordable(value);
  }

  #recordable(value: unknown): string {
    const seal = (text: unknown) =>
      typeof text === "string" ? this.#replaceSecrets(text, (one) => this.#keep(one)) : text;
    const sealVariable = ([name, text]: [string, string]) => [
      name,
      isSecretName(name) && text ? this.#keep(text) : seal(text),
    ];
    const { mask } = this;
    return JSON.stringify(value, function (this: Record<string, unknown>, key, item: unknown) {
      if (INSTRUCTIONS.has(key) || (key === "text" && (this.kind === "steer" || "answer" in this)))
        return Array.isArray(item) ? item.map(seal) : seal(item);
      if (key === "env" && isVariables(item)) return Object.fromEntries(Object.entries(item).map(sealVariable));
      // A cord's reason is a person's words. Any other is one of ours.
      const isReport = REPORTS.has(key) || (key === "reason" && "by" in this);
      return isReport && typeof item === "string" ? mask(item) : item;
    });
  }

  sealed<T>(value: T): T {
    return JSON.parse(this.recordable(value)) as T;
  }

  /** With its secrets back. A placeholder whose value is not here stays. */
  opened<T>(value: T): T {
    const json = JSON.stringify(value).replace(PLACEHOLDER, (one) =>
      JSON.stringify(this.#kept.get(one) ?? one).slice(1, -1),
    );
    return JSON.parse(json) as T;
  }

  /** For an agent's text, which must not get at a secret by naming its placeholder. */
  withoutPlaceholders<T>(value: T): T {
    return JSON.parse(JSON.stringify(value).replace(PLACEHOLDER, (one) => (this.#kept.has(one) ? MASKED : one))) as T;
  }

  #keep(found: string): string {
    // The shape of a secret, such as a URL's password, also fits what stands in its place.
    if (/^\[redacted(:\w+)?\]$/.test(found)) return found;
    const secret = this.opened(found);
    const [known] = [...this.#kept].find(([, value]) => value === secret) ?? [];
    if (known) return known;
    // Random, since a hash would give a weak password away.
    const placeholder = `[redacted:${crypto.randomUUID().slice(0, 8)}]`;
    this.#kept.set(placeholder, secret);
    this.#save(Object.fromEntries(this.#kept));
    this.#replaceSecrets = secretReplacer([...this.#secrets, ...this.#kept.values()]);
    return placeholder;
  }
}

const isVariables = (item: unknown): item is Record<string, string> =>
  typeof item === "object" && item !== null && Object.values(item).every((value) => typeof value === "string");

/** Whether some of it was masked, or sealed by a vault that is not here. */
export const lacksSecrets = (opened: unknown): boolean => JSON.stringify(opened ?? null).includes("[redacted");
