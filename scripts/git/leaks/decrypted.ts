// How the text of an encrypted file is known again, in another file or in what a program prints.
import { isPlainWord } from "../../util/secret-spans.ts";
import { isSecretName, MASKED, type Mask } from "../../util/secrets.ts";

export interface Decrypted {
  path: string;
  text: string;
  /** The parts of `text` that give it away wherever they stand. */
  parts: string[];
}

const PAIR = /^(?:export )?["']?([\w.-]+)["']?\s*[:=]\s*["']?(.*?)["']?,?$/;

/** Anything less turns up in other files by chance. */
export const isTelling = (text: string): boolean => text.length >= 8 && !isPlainWord(text) && /[\p{L}\d]/u.test(text);

const linesOf = (text: string) => text.split("\n").map((line) => line.trim());

export function decryptedOf(path: string, text: string): Decrypted {
  const parts = linesOf(text).flatMap((line) => {
    const [, name, value = ""] = PAIR.exec(line) ?? [];
    if (name === undefined || (/^=?$/.test(value) && line.endsWith("=") && !name.includes("_")))
      return line.startsWith("-----") ? [] : [line];
    if (isSecretName(name.replaceAll(/(?<=[a-z])(?=[A-Z])|[.-]/g, "_"))) return /\w/.test(value) ? [line, value] : [];
    return isTelling(value) ? [line, ...(value.length >= 16 ? [value] : [])] : [];
  });
  return { path, text, parts: [...new Set(parts)].filter(isTelling) };
}

/** Also masks a lesser line of theirs, where it is a whole line of the text. */
export function decryptedMask(files: readonly Decrypted[]): Mask {
  const lines = new Set(
    files.flatMap((file) => linesOf(file.text)).filter((one) => /\w/.test(one) && !isPlainWord(one)),
  );
  const parts = files.flatMap((file) => file.parts).sort((a, b) => b.length - a.length);
  return (text) => {
    const rest = text.replace(/^.+$/gm, (line) => (lines.has(line.trim()) ? MASKED : line));
    return parts.reduce((shown, part) => shown.replaceAll(part, MASKED), rest);
  };
}
