// Takes a runner's own secrets out of a turn's result. The engine does not know them, and would record and push them.
import { MASKED, maskOf, secretReplacer } from "../../../util/secrets.ts";
import type { TurnRequest, TurnResult } from "../../contract.ts";

type Result = Exclude<TurnResult, { kind: "detached" }>;

/** Also says on which runner a failure happened, and where work that was set aside has stayed. */
export function maskedResult(
  result: Result,
  request: TurnRequest,
  { secrets, runner }: { secrets: readonly string[]; runner: string },
): Result {
  const mask = maskOf(secrets);
  const onRunner = (text: string) => `${mask(text)} (on ${runner})`;
  const setAside = (result.setAside ?? []).map(({ note, cure }) => ({
    note: onRunner(note),
    cure: cure && mask(cure),
  }));
  const notes = { setAside, hooksOff: result.hooksOff?.map(mask) ?? [] };
  if (result.kind === "interrupted") return { ...result, ...notes };
  if (result.kind === "failed") {
    const { detail, cure } = result.failure;
    const failure = { ...result.failure, detail: onRunner(detail), ...(cure && { cure: mask(cure) }) };
    return { ...result, ...notes, failure };
  }
  const plan = result.plan && maskedPlan(result.plan, secrets, `${request.prompt}\n${request.plan}`);
  return { ...result, ...notes, message: mask(result.message), plan };
}

/** A plan's lines must still work. So the engine is left to seal what it `sent`, and what it can tell by shape alone. */
function maskedPlan(plan: string, secrets: readonly string[], sent: string): string {
  const byShape = new Set<string>();
  secretReplacer([])(plan, (found) => (byShape.add(found), found));
  const isOwn = (found: string) => !byShape.has(found) || secrets.some((secret) => found.includes(secret));
  return secretReplacer(secrets)(plan, (found) => (isOwn(found) && !sent.includes(found) ? MASKED : found));
}
