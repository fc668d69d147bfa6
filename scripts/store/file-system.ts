import fs from "node:fs";
import { dirname } from "node:path";
import type { WriteOptions } from "../process/own-folder.ts";
import { readText, writeWhole } from "./files.ts";
import { assertLockHeld } from "./lock.ts";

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

/** An owner that has lost its lock never writes again. */
const guarded =
  <A extends unknown[]>(write: (path: string, ...rest: A) => void) =>
  (path: string, ...rest: A) => {
    assertLockHeld(path);
    write(path, ...rest);
  };

export const localFileSystem: FileSystem = {
  exists: fs.existsSync,
  list: (folder) => (fs.existsSync(folder) ? fs.readdirSync(folder) : []),
  readText,
  readFrom(path, from) {
    const descriptor = fs.openSync(path, "r");
    const { size } = fs.fstatSync(descriptor);
    const buffer = Buffer.alloc(Math.max(size - from, 0));
    fs.readSync(descriptor, buffer, 0, buffer.length, from);
    fs.closeSync(descriptor);
    return { buffer, size };
  },
  write: guarded(writeWhole),
  append(path, text) {
    assertLockHeld(path);
    fs.mkdirSync(dirname(path), { recursive: true });
    fs.appendFileSync(path, text);
  },
  copy: guarded(fs.copyFileSync),
  move: guarded(fs.renameSync),
  remove: guarded((path) => fs.rmSync(path, { recursive: true, force: true })),
  open(path, bytes) {
    assertLockHeld(path);
    const descriptor = fs.openSync(path, "a+");
    fs.ftruncateSync(descriptor, bytes);
    return {
      append(text) {
        assertLockHeld(path);
        fs.writeFileSync(descriptor, text);
      },
      sync: () => fs.fdatasyncSync(descriptor),
      close: () => fs.closeSync(descriptor),
    };
  },
  watch: (folder, { signal, onChange, onError }) => void fs.watch(folder, { signal }, onChange).on("error", onError),
};
