// The one way to write and delete. Agents, checks and the user's own commits can all put a link where a folder is
// expected, and what lies behind a link is someone else's. So no path is followed through one.
import fs from "node:fs";
import { chmod, readdir, rmdir } from "node:fs/promises";
import { tmpdir } from "node:os";
import { dirname, join, relative, resolve, sep } from "node:path";
import { setImmediate as nextTurn } from "node:timers/promises";
import { errorCode, UserError } from "../util/errors.ts";

const { O_APPEND, O_CREAT, O_NOFOLLOW, O_RDWR } = fs.constants;

export interface WriteOptions {
  /** Have it on disk on return. */
  flush?: boolean;
  /** By default, that of the file which it replaces. */
  mode?: number;
}

/** A folder in which a run may write. A `name` is a path inside it, relative or absolute. */
export class OwnFolder {
  readonly path: string;
  /** The way to this folder is the user's choice, and may hold links. Nothing below it may. */
  readonly #top: string;

  constructor(path: string, top = path) {
    this.path = resolve(path);
    this.#top = resolve(top);
  }

  /** A new, private folder, which stays. */
  static fresh(prefix: string): OwnFolder {
    return new OwnFolder(fs.mkdtempSync(prefix));
  }

  /** A new, private folder for as long as `use` takes. */
  static async temporary<T>(
    use: (folder: OwnFolder) => Promise<T>,
    prefix = join(tmpdir(), "orchestrate-"),
  ): Promise<T> {
    const folder = new OwnFolder(fs.mkdtempSync(prefix));
    try {
      return await use(folder);
    } finally {
      await folder.removeTree();
    }
  }

  folder(name: string): OwnFolder {
    return new OwnFolder(this.#pathOf(name), this.#top);
  }

  makeFolder(name = "."): void {
    this.#writable(join(this.#pathOf(name), "any-file"));
  }

  /** Makes it, and shuts other users out. In a folder that all share it must be new, since anyone may have made it. */
  makePrivate({ isNew = false } = {}): void {
    fs.mkdirSync(dirname(this.path), { recursive: true });
    fs.mkdirSync(this.path, { mode: 0o700, recursive: !isNew });
    if (fs.statSync(this.path).mode & 0o077) fs.chmodSync(this.path, 0o700);
  }

  /** Replaces the file whole. A link in its place is replaced too. */
  write(name: string, content: string | Buffer, options: WriteOptions = {}): void {
    const path = this.#writable(name);
    const old = fs.lstatSync(path, { throwIfNoEntry: false });
    const { flush = false, mode = old?.isFile() ? old.mode : undefined } = options;
    const draft = `${path}.${crypto.randomUUID().slice(0, 8)}.tmp`;
    try {
      fs.writeFileSync(draft, content, { flag: "wx", flush, mode });
      fs.renameSync(draft, path);
    } catch (error) {
      fs.rmSync(draft, { force: true });
      throw error;
    }
  }

  /** A descriptor for reading and appending. */
  open(name: string): number {
    const path = this.#writable(name);
    if (isLink(path)) throw linkInTheWay(path, path);
    return fs.openSync(path, O_RDWR | O_APPEND | O_CREAT | O_NOFOLLOW);
  }

  append(name: string, text: string): void {
    const descriptor = this.open(name);
    try {
      appendTo(descriptor, text);
    } finally {
      fs.closeSync(descriptor);
    }
  }

  /** Puts a copy of the file or folder `source`, which may be anywhere, in the place of `name`. */
  copyIn(
    source: string,
    name: string,
    options: Pick<fs.CopySyncOptions, "dereference" | "verbatimSymlinks" | "filter" | "mode"> = {},
  ): void {
    const path = this.#writable(name);
    fs.rmSync(path, { recursive: true, force: true });
    fs.cpSync(source, path, { recursive: true, ...options });
  }

  move(name: string, to: OwnFolder, newName: string): void {
    fs.renameSync(this.#writable(name), to.#writable(newName));
  }

  /** Gives the file `source` a second name, in the place of `name`; or, if `isSymbolic`, puts a link to it there. */
  link(source: string, name: string, { isSymbolic = false } = {}): void {
    const path = this.#writable(name);
    fs.rmSync(path, { force: true });
    (isSymbolic ? fs.symlinkSync : fs.linkSync)(source, path);
  }

  /** Sets the file's times, if it is there and is ours. A number is in seconds. */
  setTimes(name: string, time: Date | number): void {
    const path = this.#pathOf(name);
    if (!this.#linkAbove(path) && fs.existsSync(path)) fs.lutimesSync(path, time, time);
  }

  /** The first link on the way to `name`, or `name` itself if it is one. For before another program is sent there. */
  linkAt(name = "."): string | undefined {
    return this.#linkAbove(join(this.#pathOf(name), "any-file"));
  }

  /** For files and small folders. Behind a link there is nothing of ours to remove. */
  remove(name: string): void {
    const path = this.#pathOf(name);
    if (!this.#linkAbove(path)) fs.rmSync(path, { recursive: true, force: true });
  }

  /** For what other programs have written. Some, such as Go and Bazel, make their folders read-only. */
  async removeTree(name = "."): Promise<void> {
    const path = this.#pathOf(name);
    if (this.#linkAbove(path)) return;
    const remove = () => removeAll(Buffer.from(path));
    await remove().catch(async (error: unknown) => {
      if (errorCode(error) !== "EACCES" || isLink(path)) throw error;
      await unlock(path);
      await remove();
    });
  }

  /** For a name that need not be UTF-8, and so may not survive as a string. */
  async removeTreeNamed(name: Buffer): Promise<void> {
    const text = name.toString();
    if (name.equals(Buffer.from(text))) return this.removeTree(text);
    if (this.#linkAbove(this.#pathOf(text))) return;
    await removeAll(Buffer.concat([Buffer.from(this.path), SLASH, name]));
  }

  async removeIfEmpty(): Promise<void> {
    await rmdir(this.path).catch(() => {});
  }

  #pathOf(name: string): string {
    const path = resolve(this.path, name);
    if (relative(this.path, path).split(sep)[0] === "..") throw new Error(`${name} is outside ${this.path}`);
    return path;
  }

  #linkAbove(path: string): string | undefined {
    const names = relative(this.#top, path).split(sep).slice(0, -1);
    return names.map((_, index) => join(this.#top, ...names.slice(0, index + 1))).find(isLink);
  }

  /** Also makes the folders above it. */
  #writable(name: string): string {
    const path = this.#pathOf(name);
    const link = this.#linkAbove(path);
    if (link) throw linkInTheWay(link, path);
    fs.mkdirSync(dirname(path), { recursive: true });
    return path;
  }
}

/** For a descriptor from `OwnFolder.open`. */
export const appendTo = (descriptor: number, text: string): void => fs.writeFileSync(descriptor, text);

function isLink(path: string): boolean {
  try {
    return fs.lstatSync(path, { throwIfNoEntry: false })?.isSymbolicLink() ?? false;
  } catch (error) {
    if (errorCode(error) === "ENOTDIR") return false;
    throw error;
  }
}

const linkInTheWay = (link: string, path: string) =>
  new UserError(
    `${path} was not written, since ${link} is a link.`,
    "A run never writes through one. Move the link away.",
  );

const SLASH = Buffer.from("/");
const FILES_PER_TURN = 500;

/** Node's own `rm` starts on every file at once, which takes hundreds of megabytes for a pool of large clones. */
async function removeAll(path: Buffer, retries = 2): Promise<void> {
  try {
    if (!fs.lstatSync(path).isDirectory()) return fs.unlinkSync(path);
    let refusal: unknown;
    for (const [index, name] of (await readdir(path, "buffer")).entries()) {
      // All that can go, goes.
      await removeAll(Buffer.concat([path, SLASH, name])).catch((error: unknown) => (refusal ??= error));
      if (index % FILES_PER_TURN === FILES_PER_TURN - 1) await nextTurn();
    }
    if (refusal) throw refusal;
    fs.rmdirSync(path);
  } catch (error) {
    // A program that is just ending may still write there.
    if (errorCode(error) === "ENOTEMPTY" && retries > 0) return removeAll(path, retries - 1);
    if (errorCode(error) !== "ENOENT" && errorCode(error) !== "ENOTDIR") throw error;
  }
}

async function unlock(folder: string): Promise<void> {
  // The next removal reports whatever remains locked.
  const entries = await chmod(folder, 0o700)
    .then(() => readdir(folder, { withFileTypes: true }))
    .catch(() => []);
  for (const entry of entries) if (entry.isDirectory()) await unlock(join(folder, entry.name));
}
