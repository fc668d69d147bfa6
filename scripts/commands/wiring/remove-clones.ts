import { removeTree } from "../../process/disk.ts";
import { errorMessage } from "../../util/errors.ts";
import { say } from "../output.ts";

/** Their work is safe by now, so files that cannot be deleted are no reason to fail. */
export async function removeClones(folder: string): Promise<void> {
  await removeTree(folder).catch((error: unknown) =>
    say(
      `${folder} could not be removed (${errorMessage(error)}). Nothing in it is needed; delete it as its files' owner.`,
    ),
  );
}
