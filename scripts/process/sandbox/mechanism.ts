import type { Env } from "../../util/secrets.ts";
import type { RealRule } from "./rules.ts";

export interface Launch {
  command: string;
  args: readonly string[];
  env: Env;
  /** `command` only waits for the real program, and would die of a request to end that is meant for that. */
  isWrapper?: boolean;
}

/** All that holds one program. */
export interface Confinement {
  /** Simplified. */
  rules: readonly RealRule[];
  /** Links to readable paths that themselves lie in hidden folders, each with its target. */
  links: ReadonlyMap<string, string>;
  /** Hidden files, each with a copy that may be shown in its place. */
  standIns: ReadonlyMap<string, string>;
  /** The clone in which it runs. */
  clone?: string;
  /** A write into a hidden folder may vanish without an error, which makes for a quicker start. */
  mayLoseWrites?: boolean;
  /** Null leaves the network open. */
  gateway: Gateway | null;
}

/** The only way out to the network. */
export interface Gateway {
  /** Where programs inside find the proxy, on loopback. */
  port: number;
  /** Where it really listens, for a sandbox with a loopback of its own. */
  socket: string;
  /** Ports of this machine's loopback that are allowed. */
  localPorts: readonly number[];
}

export interface Mechanism {
  name: "bubblewrap" | "Landlock" | "Seatbelt";
  /** Programs get a /tmp of their own, and stand-ins are put in their files' places. */
  hasOwnMounts: boolean;
  /** It can guard entries of a folder that `isWhole`. */
  guardsParts: boolean;
  /** What a proxy must listen on. Null if it cannot close the network. */
  proxyOn: "socket" | "port" | null;
  wrap(launch: Launch, confinement: Confinement): Launch;
}

/** By number, the rights that root keeps, to unpack archives and become another user. Others would undo a sandbox. */
export const ROOT_KEEPS = {
  chown: 0n,
  dac_override: 1n,
  fowner: 3n,
  fsetid: 4n,
  kill: 5n,
  setgid: 6n,
  setuid: 7n,
  net_bind_service: 10n,
};
