// One run of a cloud agent: its status, and the events that its streams replay.
import { randomUUID } from "node:crypto";

export class CloudRun {
  id = `run-${randomUUID()}`;
  createdAt = new Date().toISOString();
  status = "CREATING";
  spent = null;
  #outcome = null;
  #events = [];
  #streams = new Set();
  #onEnd;
  ended = new Promise((resolve) => (this.#onEnd = resolve));

  constructor(agentId) {
    this.agentId = agentId;
  }

  get isLive() {
    return this.#outcome === null;
  }

  get streamCount() {
    return this.#streams.size;
  }

  toJSON() {
    const { id, agentId, status, createdAt } = this;
    return { id, agentId, status, createdAt, updatedAt: createdAt, ...this.#outcome };
  }

  setStatus(status) {
    if (!this.isLive) return;
    this.status = status;
    for (const stream of this.#streams) stream.write(this.#statusFrame());
  }

  emit(event, data) {
    if (!this.isLive) return;
    const text = frame(event, data, this.#events.length + 1);
    this.#events.push(text);
    for (const stream of this.#streams) stream.write(text);
  }

  end(status, outcome = {}) {
    if (!this.isLive) return;
    const durationMs = Date.now() - Date.parse(this.createdAt);
    this.setStatus(status);
    this.emit("result", { runId: this.id, status, text: outcome.result, durationMs, git: outcome.git });
    this.#outcome = { ...outcome, durationMs };
    for (const stream of this.#streams) stream.end(frame("done", {}));
    this.#onEnd();
  }

  stream(response, lastEventId) {
    response.writeHead(200, { "content-type": "text/event-stream", "x-cursor-stream-retention-seconds": "86400" });
    response.write(this.#statusFrame() + this.#events.slice(Number(lastEventId) || 0).join(""));
    if (!this.isLive) return response.end(frame("done", {}));
    this.#streams.add(response.on("close", () => this.#streams.delete(response)));
  }

  cutStreams() {
    for (const stream of this.#streams) stream.socket.end();
    this.#streams.clear();
  }

  #statusFrame() {
    return frame("status", { runId: this.id, status: this.status });
  }
}

const frame = (event, data, id) => `${id ? `id: ${id}\n` : ""}event: ${event}\ndata: ${JSON.stringify(data)}\n\n`;
