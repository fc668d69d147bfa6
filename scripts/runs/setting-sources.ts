// How flags, the environment and orchestrate.json make a run's settings. The run remembers which of them gave each
// one, so that the file can be read again without overriding a flag.
import { layerSettings, SETTINGS, settingsFrom, valueAt, type Overrides, type Settings } from "../model/settings.ts";

export interface Layers {
  file: Overrides;
  environment: Overrides;
  /** By flags. */
  given: Overrides;
}

type Sources = NonNullable<Overrides["sources"]>;

const keysIn = (layer: Overrides): string[] =>
  [...SETTINGS].flatMap(([key, { isForOneRun }]) => (isForOneRun || valueAt(layer, key) === undefined ? [] : [key]));

const from = (source: Sources[string], layer: Overrides): Sources =>
  Object.fromEntries(keysIn(layer).map((key) => [key, source]));

const partOf = (layer: Overrides, isWanted: (key: string) => boolean): Overrides =>
  settingsFrom((_setting, key) => (isWanted(key) ? valueAt(layer, key) : undefined));

/** A guess stops being one once it has a source. */
function withSources(chosen: Overrides, sources: Sources): Overrides {
  const guessed = chosen.guessed?.filter((key) => !sources[key]);
  return { ...chosen, ...(guessed && { guessed }), sources };
}

export const started = ({ file, environment, given }: Layers): Overrides =>
  withSources(layerSettings(file, environment, given), {
    ...from("file", file),
    ...from("variable", environment),
    ...from("flag", given),
  });

/** Where a run recorded none, whatever a flag can give, and neither the file nor a default explains, came from one. */
function sourcesOf(saved: Settings, file: Overrides): Sources {
  const isFromFlag = (key: string) => {
    const { flag, group, default: usual } = SETTINGS.get(key) ?? {};
    return !!(flag ?? group) && valueAt(file, key) === undefined && valueAt(saved, key) !== usual;
  };
  return saved.sources ?? from("flag", partOf(saved, isFromFlag));
}

/** A run that goes on with its `saved` settings. Only flags change them. */
export const carriedOn = (saved: Settings, { file, environment, given }: Layers): Overrides =>
  withSources(layerSettings(environment, saved, given), { ...sourcesOf(saved, file), ...from("flag", given) });

/** The `saved` settings that the file cannot change. */
export function aboveFile(saved: Settings, file: Overrides): Overrides {
  const sources = sourcesOf(saved, file);
  return partOf(saved, (key) => !!SETTINGS.get(key)?.isForOneRun || ["flag", "variable"].includes(sources[key] ?? ""));
}

/** A run that takes the file afresh. Its guesses, and the place where it runs, stay unless the file has others. */
export function reloaded(saved: Settings, { file, environment, given }: Layers): Overrides {
  const below = partOf(saved, (key) => ["backend", "host", ...(saved.guessed ?? [])].includes(key));
  const above = aboveFile(saved, file);
  const earlier = Object.entries(sourcesOf(saved, file)).filter(([, source]) => source !== "file");
  return withSources(layerSettings(environment, below, file, above, given), {
    ...from("file", file),
    ...Object.fromEntries(earlier.filter(([key, source]) => source !== "inferred" || valueAt(file, key) === undefined)),
    ...from("flag", given),
  });
}

/** In the keys of orchestrate.json. */
export function differences(ours: Overrides, theirs: Overrides): { key: string; from: unknown; to: unknown }[] {
  return [...SETTINGS].flatMap(([key, { isForOneRun }]) => {
    const change = { key, from: valueAt(ours, key), to: valueAt(theirs, key) };
    return isForOneRun || JSON.stringify(change.from) === JSON.stringify(change.to) ? [] : [change];
  });
}
