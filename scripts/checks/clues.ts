// What the user's checkout has and a clone lacks, for causes.ts. It starts git, so it is for after a failure.
import type { Repository } from "../git/repository.ts";
import type { Settings } from "../model/settings.ts";
import { isBelow } from "../process/sandbox/rules.ts";
import { homeFolder } from "../store/state-folder.ts";
import { checkEnvironment, withoutEngineKeys } from "../util/secrets.ts";
import type { Clues } from "./causes.ts";

export async function gatherClues(
  { git, env, root }: Repository,
  { passEnv, copy }: Pick<Settings, "passEnv" | "copy">,
  { commit }: { commit: string },
): Promise<Required<Clues>> {
  const given = checkEnvironment(env, passEnv);
  // The engine's own keys are no project's business, though most CI files mention one.
  const withheld = Object.keys(withoutEngineKeys(env, passEnv)).filter(
    (name) => !(name in given) && !name.startsWith("GIT_CONFIG_"),
  );
  const search = ["grep", "-I", "--no-color", "--no-line-number", "--no-column", "--fixed-strings"];
  const files = [commit, "--", ":!.github", ":!*.md", ":!*.rst"];
  const home = homeFolder(env);
  const fromHome = isBelow(root, home) ? ["~", "$HOME", "${HOME}", "$(HOME)"] : [];
  const spellings = [root, ...fromHome.map((start) => start + root.slice(home.length))];
  const [found, naming, ignored] = await Promise.all([
    withheld.length > 0
      ? git.text([...search, "-how", ...withheld.flatMap((name) => ["-e", name]), ...files], { allow: [1] })
      : "",
    git.list([...search, "-lzw", ...spellings.flatMap((path) => ["-e", path]), ...files], { allow: [1] }),
    git.list(["ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory"]),
  ]);
  const names = new Set(found.split("\n"));
  return {
    withheld,
    mentioned: withheld.filter((name) => names.has(name)),
    namingCheckout: naming.map((entry) => entry.slice(commit.length + 1)),
    ignored: ignored.map((path) => path.replace(/\/$/, "")).filter((path) => !copy.includes(path)),
  };
}
