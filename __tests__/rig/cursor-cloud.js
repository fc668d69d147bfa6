// Cloud agents for a scratch folder: the stand-in of cursor/service.js, working from the scratch folder's remote.
import { join } from "node:path";
import { CursorService } from "./cursor/service.js";
import { onCleanup, until } from "./scratch.js";

export { HANG_UP, Refusal } from "./cursor/service.js";

/**
 * Use it like `scriptedAgent`, and give the CLI its `env`, as `start` and `cli` do. The key then chooses this backend.
 * The repository gets a remote if it has none. For `options`, see `CursorService.start`.
 */
export async function cursorCloud(box, script = {}, options = {}) {
  const remote = box.git("remote") ? box.git("remote", "get-url", "origin") : box.addRemote();
  const folder = join(box.root, "cloud");
  const cloud = await CursorService.start({ folder, gitEnv: box.env, script, ...options });
  onCleanup(() => {
    cloud.close();
    if (cloud.errors.length > 0) throw cloud.errors[0];
  });
  const flags = ["--backend", "cursor"];
  const env = { ...cloud.env, ORCHESTRATE_BACKOFF_MS: "20" };
  const start = (args, more = {}) => box.start(args, { ...more, env: { ...env, ...more.env } });
  return Object.assign(cloud, {
    remote,
    flags,
    env,
    start,
    cli: (args, more) => start(args, more).done,
    reaches: (id, count = 1) => until(() => cloud.of(id)[count - 1], `turn ${count} of ${id}`),
  });
}
