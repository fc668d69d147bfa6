// What the paths gate sends back whatever a task allows, so that a plan can be refused before a turn is spent on it.
import { posix } from "node:path";
import { WORKSPACES } from "../model/names.ts";
import type { Settings } from "../model/settings.ts";
import { pathMatcher } from "./paths.ts";

/** For an entry of `pathsAllowed`: why no task may change what it names, and what to do. Null if one may. */
export function whyBanned(slug: string, { copy }: Pick<Settings, "copy">): (entry: string) => string | null {
  const bans = [
    {
      covers: pathMatcher([`${WORKSPACES}/${slug}`]),
      why: "is in the run's own workspace, which no task may change; choose another place, or ask for the text in the handoff",
    },
    { covers: pathMatcher(copy), why: "is copied from the user's checkout, and is never committed; remove it" },
  ];
  return (entry) => {
    const path = posix.normalize(`./${entry.trim().replaceAll("\\", "/")}`);
    return bans.find(({ covers }) => covers(path))?.why ?? null;
  };
}
