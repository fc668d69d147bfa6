// Reads shell text well enough to see which programs it calls. Nothing is expanded, and nothing is run.

const TOKEN =
  /#[^\n]*|\d*[<>]+&?[ \t]*[^\s;&|()]*|[;&|()\n]|(?:\$\([^)]*\)|"(?:\\.|[^"\\])*"|'[^']*'|\\.|[^\s;&|()<>])+/g;
const ASSIGNMENT = /^[A-Za-z_]\w*\+?=/;
/** The command proper follows these. */
const OPENERS = new Set("if then elif else while until do ! { } fi done time exec".split(" "));

/** Each simple command's words, without quotes, redirections, or the variables that are set for it. */
export function commandsIn(text: string): string[][] {
  const commands: string[][] = [[]];
  for (const [token] of text.replaceAll("\\\n", " ").matchAll(TOKEN)) {
    const words = commands.at(-1) ?? [];
    if (/^[;&|()\n]$/.test(token)) commands.push([]);
    else if (/^(#|\d*[<>])/.test(token)) continue;
    else if (words.length > 0 || !(ASSIGNMENT.test(token) || OPENERS.has(token))) words.push(unquoted(token));
  }
  return commands.filter((words) => words.length > 0);
}

const unquoted = (word: string) =>
  word.replace(/"((?:\\.|[^"\\])*)"|'([^']*)'|\\(.)/g, (_all, ...parts: (string | undefined)[]) => {
    return parts[0] ?? parts[1] ?? parts[2] ?? "";
  });

const BUILT_IN = new Set(
  ": . [ [[ alias break builtin case cd command continue declare echo esac eval exit export false for function kill local popd printf pushd pwd read readonly return set shift shopt source test trap true type ulimit umask unset wait".split(
    " ",
  ),
);

/** The programs that `text` starts, less those whose names only the shell could work out. */
export const programsIn = (text: string): string[] => [
  ...new Set(
    commandsIn(text)
      .map(([program = ""]) => program)
      .filter((program) => !BUILT_IN.has(program) && /^[\w./~][\w./+@ -]*$/.test(program)),
  ),
];
