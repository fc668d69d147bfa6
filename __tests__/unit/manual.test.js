// The manual, the skill and the agents' references may name only what exists.
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { expect, test } from "@jest/globals";
import { Command } from "commander";
import MarkdownIt from "markdown-it";
import { defineLookingCommands } from "../../scripts/commands/definitions/looking.ts";
import { defineRemoteCommands } from "../../scripts/commands/definitions/remote.ts";
import { defineRunningCommands } from "../../scripts/commands/definitions/running.ts";
import { defineSteeringCommands } from "../../scripts/commands/definitions/steering.ts";

const TOP = fileURLToPath(new URL("../..", import.meta.url));
const read = (file) => readFileSync(join(TOP, file), "utf8");
const filesIn = (folder, ending) =>
  readdirSync(join(TOP, folder), { recursive: true }).flatMap((name) => (ending.test(name) ? join(folder, name) : []));

const PAGES = ["README.md", "CHANGELOG.md", "skills/orchestrate/SKILL.md"].concat(
  filesIn("docs", /\.md$/),
  filesIn("references", /\.md$/),
);

const tokensOf = (page) =>
  new MarkdownIt().parse(read(page), {}).flatMap((token) => [token, ...(token.children ?? [])]);

/** As GitHub makes them. */
const anchorsOf = (page) =>
  tokensOf(page).flatMap(({ type }, at, all) =>
    type === "heading_open"
      ? all[at + 1].content
          .toLowerCase()
          .replace(/[^\w -]/g, "")
          .replaceAll(" ", "-")
      : [],
  );

test("every link leads to a file, and to a heading in it", () => {
  const links = PAGES.flatMap((page) =>
    tokensOf(page).flatMap((token) => {
      const link = token.attrGet("href") ?? token.attrGet("src");
      return link && !link.startsWith("http") ? { page, link } : [];
    }),
  );
  const broken = links.filter(({ page, link }) => {
    const [path, anchor] = link.split("#");
    const file = path ? join(dirname(page), path) : page;
    return !existsSync(join(TOP, file)) || (anchor && !anchorsOf(file).includes(anchor));
  });
  expect(links.length).toBeGreaterThan(100);
  expect(broken).toEqual([]);
});

test("every command that is shown takes the flags that it is shown with", () => {
  const program = new Command();
  for (const define of [defineRunningCommands, defineLookingCommands, defineSteeringCommands, defineRemoteCommands])
    define(program);
  const below = (parent, name) => parent.commands.find((command) => command.name() === name);
  const lines = PAGES.flatMap((page) =>
    tokensOf(page)
      .filter(({ type }) => type === "fence" || type === "code_inline")
      .flatMap(({ content }) => content.split("\n"))
      .flatMap((text) => {
        const [, named, line] = /^(?:\$ )?(orchestrate )?([a-z].*)/.exec(text) ?? [];
        const words = line?.replace(/"[^"]*"|'[^']*'| #.*/g, "").split(/\s+/) ?? [];
        return below(program, words[0]) || (named && words[0] !== "summary") ? { page, text, words } : [];
      }),
  );
  const wrong = lines.filter(({ words }) => {
    const top = below(program, words[0]);
    const commands = top?.commands.length ? [below(top, words[1]) ?? top.commands].flat() : [top];
    const flags = ["--help", ...commands.flatMap((command) => command?.options.map(({ long }) => long))];
    return !top || words.some((word) => /^--\w/.test(word) && !flags.includes(word));
  });
  expect(lines.length).toBeGreaterThan(100);
  expect(wrong.map(({ page, text }) => `${page}: ${text}`)).toEqual([]);
});

test("every variable of orchestrate's that is named is in the source", () => {
  const variablesIn = (files) =>
    new Set(files.flatMap((file) => read(file).match(/\bORCHESTRATE_[A-Z_]*[A-Z]\b/g) ?? []));
  const known = variablesIn(filesIn("scripts", /\.ts$/));
  // In .env, a token's own name follows the prefix.
  const named = [...variablesIn(PAGES)].filter((name) => !name.endsWith("_TOKEN"));
  expect(named.length).toBeGreaterThan(10);
  expect(named.filter((name) => !known.has(name))).toEqual([]);
});
