import { basename, dirname } from "node:path";

/** The `FileSystem` of scripts/store/file-system.ts, in memory. It keeps all that was written, as after a kill. */
export class MemoryFileSystem {
  #clock;
  #watchers = [];

  constructor(clock, files = []) {
    this.#clock = clock;
    this.files = new Map(files);
  }

  exists(path) {
    return this.files.has(path);
  }

  list(folder) {
    return [...this.files.keys()].filter((path) => dirname(path) === folder).map((path) => basename(path));
  }

  readText(path) {
    return this.files.get(path) ?? null;
  }

  readFrom(path, from) {
    const whole = Buffer.from(this.files.get(path));
    return { buffer: whole.subarray(from), size: whole.length };
  }

  write(path, text) {
    this.files.set(path, text);
    this.#tellWatchers("rename", path);
  }

  append(path, text) {
    this.files.set(path, (this.files.get(path) ?? "") + text);
    this.#tellWatchers("change", path);
  }

  copy(from, to) {
    this.write(to, this.files.get(from));
  }

  move(from, to) {
    this.copy(from, to);
    this.remove(from);
  }

  remove(path) {
    if (this.files.delete(path)) this.#tellWatchers("rename", path);
  }

  open(path, bytes) {
    const text = Buffer.from(this.files.get(path) ?? "").toString("utf8", 0, bytes);
    this.write(path, text);
    return {
      append: (more) => {
        if (this.exists(path)) this.append(path, more);
      },
      sync() {},
      close() {},
    };
  }

  watch(folder, watcher) {
    this.#watchers.push({ folder, ...watcher });
  }

  #tellWatchers(change, path) {
    for (const { folder, signal, onChange } of this.#watchers)
      if (folder === dirname(path)) this.#clock.soon(() => signal.aborted || onChange(change, basename(path)));
  }
}
