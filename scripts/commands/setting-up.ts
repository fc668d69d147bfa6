// The commands that prepare a repository for runs.
import type { DoctorOptions } from "../runs/doctor.ts";
import type { Diagnosed } from "../runs/dry-run.ts";
import { EXIT } from "../util/errors.ts";
import { consenting, type TrustFlag } from "./consent.ts";
import { settingsIn } from "./definitions/parts.ts";
import { caller, print, say, show, type JsonFlag } from "./output.ts";
import { onInterrupt } from "./terminal.ts";

export async function init(flags: { force?: boolean; repo?: string }): Promise<void> {
  const { file, text, notices, hasChecks } = await (await import("../runs/init.ts")).writeConfig(caller, flags);
  print(text);
  const advice = hasChecks
    ? "These are guesses from its files. `orchestrate doctor --run` tries them in a new clone."
    : 'No checks were found. Put your test command in "checks", or results will be unchecked.';
  say([...notices, `Wrote ${file}. ${advice}`].join("\n"));
}

export async function doctor(flags: JsonFlag & TrustFlag & DoctorOptions): Promise<void> {
  const { diagnose } = await import("../runs/doctor.ts");
  const interrupt = new AbortController();
  const stopListening = flags.run ? onInterrupt("Stopping.", () => interrupt.abort()) : undefined;
  const asking = consenting({ ...caller, signal: interrupt.signal }, flags);
  const found = await diagnose(asking, { ...flags, settings: settingsIn(flags) }).finally(stopListening);
  show(flags, found, () => found.map(describe).join("\n"));
  if (found.some(({ ok }) => !ok)) process.exitCode = EXIT.badInput;
  else if (!flags.json)
    say(
      flags.run
        ? 'To start a run: orchestrate kickoff "<goal>"'
        : "To try setup and the checks: orchestrate doctor --run",
    );
}

function describe({ subject, ok, isUntried, isWarning, text, output, cure }: Diagnosed): string {
  const lines = [`${subject}: ${text}`, output && output.replace(/^/gm, "| "), cure].filter(Boolean).join("\n");
  return `${(isUntried ? "?" : isWarning ? "warn" : ok ? "ok" : "FAIL").padEnd(6)}${lines.replaceAll("\n", "\n      ")}`;
}
