// A clone has no objects of its own history: a file in its `.git` names the folder from which it borrows them.
import { readFileSync } from "node:fs";
import { dirname, join } from "node:path";

export const ALTERNATES = "objects/info/alternates";

/** The `.git` from which a clone borrows its objects, as it was called when the clone was last used. */
export const lenderOf = (gitDir: string): string =>
  dirname(readFileSync(join(gitDir, ALTERNATES), "utf8").split("\n")[0] ?? "");
