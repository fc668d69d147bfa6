// Linux's Landlock, which needs no rights. It can only grant, so a path is hidden by granting all that lies beside it.
import { existsSync, readdirSync } from "node:fs";
import { dirname, join } from "node:path";
import { ROOT_KEEPS, type Mechanism } from "./mechanism.ts";
import { accessAt, hide, isBelow, read, simplified, write, type Rule } from "./rules.ts";

/** The launcher prints this before each command, on kernels before 6.10. */
export const OLD_KERNEL_NOTE = "landlock-run: partial enforcement (older Landlock ABI)\n";

/** The launcher gives up if a path that was listed has gone by the time that it starts. */
export const PATH_HAS_GONE = /landlock-run: cannot open rule path: .*: No such file or directory\n?/;
export const MAX_STARTS = 10;

const LAUNCHER_SAYS = "landlock-run: ";

/** Takes those two lines off the start of a program's stderr, in whatever pieces they arrive. */
export class LauncherFilter {
  readonly #pass: (text: string) => void;
  /** Null once the program itself has begun to print. */
  #held: string | null = "";

  constructor(pass: (text: string) => void) {
    this.#pass = pass;
  }

  add(chunk: string): void {
    if (this.#held === null) return this.#pass(chunk);
    const text = (this.#held + chunk).replace(OLD_KERNEL_NOTE, "");
    const isUnfinished = LAUNCHER_SAYS.startsWith(text.slice(0, LAUNCHER_SAYS.length)) && !text.includes("\n");
    this.#held = isUnfinished || PATH_HAS_GONE.exec(text)?.index === 0 ? text : null;
    if (this.#held === null) this.#pass(text);
  }

  /** Returns the launcher's complaint of a path that has gone, or else an empty text. */
  end(): string {
    const held = this.#held ?? "";
    if (PATH_HAS_GONE.test(held)) return held;
    if (held) this.#pass(held);
    return "";
  }
}

const DEVICES = ["null", "zero", "full", "random", "urandom", "tty", "ptmx", "pts", "shm"].map(
  (name) => `/dev/${name}`,
);

const RANK = { none: 0, read: 1, write: 2 };

/** `entriesOf` leaves out links, since to grant one is to grant its target. */
export function grantsFor(given: readonly Rule[], entriesOf: (folder: string) => string[]): Rule[] {
  const wholes = given.filter(({ isWhole }) => isWhole);
  const rules = given.filter(({ path }) => !wholes.some((whole) => isBelow(path, whole.path)));
  const ruled = new Set(rules.map(({ path }) => path));
  // By folder, the least access of any rule below it.
  const least = new Map<string, number>();
  for (const { path, access } of rules)
    for (let at = path; at !== dirname(at); at = dirname(at))
      least.set(dirname(at), Math.min(least.get(dirname(at)) ?? Infinity, RANK[access]));
  const grant = (path: string, access: Rule["access"]): Rule[] => {
    const hasException = (least.get(path) ?? Infinity) < RANK[access];
    if (!hasException) return access === "none" ? [] : [{ path, access }];
    const entries = entriesOf(path).map((name) => join(path, name));
    const parts = entries.flatMap((entry) => (ruled.has(entry) ? [] : grant(entry, access)));
    return [...(access === "write" ? grant(path, "read") : []), ...parts];
  };
  return [{ path: "/", access: accessAt(rules, "/") }, ...rules].flatMap(({ path, access }) => grant(path, access));
}

function plainEntries(folder: string): string[] {
  try {
    const entries = readdirSync(folder, { withFileTypes: true });
    // A name that is not UTF-8 cannot be passed on.
    return entries.filter((entry) => !entry.isSymbolicLink() && !entry.name.includes("\uFFFD")).map(({ name }) => name);
  } catch {
    // What the user cannot list stays shut.
    return [];
  }
}

/** `setpriv` is for root, which could else read the environment of every process, the engine's included. */
export function landlock(launcher: string, setpriv: string | null): Mechanism {
  const kept = Object.keys(ROOT_KEEPS)
    .map((name) => `+${name}`)
    .join();
  const [program = launcher, ...first] = setpriv
    ? [setpriv, "--inh-caps=-all", `--bounding-set=-all,${kept}`, launcher]
    : [launcher];
  // Root could read any file from its disk's device.
  const devices = [read("/"), hide("/dev"), ...DEVICES.filter(existsSync).map(write)];
  return {
    name: "Landlock",
    hasOwnMounts: false,
    guardsParts: false,
    proxyOn: null,
    wrap({ command, args, env }, { rules }) {
      const grants = grantsFor(simplified([...devices, ...rules]), plainEntries);
      const flags = grants.flatMap(({ path, access }) => [access === "write" ? "--rw" : "--ro", path]);
      return { command: program, args: [...first, ...flags, "--", command, ...args], env };
    },
  };
}
