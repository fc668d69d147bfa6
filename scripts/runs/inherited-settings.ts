// The settings and the words that a follow-up takes over from the earlier run.
import { existsSync } from "node:fs";
import { otherStarter } from "../git/person.ts";
import type { Repository } from "../git/repository.ts";
import { linesOf, type Check } from "../model/checks.ts";
import { layerSettings, SETTINGS, settingsFrom, valueAt, type Overrides, type Settings } from "../model/settings.ts";
import { LOCAL_FILE, readLocalFacts } from "../store/local-facts.ts";
import { configFile, openVault } from "../store/settings.ts";
import { BOUNDS } from "../util/bounds.ts";
import { UserError } from "../util/errors.ts";
import { oneLine } from "../util/text.ts";
import { lacksSecrets } from "../util/vault.ts";
import type { Caller } from "./caller.ts";
import { requireJournalConsent } from "./consent.ts";
import { grantsIn } from "./grants.ts";
import type { ReadRun } from "./read.ts";
import { aboveFile } from "./setting-sources.ts";

const AGENT = ["agent", "agentCommand"];
const INHERITED = [...SETTINGS.keys()].filter(
  (key) => AGENT.includes(key) || /^(setup|setupInputs|checks|requiredChecks|limits\..*)$/.test(key),
);

const isSet = (value: unknown) => value !== undefined && !(Array.isArray(value) && value.length === 0);

/**
 * Those of the `saved` settings that today's flags do not replace. A guess is made afresh, and so is whatever came from
 * orchestrate.json, as long as there is one to read: the user may have changed it since. An agent that was named by a
 * flag stays, so that the code goes to no other vendor unasked, unless the run is a colleague's.
 */
export function inheritedSettings(saved: Settings, flags: Overrides, hasFile: boolean, isOurs = true): Overrides {
  const fromFlags = aboveFile(saved, {});
  const choosesAnew = [...AGENT, "backend", "host"].some((key) => isSet(valueAt(flags, key)));
  const keepsAgent = isOurs && saved.backend === "local" && !choosesAnew;
  return settingsFrom((_setting, key) => {
    if (AGENT.includes(key)) return keepsAgent && saved.sources?.[key] === "flag" ? valueAt(saved, key) : undefined;
    if (!INHERITED.includes(key) || isSet(valueAt(flags, key))) return undefined;
    const value = valueAt(!hasFile && saved.sources?.[key] === "file" ? saved : fromFlags, key);
    return key === "requiredChecks" && !isSet(value) ? undefined : value;
  });
}

/** Today's `flags` over what is inherited, and what to tell the user. Throws a UserError for want of a secret or consent. */
export async function withInherited(
  caller: Caller,
  repository: Repository,
  { workspace, tree: { state } }: ReadRun,
  flags: Overrides = {},
): Promise<{ settings: Overrides; notices: string[] }> {
  if (!state.settings) return { settings: flags, notices: [] };
  const isOurs = !otherStarter(repository, state, !workspace.wasRestored);
  const sealed = inheritedSettings(state.settings, flags, existsSync(configFile(repository.root)), isOurs);
  const inherited = openVault(workspace, repository, null).opened(sealed);
  const lacking = INHERITED.filter((key) => lacksSecrets(valueAt(inherited, key)));
  if (lacking.length > 0) {
    throw new UserError(
      `These settings of ${state.rootSlug} hold a secret, and its ${LOCAL_FILE} is not here: ${lacking.join(", ")}.`,
      "Give them again, with their flags or in orchestrate.json.",
    );
  }
  await requireJournalConsent(caller, repository, { workspace, run: state }, grantsIn(inherited), {});

  const show = (key: string, value: unknown) =>
    /checks$/i.test(key)
      ? linesOf(value as Check[]).map((line) => `  check: ${oneLine(line)}`)
      : `  ${key}: ${oneLine(String(value))}`;
  const lines = INHERITED.flatMap((key) => (isSet(valueAt(sealed, key)) ? show(key, valueAt(sealed, key)) : []));
  const given = flags.requiredChecks ?? [];
  const replaced = state.settings.requiredChecks.filter(
    (line) => given.length > 0 && !given.includes(openVault(workspace, repository, null).opened(line)),
  );
  const notices = [
    ...(lines.length > 0 ? [`Inherited from ${state.rootSlug}:`, ...lines] : []),
    ...replaced.map(
      (line) => `Your --check replaces \`${oneLine(line)}\` of ${state.rootSlug}. Give both to keep both.`,
    ),
  ];
  return { settings: layerSettings(inherited, flags), notices };
}

/** The earlier context, and then the files of today's `--context` that it does not already hold. */
export function joinContexts(earlier: string, files: readonly string[]): string[] {
  const all = [earlier, ...files.filter((text) => !`\n\n${earlier}\n\n`.includes(`\n\n${text}\n\n`))];
  if (Buffer.byteLength(all.join("")) <= BOUNDS.contextBytes) return all;
  throw new UserError(
    `--context: with the earlier run's, the files are over the limit of ${BOUNDS.contextBytes / 1e6} MB.`,
    "Commit the long ones to the repository, and name them in the goal.",
  );
}

/** The earlier run's values for the placeholders in `inherited`. The new run needs them, to keep those out of its record. */
export function secretsFor({ workspace }: ReadRun, inherited: unknown): Record<string, string> {
  const text = JSON.stringify(inherited);
  const isInherited = ([placeholder, value]: [string, string]) =>
    text.includes(placeholder) || text.includes(JSON.stringify(value).slice(1, -1));
  return Object.fromEntries(Object.entries(readLocalFacts(workspace).secrets ?? {}).filter(isInherited));
}
