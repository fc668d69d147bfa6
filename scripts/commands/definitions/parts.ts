import { InvalidArgumentError, Option, type Command, type CommandOptions } from "commander";
import { describeSetting, SETTINGS, settingsFrom, type Overrides, type Setting } from "../../model/settings.ts";
import { must } from "../../util/errors.ts";

export const examples = (...lines: string[]): string =>
  `\nExamples:\n${lines.map((line) => `  orchestrate ${line}`).join("\n")}`;

export const RUN_ARGUMENT = "a workspace's path or a slug";

/** For the commands that change a run. */
export const RUN_TO_CHANGE = `${RUN_ARGUMENT} (default: the only one that has not finished, if you started it)`;

const USUAL_ARGUMENTS = new Map([
  ["<run>", RUN_ARGUMENT],
  ["[run]", `${RUN_ARGUMENT} (default: the latest run)`],
  ["<task>", "a task's id, or _root for the root planner"],
]);

/**
 * Returns the way to define commands whose code is in one file, as functions of their names. `load` is called only
 * when one of them runs, so that every other command starts quickly. `usage` is a name and any of the usual arguments.
 */
export function commandsIn(parent: Command, load: () => Promise<object>) {
  return (usage: string, description: string, exampleLines: string[], options: CommandOptions = {}): Command => {
    const [name = usage, ...given] = usage.split(" ");
    const command = parent.command(name, options).description(description);
    for (const argument of given) command.argument(argument, USUAL_ARGUMENTS.get(argument));
    return command.addHelpText("after", examples(...exampleLines)).action(async (...args: unknown[]) => {
      const actions = (await load()) as Record<string, (...args: unknown[]) => Promise<void>>;
      // Commander adds the command itself as a last argument.
      await must(
        actions[name.replace(/-(.)/, (_, letter: string) => letter.toUpperCase())],
        name,
      )(...args.slice(0, -1));
    });
  };
}

export const trustOption = (): Option =>
  new Option(
    "--trust",
    "accept what a tracked orchestrate.json or a fetched run hands over or lifts, and remember that",
  );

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
const positiveNumber = numberWhere((value) => value > 0, "a number above 0");
const limitNumber = numberWhere((value) => value > 0, "a number above 0, or none");

function flagOf({ flag, kind }: Setting, key: string): string {
  const name = key.replace(/.*\./, "").replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`);
  return flag ?? `--${name}${kind.type === "boolean" ? "" : " <n>"}`;
}

/** The option for the setting `key`, such as `limits.maxAgents`. */
export function settingOption(key: string, description?: string): Option {
  const setting = must(SETTINGS.get(key), `setting ${key}`);
  const { kind, conflicts = [], implies } = setting;
  const option = new Option(flagOf(setting, key), description ?? describeSetting(setting)).conflicts(conflicts);
  if (implies) option.implies(implies);
  if (kind.enum) return option.choices(kind.enum);
  if (kind.anyOf) return option.argParser((text) => (text === "none" ? text : limitNumber(text)));
  if (kind.type === "integer") return option.argParser(kind.minimum === 0 ? wholeNumber : positiveInteger);
  if (kind.type === "number") return option.argParser(positiveNumber);
  if (kind.type !== "array") return option;
  option.description += " (repeatable)";
  return option.argParser(collect);
}

/** The settings that a command's flags give. */
export const settingsIn = (flags: object): Overrides =>
  settingsFrom((setting, key) => {
    if (!setting.flag && !setting.group) return undefined;
    const option = new Option(flagOf(setting, key));
    const value = (flags as Record<string, unknown>)[option.attributeName()];
    // Commander gives true for a `--no-` flag that is absent.
    return option.negate && value === true ? undefined : value;
  });
