// Requests reach the run's owner as files, so that one survives a crash on either side.
import { randomUUID } from "node:crypto";
import { existsSync, readdirSync, rmSync } from "node:fs";
import type { Reply, Request } from "../model/requests.ts";
import { readText, writeWhole } from "./files.ts";
import type { Workspace } from "./workspace.ts";

export class Inbox {
  readonly folder: string;

  constructor(workspace: Workspace) {
    this.folder = workspace.file("inbox");
  }

  post(request: Request): string {
    const id = `${Date.now()}-${randomUUID()}`;
    writeWhole(`${this.folder}/${id}.request`, JSON.stringify(request));
    return id;
  }

  /** Oldest first. One that cannot be read has no request. */
  pending(): { id: string; request: Request | null }[] {
    const names = existsSync(this.folder) ? readdirSync(this.folder).filter((name) => name.endsWith(".request")) : [];
    return names.sort().map((name) => ({ id: name.replace(/\.request$/, ""), request: this.#read<Request>(name) }));
  }

  answer(id: string, reply: Reply): void {
    writeWhole(`${this.folder}/${id}.reply`, JSON.stringify(reply));
    rmSync(`${this.folder}/${id}.request`, { force: true });
  }

  withdraw(id: string): void {
    rmSync(`${this.folder}/${id}.request`, { force: true });
  }

  takeReply(id: string): Reply | null {
    const reply = this.#read<Reply>(`${id}.reply`);
    if (reply) rmSync(`${this.folder}/${id}.reply`, { force: true });
    return reply;
  }

  #read<T>(name: string): T | null {
    try {
      return JSON.parse(readText(`${this.folder}/${name}`) ?? "null") as T | null;
    } catch {
      return null;
    }
  }
}
