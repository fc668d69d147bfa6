// Every setting, declared once. Its type, its key in orchestrate.json, its flag, its variable and its default follow.
import type { Check } from "./checks.ts";
import type { CheckSpec } from "./schemas/plan.ts";

/** Each has an entry in backends/registry.ts. */
const BACKEND_NAMES = ["local", "cursor", "temporal"] as const;
export type BackendName = (typeof BACKEND_NAMES)[number];

/** A JSON Schema for values of type `T`. */
export interface Kind<T> {
  type?: string;
  enum?: readonly string[];
  minimum?: number;
  [keyword: string]: unknown;
  readonly examples?: T[];
}

export interface Setting<T = unknown> {
  kind: Kind<T>;
  about: string;
  /** As commander takes it. A number or a switch with a `group` needs none: its flag follows from its key. */
  flag?: string;
  /** The flag's heading in the help of `kickoff`, `run` and `resume`. Without one, they do not all take it. */
  group?: "Agents" | "Proof" | "Limits" | "Sharing";
  /** The flag of another setting that cannot be given with this one, and flags that this one stands for. */
  conflicts?: string;
  implies?: Record<string, string>;
  /** The help of a switch's `--no-` flag, if it has one. */
  negation?: string;
  variable?: string;
  default?: T;
  /** It is no key of orchestrate.json. */
  isForOneRun?: true;
  /** It hands over a secret or lifts a protection, so in a file that git tracks it waits for the user's consent. */
  needsConsent?: true | ((value: unknown) => boolean);
}

const setting = <T, const More extends Omit<Setting<Readonly<NoInfer<T>>>, "kind" | "about">>(
  kind: Kind<T>,
  about: string,
  more?: More,
) => ({ kind, about, ...more }) as { kind: Kind<T>; about: string } & More;

const oneOf = <const T extends string>(values: readonly T[]): Kind<T> => ({ enum: values });
const objectOf = (properties: object) => ({ type: "object", properties, additionalProperties: false });
const flag: Kind<boolean> = { type: "boolean" };
const anyText: Kind<string> = { type: "string" };
const text: Kind<string> = { type: "string", minLength: 1 };
const texts: Kind<string[]> = { type: "array", items: anyText };
const names: Kind<string[]> = { type: "array", items: text };
const shellLines: Kind<string[]> = { type: "array", items: { type: "string", pattern: "\\S" } };
const guesses: Kind<("setup" | "checks" | "copy")[]> = { type: "array", items: { enum: ["setup", "checks", "copy"] } };
const checks: Kind<Check[]> = {
  type: "array",
  items: {
    anyOf: [
      { type: "string", pattern: "\\S" },
      {
        ...objectOf({
          run: { type: "string", pattern: "\\S", description: "the shell line" },
          report: { ...text, description: "a glob of the JUnit XML, TAP or JSON files in which it reports each test" },
          independent: { ...flag, description: "it needs no other check, and none needs it" },
          paths: { ...texts, description: "whose change makes it worth running at a landing; implies independent" },
          exclusive: { ...flag, description: "no other check may run beside it" },
        } satisfies Record<keyof CheckSpec, object>),
        required: ["run"],
      },
    ],
  },
};
const sources: Kind<Record<string, "flag" | "variable" | "file" | "inferred">> = { type: "object" };
const count: Kind<number> = { type: "integer", minimum: 1 };
const depth: Kind<number> = { type: "integer", minimum: 0 };
const amount: Kind<number> = { type: "number", exclusiveMinimum: 0 };
const amountOrNone: Kind<number | "none"> = { anyOf: [amount, { enum: ["none"] }] };

/** It is not filled in as other defaults are, since a limit that the user chose is held more strictly. */
const DEFAULT_MAX_COST_USD = 100;

/** Nor is this, so that it is no part of the settings of a run that never follows a pull request. */
export const DEFAULT_MAX_ROUNDS = 5;

export interface AgentProfile {
  extends?: string;
  command?: string;
  args?: string[];
  env?: Record<string, string>;
  mode?: string;
}

const profiles: Kind<Record<string, AgentProfile>> = {
  type: "object",
  patternProperties: {
    "^.*$": objectOf({
      extends: { ...text, description: "a built-in agent whose command and habits this one takes" },
      command: { ...text, description: "a program that speaks the Agent Client Protocol on stdio" },
      args: { ...texts, description: "its arguments" },
      env: {
        type: "object",
        patternProperties: { "^.*$": anyText },
        description: "extra environment, such as a base URL",
      },
      mode: { ...text, description: "the session mode to ask for" },
    } satisfies Record<keyof AgentProfile, object>),
  },
};

export interface SandboxAllowances {
  allowRead?: string[];
  allowWrite?: string[];
  allowHosts?: string[];
}

const paths = { type: "array", items: text };
const sandbox: Kind<false | SandboxAllowances> = {
  if: { type: "boolean" },
  // oxlint-disable-next-line unicorn/no-thenable -- a keyword of JSON Schema
  then: { enum: [false] },
  else: objectOf({
    allowRead: { ...paths, description: "hidden paths that may be read; ~ is the home folder" },
    allowWrite: { ...paths, description: "more paths that may be written" },
    allowHosts: {
      type: "array",
      items: { type: "string", pattern: "^((\\*\\.)?[\\w.-]+|\\[[\\da-fA-F:]+\\])(:\\d{1,5})?$" },
      description: "the only hosts that may be reached, as host, *.domain or host:port",
    },
  } satisfies Record<keyof SandboxAllowances, object>),
};

const isElsewhere = (place: unknown) => place !== "local";

const DECLARED = {
  backend: setting(oneOf(BACKEND_NAMES), "where turns run", {
    flag: "--backend <name>",
    group: "Agents",
    needsConsent: isElsewhere,
  }),
  host: setting(oneOf(["local", "cloud"]), "where the engine runs", {
    flag: "--host <where>",
    needsConsent: isElsewhere,
  }),
  agent: setting(text, "claude, codex, cursor, gemini, opencode, or one from orchestrate.json", {
    flag: "--agent <name>",
    group: "Agents",
    conflicts: "agentCommand",
  }),
  agentCommand: setting(
    text,
    "any program as the agent: prompt on stdin, handoff on stdout. It runs in a clone, so use absolute paths",
    { flag: "--agent-command <line>", group: "Agents", needsConsent: true },
  ),
  agents: setting(profiles, "more agents, by name", { default: {}, needsConsent: true }),
  fallbackAgents: setting(names, "an agent that takes the turns while those before it are out of quota or down", {
    flag: "--fallback-agent <name>",
    group: "Agents",
    needsConsent: true,
  }),
  verifierAgent: setting(text, "another agent, for verifiers and the audit", {
    flag: "--verifier-agent <name>",
    group: "Agents",
    needsConsent: true,
  }),
  waitForQuota: setting(flag, "sleep until a spent quota renews, and go on (always so in the background)", {
    group: "Agents",
    negation: "pause instead",
  }),
  temporal: {
    address: setting(text, "the Temporal server, as host:port; the flag implies --backend temporal", {
      flag: "--temporal <address>",
      group: "Agents",
      implies: { backend: "temporal" },
      variable: "TEMPORAL_ADDRESS",
      needsConsent: true,
    }),
    taskQueue: setting(text, "the fleet's task queue", { flag: "--task-queue <name>", default: "orchestrate" }),
  },
  models: {
    planner: setting(text, "the model of planners", { flag: "--model <id>", group: "Agents" }),
    worker: setting(text, "the model of workers", { flag: "--worker-model <id>", group: "Agents" }),
    verifier: setting(text, "the model of verifiers", { flag: "--verifier-model <id>", group: "Agents" }),
    retry: setting(text, "the model of a worker's last attempt", { flag: "--retry-model <id>", group: "Agents" }),
    fast: setting(text, "the model of roles that ask for fast"),
  },
  checks: setting(checks, "shell lines, or objects with one as run, that guard each landing", { default: [] }),
  // Unlike the file's checks, these must pass at the end even if they were red on the base.
  requiredChecks: setting(shellLines, "a shell line that guards each landing and must pass at the end", {
    flag: "--check <line>",
    group: "Proof",
    default: [],
    isForOneRun: true,
  }),
  setup: setting(anyText, "a shell line that prepares each clone", { flag: "--setup <line>", group: "Proof" }),
  setupInputs: setting(texts, "the paths that setup depends on; while they are unchanged, it does not run again"),
  guessed: setting(guesses, "the settings that were detected, since neither a flag nor the file gave them", {
    isForOneRun: true,
  }),
  sources: setting(sources, "by key, what gave each setting that is neither a default nor a guess", {
    isForOneRun: true,
  }),
  hooks: setting(flag, "false: run none of the repository's git hooks in clones"),
  standard: setting(texts, "more files, folders or globs that decide what passing means"),
  protect: setting(texts, "files, folders or globs that no task may change"),
  proof: setting(
    oneOf(["guard", "strict", "report"]),
    "guard (the default) sends back work that lowers the tests; strict also fails a run that is not proven or guarded; report only reports",
    { flag: "--proof <mode>", group: "Proof" },
  ),
  audit: setting(flag, "review the result against the goal at the end (default: if an agent planned the run)", {
    group: "Proof",
    negation: "end without that review",
  }),
  failFast: setting(flag, "stop at the first rejected task", { group: "Proof", isForOneRun: true }),
  copy: setting(texts, "ignored files, such as .env, to put in each clone", { default: [], needsConsent: true }),
  passEnv: setting(texts, "secret variables that agents and checks may see", { default: [], needsConsent: true }),
  sandbox: setting(
    sandbox,
    "lift the sandbox around agents, setup and checks (in the file: false, or what else it allows)",
    {
      flag: "--no-sandbox",
      group: "Agents",
      needsConsent: true,
    },
  ),
  limits: {
    maxParallel: setting(count, "turns at once (default: 4 local, 8 remote)", { group: "Limits" }),
    maxChecks: setting(count, "checks at once (default: half the cores, from 2 to 8)", { group: "Limits" }),
    maxAgents: setting(count, "pause after this many agents", { group: "Limits", default: 200 }),
    maxCostUsd: setting(amountOrNone, `pause at this spend; none lifts the limit (default: ${DEFAULT_MAX_COST_USD})`, {
      group: "Limits",
      needsConsent: (limit: unknown) => limit === "none" || Number(limit) > DEFAULT_MAX_COST_USD,
    }),
    maxPlannerTurns: setting(count, "pause when a planner has had this many turns", { group: "Limits", default: 20 }),
    maxRounds: setting(count, `repairs of a pull request that is followed (default: ${DEFAULT_MAX_ROUNDS})`, {
      flag: "--max-rounds <n>",
    }),
    maxDepth: setting(depth, "levels of subplanners", { group: "Limits", default: 3 }),
    timeoutSec: setting(amount, "time limit of a turn", { group: "Limits", default: 7200 }),
    checkTimeoutSec: setting(amount, "time limit of setup and of each check", { group: "Limits", default: 1800 }),
  },
  push: setting(flag, "push the run's branches to the remote", { group: "Sharing", isForOneRun: true }),
  pr: setting(flag, "open a draft pull request for the result", { group: "Sharing", isForOneRun: true }),
  ship: setting(flag, "once the run has succeeded, rebuild its work as clean commits on today's base", {
    group: "Sharing",
    negation: "leave the work on the result branch",
  }),
  follow: setting(flag, "open a pull request, and mend its CI and answer its reviews until it is merged", {
    flag: "--follow",
    isForOneRun: true,
  }),
  allowSecrets: setting(texts, "a glob of files that may hold made-up secrets, such as test keys", {
    flag: "--allow-secrets <glob>",
    group: "Sharing",
    needsConsent: true,
  }),
  slack: {
    channel: setting(text, "mirror the run in a thread of this channel", {
      flag: "--slack-channel <id>",
      group: "Sharing",
      variable: "SLACK_CHANNEL_ID",
      needsConsent: true,
    }),
    operators: setting(texts, "Slack user ids that may steer the run", { needsConsent: true }),
  },
  dispatcherName: setting(anyText, "whose bot Slack says this is", {
    flag: "--dispatcher-name <name>",
    group: "Sharing",
    isForOneRun: true,
  }),
};

type Chosen<D> = { [K in keyof D]?: D[K] extends { kind: Kind<infer T> } ? T : Chosen<D[K]> };
type Defaulted<D> = {
  [
    K in keyof D as D[K] extends { default: unknown } | { kind?: never } ? K : D[K] extends { kind: object } ? never : K
  ]: D[K] extends { kind: Kind<infer T> } ? T : Chosen<D[K]> & Defaulted<D[K]>;
};

/** What flags, the environment or orchestrate.json have set. */
export type Overrides = Chosen<typeof DECLARED>;
export type Settings = Overrides &
  Defaulted<typeof DECLARED> & { backend: BackendName; limits: { maxParallel: number } };

type Section = Record<string, unknown>;
const isSetting = (entry: object): entry is Setting => "kind" in entry;
const ENTRIES = Object.entries(DECLARED) as [string, Setting | Record<string, Setting>][];

/** By key, such as `limits.maxAgents`. */
export const SETTINGS: ReadonlyMap<string, Setting> = new Map(
  ENTRIES.flatMap(([name, entry]): [string, Setting][] =>
    isSetting(entry) ? [[name, entry]] : Object.entries(entry).map(([key, inner]) => [`${name}.${key}`, inner]),
  ),
);

/** The settings for which `valueOf` has a value. Every section is there, if only empty. */
export function settingsFrom(valueOf: (setting: Setting, key: string) => unknown): Overrides {
  const chosen: Section = {};
  for (const [key, setting] of SETTINGS) {
    const [name = key, inner] = key.split(".");
    const section = inner ? ((chosen[name] ??= {}) as Section) : chosen;
    const value = valueOf(setting, key);
    if (value !== undefined) section[inner ?? name] = value;
  }
  return chosen;
}

export const valueAt = (layer: Overrides, key: string): unknown =>
  key.split(".").reduce<unknown>((section, name) => (section as Section | undefined)?.[name], layer);

/** Later layers win. A layer that names an agent in one way drops one named in the other way below it. */
export function layerSettings(...layers: Overrides[]): Overrides {
  const namesAgent = layers.findLast(({ agent, agentCommand }) => agent || agentCommand) ?? {};
  return settingsFrom((_setting, key) => {
    if (key === "agent" || key === "agentCommand") return namesAgent[key];
    return layers.map((layer) => valueAt(layer, key)).findLast((value) => value !== undefined);
  });
}

export function withDefaults(chosen: Overrides, backend: BackendName, maxParallel: number): Settings {
  const defaults = settingsFrom((setting) => structuredClone(setting.default));
  return layerSettings(defaults, { limits: { maxParallel } }, chosen, { backend }) as Settings;
}

/** A setting's line in the help and in the schema. */
export const describeSetting = ({ about, default: value }: Setting): string =>
  typeof value === "number" || typeof value === "string" ? `${about} (default: ${value})` : about;

export function configSchema(): object {
  const described = settingsFrom((one) =>
    one.isForOneRun ? undefined : { ...one.kind, description: describeSetting(one) },
  );
  const properties = ENTRIES.flatMap(([name, entry]) => {
    const schema = (described as Section)[name] as object | undefined;
    return schema ? [[name, isSetting(entry) ? schema : objectOf(schema)] as const] : [];
  });
  return { ...objectOf({ $schema: anyText, ...Object.fromEntries(properties) }), title: "orchestrate.json" };
}

export const ceilingOf = ({ maxCostUsd = DEFAULT_MAX_COST_USD }: Pick<Settings["limits"], "maxCostUsd">): number =>
  maxCostUsd === "none" ? Infinity : maxCostUsd;
