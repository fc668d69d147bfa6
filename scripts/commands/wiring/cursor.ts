import type { Backend } from "../../backends/contract.ts";
import { CursorBackend } from "../../backends/cursor/cursor-backend.ts";
import { render } from "../../briefs/template.ts";
import { remoteAddress } from "../../git/address.ts";
import type { Site } from "../../runs/environment.ts";
import { UserError } from "../../util/errors.ts";

export async function cursorBackend({ repository, workspace, settings, run, keys }: Site): Promise<Backend> {
  const { root, remote } = repository;
  if (!remote) {
    throw new UserError(
      `${root} has no remote, and cloud agents work from one.`,
      "Add one with `git remote add origin <url>`, give --repo <url>, or use --backend local.",
    );
  }
  return new CursorBackend({
    apiKey: keys.CURSOR_API_KEY,
    repository,
    repoUrl: remoteAddress(root, remote.url),
    run,
    isNew: !workspace.hasRun,
    isHosted: settings.host === "cloud",
    defaultModels: settings.models,
    catchUpPrompt: (branch) => render("catch-up", { branch }),
  });
}
