import { cpSync, existsSync, mkdtempSync, readdirSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { createRepository } from "../git/repository.ts";
import { UserError } from "../util/errors.ts";
import { shellWord } from "../util/text.ts";
import { kickoff } from "./kickoff.ts";
import { say } from "./output.ts";

const GOAL = "Add a command that prints a text's word count, commonest word and longest word";

const demoFile = (name: string) => fileURLToPath(new URL(`../../examples/demo/${name}`, import.meta.url));

export async function demo(folder: string | undefined): Promise<void> {
  const repo = folder === undefined ? mkdtempSync(join(tmpdir(), "orchestrate-demo-")) : resolve(folder);
  if (existsSync(repo) && readdirSync(repo).length > 0) {
    throw new UserError(`${repo} is not empty.`, "Name a new folder, or none for a temporary one.");
  }
  cpSync(demoFile("repository"), repo, { recursive: true });
  await createRepository(repo, "Start textstats");
  // A demo must never post to the user's Slack.
  delete process.env.SLACK_BOT_TOKEN;

  say(
    `This demo's agent is a script, not a model. The engine, git and the checks are real.\nrepository: ${repo}\ngoal: ${GOAL}`,
  );
  const agentCommand = [process.execPath, demoFile("agent.js")].map(shellWord).join(" ");
  await kickoff(GOAL, { repo, name: "demo", wait: true, backend: "local", agentCommand });
  say(`\nLook around: cd ${shellWord(repo)} && git log --graph --oneline orch/demo/_result`);
}
