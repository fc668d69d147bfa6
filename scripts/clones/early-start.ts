// A planner mostly reads, and all else waits for it. So a slow `setup` goes on beside its turn.
import { WORKSPACES } from "../model/names.ts";
import { BOUNDS } from "../util/bounds.ts";
import { keepEnd } from "../util/text.ts";
import type { AgentPool, Entered } from "./agent-pool.ts";
import type { CloneSpec } from "./preparer.ts";

/** Within the clone. It appears when such a `setup` has ended. */
export const SETUP_ENDED = `${WORKSPACES}/setup.log`;

export interface EnteredEarly extends Entered {
  /** Is there if `setup` is still running. Call it before `leaveUnsaved`. */
  stopSetup?: () => Promise<void>;
}

/** As `AgentPool.enter`, for an agent whose files are not kept, but it waits at most `waitsMs` for `setup`. */
export function enterEarly(pool: AgentPool, agent: string, spec: CloneSpec, waitsMs: number): Promise<EnteredEarly> {
  return new Promise((resolve, reject) => {
    const stop = new AbortController();
    let timer: NodeJS.Timeout | undefined;
    let hasBegun = false;
    const stopSetup = async () => {
      stop.abort();
      await ended;
    };
    const begin = (early: Entered) => {
      hasBegun = true;
      resolve({ ...early, stopSetup });
    };
    const watcher = {
      onStart: (early: Entered) => void (timer = setTimeout(begin, waitsMs, early)),
      onEnd: () => clearTimeout(timer),
      hasBegunWork: () => hasBegun,
    };
    const ended = pool
      .enter(agent, false, { ...spec, signal: AbortSignal.any([spec.signal, stop.signal]) }, watcher)
      .then((entered) => {
        const { clone, setup } = entered;
        if (hasBegun && setup && !stop.signal.aborted)
          clone.files.write(SETUP_ENDED, `${keepEnd(setup.output, BOUNDS.evidenceChars)}\nsetup ${setup.ending}\n`);
        resolve(entered);
      })
      .catch(reject);
  });
}
