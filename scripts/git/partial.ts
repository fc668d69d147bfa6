// A partial checkout fetches objects as it needs them, with the user's credentials. A clone that borrows from it has
// none, so it asks the engine, which fetches them into the checkout.
import type { Socket } from "node:net";
import { Readable } from "node:stream";
import { fileURLToPath } from "node:url";
import type { Sandbox } from "../process/sandbox/sandbox.ts";
import { errorMessage, UserError } from "../util/errors.ts";
import { shellWord } from "../util/text.ts";
import type { Git } from "./git.ts";
import type { Config } from "./plain-settings.ts";
import type { Repository } from "./repository.ts";

const CONNECT = fileURLToPath(new URL("../../bin/connect.js", import.meta.url));
/** Room to ask for a million objects. */
const MAX_REQUEST_CHARS = 80_000_000;

/** The remote that has what the checkout lacks. */
function promisorOf({ config }: Repository): string | undefined {
  const named = config.flatMap(([key, value]) => (value === "true" && /^remote\.(.+)\.promisor$/.exec(key)?.[1]) || []);
  return named[0] ?? new Map(config).get("extensions.partialclone");
}

function fetchObjects(git: Git, remote: string, ids: readonly string[]): Promise<unknown> {
  const flags = ["--no-tags", "--no-write-fetch-head", "--recurse-submodules=no", "--stdin"];
  const input = `${ids.join("\n")}\n`;
  return git.run(["-c", "fetch.negotiationAlgorithm=noop", "fetch", ...flags, remote], { input });
}

/** Every clone needs these, so a run that cannot have them does not start. */
export async function fetchMissingFiles(repository: Repository, commit: string): Promise<void> {
  const { git } = repository;
  const remote = promisorOf(repository);
  if (!remote) return;
  const objects = await git.text(["rev-list", "--objects", "--missing=print", `${commit}^{tree}`]);
  const missing = objects.match(/(?<=^\?)\w+/gm);
  if (!missing) return;
  await fetchObjects(git, remote, missing).catch((error: unknown) => {
    throw new UserError(
      `This partial clone lacks files of the base, and could not fetch them: ${errorMessage(error)}`,
      "Check that `git fetch` works.",
    );
  });
}

/** Returns the settings with which a clone gets what the checkout lacks. That remote shows no ref and takes no push. */
export function lendHistory(repository: Repository, sandbox: Sandbox): Config {
  const remote = promisorOf(repository);
  if (!remote) return [];
  const socket = sandbox.serve("history", (client, signal) => upload(repository.git.with({ signal }), remote, client));
  return [
    ["remote.history.url", "/dev/null"],
    ["remote.history.uploadPack", [process.execPath, CONNECT, socket].map(shellWord).join(" ")],
    ["remote.history.promisor", "true"],
    ["remote.history.partialCloneFilter", "blob:none"],
    ["remote.history.skipFetchAll", "true"],
  ];
}

async function upload(git: Git, remote: string, client: Socket): Promise<void> {
  /** Git would fetch what is wanted one object at a time, or not at all. So each request waits until all are here. */
  async function* requests() {
    let request = "";
    for await (const chunk of client.setEncoding("latin1").iterator({ destroyOnReturn: false })) {
      request += chunk;
      if (request.length > MAX_REQUEST_CHARS) return;
      if (!request.endsWith("0000")) continue;
      const wanted = request.match(/(?<=want )[0-9a-f]{40}([0-9a-f]{24})?(?=\n)/g);
      if (wanted) await fetchObjects(git, remote, wanted);
      yield Buffer.from(request, "latin1");
      request = "";
    }
  }
  const input = Readable.from(requests()).on("error", () => client.destroy());
  const config = ["uploadpack.allowFilter=true", "uploadpack.hideRefs=refs", "uploadpack.hideRefs=HEAD"];
  await git.run([...config.flatMap((setting) => ["-c", setting]), "upload-pack", "."], {
    env: { GIT_PROTOCOL: "version=2" },
    input,
    onStdout: (stdout) => stdout.pipe(client),
  });
}
