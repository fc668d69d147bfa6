import fs from "node:fs";
import { dirname } from "node:path";
import { readText, writeDurably, writeWhole } from "./files.ts";

/** What a run's owner does to the files of its workspace. Whatever writes also makes the folders that it needs. */
export interface FileSystem {
  exists(path: string): boolean;
  list(folder: string): string[];
  readText(path: string, maxBytes?: number): string | null;
  /** The file from byte `from` on, and its whole size. */
  readFrom(path: string, from: number): { buffer: Buffer; size: number };
  /** Of the ways to write, only this one and `OpenFile.sync` promise to outlast a power cut. */
  writeDurably(path: string, text: string): void;
  write(path: string, text: string): void;
  append(path: string, text: string): void;
  copy(from: string, to: string): void;
  remove(path: string): void;
  /** Cuts the file to `bytes`, and holds it open for appending. */
  open(path: string, bytes: number): OpenFile;
  watch(folder: string, watcher: Watcher): void;
}

export interface OpenFile {
  append(text: string): void;
  sync(): void;
  /** Gives a deleted file its name again, which is possible while it is open. */
  putBack(): void;
  close(): void;
}

interface Watcher {
  signal: AbortSignal;
  onChange: (change: "rename" | "change", name: string | null) => void;
  onError: (error: unknown) => void;
}

function readOpenFile(descriptor: number, from: number) {
  const { size } = fs.fstatSync(descriptor);
  const buffer = Buffer.alloc(Math.max(size - from, 0));
  fs.readSync(descriptor, buffer, 0, buffer.length, from);
  return { buffer, size };
}

export const localFileSystem: FileSystem = {
  exists: fs.existsSync,
  list: (folder) => (fs.existsSync(folder) ? fs.readdirSync(folder) : []),
  readText,
  readFrom(path, from) {
    const descriptor = fs.openSync(path, "r");
    const read = readOpenFile(descriptor, from);
    fs.closeSync(descriptor);
    return read;
  },
  writeDurably,
  write: writeWhole,
  append(path, text) {
    fs.mkdirSync(dirname(path), { recursive: true });
    fs.appendFileSync(path, text);
  },
  copy: fs.copyFileSync,
  remove: (path) => fs.rmSync(path, { force: true }),
  open(path, bytes) {
    const descriptor = fs.openSync(path, "a+");
    fs.ftruncateSync(descriptor, bytes);
    return {
      append: (text) => fs.writeFileSync(descriptor, text),
      sync: () => fs.fdatasyncSync(descriptor),
      putBack: () => fs.writeFileSync(path, readOpenFile(descriptor, 0).buffer, { flag: "wx", flush: true }),
      close: () => fs.closeSync(descriptor),
    };
  },
  watch: (folder, { signal, onChange, onError }) => void fs.watch(folder, { signal }, onChange).on("error", onError),
};
