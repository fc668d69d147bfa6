// A file that git tracks may be anyone's work, so it hands over no secret and lifts no protection unasked.
import { createHash } from "node:crypto";
import { existsSync } from "node:fs";
import { join } from "node:path";
import type { Repository } from "../git/repository.ts";
import { isTracked } from "../git/tracked.ts";
import { grantText, type Grant } from "../model/consent.ts";
import { OwnFolder } from "../process/own-folder.ts";
import { stateFolder } from "../store/state-folder.ts";
import { UserError } from "../util/errors.ts";
import { callingTask, type Caller } from "./caller.ts";

/** Throws a UserError unless `file` is the user's own, or they have accepted all of `grants`. */
export async function requireConsent(caller: Caller, repository: Repository, file: string, grants: Grant[]) {
  const folder = new OwnFolder(join(stateFolder(caller.env), "consent"), stateFolder(caller.env));
  const open = grants.filter((grant) => !existsSync(join(folder.path, receiptOf(repository, grant))));
  if (open.length === 0 || !isTracked(file, caller.env)) return;

  const shown = [
    `Git tracks ${file}, and these of its settings hand over a secret or lift a protection:`,
    ...open.map((grant) => `  ${grantText(grant)}`),
  ].join("\n");
  if (callingTask(caller)) throw new UserError(shown, "An agent cannot accept them. That is for the user to do.");
  if (!(await caller.askConsent?.(shown))) {
    const next =
      "They are the user's to accept, with --trust. `orchestrate doctor --trust` does that and starts nothing.";
    throw new UserError(shown, next);
  }
  for (const grant of open) folder.write(receiptOf(repository, grant), "");
}

/** The first remote tells a repository from another that is later cloned to the same path. */
function receiptOf({ commonDir, config }: Repository, grant: Grant): string {
  const origin = config.find(([key]) => /^remote\..+\.url$/.test(key))?.[1];
  return createHash("sha256")
    .update(JSON.stringify([commonDir, origin, grant]))
    .digest("hex");
}
