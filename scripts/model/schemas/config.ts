import Type, { type Static } from "typebox";
import { closed, count, dollars, shellLines, text, texts } from "./parts.ts";

const { Optional } = Type;
const seconds = (description: string) => Type.Number({ exclusiveMinimum: 0, description });

const AgentProfile = closed({
  extends: Optional(text("A built-in agent whose command and habits this one takes")),
  command: Optional(text("A program that speaks the Agent Client Protocol on stdio")),
  args: Optional(texts("Its arguments")),
  env: Optional(Type.Record(Type.String(), Type.String(), { description: "Extra environment, such as a base URL" })),
  mode: Optional(text("The session mode to ask for")),
});

const Limits = closed({
  maxParallel: Optional(count("Turns in progress at once; default 4 local, 8 cloud")),
  maxAgents: Optional(count("Agents in the whole run; default 200")),
  maxCostUsd: Optional(dollars("Spend of the whole run")),
  maxPlannerTurns: Optional(count("Turns of each planner; default 20")),
  maxDepth: Optional(count("Levels of subplanners; default 3", 0)),
  timeoutSec: Optional(seconds("Time limit of a turn; default 7200")),
  checkTimeoutSec: Optional(seconds("Time limit of setup and of each check; default 1800")),
});

export const Config = closed(
  {
    $schema: Optional(Type.String()),
    backend: Optional(Type.Enum(["local", "cursor", "temporal"], { description: "Where turns run" })),
    host: Optional(Type.Enum(["local", "cloud"], { description: "Where the engine runs" })),
    agent: Optional(text("claude, codex, cursor, gemini, opencode or a name from agents")),
    agentCommand: Optional(text("A shell line that acts as the agent")),
    agents: Optional(Type.Record(Type.String(), AgentProfile, { description: "More agents, by name" })),
    models: Optional(
      closed({
        planner: Optional(text("Model of planners and subplanners")),
        worker: Optional(text("Model of workers")),
        verifier: Optional(text("Model of verifiers")),
        fast: Optional(text("Model of roles that ask for fast")),
      }),
    ),
    setup: Optional(Type.String({ description: "Shell line that prepares each clone" })),
    checks: Optional(shellLines("Shell lines that guard each landing")),
    copy: Optional(texts("Ignored files, such as .env, to put in each clone")),
    passEnv: Optional(texts("Secret variables that agents and checks may see")),
    limits: Optional(Limits),
    slack: Optional(
      closed({
        channel: Optional(text("Channel id")),
        operators: Optional(texts("Slack user ids that may steer the run")),
      }),
    ),
    temporal: Optional(closed({ address: Optional(text("host:port")), taskQueue: Optional(text("Task queue")) })),
  },
  { title: "orchestrate.json" },
);

export type AgentProfile = Static<typeof AgentProfile>;
export type Config = Static<typeof Config>;
