import { requestOrFail } from "../runs/requests.ts";
import { maskFor, readSavedSettings } from "../store/settings.ts";
import { shortHash } from "../store/state-folder.ts";
import { checkoutRoot } from "../store/workspace.ts";
import { EXIT, UserError } from "../util/errors.ts";
import { oneLine } from "../util/text.ts";
import { say } from "./output.ts";
import { callerWorkspace, callingTask, type CallerFlags } from "./wiring/caller.ts";

const slack = () => import("./wiring/visit-slack.ts");

export async function raise(flags: CallerFlags & { reason: string }): Promise<void> {
  if (!flags.reason.trim()) throw new UserError("--reason is empty.", "Say what a person should look at.");
  const by = senderOf(flags);
  const workspace = await callerWorkspace(flags);
  const settings = readSavedSettings(workspace);
  // The engine cuts a long reason, and half a secret would no longer be recognised.
  const reason = maskFor(settings?.repo ?? checkoutRoot(workspace.path), settings)(flags.reason);
  // The id makes a repeated command count once.
  const cord = `command:${shortHash(`${by}\n${reason}`)}`;
  const { message, isLive } = await requestOrFail(workspace, { type: "andon_raise", cord, by, reason });
  say(`${message}. No new turn starts until a person runs \`orchestrate andon clear\`.`);
  if (!isLive) await (await slack()).visitSlack(workspace);
}

export async function clear(flags: CallerFlags & { note?: string }): Promise<void> {
  const task = callingTask();
  if (task) {
    throw new UserError(
      `An agent may raise Andon but not clear it, and this is the agent of ${task}.`,
      "Say in your handoff why it could be cleared. A person decides.",
      EXIT.failed,
    );
  }
  const workspace = await callerWorkspace(flags);
  const { message, isLive } = await requestOrFail(workspace, {
    type: "andon_clear",
    by: senderOf(flags),
    note: flags.note ?? "",
  });
  say(`${message}.`);
  if (!isLive) await (await slack()).visitSlack(workspace, "visit-after-clear");
}

function senderOf({ sender, agentId }: CallerFlags): string {
  const name = sender || callingTask() || process.env.USER || "operator";
  return oneLine(agentId ? `${name} (${agentId})` : name);
}
