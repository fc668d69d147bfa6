// Puts the `copy` files of the user's checkout into a clone, so that they lead to the clone's own files.
import { constants, existsSync, lstatSync, readlinkSync, realpathSync, statSync } from "node:fs";
import { dirname, isAbsolute, join, posix, relative, sep } from "node:path";
import type { Clone } from "../git/clone.ts";
import { isWithin } from "../process/sandbox/rules.ts";
import { targetOf } from "./copy-list.ts";
import { Redirect, smallText } from "./redirect.ts";

/** Where tools write down the folder that they were installed in: launchers, Python's path files, and settings. */
const HOLDS_PATHS = /(^|\/)(\.?bin|site-packages)\/[^/]+$|(^|\/)(pyvenv\.cfg|direct_url\.json|go\.work|\.env[^/]*)$/;

/** Returns the places that were filled, or why an entry could not be copied. */
export async function copyFiles(
  clone: Clone,
  root: string,
  copy: readonly string[],
): Promise<{ places: string[] } | { fault: string }> {
  const places: string[] = [];
  for (const entry of copy.filter((path) => existsSync(join(root, path)))) {
    const source = join(root, entry);
    const link = clone.files.linkAt(posix.dirname(entry));
    let place: string | null = entry;
    // What `setup` made, it makes again, as in a new clone.
    if (link && !(await clone.tracks(link))) clone.files.remove(link);
    else if (link && realPath(join(clone.folder, entry)) === realPath(source)) continue;
    else if (link) place = placeInClone(clone, entry);
    if (place === null) {
      const name = relative(clone.folder, link ?? "");
      return {
        fault: `${entry} cannot be copied into the clone: there, ${name} is a link that leads to other files than in ${root}.`,
      };
    }
    await clone.files.removeTree(place);
    copyEntry(clone, root, source, place);
    places.push(place);
  }
  return { places };
}

function copyEntry({ files, folder }: Clone, root: string, entry: string, top: string): void {
  const redirect = new Redirect([root]);
  const linkTarget = (link: string, place: string) => {
    const target = targetOf(link);
    if (!isWithin(target, root)) return isAbsolute(readlinkSync(link)) ? readlinkSync(link) : target;
    return relative(dirname(join(folder, place)), redirect.into(folder, target)) || ".";
  };
  /** Links, and files that name the checkout, are written here. The rest are copied as they are. */
  const filter = (source: string, whole: string) => {
    const place = whole.slice(folder.length + 1);
    const stats = lstatSync(source);
    const text = stats.isFile() && (place === top || HOLDS_PATHS.test(place)) ? smallText(source) : null;
    if (stats.isSymbolicLink()) files.link(linkTarget(source, place), place, { isSymbolic: true });
    else if (text && redirect.isNamedIn(text)) files.write(place, redirect.into(folder, text), { mode: stats.mode });
    else return stats.isFile() || stats.isDirectory();
    return false;
  };
  // The sandbox may hide a file elsewhere, such as another worktree's `.env`. The user has named it, so it is copied.
  const isFileElsewhere = statSync(entry).isFile() && !isWithin(realpathSync(entry), root);
  files.copyIn(isFileElsewhere ? realpathSync(entry) : entry, top, { filter, mode: constants.COPYFILE_FICLONE });
}

/** False for a socket, a pipe or a device. */
export function isCopyable(path: string): boolean {
  const stats = lstatSync(path, { throwIfNoEntry: false });
  return !!stats && (stats.isFile() || stats.isDirectory() || stats.isSymbolicLink());
}

/** Where the entry's links lead, if that is in the clone. */
function placeInClone({ folder }: Clone, entry: string): string | null {
  const parent = realPath(join(folder, posix.dirname(entry)));
  const place = parent && relative(realpathSync(folder), join(parent, posix.basename(entry)));
  return place && !/^\.(\.|git)$/.test(place.split(sep)[0] ?? "") ? place : null;
}

const realPath = (path: string) => (existsSync(path) ? realpathSync(path) : null);
