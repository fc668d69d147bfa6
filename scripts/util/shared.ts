// Work that can be cancelled.
import { setMaxListeners } from "node:events";

/** Lets those who want the same thing at once share one piece of work, which is cancelled when the last has left. */
export class Shared<T, Asker extends { signal: AbortSignal }> {
  readonly #running = new Map<string, { askers: Asker[]; controller: AbortController; result: Promise<T> }>();

  /** `work` gets a list of the askers, which stays current. The last to leave waits until it has stopped. */
  async join(key: string, asker: Asker, work: (signal: AbortSignal, askers: Asker[]) => Promise<T>): Promise<T> {
    const { signal } = asker;
    signal.throwIfAborted();
    let entry = this.#running.get(key);
    if (!entry || entry.controller.signal.aborted) {
      const [askers, controller] = [[] as Asker[], new AbortController()];
      const result = Promise.resolve().then(() => work(controller.signal, askers));
      const made = (entry = { askers, controller, result });
      const forget = () => this.#running.get(key) === made && this.#running.delete(key);
      result.then(forget, forget);
      this.#running.set(key, made);
    }
    const { askers, controller, result } = entry;
    askers.push(asker);
    return new Promise((resolve, reject) => {
      const leave = () => {
        askers.splice(askers.indexOf(asker), 1);
        if (askers.length > 0) reject(signal.reason);
        else controller.abort(signal.reason);
      };
      signal.addEventListener("abort", leave, { once: true });
      void result.then(resolve, reject).finally(() => signal.removeEventListener("abort", leave));
    });
  }
}

/** A controller that is also aborted with `parent`, and whose signal many may listen to. */
export function childOf(parent: AbortSignal): AbortController {
  const child = new AbortController();
  setMaxListeners(0, parent, child.signal);
  const follow = () => child.abort(parent.reason);
  if (parent.aborted) follow();
  parent.addEventListener("abort", follow, { signal: child.signal });
  return child;
}

/** Gives `work` a signal that is aborted when it has ended, so that nothing which it began goes on. */
export async function withinScope<T>(parent: AbortSignal, work: (signal: AbortSignal) => Promise<T>): Promise<T> {
  const child = childOf(parent);
  try {
    return await work(child.signal);
  } finally {
    child.abort("cancel");
  }
}
