// One try of a turn on a runner: fetch the order, run the agent, push the answer.
import { randomUUID } from "node:crypto";
import pRetry from "p-retry";
import { deleteRefs, listRefs } from "../../../git/branches.ts";
import { scan } from "../../../git/leaks/scan.ts";
import { fetchedRefOf, type PushResult } from "../../../git/pusher.ts";
import type { Repository } from "../../../git/repository.ts";
import type { Usage } from "../../../model/schemas/state.ts";
import type { Answer, Heartbeat, Receipt, Ticket } from "../../../model/schemas/turn.ts";
import { NO_USAGE } from "../../../model/usage.ts";
import { OwnFolder } from "../../../process/own-folder.ts";
import { errorMessage } from "../../../util/errors.ts";
import type { Mask } from "../../../util/secrets.ts";
import type { TurnRequest, TurnResult } from "../../contract.ts";
import { screenTurn } from "../../screen.ts";
import type { Queue } from "../address.ts";
import { packArtifacts } from "../artifacts.ts";
import { Mailbox } from "../mailbox.ts";
import type { Order } from "../protocol.ts";
import { checkpointsFrom } from "./checkpoints.ts";
import type { RunnerClones, Watcher } from "./clones.ts";
import { maskedResult } from "./masking.ts";
import { Reporter } from "./reporter.ts";

/** An answer is paid for, so a remote that is down is given some minutes to come back. */
const PUSH_RETRY = { retries: 20, minTimeout: 1000, maxTimeout: 30_000 };
/** Lets the next fetch leave out what this one brought. */
const LATEST_REF = "refs/orchestrate/_runner/latest";

/** Begins the name of each try's folder of logs. */
export const TURN_FOLDER = "turn-";

/** A repository that the runner serves. */
export interface ServedRepository {
  repository: Repository;
  queue: Queue;
  clones: RunnerClones;
  folder: string;
  /** Those of this machine, and their mask. */
  secrets: readonly string[];
  mask: Mask;
  /** What to tell an agent that starts on the commits of an earlier try. */
  resumedNote: string;
}

/** Why a try must end early: the engine ended the turn, the runner is stopping, or the turn has gone to another. */
export type Halt = "cancel" | "leave" | "replaced";

export interface Attempt {
  served: ServedRepository;
  ticket: Ticket;
  runner: string;
  number: number;
  /** What earlier tries spent. */
  earlier: Usage;
  /** Its reason is a `Halt`. */
  signal: AbortSignal;
  /** Gives the source of this try's heartbeats. */
  onHeartbeat(read: () => Heartbeat): void;
  /** Runs `work` in one of the runner's slots, or at once if the try has been halted. */
  inSlot<T>(work: () => Promise<T>): Promise<T>;
  say(line: string): void;
}

/** What this throws sends the turn to the next try. */
export async function takeTry(attempt: Attempt): Promise<Receipt> {
  const { served, ticket } = attempt;
  const { git } = served.repository;
  const mailbox = new Mailbox(served.repository, ticket.prefix);
  const log = new OwnFolder(served.folder).folder(TURN_FOLDER + randomUUID());
  try {
    const last = await mailbox.fetch();
    // Its runner died between pushing the answer and reporting it, or the server has forgotten the turn.
    if (last.answer) return { answer: last.answer, key: ticket.key };

    const order = (await mailbox.open(ticket.order, ticket.key)) as Order;
    const { request } = order;
    const number = Math.max(attempt.number, last.number + 1);
    const start = last.work ?? request.start;
    const note = start === request.start ? "" : `\n${served.resumedNote}`;
    const told = { prompt: request.prompt + note, followUp: request.followUp && request.followUp + note };
    return await runTry({ ...attempt, number }, mailbox, order, { ...request, ...told, start, logFolder: log.path });
  } finally {
    await log.removeTree();
    await git
      .run(["update-ref", LATEST_REF, ticket.order])
      .then(async () => deleteRefs(git, await listRefs(git, fetchedRefOf(ticket.prefix))))
      // Another turn holds the lock, or the order never came. Refs that stay do no harm.
      .catch(() => {});
  }
}

async function runTry(attempt: Attempt, mailbox: Mailbox, order: Order, request: TurnRequest): Promise<Receipt> {
  const { runId, allowSecrets: allowed } = order;
  const { served, ticket, number, signal, runner, earlier } = attempt;
  const { logFolder, start } = request;
  const { repository } = served;
  const isClean = async (commit: string) =>
    (await scan(repository, [commit], { known: [start], allowed })).leaks.size === 0;
  const checkpoints = checkpointsFrom(repository.git, start, (commit) => mailbox.push(number, "work", commit), isClean);
  // From this push on, whatever an earlier try still pushes is passed over.
  if (number > 1) requirePushed(await checkpoints.push(start));

  const reporter = new Reporter({ runner, try: number, earlier, logFolder, mask: served.mask });
  attempt.onHeartbeat(() => reporter.latest);
  const watcher: Watcher = (clone, over) => checkpoints.watch(clone, request.branch, over);
  const result = await attempt.inSlot<TurnResult>(async () => {
    if (signal.aborted) return { kind: "interrupted", commit: null, usage: NO_USAGE };
    attempt.say(`started${number > 1 ? `, as try ${number}` : ""}`);
    const done = await served.clones.work(
      runId,
      request,
      reporter.contextFor(signal),
      request.plan === null ? watcher : null,
    );
    return screenTurn(repository, request, done, { allowed });
  });
  if (result.kind === "detached") throw new Error("internal error: a local turn was detached");
  const heartbeat = reporter.finish(result.usage);
  const commit = result.commit ?? (request.plan === null ? start : null);

  if (signal.reason === "replaced") throw new Error("the turn has gone to another runner");
  if (signal.reason === "leave" && result.kind === "interrupted") {
    if (commit) await deliver(attempt, commit, () => checkpoints.push(commit));
    throw new Error("its runner was stopped");
  }
  const { artifacts, leftOut } = packArtifacts(logFolder, served.mask);
  if (leftOut) reporter.notice(`${request.task}: ${leftOut}`);
  const whole: Answer = {
    result: { ...maskedResult(result, request, { secrets: served.secrets, runner }), commit, usage: heartbeat.usage },
    heartbeat,
    artifacts,
  };
  const answer = await mailbox.seal(whole, ticket.key, [commit ?? start]);
  try {
    await deliver(attempt, commit ?? start, () => mailbox.push(number, "answer", answer));
  } catch (error) {
    if (!(error instanceof Refused)) throw error;
    // Another runner would do the same work and be refused as well.
    const cure = "Mend what the remote objects to, or give the runner the right to push to branches under orch/.";
    return { failure: { class: "crash", detail: served.mask(`on ${runner}: ${error.message}`), cure } };
  }
  attempt.say(result.kind === "failed" ? `failed (${result.failure.class})` : result.kind);
  return { answer, key: ticket.key };
}

class Refused extends Error {}

function requirePushed(result: PushResult): void {
  if (result.ok) return;
  throw new (result.kind === "unreachable" ? Error : Refused)(`its work could not be pushed: ${result.reason}`);
}

/** If `push` fails for good, `commit` is kept in the runner's repository, and the error says where. */
async function deliver(attempt: Attempt, commit: string, push: () => Promise<PushResult>) {
  const { served, ticket } = attempt;
  const onFailedAttempt = ({ error }: { error: Error }) => attempt.say(served.mask(error.message));
  const shouldRetry = ({ error }: { error: Error }) => !(error instanceof Refused) && !attempt.signal.aborted;
  try {
    await pRetry(async () => requirePushed(await push()), { ...PUSH_RETRY, shouldRetry, onFailedAttempt });
  } catch (error) {
    const { git, root } = served.repository;
    const ref = `refs/orchestrate/_runner/kept/${ticket.prefix.split("/")[1]}-${commit.slice(0, 12)}`;
    await git.run(["update-ref", ref, commit]);
    throw new (error instanceof Refused ? Refused : Error)(`${errorMessage(error)}. It is kept as ${ref} in ${root}`);
  }
}
