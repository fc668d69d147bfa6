import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "@jest/globals";
import { format, resolveConfig } from "prettier";
import { layoutFor, withValues } from "../../scripts/runs/detect/layout.ts";
import { Scratch } from "../rig/scratch.js";

test.each([
  {},
  {
    ".prettierrc":
      "# Ours\ntabWidth: 4\nprintWidth: 100\noverrides:\n  - files: '*.md'\n    options: { useTabs: true }\n",
  },
  { ".prettierrc.json": { overrides: [{ files: ["*.md"], options: { printWidth: 40 } }], useTabs: true } },
  { "package.json": { prettier: { printWidth: 60, endOfLine: "crlf" } } },
  { "prettier.config.cjs": "module.exports = {\n  // tabWidth: 8,\n  printWidth: 120,\n};\n" },
  { ".editorconfig": "root = true\n[*]\nindent_style = tab\ntab_width = 4\n[*.md]\nindent_style = space\n" },
  {
    ".editorconfig": "[*]\nindent_size = 4\nmax_line_length = 70\n[*.{json,yml}]\nindent_size = 3\n",
    ".prettierrc": "{}",
  },
])("Prettier leaves the file alone, whatever its lists' lengths, under %j", async (files) => {
  const box = new Scratch({ files: null });
  box.write(files);
  const filepath = join(box.repo, "orchestrate.json");
  const options = { ...(await resolveConfig(filepath, { editorconfig: true })), filepath };
  const read = (path) => (existsSync(join(box.repo, path)) ? readFileSync(join(box.repo, path), "utf8") : "");
  const layout = layoutFor("orchestrate.json", read);
  for (let length = 20; length < 110; length++) {
    const list = ["npm test", "x".repeat(length)];
    const text = withValues(null, { setup: "npm ci", checks: list, copy: list }, layout);
    expect(text).toBe(await format(text, options));
  }
});
