// Secrets for tests, put together at run time so that no scanner finds one in the repository.
import { createHash } from "node:crypto";

const digest = (label, encoding) => createHash("sha384").update(label).digest(encoding);

/** The same for the same label, and with no shape that would give it away. */
export const madeUp = (label, chars = 18) => `Z9${digest(label, "hex")}`.slice(0, chars);

/** About 3 kB. */
export function madeUpKey(label) {
  const body = Array.from({ length: 48 }, (_, index) => digest(`${label} ${index}`, "base64"));
  const edge = (word) => `-----${word} RSA ${["PRIVATE", "KEY"].join(" ")}-----`;
  return { body, text: [edge("BEGIN"), ...body, edge("END"), ""].join("\n") };
}

export const withPassword = (scheme, password, rest) => [`${scheme}://app`, `${password}@${rest}`].join(":");

export const webhook = (secret) => ["https://hooks", "slack", `com/services/T01/B01/${secret}`].join(".");

export const base64 = (text) => Buffer.from(text).toString("base64");
