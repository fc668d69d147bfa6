// orch/<slug>/_inbox: what people leave for a hosted run. The state branch has one writer, so they cannot leave it there.
import { randomUUID } from "node:crypto";
import type { HostAgent } from "../backends/cursor/host-agent.ts";
import { commitFiles, readFile, readFiles } from "../git/file-tree.ts";
import { pusherFor, type Tips } from "../git/pusher.ts";
import type { Repository } from "../git/repository.ts";
import { branchOf } from "../model/names.ts";
import type { Request } from "../model/requests.ts";
import { EXIT, UserError } from "../util/errors.ts";
import { stringifyMasked, type Mask } from "../util/secrets.ts";
import type { Lease } from "./lease.ts";

export const inboxBranchOf = (slug: string): string => branchOf(slug, "_inbox");

/** The engine answers in this memo, which also tells every later engine that the request is done. */
export const replyMemoOf = (id: string): string => `reply:${id}`;

const REQUEST_FILE = /^requests\/([\w-]+)\.json$/;
const MAX_TRIES = 10;

/** Returns the request's id. */
export async function postRequest(repository: Repository, slug: string, request: Request, mask: Mask): Promise<string> {
  const id = `${Date.now()}-${randomUUID()}`;
  await addFile(repository, slug, `requests/${id}.json`, stringifyMasked(request, mask, 2));
  return id;
}

/** The texts of the requests in `commit`, by id, oldest first. */
export async function readRequests(
  { git }: Repository,
  commit: string,
  isWanted: (id: string) => boolean,
): Promise<[string, string][]> {
  const idOf = (path: string) => REQUEST_FILE.exec(path)?.[1] ?? "";
  const files = await readFiles(git, commit, (path) => idOf(path) !== "" && isWanted(idOf(path)));
  return [...files].map(([path, text]) => [idOf(path), text]);
}

/** The service names a host only once it is started, and by then the state branch is the host's. */
export const noteHostAgent = (repository: Repository, slug: string, ticket: string, agent: HostAgent): Promise<void> =>
  addFile(repository, slug, `hosts/${ticket}.json`, JSON.stringify(agent, null, 2));

export async function hostAgentOf(
  { git }: Repository,
  { slug, tips, lease }: { slug: string; tips: Tips; lease: Lease | null },
): Promise<HostAgent | null> {
  const inbox = tips.get(inboxBranchOf(slug));
  if (!inbox || lease?.machine !== null) return null;
  try {
    return JSON.parse((await readFile(git, inbox, `hosts/${lease.engine}.json`)) ?? "null") as HostAgent | null;
  } catch {
    return null;
  }
}

async function addFile(repository: Repository, slug: string, path: string, text: string): Promise<void> {
  const pusher = pusherFor(repository);
  const branch = inboxBranchOf(slug);
  const files = new Map([[path, `${text}\n`]]);
  let parent = await pusher.fetch(branch);
  for (let tries = 1; ; tries++) {
    const commit = await commitFiles(repository, { parent, files, isWhole: false, message: `orch: ${slug} ${path}` });
    const result = await pusher.push(branch, commit);
    if (result.ok) return;
    // Servers word a lost race in many ways, but the branch has then moved.
    const tip = result.kind === "unreachable" ? parent : await pusher.fetch(branch);
    if (tip === parent || tries === MAX_TRIES) {
      throw new UserError(
        `${branch} could not be pushed: ${result.reason}`,
        "A hosted run is reached through that branch, so you need the right to push it.",
        EXIT.failed,
      );
    }
    parent = tip;
  }
}
