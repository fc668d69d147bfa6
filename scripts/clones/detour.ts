// A way back to the user's checkout, or to a folder that clones would share, takes more than a changed path to close.
import { join } from "node:path";
import { WORKSPACES } from "../model/names.ts";
import type { OwnFolder } from "../process/own-folder.ts";
import type { Env } from "../util/secrets.ts";
import type { Redirect } from "./redirect.ts";

/** In each clone, for what detours need. Git ignores it. */
export const OWN = `${WORKSPACES}/own`;

export const ownPath = (clone: string, ...names: string[]): string => join(clone, OWN, ...names);

/** What is known when detours are looked for. */
export interface Surroundings {
  /** As inherited. */
  env: Env;
  root: string;
  home: string;
  /** The folder that holds the clones. */
  pool: string;
  redirect: Redirect;
}

export interface Detour {
  /** What it is for, to tell the user. */
  about?: string;
  /** What it leads to outside the clone, which checks may read even in the checkout. */
  borrows?: string[];
  /** Fills the clone's `OWN` folder, before `setup`. */
  addFiles?(own: OwnFolder, clone: string): void;
  /** Those that are to change. `env` has been redirected already. */
  variables?(env: Env, clone: string): Env;
  /** Why checks in that clone may still test other files than its own. With no clone: why they may, before `setup`. */
  leadsOut?(clone: string | null): string | undefined;
}

export const pathList = (value: string | undefined): string[] => value?.split(":").filter(Boolean) ?? [];
