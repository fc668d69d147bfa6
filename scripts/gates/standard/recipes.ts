// Makefiles and justfiles, as far as is needed to say which targets a check runs.

export const isRecipeFile = (path: string): boolean =>
  /(^|\/)((GNUm|[Mm])akefile|\.?[Jj]ustfile|[^/]+\.(mk|just))$/.test(path);

export interface Recipes {
  /** In the order of the file. */
  targets: Map<string, { needs: string[]; lines: string[] }>;
  variables: Map<string, string>;
  /** What bears on every target: includes, conditions, exports, patterns and special targets. */
  shared: string[];
}

export function recipesIn(text: string | null): Recipes {
  const recipes: Recipes = { targets: new Map(), variables: new Map(), shared: [] };
  let open: string[][] = [];
  for (const line of (text ?? "").replace(/\\\r?\n\s*/g, " ").split(/\r?\n/)) {
    if (/^\s*(#|$)|^\.PHONY\b/.test(line)) continue;
    const bare = line.replace(/\s+#.*/, "").trim();
    const [, variable, value = ""] = /^([\w-]+)\s*[:?+!]*=\s*(.*)/.exec(bare) ?? [];
    const [, names, needs = "", inline] = /^@?(\w[^:%]*?)\s*::?(?!=)([^;]*)(?:;(.*))?/.exec(bare) ?? [];
    if (/^\s/.test(line) && open.length > 0) for (const lines of open) lines.push(line.trim());
    else if (variable && !/^(SHELL|MAKEFLAGS|PATH)$/.test(variable))
      recipes.variables.set(variable, `${recipes.variables.get(variable) ?? ""} ${value}`.trim());
    else if (names && !variable && !/^(export|set|ifn?eq)\b/.test(names)) {
      open = names.split(/\s+/).map((name) => {
        const target = recipes.targets.get(name) ?? { needs: [], lines: [] };
        recipes.targets.set(name, target);
        target.needs.push(...(needs.match(/\S+/g) ?? []));
        if (inline) target.lines.push(inline);
        return target.lines;
      });
    } else {
      recipes.shared.push(bare);
      if (bare.includes(":")) open = [recipes.shared];
    }
  }
  return recipes;
}

/** The lines that making `goals` runs, with their variables filled in. With no goal, those of the default one. */
export function linesFor({ targets, variables, shared }: Recipes, goals: readonly string[]): string[] {
  const expand = (text: string, depth = 0): string =>
    text.replace(/\$[({]([\w-]+)[)}]|\{\{\s*([\w-]+)\s*\}\}/g, (all, a?: string, b?: string) => {
      const value = a === "MAKE" ? "make" : variables.get(`${a ?? b}`);
      return value === undefined || depth > 5 ? all : expand(value, depth + 1);
    });
  const first = /\.DEFAULT_GOAL\s*:?=\s*(\S+)/.exec(shared.join("\n"))?.[1] ?? targets.keys().next().value ?? "";
  const reached = new Set(goals.length > 0 ? goals : [first]);
  for (const name of reached)
    for (const need of expand(targets.get(name)?.needs.join(" ") ?? "").match(/\S+/g) ?? []) reached.add(need);
  return [...reached].flatMap((name) => targets.get(name)?.lines.map((line) => expand(line)) ?? []);
}
