// Keeps a run's picture at the bottom of a terminal, below whatever else the process prints.
import { createLogUpdate } from "log-update";
import type { RunSource } from "./run-source.ts";
import { terminalFrame } from "./terminal-frame.ts";

const FRAME_MS = 250;
const CLEAR_WINDOW = "\u001B[H\u001B[J";

export interface Terminal {
  stream: NodeJS.WriteStream;
  /** All that write to the same screen, `stream` among them. */
  sharedBy: NodeJS.WriteStream[];
  hasColor: boolean;
}

export class LiveTerminal {
  readonly #terminal: Terminal;
  readonly #source: RunSource;
  readonly #update: ReturnType<typeof createLogUpdate>;
  readonly #undo: (() => void)[] = [];
  #frame = "";
  #isDrawing = false;
  #fault: { error: unknown } | null = null;

  constructor(source: RunSource, terminal: Terminal) {
    this.#source = source;
    this.#terminal = terminal;
    // A hidden cursor would stay hidden if the process were killed.
    this.#update = createLogUpdate(terminal.stream, { showCursor: true });
  }

  start(): void {
    const { stream, sharedBy } = this.#terminal;
    const timer = setInterval(() => this.#draw(), FRAME_MS).unref();
    // The terminal has wrapped the old frame anew, so nobody knows how many rows it takes now.
    const onResize = () => {
      this.#erase();
      stream.write(CLEAR_WINDOW);
      this.#draw();
    };
    stream.on("resize", onResize);
    this.#undo.push(
      () => clearInterval(timer),
      () => stream.off("resize", onResize),
    );
    for (const writer of sharedBy) this.#giveWayTo(writer);
    this.#draw();
  }

  /** Leaves the last frame standing. Throws what kept the view from being drawn, if anything did. */
  stop(): void {
    this.#draw();
    this.#release();
    if (this.#fault) throw this.#fault.error;
  }

  #giveWayTo(stream: NodeJS.WriteStream): void {
    const write = stream.write.bind(stream);
    stream.write = ((...args: Parameters<typeof write>) => {
      if (!this.#isDrawing) this.#erase();
      return write(...args);
    }) as typeof write;
    this.#undo.push(() => (stream.write = write));
  }

  #erase(): void {
    if (this.#frame) this.#own(() => this.#update.clear());
    this.#frame = "";
  }

  #draw(): void {
    if (this.#fault) return;
    const { columns, rows } = this.#terminal.stream;
    try {
      const screen = { columns: columns || 80, rows: rows || 24, hasColor: this.#terminal.hasColor };
      const frame = terminalFrame(this.#source.view(), screen);
      // log-update redraws only the lines that differ, and forgets to move those below when lines come or go.
      if (frame.split("\n").length !== this.#frame.split("\n").length) this.#erase();
      if (frame !== this.#frame) this.#own(() => this.#update(frame));
      this.#frame = frame;
    } catch (error) {
      // Thrown from a timer, it would take the engine down.
      this.#fault = { error };
      this.#release();
    }
  }

  #own(write: () => void): void {
    this.#isDrawing = true;
    try {
      write();
    } finally {
      this.#isDrawing = false;
    }
  }

  #release(): void {
    for (const undo of this.#undo.splice(0)) undo();
  }
}
