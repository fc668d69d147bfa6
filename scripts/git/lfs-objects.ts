// A clone keeps the LFS objects that it makes, since it may not write to the repository. The engine brings them over.
import { createHash, randomUUID } from "node:crypto";
import { createReadStream, existsSync } from "node:fs";
import { join } from "node:path";
import { pipeline } from "node:stream/promises";
import { OwnFolder } from "../process/own-folder.ts";

const OBJECT = /^lfs\/objects\/([0-9a-f]{2})\/([0-9a-f]{2})\/(\1\2[0-9a-f]{60})$/;

/** `names` are plain files in the clone's `gitDir`. One that is not what its name says is left behind. */
export async function takeLfsObjects(gitDir: string, names: readonly string[], commonDir: string): Promise<void> {
  // The user may have linked the store to another disk.
  const store = new OwnFolder(join(commonDir, "lfs"));
  for (const name of names) {
    const id = OBJECT.exec(name)?.[3];
    if (!id || existsSync(join(commonDir, name))) continue;
    const draft = `tmp/${randomUUID()}`;
    try {
      store.copyIn(join(gitDir, name), draft);
      const hash = createHash("sha256");
      await pipeline(createReadStream(join(store.path, draft)), hash);
      if (hash.digest("hex") === id) store.move(draft, store, join(commonDir, name));
    } finally {
      store.remove(draft);
    }
  }
}
