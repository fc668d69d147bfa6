// Any program as an agent: the prompt on stdin, the final message on stdout.
import { basename } from "node:path";
import { failureInLog, failureInReply, type Failure } from "../../model/failure.ts";
import { NO_USAGE } from "../../model/usage.ts";
import { Capture } from "../../process/capture.ts";
import type { Enclosure } from "../../process/sandbox/enclosure.ts";
import { runShell } from "../../process/shell.ts";
import type { Supervisor } from "../../process/supervisor.ts";
import { USUAL_HOSTS, type AgentNeeds } from "./agent-homes.ts";
import { MESSAGE_LIMITS, type Driver, type DriverResult, type DriverTurn } from "./driver.ts";
import { enclosedTurn } from "./enclosed-turn.ts";
import { BUILT_IN } from "./profiles.ts";

export function commandDriver(line: string, supervisor: Supervisor): Driver {
  const needs = needsOfCommand(line);
  return {
    name: "your command",
    description: "your command",
    run: (turn) =>
      enclosedTurn(turn, { needs, hosts: USUAL_HOSTS, env: turn.env }, (enclosure) => run(turn, enclosure)),
  };

  async function run(
    { request, cwd, env, signal, mask, onActivity }: DriverTurn,
    enclosure: Enclosure,
  ): Promise<DriverResult> {
    const stdout = new Capture(MESSAGE_LIMITS, mask);
    const stderr = new Capture({ headChars: 0, tailChars: 4000 }, mask);
    const { code } = await runShell(supervisor, {
      line,
      enclosure,
      cwd,
      env,
      signal,
      input: request.prompt,
      timeoutSec: request.timeoutSec,
      isTimedByCaller: true,
      onStdout(text) {
        stdout.add(text);
        onActivity({ kind: "text", text });
      },
      onStderr(text) {
        stderr.add(text);
        onActivity({ kind: "status", text });
      },
    });
    if (code === 0) return { message: stdout.text, usage: NO_USAGE };
    return { failure: failureOf(code, stderr.masked, stdout.masked), usage: NO_USAGE };
  }
}

/** A line that runs a built-in agent's program, as `claude -p` does, gets that agent's folder. */
export function needsOfCommand(line: string): AgentNeeds[] {
  const words = line.split(/[\s;|&()'"]+/).map((word) => basename(word));
  // Too many programs are called `agent`.
  return BUILT_IN.flatMap(({ programs: [program = ""], needs }) => (needs && words.includes(program) ? [needs] : []));
}

function failureOf(code: number, stderr: string, stdout: string): Failure {
  // `claude -p` prints its error as its answer, while stderr may hold any warning.
  const inReply = failureInReply(stdout);
  if (inReply) return inReply;
  const cure = "The agent command was not found. It runs in a clone, so give programs and scripts by absolute path.";
  return { ...failureInLog(`exit code ${code}`, stderr.trim() || stdout), ...(code === 127 && { cure }) };
}
