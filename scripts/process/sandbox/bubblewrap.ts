// Linux namespaces: the rules become mounts, and the program sees no process but its own.
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import type { Confinement, Mechanism } from "./mechanism.ts";
import { entriesOf } from "./real-paths.ts";
import { isBelow, isWithin, read, type Rule } from "./rules.ts";

const RELAY = fileURLToPath(new URL("../../../bin/relay.js", import.meta.url));

const SYSTEM = ["--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"];

/** Nobody expects a write there to last, and to seal a folder costs time at each start. */
const isFleeting = (path: string) => path === "/tmp" || isWithin(path, "/run");

/** Shows what `folder` holds at `place`, around the paths that the rules `below` that place have put there. */
function shownAt(place: string, folder: string, below: readonly Rule[]): string[] {
  if (below.length === 0) return ["--ro-bind-try", folder, place];
  return entriesOf(folder).flatMap((entry) => {
    const [inner, source] = [join(place, entry.name), join(folder, entry.name)];
    const within = below.filter(({ path }) => isWithin(path, inner));
    if (within.some(({ path }) => path === inner || !entry.isDirectory())) return [];
    // A mount would follow the link outside the sandbox.
    return entry.isSymbolicLink() ? ["--symlink", source, inner] : shownAt(inner, source, within);
  });
}

/** No mode keeps root from listing a folder. With `ignoresModes`, one that must not seem empty shows the clone instead. */
export function mountsFor(files: Omit<Confinement, "gateway">, ignoresModes = false): string[] {
  const { rules, links, standIns, clone, mayLoseWrites } = files;
  const taken = [...rules, ...[...links.keys()].map(read)];
  const unlisted = (place: string) =>
    ignoresModes && clone
      ? shownAt(
          place,
          clone,
          taken.filter(({ path }) => isBelow(path, place)),
        )
      : ["--chmod", "0111", place];
  const mounts = rules.flatMap(({ path, access, isFolder }) => {
    if (access === "write") return [isWithin(path, "/dev") ? "--dev-bind-try" : "--bind-try", path, path];
    if (access === "read") return ["--ro-bind-try", path, path];
    // A device on such a mount cannot be opened, so a hidden file gives an error and not an empty text.
    return isFolder ? ["--tmpfs", path] : ["--ro-bind", standIns.get(path) ?? "/dev/null", path];
  });
  // Else a write there would seem to work, and be lost.
  const sealed = rules.filter(({ path, access, isFolder }) => access === "none" && isFolder && !isFleeting(path));
  return [
    ...SYSTEM,
    ...mounts,
    ...[...links].flatMap(([link, target]) => ["--symlink", target, link]),
    ...rules.flatMap(({ path, isUnlisted }) => (isUnlisted ? unlisted(path) : [])),
    ...(mayLoseWrites ? [] : sealed).flatMap(({ path }) => ["--remount-ro", path]),
  ];
}

/** `kept` is for root: the rights that it is to keep. */
export function bubblewrap(program: string, kept: readonly string[] | null): Mechanism {
  const rights = kept
    ? ["--cap-drop", "ALL", ...kept.flatMap((name) => ["--cap-add", `CAP_${name.toUpperCase()}`])]
    : [];
  return {
    name: "bubblewrap",
    hasOwnMounts: true,
    guardsParts: true,
    proxyOn: "socket",
    wrap({ command, args, env }, { gateway, ...files }) {
      // No --die-with-parent: an agent may outlive its adapter to save its session. The supervisor ends what is left.
      const flags = [
        "--unshare-pid",
        ...(gateway ? ["--unshare-net"] : []),
        ...rights,
        ...mountsFor(files, kept?.includes("dac_override")),
      ];
      const relay = gateway ? [process.execPath, RELAY, JSON.stringify(gateway)] : [];
      return { command: program, args: [...flags, "--", ...relay, command, ...args], env, isWrapper: true };
    },
  };
}
