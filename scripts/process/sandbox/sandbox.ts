// The sandbox of one run, or of one repository on a runner.
import { accessSync, constants, existsSync } from "node:fs";
import { basename, join } from "node:path";
import getPort from "get-port";
import type { Env } from "../../util/secrets.ts";
import { OwnFolder } from "../own-folder.ts";
import { withFlags } from "./caches.ts";
import { NO_ENCLOSURE, type Enclosure } from "./enclosure.ts";
import { localPortsIn, proxyVariables } from "./hosts.ts";
import { MAX_STARTS, PATH_HAS_GONE } from "./landlock.ts";
import type { Gateway, Launch, Mechanism } from "./mechanism.ts";
import { allowedRules, checkRules, namedInTmp, sharedRules, type Allowances, type SandboxPaths } from "./policy.ts";
import { realPath, resolved } from "./real-paths.ts";
import { hostRefusal, pathRefusals } from "./refusals.ts";
import { accessAt, hide, read, write, type Rule } from "./rules.ts";
import { openService, type Service } from "./service.ts";
import { provideForTools, type Tools } from "./tools.ts";

/** Who works in a clone. Agents and checks each have their own caches, and git has none. */
export interface Occupant {
  kind: "agents" | "checks" | "git";
  clone: string;
  /** Besides the clone. */
  rules?: readonly Rule[];
  /** Reachable whatever `allowHosts` says. */
  hosts?: readonly string[];
}

export interface SandboxOptions {
  /** Null lets everything run with the user's rights. */
  mechanism: Mechanism | null;
  /** What to tell the user at the start. */
  description: string;
  places: SandboxPaths;
  allowances: Allowances;
  /** The engine's own. */
  env: Env;
  caches: string;
  /** A short path, since the path of a socket in it may have some 100 bytes. */
  temporary: string;
}

export class Sandbox {
  readonly mechanism: Mechanism | null;
  readonly description: string;
  readonly #options: SandboxOptions;
  readonly #temporary: OwnFolder;
  readonly #shared: Rule[];
  readonly #allowed: Rule[];
  #ofChecks: Rule[];
  readonly #tools = new Map<Occupant["kind"], Tools>();
  readonly #services = new Map<string, Service>();
  readonly #closers = new Set<() => Promise<unknown>>();
  #onRefusal: (message: string) => void = () => {};
  #sockets = 0;

  constructor(options: SandboxOptions) {
    const { mechanism, description, places, allowances, env, temporary } = options;
    this.mechanism = mechanism;
    this.description = description;
    this.#options = options;
    this.#temporary = new OwnFolder(temporary);
    this.#shared = [...sharedRules(places, env), hide(temporary)];
    this.#allowed = allowedRules(allowances, places);
    this.#ofChecks = checkRules(places, this.#shared, []);
  }

  /** For whoever has become the owner of the clones, before anything is put in one. */
  async open(onRefusal: (message: string) => void): Promise<void> {
    this.#onRefusal = onRefusal;
    await this.close();
    this.#temporary.makePrivate({ isNew: true });
    for (const [path, service] of this.#services) this.#closers.add(await openService(path, service));
  }

  /** Once all its programs have ended. Files that cannot be deleted are no reason to fail. */
  async close(): Promise<void> {
    for (const close of this.#closers) await close();
    this.#closers.clear();
    this.#tools.clear();
    await this.#temporary.removeTree().catch(() => {});
  }

  /** For a clone that is to serve another task. */
  async emptyTemporaryOf(clone: string): Promise<void> {
    await this.#temporary.removeTree(basename(clone));
  }

  /** The clone's own temporary folder, made if need be. It has the same path inside the sandbox. */
  temporaryOf(clone: string): string {
    const folder = this.#temporary.folder(basename(clone));
    // With no sandbox, a program can put a link in its place.
    if (folder.linkAt()) this.#temporary.remove(folder.path);
    folder.makeFolder();
    return folder.path;
  }

  /** A path for a socket of the engine's. A program needs a rule to see it. */
  newSocket(): string {
    return join(this.#temporary.path, `${++this.#sockets}.sock`);
  }

  /** For a program that waits inside, and may never be needed. Returns the way to end it sooner. */
  endsOnClose(end: () => Promise<unknown>): () => Promise<unknown> {
    this.#closers.add(end);
    return () => end().finally(() => this.#closers.delete(end));
  }

  /** Returns the path of a socket that every program may use, from `open` on. */
  serve(name: string, service: Service): string {
    const path = join(this.#temporary.path, `${name}.sock`);
    this.#services.set(path, service);
    this.#shared.push(read(path));
    return path;
  }

  /** Names all that checks may read in the checkout, apart from git's objects and what the user allows. */
  lendToChecks(paths: readonly string[]): void {
    this.#ofChecks = checkRules(this.#options.places, this.#shared, paths);
  }

  /** Whether `launch` could not read `path`, unless its occupant had a rule for that. */
  hides(path: string, launch: Launch): boolean {
    if (!this.mechanism) return false;
    const { rules } = resolved([...namedInTmp(launch), ...this.#shared], this.#allowed);
    return accessAt(rules, realPath(path)) === "none";
  }

  enclose(occupant: Occupant): Enclosure {
    const { mechanism } = this;
    if (!mechanism) {
      const inOwnFolder = (env: Env) => withTemporary(env, this.temporaryOf(occupant.clone));
      return { ...NO_ENCLOSURE, run: (launch, start) => start({ ...launch, env: inOwnFolder(launch.env) }) };
    }
    const refusedHosts = new Set<string>();
    let rules: readonly Rule[] = [];
    return {
      run: async (launch, start, errorsOf) => {
        const gateway = await this.#openGateway(mechanism, occupant, (target) => refusedHosts.add(target));
        try {
          for (let tries = 1; ; tries++) {
            const confined = this.#confine(mechanism, occupant, launch, gateway?.facts ?? null);
            rules = confined.rules;
            const result = await start(confined.launch);
            if (tries === MAX_STARTS || !PATH_HAS_GONE.test(errorsOf(result))) return result;
          }
        } finally {
          gateway?.close();
        }
      },
      explain: (output) => {
        const { home, checkout } = this.#options.places;
        const facts = { rules, home, checkout, realPath, exists: existsSync, mayWrite };
        const refusals = [...pathRefusals(output, facts), ...[...refusedHosts].slice(0, 5).map(hostRefusal)];
        for (const refusal of refusals) this.#onRefusal(refusal);
        return refusals;
      },
    };
  }

  #confine(mechanism: Mechanism, { kind, clone, rules: own = [] }: Occupant, launch: Launch, gateway: Gateway | null) {
    const tools = this.#toolsFor(kind, mechanism);
    const temporary = this.temporaryOf(clone);
    // A rule for a link would open whatever it leads to.
    const link = new OwnFolder(clone, join(clone, "..")).linkAt();
    const given = [...(link ? [] : [write(clone)]), write(temporary), ...(gateway ? [read(gateway.socket)] : [])];
    const { places } = this.#options;
    // Each rule costs time at each start, and git reads no plan.
    const shown = kind === "git" ? [] : places.shown.map(read);
    const ofKind = kind === "checks" ? this.#ofChecks : kind === "agents" ? places.laterSecrets().map(hide) : [];
    const all = [...namedInTmp(launch), ...this.#shared, ...ofKind, ...shown, ...tools.rules, ...own, ...given];
    const { rules, links } = resolved(all, this.#allowed);

    const env = withTemporary({ ...launch.env, ...tools.variablesFor(launch.env) }, temporary);
    // Java alone takes no notice of TMPDIR.
    if (!mechanism.hasOwnMounts)
      env.JAVA_TOOL_OPTIONS = withFlags(env.JAVA_TOOL_OPTIONS, `-Djava.io.tmpdir="${temporary}"`);
    // Landlock cannot shut a socket, so at least nothing leads to these.
    for (const name of ["SSH_AUTH_SOCK", "DBUS_SESSION_BUS_ADDRESS"])
      if (!this.#allowed.some(({ path }) => env[name]?.includes(path))) delete env[name];
    if (gateway) Object.assign(env, proxyVariables(env, gateway.port));
    const confinement = {
      rules,
      links,
      standIns: tools.standIns,
      gateway,
      mayLoseWrites: kind === "git",
      ...(!link && { clone }),
    };
    return { rules, launch: mechanism.wrap({ ...launch, env }, confinement) };
  }

  #toolsFor(kind: Occupant["kind"], mechanism: Mechanism): Tools {
    const { env, places, caches } = this.#options;
    const tools =
      this.#tools.get(kind) ??
      provideForTools(env, {
        home: places.home,
        caches: kind === "git" ? null : new OwnFolder(join(caches, kind), caches),
        copies: this.#temporary.folder(`settings-of-${kind}`),
        allowed: this.#allowed,
        replacesFiles: mechanism.hasOwnMounts,
      });
    this.#tools.set(kind, tools);
    return tools;
  }

  async #openGateway({ proxyOn }: Mechanism, { hosts = [] }: Occupant, onRefused: (target: string) => void) {
    const { allowHosts } = this.#options.allowances;
    if (!allowHosts || !proxyOn) return null;
    const allowed = [...allowHosts, ...hosts];
    const localPorts = localPortsIn(allowed);
    const [socket, port] = [this.newSocket(), await getPort({ host: "127.0.0.1", exclude: localPorts })];
    const { startProxy } = await import("./proxy.ts");
    const address = proxyOn === "socket" ? { path: socket } : { port, host: "127.0.0.1" };
    return { facts: { socket, port, localPorts }, close: await startProxy(address, allowed, onRefused) };
  }
}

const withTemporary = (env: Env, folder: string): Env => ({
  ...env,
  TMPDIR: folder,
  ...(env.TMP && { TMP: folder }),
  ...(env.TEMP && { TEMP: folder }),
});

function mayWrite(path: string): boolean {
  try {
    accessSync(path, constants.W_OK);
    return true;
  } catch {
    return false;
  }
}
