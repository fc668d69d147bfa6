// `comment` and `andon raise` for an agent in the sandbox, which cannot see the workspace. The engine does them for it,
// and knows no other request.
import { randomUUID } from "node:crypto";
import { readFileSync } from "node:fs";
import { basename, join } from "node:path";
import type { TurnRequest } from "../backends/contract.ts";
import { OwnFolder } from "../process/own-folder.ts";
import { askThroughHatch, HATCH } from "../process/sandbox/hatch.ts";
import type { Workspace } from "../store/workspace.ts";
import { EXIT, UserError } from "../util/errors.ts";
import type { Env } from "../util/secrets.ts";
import type { Caller } from "./caller.ts";
import { postComment, uploadable, type CommentOptions } from "./comment.ts";
import { raiseAndon } from "./steering.ts";

export const commentFromAnywhere: typeof postComment = (caller, body, options) => {
  const { [HATCH]: hatch, ORCHESTRATE_WORKSPACE: path = caller.cwd } = caller.env;
  if (!hatch) return postComment(caller, body, options);
  // It is read in here, so that the engine cannot be made to read what the agent may not.
  const content = options.file && readFileSync(uploadable(caller, options.file, { path }), "base64");
  return askThroughHatch(hatch, { ...options, command: "comment", body, content });
};

export const raiseFromAnywhere: typeof raiseAndon = (caller, options) => {
  const hatch = caller.env[HATCH];
  return hatch ? askThroughHatch(hatch, { ...options, command: "andon raise" }) : raiseAndon(caller, options);
};

/** The engine's side. `question` is whatever the agent chose to send. */
export async function answerAgent(workspace: Workspace, env: Env, turn: TurnRequest, question: unknown) {
  const given = Object.entries(question ?? {}).filter(([, value]) => typeof value === "string");
  const texts = Object.fromEntries(given) as Record<string, string>;
  const { command, body = "", reason = "", criticality, file, content = "" } = texts;
  const picked = (...keys: (keyof CommentOptions)[]) =>
    Object.fromEntries(given.filter(([key]) => keys.some((one) => one === key)));
  const caller: Caller = { cwd: workspace.path, env: { ...env, ORCHESTRATE_TASK: turn.task }, onNotice() {} };
  const speaker = { ...picked("sender", "agentId"), workspace: workspace.path };
  if (command === "andon raise") return raiseAndon(caller, { ...speaker, reason });
  if (command !== "comment")
    throw new UserError("An agent may ask only for `comment` and `andon raise`.", "Nothing was changed.", EXIT.failed);

  const folder = new OwnFolder(join(turn.logFolder, `attached-${randomUUID()}`), workspace.path);
  try {
    if (file) folder.write(basename(file), Buffer.from(content, "base64"));
    return await postComment(caller, body, {
      ...speaker,
      ...picked("task", "threadTs", "comment"),
      criticality: criticality === "required" ? "required" : "best_effort",
      ...(file && { file: join(folder.path, basename(file)) }),
    });
  } finally {
    folder.remove(".");
  }
}
