// Puts the `copy` files of the user's checkout into a clone.
import { existsSync, realpathSync } from "node:fs";
import { join, posix, relative, sep } from "node:path";
import type { Clone } from "../git/clone.ts";

/** Returns why an entry could not be copied, or null. */
export async function copyFiles(clone: Clone, root: string, copy: readonly string[]): Promise<string | null> {
  const copied: string[] = [];
  for (const entry of copy.filter((path) => existsSync(join(root, path)))) {
    const source = join(root, entry);
    const link = clone.files.linkAt(posix.dirname(entry));
    let place: string | null = entry;
    // What `setup` made, it makes again, as in a new clone.
    if (link && !(await clone.tracks(link))) clone.files.remove(link);
    else if (link && realPath(join(clone.folder, entry)) === realPath(source)) continue;
    else if (link) place = placeInClone(clone, entry);
    if (place === null)
      return `${entry} cannot be copied into the clone: there, ${relative(clone.folder, link ?? "")} is a link that leads to other files than in ${root}.`;
    await clone.files.removeTree(place);
    clone.files.copyIn(source, place, { dereference: true });
    copied.push(place);
  }
  if (copied.length > 0) clone.hide(copied);
  return null;
}

/** Where the entry's links lead, if that is in the clone. */
function placeInClone({ folder }: Clone, entry: string): string | null {
  const parent = realPath(join(folder, posix.dirname(entry)));
  const place = parent && relative(realpathSync(folder), join(parent, posix.basename(entry)));
  return place && !/^\.(\.|git)$/.test(place.split(sep)[0] ?? "") ? place : null;
}

const realPath = (path: string) => (existsSync(path) ? realpathSync(path) : null);
