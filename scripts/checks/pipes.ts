// In a shell, `npm test | tail` passes whatever the tests do. `pipefail` is no cure, since it also fails `yes | prog`.
import { createRequire } from "node:module";
import type * as Unbash from "unbash";

const PASSES_ON = /^(?:.*\/)?(?:tail|tee|cat)$/;
const MAY_HIDE = /\|[^]*\b(?:tail|tee|cat)\b/;

/** The line, changed so that a pipe which ends in `tail`, `tee` or `cat` fails if the command before those does. */
export function strictPipes(line: string): string {
  // A line that reads the statuses itself must find them as they were.
  if (!MAY_HIDE.test(line) || line.includes("PIPESTATUS")) return line;
  const { parse, forEachChild } = createRequire(import.meta.url)("unbash") as typeof Unbash;
  const script = parse(line);
  if (script.errors?.length) return line;

  const inserts: [at: number, text: string][] = [];
  const visit = (node: Unbash.SyntaxNode): void => {
    // Between backticks, escapes shift the parser's positions.
    if (node.type === "CommandExpansion" && node.text.startsWith("`")) return;
    if (node.type === "Pipeline") {
      const { commands } = node;
      const counted = commands.findLastIndex((command, index) => index === 0 || !passesOn(command));
      const [first, last] = [commands[0], commands.at(-1)];
      if (first && last && counted < commands.length - 1)
        inserts.push([first.pos, "{ "], [last.end, `; (exit $(($? ? $? : PIPESTATUS[${counted}]))); }`]);
    }
    forEachChild(node, visit);
  };
  visit(script);
  return inserts
    .sort(([one], [other]) => other - one)
    .reduce((text, [at, insert]) => text.slice(0, at) + insert + text.slice(at), line);
}

const passesOn = (command: Unbash.CommandNode) =>
  command.type === "Command" && PASSES_ON.test(command.name?.value ?? "");
