// Reads a Makefile or a justfile as text. To ask make itself would run the repository's code outside the sandbox.

export interface Rule {
  text: string;
  /** The rules that run with it. */
  needs: string[];
}

export function makeRules(makefile: string): Map<string, Rule> {
  const text = makefile.replace(/\\\n\s*/g, " ");
  const assignments = text.matchAll(/^(?:export +)?([\w.-]+)[ \t]*[:?]*=[ \t]*([^#\n]*)/gm);
  const variables = new Map([
    ["MAKE", "make"],
    ...[...assignments].map(([, name = "", value = ""]) => [name, value.trim()] as const),
  ]);
  const once = (line: string) =>
    line.replace(/\$[({]([\w.-]+)[)}]/g, (all, name: string) => variables.get(name) ?? all);
  const expanded = (line: string) => once(once(once(line)));
  return rulesIn(text, /^([^\s#:=][^#:=]*)::?(?![:=])([^#;=]*)(?:;(.*)|#.*)?$/, /^\t/, expanded);
}

export function justRecipes(justfile: string): Map<string, Rule> {
  // One that has a parameter with no default cannot be run by its name alone, and is left out.
  const head = /^@?([\w-]+)(?: +(?:\*\$?[\w-]+|[+*$]*[\w-]+ *= *(?:"[^"]*"|'[^']*'|[\w-]+)))* *:(?!=)([^#]*)/;
  return rulesIn(justfile.replace(/\\\n\s*/g, " "), head, /^[ \t]/, (line) => line);
}

/** `head` gives a rule's names, its needs, and any command on that line. */
function rulesIn(text: string, head: RegExp, indented: RegExp, expanded: (line: string) => string): Map<string, Rule> {
  const rules = new Map<string, Rule>();
  const wordsOf = (line: string) => expanded(line).match(/[^\s|&()]+/g) ?? [];
  let open: Rule[] = [];
  for (const line of text.split("\n")) {
    let command: string | undefined = line;
    if (!indented.test(line)) {
      if (/^(#|\s*$|if|else|endif)/.test(line) && !head.test(line)) continue;
      const [, names = "", needs = "", inline] = head.exec(line) ?? [];
      open = wordsOf(names).map((name) => {
        const rule = rules.get(name) ?? { text: "", needs: [] };
        rule.needs.push(...wordsOf(needs));
        rules.set(name, rule);
        return rule;
      });
      command = inline;
    }
    if (command) for (const rule of open) rule.text += `${expanded(command).replace(/^[\s@+-]+/, "")}\n`;
  }
  return rules;
}
