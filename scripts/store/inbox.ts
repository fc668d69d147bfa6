// Requests reach the run's owner as files, so that one survives a crash on either side.
import { randomUUID } from "node:crypto";
import { isRequest, type Reply, type Request } from "../model/requests.ts";
import type { FileSystem } from "./file-system.ts";
import { readJson } from "./files.ts";
import type { Workspace } from "./workspace.ts";

export class Inbox {
  readonly folder: string;
  readonly #fs: FileSystem;

  constructor(workspace: Workspace) {
    this.folder = workspace.file("inbox");
    this.#fs = workspace.fs;
  }

  post(request: Request): string {
    const id = `${Date.now()}-${randomUUID()}`;
    this.#fs.write(`${this.folder}/${id}.request`, JSON.stringify(request));
    return id;
  }

  /** Oldest first. One that cannot be read has no request. */
  pending(): { id: string; request: Request | null }[] {
    const all = new Set(this.#fs.list(this.folder));
    // A crash can leave a request beside its reply.
    const names = [...all].filter((name) => name.endsWith(".request") && !all.has(name.replace(/request$/, "reply")));
    return names.sort().map((name) => {
      const request = readJson(`${this.folder}/${name}`, this.#fs);
      return { id: name.replace(/\.request$/, ""), request: isRequest(request) ? request : null };
    });
  }

  /** Keeps a file that is no request, under a name that is not read again. */
  setAside(id: string): string {
    const path = `${this.folder}/${id}.invalid`;
    this.#fs.move(`${this.folder}/${id}.request`, path);
    return path;
  }

  answer(id: string, reply: Reply): void {
    // A refusal is in no journal, and must not be decided anew after a power cut.
    this.#fs.write(`${this.folder}/${id}.reply`, JSON.stringify(reply), { flush: true });
    this.#fs.remove(`${this.folder}/${id}.request`);
  }

  withdraw(id: string): void {
    this.#fs.remove(`${this.folder}/${id}.request`);
  }

  takeReply(id: string): Reply | null {
    const reply = readJson<Reply>(`${this.folder}/${id}.reply`, this.#fs);
    if (!reply) return null;
    this.withdraw(id);
    this.#fs.remove(`${this.folder}/${id}.reply`);
    return reply;
  }
}
