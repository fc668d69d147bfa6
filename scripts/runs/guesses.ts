// What a new run takes from the repository itself, where neither a flag nor orchestrate.json says.
import { existsSync } from "node:fs";
import { join } from "node:path";
import { expandCopy } from "../clones/copy-list.ts";
import type { Repository } from "../git/repository.ts";
import type { Plan } from "../model/schemas/plan.ts";
import type { Settings } from "../model/settings.ts";
import { isOverlongLine } from "../util/bounds.ts";
import { UserError } from "../util/errors.ts";
import { listSome } from "../util/text.ts";
import type { Caller } from "./caller.ts";
import { requireConsent } from "./consent.ts";
import { projectAt, textIn } from "./detect/project.ts";
import { declaredForWorktrees, type Declared } from "./detect/worktrees.ts";

/** `settings`, with what `init` would write for `commit` in their gaps, and what to tell the user of that. */
export async function withGuesses(
  caller: Caller,
  repository: Repository,
  settings: Settings,
  /** `earlier` is the run that this one follows up. Where its checks were guessed, a --check does not end that. */
  { commit, plan, earlier }: { commit: string; plan?: Pick<Plan, "setup">; earlier?: Settings | null | undefined },
): Promise<{ settings: Settings; notices: string[] }> {
  const { sources = {}, requiredChecks } = settings;
  const wants = {
    setup: !sources.setup && plan?.setup === undefined,
    checks: !sources.checks && (requiredChecks.length === 0 || !!earlier?.guessed?.includes("checks")),
  };
  const declared = declaredForWorktrees((path) => textIn(repository.root, path));
  const found = wants.setup || wants.checks ? await commandsAt(repository, commit, declared) : null;
  const copied = sources.copy ? null : await allowedCopies(caller, repository, declared);

  const setup = wants.setup && !isOverlongLine(found?.setup) ? found?.setup : "";
  const checks = (wants.checks && found?.checks) || [];
  const copy = copied?.copy ?? [];
  const guesses = { ...(setup && { setup }), ...(checks.length > 0 && { checks }), ...(copy.length > 0 && { copy }) };
  const guessed = Object.keys(guesses) as (keyof typeof guesses)[];
  const chosen = [
    ...(setup ? [`  setup: ${setup}`] : []),
    ...checks.map((line) => `  check: ${line}`),
    ...(copy.length > 0 ? [`  copy: ${listSome(copy, 8)}`] : []),
  ];
  const heading = "Guessed from the repository; `orchestrate init` writes these to orchestrate.json, for you to edit:";
  const notices = [
    ...(chosen.length > 0 ? [heading, ...chosen] : []),
    ...(wants.checks && found ? passedOverNotices(found.passedOver) : []),
    ...(copied?.notices ?? []),
  ];
  return { settings: guessed.length > 0 ? { ...settings, ...guesses, guessed } : settings, notices };
}

export const passedOverNotices = (passedOver: readonly string[]): string[] =>
  passedOver.length > 0 ? [`Passed over: ${passedOver.join("; ")}.`] : [];

async function commandsAt(repository: Repository, commit: string, { steps }: Declared) {
  const project = await projectAt(repository, commit);
  // The parsers are slow to load.
  if (!project.hasTexts && steps.length === 0) return null;
  return (await import("./detect/guess.ts")).guessCommands(project, steps);
}

/** A list that git tracks may be anyone's work, as a tracked `copy` may. Without consent the run goes on without it. */
async function allowedCopies(caller: Caller, repository: Repository, declared: Declared) {
  const [copy, notices]: [string[], string[]] = [[], []];
  for (const [file, entries] of Object.entries(declared.copy).filter(([, some]) => some.length > 0)) {
    const present = await presentFiles(repository, entries);
    if (present.length === 0) continue;
    try {
      await requireConsent(caller, repository, join(repository.root, file), [{ key: "copy", value: present }]);
      copy.push(...present);
    } catch (error) {
      if (!(error instanceof UserError)) throw error;
      notices.push(
        `Clones do not get ${listSome(present, 8)}, since git tracks ${file}, which asks for that. --trust accepts it.`,
      );
    }
  }
  return { copy: [...new Set(copy)], notices };
}

/** A list that `copy` would refuse names nothing. */
async function presentFiles(repository: Repository, entries: string[]): Promise<string[]> {
  const files = await expandCopy(repository, entries).catch((error: unknown) => {
    if (error instanceof UserError) return [];
    throw error;
  });
  return files.filter((path) => existsSync(join(repository.root, path)));
}
