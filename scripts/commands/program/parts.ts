import { InvalidArgumentError } from "commander";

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
