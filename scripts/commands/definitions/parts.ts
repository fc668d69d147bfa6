import { InvalidArgumentError, Option } from "commander";
import { describeSetting, SETTINGS, settingsFrom, type Overrides } from "../../model/settings.ts";
import { must } from "../../util/errors.ts";

export const examples = (...lines: string[]): string =>
  `\nExamples:\n${lines.map((line) => `  orchestrate ${line}`).join("\n")}`;

export const RUN_ARGUMENT = "a workspace's path or a slug";
export const OPTIONAL_RUN_ARGUMENT = `${RUN_ARGUMENT} (default: the latest run)`;

export const collect = (value: string, earlier: string[] = []): string[] => [...earlier, value];

function numberWhere(isValid: (value: number) => boolean, expected: string) {
  return (text: string): number => {
    const value = text.trim() === "" ? NaN : Number(text);
    if (!Number.isFinite(value) || !isValid(value)) throw new InvalidArgumentError(`Give ${expected}.`);
    return value;
  };
}

export const positiveInteger = numberWhere((value) => Number.isInteger(value) && value > 0, "a whole number above 0");
export const wholeNumber = numberWhere((value) => Number.isInteger(value) && value >= 0, "a whole number, 0 or more");
export const positiveNumber = numberWhere((value) => value > 0, "a number above 0");

/** The option for the setting `key`, such as `limits.maxAgents`. */
export function settingOption(key: string, description?: string): Option {
  const setting = must(SETTINGS.get(key), `setting ${key}`);
  const { kind, flag, conflicts = [], implies } = setting;
  const option = new Option(must(flag, `flag of ${key}`), description ?? describeSetting(setting)).conflicts(conflicts);
  if (implies) option.implies(implies);
  if (kind.enum) return option.choices(kind.enum);
  if (kind.type === "integer") return option.argParser(kind.minimum === 0 ? wholeNumber : positiveInteger);
  if (kind.type === "number") return option.argParser(positiveNumber);
  if (kind.type !== "array") return option;
  option.description += " (repeatable)";
  return option.argParser(collect);
}

/** The settings that a command's flags give. */
export const settingsIn = (flags: object): Overrides =>
  settingsFrom(({ flag }) => flag && (flags as Record<string, unknown>)[new Option(flag).attributeName()]);

/** For an action: its code is loaded only when the command runs, so that every other command starts quickly. */
export function lazily<Name extends string>(
  load: () => Promise<Record<NoInfer<Name>, (...args: never[]) => unknown>>,
  name: Name,
) {
  // Commander adds the command itself as a last argument.
  return async (...args: unknown[]): Promise<void> => {
    await (await load())[name](...(args.slice(0, -1) as never[]));
  };
}
