import type { Subscriber } from "../../engine/subscriber.ts";
import type { ReadySite } from "./site.ts";

/** The state branch, pushes and pull requests. */
export async function publishingSubscribers(_site: ReadySite): Promise<Subscriber[]> {
  return [];
}
