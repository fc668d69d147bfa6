// Any program as an agent: the prompt on stdin, the final message on stdout.
import { classifyFailure, type Failure } from "../../model/failure.ts";
import { NO_USAGE } from "../../model/usage.ts";
import { Capture } from "../../process/capture.ts";
import { runShell } from "../../process/shell.ts";
import type { Supervisor } from "../../process/supervisor.ts";
import { BOUNDS } from "../../util/bounds.ts";
import { keepEnd } from "../../util/text.ts";
import type { Driver } from "./driver.ts";

export function commandDriver(line: string, supervisor: Supervisor): Driver {
  return {
    description: "your command",
    async run({ request, cwd, env, signal, mask, onActivity }) {
      const stdout = new Capture(
        { headChars: BOUNDS.handoffChars * 0.45, tailChars: BOUNDS.handoffChars * 0.54 },
        mask,
      );
      const stderr = new Capture({ headChars: 0, tailChars: 4000 }, mask);
      const { code } = await runShell(supervisor, {
        line,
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
    },
  };
}

function failureOf(code: number, stderr: string, stdout: string): Failure {
  // Only the last lines give the cause. Earlier ones are the agent's work, which may well be about rate limits.
  const lastLines = (stderr.trim() || stdout.trim()).slice(-2000).split("\n").slice(-5).join("\n");
  const failure = classifyFailure(`exit code ${code}: ${lastLines}`);
  const detail = `exit code ${code}: ${keepEnd(stderr.trim() || stdout.trim() || "(no output)", 2000)}`;
  const cure = "The agent command was not found. It runs in a clone, so give programs and scripts by absolute path.";
  return { ...failure, detail, ...(code === 127 && { cure }) };
}
