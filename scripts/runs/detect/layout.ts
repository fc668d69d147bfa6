// How the repository's formatter lays out JSON, so that the file that `init` writes passes its check. The formatter
// itself is not asked, since it and its config are the repository's code.
import { applyEdits, findNodeAtLocation, modify, parseTree } from "jsonc-parser";
import picomatch from "picomatch";

export interface Layout {
  indent: string;
  /** The columns that one indent takes. */
  indentWidth: number;
  lineWidth: number;
  newline: string;
}

const CONFIGS = [
  ...["", ".json", ".json5", ".yaml", ".yml", ".toml", ".js", ".cjs", ".mjs", ".ts"].map((end) => `.prettierrc${end}`),
  ...["js", "cjs", "mjs", "ts"].map((end) => `prettier.config.${end}`),
  ".oxfmtrc.json",
  "biome.json",
  "biome.jsonc",
];

export function layoutFor(file: string, read: (path: string) => string): Layout {
  const manifest = read("package.json");
  const config = /"prettier"\s*:\s*(\{[^}]*)/.exec(manifest)?.[1] ?? CONFIGS.map(read).find(Boolean) ?? "";
  const options = config
    .replace(/^\s*(\/\/|#).*/gm, "")
    .replace(/overrides["']?\s*[:=]\s*\[[^]*\]|^overrides:(\n[ -].*)*/m, "");
  const editor = editorSettings(file, read(".editorconfig"));
  const value = (keys: string, editorKey: string) =>
    new RegExp(`\\b(?:${keys})["']?\\s*[:=]\\s*["']?(\\w+)`).exec(options)?.[1] ?? editor.get(editorKey);

  // A config that another package holds cannot be read, but package.json has been formatted by it.
  const isShared =
    /"prettier"\s*:\s*"[@a-z]|"@biomejs\/biome"/.test(manifest) ||
    /\b(require\(|import |from )|^\s*["'][^:]*$/.test(config);
  const usual = (isShared && /^[ \t]+/m.exec(manifest)?.[0]) || "  ";
  const style = value("useTabs|indentStyle", "indent_style") ?? (usual === "\t" ? "tab" : "space");
  const indentWidth = Math.min(Number(value("tabWidth|indentWidth", "indent_size")) || Math.max(usual.length, 2), 16);
  return {
    indent: ["true", "tab"].includes(style) ? "\t" : " ".repeat(indentWidth),
    indentWidth,
    lineWidth: Number(value("printWidth|lineWidth", "max_line_length")?.replace("off", "Infinity")) || 80,
    newline: value("endOfLine|lineEnding", "end_of_line") === "crlf" ? "\r\n" : "\n",
  };
}

function editorSettings(file: string, text: string): Map<string, string> {
  const settings = new Map<string, string>();
  let applies = false;
  for (const line of text.split("\n").map((one) => one.trim())) {
    const glob = /^\[\/?(.+)\]$/.exec(line)?.[1];
    const [, key, value = ""] = /^(\w+)\s*=\s*(\w+)/.exec(line.toLowerCase()) ?? [];
    if (glob) applies = picomatch.isMatch(file, glob);
    else if (applies && key) settings.set(key, value);
  }
  const tabWidth = settings.get("tab_width");
  if (tabWidth && (settings.get("indent_style") === "tab" || !Number(settings.get("indent_size"))))
    settings.set("indent_size", tabWidth);
  return settings;
}

/** The `old` document, or a new one, with these top-level values. Its comments stay. */
export function withValues(
  old: string | null,
  values: Record<string, string | string[] | undefined>,
  layout: Layout,
): string {
  const formattingOptions = { insertSpaces: layout.indent !== "\t", tabSize: layout.indentWidth };
  let text = old ?? `{}${layout.newline}`;
  for (const [key, value] of Object.entries(values))
    text = applyEdits(text, modify(text, [key], value, { formattingOptions }));
  for (const [key, value] of Object.entries(values)) {
    const top = parseTree(text);
    const node = top && findNodeAtLocation(top, [key]);
    if (!node || !Array.isArray(value)) continue;
    const content = listText(value, { key, isLast: top.children?.at(-1) === node.parent }, layout);
    text = applyEdits(text, [{ offset: node.offset, length: node.length, content }]);
  }
  return text;
}

/** The value of a top-level key: on the key's line if it fits there, and else with a line for each item. */
function listText(items: readonly string[], { key, isLast }: { key: string; isLast: boolean }, layout: Layout): string {
  const { indent, indentWidth, lineWidth, newline } = layout;
  const quoted = items.map((item) => JSON.stringify(item));
  const flat = `[${quoted.join(", ")}]`;
  if (items.length === 0 || indentWidth + `"${key}": ${flat}${isLast ? "" : ","}`.length <= lineWidth) return flat;
  return `[${quoted.map((item) => newline + indent + indent + item).join(",")}${newline}${indent}]`;
}
