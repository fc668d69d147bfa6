import { basename, dirname } from "node:path";

/** The `FileSystem` of scripts/store/file-system.ts, in memory, as one boot of a machine sees it. */
export class MemoryFileSystem {
  #clock;
  #watchers = [];
  /** What a power cut would leave of each file. */
  #synced = new Map();
  /** The files that were only ever appended to, of which a power cut may leave any part that was not synced. */
  #logs = new Set();
  files = new Map();
  /** Called after each change. `appended` is the new text of a file that is held open. */
  onChange = (_path, _appended) => {};

  constructor(clock) {
    this.#clock = clock;
  }

  /** What the next process finds: all that was written. Nothing that the dead one still does can reach it. */
  afterKill() {
    const next = new MemoryFileSystem(this.#clock);
    next.files = new Map(this.files);
    next.#synced = new Map(this.#synced);
    next.#logs = this.#logs;
    return next;
  }

  /** Each file is as it was last synced, or as it was last written. One that was held open may end anywhere between. */
  afterPowerCut(random) {
    const next = this.afterKill();
    for (const path of new Set([...this.files.keys(), ...this.#synced.keys()])) {
      const [synced, written] = [this.#synced.get(path), this.files.get(path)];
      if (synced === written) continue;
      let left = random() < 0.7 ? synced : written;
      if (this.#logs.has(path) && random() < 0.5) {
        const safe = synced?.length ?? 0;
        left = written.slice(0, safe + random() * (written.length - safe));
      }
      if (left === undefined) next.files.delete(path);
      else next.files.set(path, left);
    }
    next.#synced = new Map(next.files);
    return next;
  }

  exists(path) {
    return this.files.has(path);
  }

  list(folder) {
    const inside = [...this.files.keys()].filter((path) => path.startsWith(folder) && dirname(path) === folder);
    return inside.map((path) => basename(path));
  }

  readText(path) {
    return this.files.get(path) ?? null;
  }

  readFrom(path, from) {
    const whole = Buffer.from(this.files.get(path));
    return { buffer: whole.subarray(from), size: whole.length };
  }

  write(path, text, { flush = false } = {}) {
    this.files.set(path, text);
    if (flush) this.#synced.set(path, text);
    this.#changed("rename", path);
  }

  append(path, text) {
    this.files.set(path, (this.files.get(path) ?? "") + text);
    this.#changed("change", path);
  }

  copy(from, to) {
    this.write(to, this.files.get(from));
  }

  move(from, to) {
    this.copy(from, to);
    this.remove(from);
  }

  remove(path) {
    if (this.files.delete(path)) this.#changed("rename", path);
  }

  open(path, bytes) {
    const kept = Buffer.from(this.files.get(path) ?? "").toString("utf8", 0, bytes);
    this.#logs.add(path);
    this.write(path, kept, { flush: kept.length < this.#synced.get(path)?.length });
    return {
      append: (more) => {
        if (!this.exists(path)) return;
        this.files.set(path, this.files.get(path) + more);
        this.#changed("change", path, more);
      },
      sync: () => {
        if (this.exists(path)) this.#synced.set(path, this.files.get(path));
      },
      close() {},
    };
  }

  watch(folder, watcher) {
    this.#watchers.push({ folder, ...watcher });
  }

  /** The watchers of a process that has died. */
  dropWatchers() {
    this.#watchers = [];
  }

  #changed(change, path, appended) {
    const parent = dirname(path);
    for (const watcher of this.#watchers.filter(({ folder }) => folder === parent)) {
      const isWatching = () => !watcher.signal.aborted && this.#watchers.includes(watcher);
      this.#clock.soon(() => isWatching() && watcher.onChange(change, basename(path)));
    }
    this.onChange(path, appended);
  }
}
