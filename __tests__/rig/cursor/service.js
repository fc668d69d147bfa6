// A loopback stand-in for Cursor's Cloud Agents API, written from its documentation and the SDK's behaviour.
// It needs no Jest, so a benchmark can use it. Tests get it through rig/cursor-cloud.js.
import { randomUUID } from "node:crypto";
import { createServer } from "node:http";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { identify, Machine } from "./machine.js";
import { CloudRun } from "./run.js";

const KEY = "dummy-cursor-key";
const choice = (id, ...values) => ({ id, values: values.map((value) => ({ value })) });
const variant = (params, isDefault = false) => ({
  displayName: Object.values(params).join(" "),
  params: Object.entries(params).map(([id, value]) => ({ id, value })),
  isDefault,
});
const MODELS = [
  { id: "small", displayName: "Small", aliases: ["tiny"] },
  {
    id: "composer-2",
    displayName: "Composer 2",
    parameters: [choice("fast", "true", "false")],
    variants: [variant({ fast: "true" }, true), variant({ fast: "false" })],
  },
  {
    id: "gpt-5.5",
    displayName: "GPT-5.5",
    parameters: [choice("reasoning", "low", "high"), choice("fast", "true", "false")],
    variants: [
      variant({ reasoning: "low", fast: "false" }, true),
      variant({ reasoning: "high", fast: "true" }),
      variant({ reasoning: "high", fast: "false" }),
    ],
  },
];

/** Throw one from an interceptor to refuse a request. */
export class Refusal extends Error {
  constructor(status, code, message = code, headers = {}) {
    super(message);
    Object.assign(this, { status, code, headers });
  }
}

/** Return this from an interceptor to close the connection with no reply. */
export const HANG_UP = Symbol("hang up");

const ROUTES = Object.entries({
  me: "GET /v1/me",
  models: "GET /v1/models",
  create: "POST /v1/agents",
  listAgents: "GET /v1/agents",
  getAgent: "GET /v1/agents/:",
  followUp: "POST /v1/agents/:/runs",
  listRuns: "GET /v1/agents/:/runs",
  getRun: "GET /v1/agents/:/runs/:",
  stream: "GET /v1/agents/:/runs/:/stream",
  cancel: "POST /v1/agents/:/runs/:/cancel",
  archive: "POST /v1/agents/:/archive",
  unarchive: "POST /v1/agents/:/unarchive",
  usage: "GET /v1/agents/:/usage",
  artifacts: "GET /v1/agents/:/artifacts",
  artifactUrl: "GET /v1/agents/:/artifacts/download",
  download: "GET /files/:",
  exchange: "POST /auth/exchange_user_api_key",
  privacyMode: "POST /aiserver.v1.DashboardService/GetUserPrivacyMode",
  analytics: "POST /aiserver.v1.AnalyticsService/TrackEvents",
}).map(([name, route]) => ({ name, pattern: new RegExp(`^${route.replaceAll(":", "([^/]+)")}$`) }));

const TAKE_NO_KEY = ["download", "privacyMode", "analytics"];

export class CursorService {
  agents = new Map();
  /** As `scriptedAgent` gives them, and with `run`, `agent`, `model`, `say`, `tool` and `pushTo`. */
  turns = [];
  /** Each as `{ name, task, body, at, port, isRefused }`, where `name` is a key of ROUTES. */
  requests = [];
  /** What scripts threw. */
  errors = [];
  /** The most agents that were unarchived at one time. */
  peak = 0;
  #interceptors = [];
  #server = createServer((request, response) => void this.#serve(request, response));

  /**
   * `folder` holds the agents' clones, and `gitEnv` is their environment. `script` is as for `scriptedAgent`; a reply
   * may also set the run's `status` and `git`. `maxAgents` limits unarchived agents. `createMs` and `runMs` add delay.
   * With the promise `machinesWaitFor`, agents are created at once, and clone and work only after it.
   * `rate`, as `{ limit, windowMs }`, bounds the requests to each endpoint but the streams and the files.
   */
  static async start(options) {
    const service = new CursorService();
    const me = { apiKeyName: "tests", userId: 1, userEmail: "test@example.com" };
    service.options = { script: {}, models: MODELS, me, maxAgents: Infinity, createMs: 0, runMs: 0, ...options };
    await new Promise((resolve) => service.#server.listen(0, "127.0.0.1", resolve));
    service.url = `http://127.0.0.1:${service.#server.address().port}`;
    /** What the CLI needs to use it. */
    service.env = { CURSOR_BACKEND_URL: service.url, CURSOR_API_KEY: KEY };
    return service;
  }

  /**
   * Gives the next `times` requests called `name` (of `task`, if set) to `handle(serve, request)`. `serve()` does what
   * the service would, and resolves to its reply. The handler returns a reply or HANG_UP, or throws a Refusal.
   */
  intercept({ name, task, times = 1 }, handle) {
    this.#interceptors.push({ name, task, times, handle });
  }

  of = (task) => this.turns.filter((turn) => turn.task === task);

  agentsOf = (task) => [...this.agents.values()].filter((agent) => agent.task === task);

  unarchived = () => [...this.agents.values()].filter((agent) => !agent.isArchived);

  close() {
    for (const { runs } of this.agents.values()) for (const run of runs) run.end("EXPIRED");
    this.#server.closeAllConnections();
    this.#server.close();
  }

  async #serve(request, response) {
    const answer = (status, body, headers) =>
      response.writeHead(status, { "content-type": "application/json", ...headers }).end(JSON.stringify(body));
    try {
      const url = new URL(request.url, this.url);
      const line = `${request.method} ${url.pathname}`;
      const { name, pattern } = ROUTES.find((route) => route.pattern.test(line)) ?? {};
      if (!name) throw new Refusal(404, "not_found");
      if (!TAKE_NO_KEY.includes(name) && request.headers.authorization !== `Bearer ${KEY}`)
        return answer(401, { code: "unauthorized", message: "Invalid User API Key" });

      const [, agentId, runId] = pattern.exec(line);
      const body = name === "create" || name === "followUp" ? await json(request) : undefined;
      const task = name === "create" ? identify(body).task : this.agents.get(agentId)?.task;
      const seen = { name, task, body, at: Date.now(), port: request.socket.remotePort };
      this.requests.push(seen);
      this.#countAgainstRate(seen);
      const serve = async () => this.#route(name, { agentId, runId, body, query: url.searchParams });
      const taker = this.#interceptors.find((one) => one.name === name && one.times > 0 && (one.task ?? task) === task);
      if (taker) taker.times--;
      const reply = await (taker ? taker.handle(serve, seen) : serve());

      if (reply === HANG_UP) response.destroy();
      else if (name === "stream") reply.stream(response, request.headers["last-event-id"]);
      else if (name === "download") response.end(reply);
      else answer(body ? 201 : 200, reply);
    } catch (error) {
      if (!(error instanceof Refusal) && !request.readableAborted) this.errors.push(error);
      const { status = 500, code = "internal_error", message, headers } = error instanceof Refusal ? error : {};
      answer(status, { error: { code, message } }, headers);
    }
  }

  #countAgainstRate(seen) {
    const { limit, windowMs } = this.options.rate ?? {};
    if (!limit || ["stream", "download"].includes(seen.name)) return;
    const counted = this.requests.filter(
      ({ name, at, isRefused }) => name === seen.name && !isRefused && at > seen.at - windowMs,
    );
    if (counted.length <= limit) return;
    seen.isRefused = true;
    const resetAt = counted[0].at + windowMs;
    throw new Refusal(429, "rate_limit_exceeded", "Rate limit exceeded. Please try again later.", {
      "retry-after": Math.ceil((resetAt - seen.at) / 1000),
      "x-ratelimit-limit": limit,
      "x-ratelimit-remaining": 0,
      "x-ratelimit-reset": Math.ceil(resetAt / 1000),
    });
  }

  #route(name, { agentId, runId, body, query }) {
    if (name === "exchange") return { accessToken: "dummy-access-token" };
    if (name === "privacyMode" || name === "analytics") return {};
    if (name === "me") return { createdAt: new Date(0).toISOString(), ...this.options.me };
    if (name === "models") return { items: this.options.models };
    if (name === "create") return this.#create(body);
    if (name === "listAgents") return { items: [...this.agents.values()].toReversed().map(describe) };
    const agent = this.agents.get(agentId);
    if (!agent) throw new Refusal(404, "agent_not_found");
    const run = agent.runs.find(({ id }) => id === runId);
    if (runId && !run) throw new Refusal(404, "run_not_found");
    const routes = {
      getAgent: () => describe(agent),
      followUp: () => ({ run: this.send(agent, body) }),
      listRuns: () => ({ items: agent.runs.toReversed().slice(0, Number(query.get("limit") ?? 20)) }),
      getRun: () => run,
      stream: () => run,
      cancel() {
        if (!run.isLive) throw new Refusal(409, "run_not_cancellable");
        run.end("CANCELLED");
        return { id: runId };
      },
      archive() {
        agent.isArchived = true;
        return { id: agentId };
      },
      unarchive: () => {
        if (agent.isArchived) this.#takePlace();
        agent.isArchived = false;
        return { id: agentId };
      },
      usage: () => ({
        ...usageOf(agent.runs, "totalUsage"),
        runs: agent.runs.map((one) => ({ id: one.id, ...usageOf([one], "usage") })),
      }),
      artifacts: () => ({ items: agent.machine.artifacts() }),
      artifactUrl: () => ({ url: `${this.url}/files/${agentId}?${query}` }),
      download: () => agent.machine.artifact(query.get("path")),
    };
    return routes[name]();
  }

  #takePlace() {
    const count = this.unarchived().length + 1;
    if (count > this.options.maxAgents)
      throw new Refusal(
        400,
        "validation_error",
        "You have reached your plan's limit. Upgrade to run more Cloud Agents.",
      );
    this.peak = Math.max(this.peak, count);
  }

  #checkModel({ model }) {
    if (!model) return;
    const listed = this.options.models.find(({ id }) => id === model.id);
    if (!listed) throw new Refusal(400, "invalid_model");
    const spell = ({ params }) =>
      params
        .map(({ id, value }) => `${id}=${value}`)
        .sort()
        .join();
    if (model.params && !listed.variants?.some((one) => spell(one) === spell(model)))
      throw new Refusal(400, "validation_error", `Model '${model.id}' does not match a known variant`);
  }

  async #create(body) {
    const { folder, gitEnv, createMs, machinesWaitFor } = this.options;
    const { agentId: id = `bc-${randomUUID()}`, name = "", repos, workOnCurrentBranch } = body;
    if (this.agents.has(id)) throw new Refusal(409, "agent_id_conflict");
    if (name.length > 100 || /^\s+$/.test(name)) throw new Refusal(400, "validation_error", "name is not valid");
    const variables = Object.entries(body.envVars ?? {});
    const isBad = ([key, value]) => key.startsWith("CURSOR_") || key.length > 255 || value.length > 4096;
    if (variables.length > 50 || variables.some(isBad) || (variables.length > 0 && body.agentId))
      throw new Refusal(400, "validation_error", "envVars is not valid");
    this.#checkModel(body);
    this.#takePlace();
    const [repo] = repos;
    const who = identify(body);
    const branch = workOnCurrentBranch ? repo.startingRef : `cursor/${id.slice(3, 11)}`;
    const machine = new Machine({ folder: join(folder, id), env: gitEnv, repo, branch, ...who });
    const agent = { id, name, ...who, body, machine, runs: [], isArchived: false, createdAt: new Date().toISOString() };
    this.agents.set(id, agent);
    const booted = Promise.all([Promise.resolve(machinesWaitFor).then(() => machine.boot()), sleep(createMs)]);
    const run = this.send(agent, body, booted);
    await (machinesWaitFor ? sleep(createMs) : booted).catch(() => {
      this.agents.delete(id);
      throw new Refusal(400, "validation_error", `Failed to verify existence of branch '${repo.startingRef}'`);
    });
    return { agent: describe(agent), run };
  }

  /** Starts a run, as a follow-up does. A test calls it to be a person on Cursor's site. */
  send(agent, { prompt, model = agent.body.model }, booted = Promise.resolve()) {
    if (agent.isArchived) throw new Refusal(409, "agent_archived");
    if (agent.runs.some((run) => run.isLive)) throw new Refusal(409, "agent_busy");
    this.#checkModel({ model });
    const run = new CloudRun(agent.id);
    agent.runs.push(run);
    booted
      .then(
        () => this.#play(agent, run, { prompt: prompt.text, model }),
        () => run.end("ERROR"),
      )
      .catch((error) => {
        if (run.isLive) this.errors.push(error);
        run.end("ERROR", { error: { message: `the test's script threw: ${error.stack}` } });
      });
    return run;
  }

  async #play(agent, run, message) {
    const { machine } = agent;
    const say = (text) => run.emit("assistant", { text });
    const facts = {
      ...message,
      agent,
      run,
      number: this.of(agent.task).length + 1,
      ended: run.ended,
      isLive: () => run.isLive,
      spend: (usage) => void (run.spent = usage),
      say,
      tool: (name, args, result) =>
        run.emit("tool_call", { callId: randomUUID(), name, status: "completed", args, result }),
    };
    run.setStatus("RUNNING");
    const [reply] = await Promise.all([
      machine.play(this.options.script, facts, (turn) => this.turns.push(turn)),
      sleep(this.options.runMs),
    ]);
    const repoUrl = machine.repo.url.replace(/^\w+:\/\//, "");
    const branches = [...machine.pushed].map((branch) => ({ repoUrl, branch }));
    const { stdout, stderr, code = 0, status = code ? "ERROR" : "FINISHED", git = { branches } } = reply;
    for (const line of stdout.split(/(?<=\n)/)) say(line);
    run.end(status, { git, ...(stdout && { result: stdout }), ...(stderr && code && { error: { message: stderr } }) });
  }
}

function describe({ id, name, body, runs, isArchived, createdAt }) {
  const status = isArchived ? "ARCHIVED" : runs.at(-1).isLive ? "ACTIVE" : "IDLE";
  const facts = { env: { type: "cloud" }, repos: body.repos, url: `https://cursor.com/agents/${id}` };
  return { id, name, status, ...facts, createdAt, updatedAt: createdAt, latestRunId: runs.at(-1).id };
}

function usageOf(runs, key) {
  const sum = (field) => runs.reduce((total, { spent }) => total + (spent?.[field] ?? 0), 0);
  const [inputTokens, outputTokens, cents] = [sum("inputTokens"), sum("outputTokens"), sum("costUsd") * 100];
  const [cacheReadTokens, cacheWriteTokens] = [sum("cacheReadTokens"), sum("cacheWriteTokens")];
  return {
    [key]: {
      inputTokens,
      outputTokens,
      cacheReadTokens,
      cacheWriteTokens,
      totalTokens: inputTokens + outputTokens + cacheReadTokens + cacheWriteTokens,
    },
    ...(runs.some(({ spent }) => spent?.costUsd !== undefined) && {
      cost: { rawCostCents: cents, chargedCents: cents },
    }),
  };
}
