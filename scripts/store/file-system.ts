import {
  closeSync,
  constants,
  existsSync,
  fdatasyncSync,
  fstatSync,
  ftruncateSync,
  lstatSync,
  openSync,
  readdirSync,
  readFileSync,
  readSync,
  statSync,
  watch,
} from "node:fs";
import { join, relative } from "node:path";
import { appendTo, type OwnFolder, type WriteOptions } from "../process/own-folder.ts";
import { readText, saveEdited } from "./files.ts";
import { assertLockHeld } from "./lock.ts";
import { isTaken } from "./own-files.ts";

/** What a run's owner does to the files of its workspace. Whatever writes also makes the folders that it needs. */
export interface FileSystem {
  exists(path: string): boolean;
  list(folder: string): string[];
  readText(path: string, maxBytes?: number): string | null;
  /** The file from byte `from` on, and its whole size. */
  readFrom(path: string, from: number): { buffer: Buffer; size: number };
  /** Only this with `flush`, and `OpenFile.sync`, promise to outlast a power cut. */
  write(path: string, text: string, options?: WriteOptions): void;
  append(path: string, text: string): void;
  copy(from: string, to: string): void;
  move(from: string, to: string): void;
  remove(path: string): void;
  /** Cuts the file to `bytes`, and holds it open for appending. */
  open(path: string, bytes: number): OpenFile;
  watch(folder: string, watcher: Watcher): void;
}

export interface OpenFile {
  append(text: string): void;
  sync(): void;
  close(): void;
}

interface Watcher {
  signal: AbortSignal;
  onChange: (change: "rename" | "change", name: string | null) => void;
  onError: (error: unknown) => void;
}

/** For reading, which may be done anywhere. */
export const localFileSystem: Pick<FileSystem, "exists" | "list" | "readText" | "readFrom" | "watch"> = {
  exists: existsSync,
  list: (folder) => (existsSync(folder) ? readdirSync(folder) : []),
  readText,
  readFrom(path, from) {
    // A pipe in the file's place must not be waited for.
    const descriptor = openSync(path, constants.O_RDONLY | constants.O_NONBLOCK);
    const { size } = fstatSync(descriptor);
    const buffer = Buffer.alloc(Math.max(size - from, 0));
    readSync(descriptor, buffer, 0, buffer.length, from);
    closeSync(descriptor);
    return { buffer, size };
  },
  watch(folder, watcher) {
    watch(folder, { signal: watcher.signal }, watcher.onChange).on("error", watcher.onError);
    lookForChanges(folder, watcher);
  },
};

const LOOK_EVERY_MS = 500;

/** `fs.watch` drops events on macOS, and has none for what another machine writes to a shared disk. */
function lookForChanges(folder: string, { signal, onChange }: Watcher): void {
  let known = stampsIn(folder) ?? new Map<string, string>();
  const look = () => {
    const before = known;
    known = stampsIn(folder) ?? before;
    for (const name of new Set([...before.keys(), ...known.keys()])) {
      if (signal.aborted || before.get(name) === known.get(name)) continue;
      onChange(before.has(name) && known.has(name) ? "change" : "rename", name);
    }
  };
  const timer = setInterval(look, LOOK_EVERY_MS).unref();
  signal.addEventListener("abort", () => clearInterval(timer));
}

/** Null if the folder cannot be read at this moment. */
function stampsIn(folder: string): Map<string, string> | null {
  const stampOf = (name: string) => {
    const stats = lstatSync(join(folder, name), { throwIfNoEntry: false });
    return `${stats?.ino} ${stats?.size} ${stats?.mtimeMs}`;
  };
  try {
    return new Map(localFileSystem.list(folder).map((name) => [name, stampOf(name)]));
  } catch {
    return null;
  }
}

/** An owner that has lost its lock never writes again. */
const guarded =
  <A extends unknown[]>(write: (path: string, ...rest: A) => void) =>
  (path: string, ...rest: A) => {
    assertLockHeld(path);
    write(path, ...rest);
  };

/** Writes only inside `folder`, through no link, and over no file that a person has put there. */
export function fileSystemIn(folder: OwnFolder): FileSystem {
  const nameOf = (path: string) => relative(folder.path, path);
  const freeName = (path: string): string =>
    lstatSync(path, { throwIfNoEntry: false }) ? freeName(`${path}.yours`) : path;
  return {
    ...localFileSystem,
    write: guarded((path, text, options) => {
      if (nameOf(path) === "plan.json") return saveEdited(path, text);
      if (isTaken(folder.path, nameOf(path))) folder.move(path, folder, freeName(path));
      folder.write(path, text, options);
    }),
    append: guarded((path, text) => {
      // Only logs are appended to, and a run can do without one.
      if (!isTaken(folder.path, nameOf(path))) folder.append(path, text);
    }),
    copy: guarded((from, to) => folder.write(to, readFileSync(from), { mode: statSync(from).mode })),
    move: guarded((from, to) => folder.move(from, folder, to)),
    remove: guarded((path) => folder.remove(path)),
    open(path, bytes) {
      assertLockHeld(path);
      const descriptor = folder.open(path);
      ftruncateSync(descriptor, bytes);
      return {
        append(text) {
          assertLockHeld(path);
          appendTo(descriptor, text);
        },
        sync: () => fdatasyncSync(descriptor),
        close: () => closeSync(descriptor),
      };
    },
  };
}
