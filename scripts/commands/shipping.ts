// The command that turns a finished run into commits for review.
import { resolve } from "node:path";
import { readRun } from "../runs/read.ts";
import { shipRun } from "../runs/ship/ship-run.ts";
import { EXIT, UserError } from "../util/errors.ts";
import { printable } from "../util/text.ts";
import { actionLines } from "../views/next-step.ts";
import { shippedLines, shippedRemarks } from "../views/shipped.ts";
import { consenting } from "./consent.ts";
import { settingsIn } from "./definitions/parts.ts";
import { followAfter, requireFollowable } from "./following.ts";
import { caller, show } from "./output.ts";
import type { RunFlags } from "./running.ts";
import { foregroundCaller } from "./terminal.ts";

export interface ShipFlags extends RunFlags {
  squash?: boolean;
  without?: string[];
  pr?: boolean;
  follow?: boolean;
}

export async function ship(name: string | undefined, flags: ShipFlags): Promise<void> {
  const here = { ...caller, cwd: resolve(caller.cwd, flags.repo ?? ".") };
  if (flags.follow) await requireFollowable(flags);
  let how: string | undefined;
  const foreground = foregroundCaller();
  const run = await shipRun(consenting(foreground, flags), name ?? (await readRun(here, undefined)).workspace.path, {
    ...flags,
    ...(flags.without && { without: flags.without.flatMap((names) => names.split(",")).filter(Boolean) }),
    // As a setting, it would ask for a pull request of the result.
    settings: settingsIn({ ...flags, pr: undefined }),
    onDone: (done) => (how = done),
  });
  const { data, text, exitCode } = await run.result;
  const { shipped, shipFault, base } = run.tree.state;
  if (data.status !== "succeeded") {
    show(flags, data, () => text);
    return void (process.exitCode = exitCode);
  }
  if (!how) {
    const { cause, next } = shipFault ?? { cause: "Shipping was interrupted.", next: "Ship again to go on." };
    const code = foreground.signal?.aborted ? EXIT.interrupted : EXIT.failed;
    if (!flags.json) throw new UserError(cause, next, code);
    show(flags, { ...data, exitCode: code }, () => "");
    return void (process.exitCode = code);
  }
  if (how === "empty" || !shipped)
    return show(
      flags,
      { ...data, exitCode: EXIT.ok, changed: false },
      () => `Nothing to ship: it would change nothing on ${base.ref}.`,
    );
  const unchanged = how === "unchanged" ? ["Nothing has changed since it was last shipped."] : [];
  const lines = [
    ...unchanged,
    ...shippedLines(run.tree, shipped),
    ...shippedRemarks(shipped),
    ...actionLines(data.next),
  ];
  if (await followAfter(run, flags, { text: lines.join("\n") })) return;
  show(flags, { ...data, changed: how === "made" }, () => printable(lines.join("\n")));
}
