// What people have told the run, each with its answer.
import { ROOT } from "../model/names.ts";
import type { Tree } from "../model/tree.ts";
import type { Mask } from "../util/secrets.ts";
import { oneLine, printable } from "../util/text.ts";

export type SteerView = ReturnType<typeof steersOf>[number];

/** Those that an earlier run was told are left out. `answer` is null while one is awaited. */
export function steersOf({ state }: Tree, mask: Mask = String) {
  const clean = (text: string) => printable(mask(text)).trim();
  return (state.steers ?? [])
    .filter(({ seq }) => seq > 0)
    .map(({ id, at, by, task, text, question = "", answer }) => ({
      id,
      at,
      task,
      by: oneLine(mask(by), 80),
      to: task === ROOT ? "the planner" : task,
      text: clean(text),
      question: clean(question),
      answer: answer && clean(answer),
    }));
}

export const noAnswer = ({ answer }: SteerView): string =>
  answer === null ? "No answer yet." : "No answer was given.";

/** A few lines for each of the latest `most`. */
export const steerLines = (tree: Tree, most: number): string[] =>
  steersOf(tree)
    .slice(-most)
    .flatMap((steer) => [
      `${steer.by} told ${steer.to}: ${oneLine(steer.text, 300)}`,
      ...(steer.question ? [`  It had asked: ${oneLine(steer.question, 300)}`] : []),
      `  ${steer.answer ? `Answer: ${oneLine(steer.answer, 600)}` : noAnswer(steer)}`,
    ]);
