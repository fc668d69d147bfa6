// Secrets that open nothing. They are put together here, so that no scanner finds one in this repository.
import { execFileSync } from "node:child_process";
import { generateKeyPairSync, randomBytes } from "node:crypto";

export const randomText = (chars = 24) => randomBytes(chars).toString("hex").slice(0, chars);

export const githubToken = () => ["ghp", randomText(36)].join("_");

export const privateKey = (options = {}) =>
  generateKeyPairSync("ec", { namedCurve: "P-256" }).privateKey.export({ type: "pkcs8", format: "pem", ...options });

/** The text of every object in a repository, whether or not a ref holds it. */
export const allObjects = (box, gitDir) =>
  execFileSync("git", ["--git-dir", gitDir, "cat-file", "--batch-all-objects", "--batch"], {
    env: box.env,
    encoding: "utf8",
    maxBuffer: 1e9,
  });
