// What people are told of a round, and of its end.
import { fitted } from "../../github/description.ts";
import { MAX_ANSWER_CHARS } from "../../model/follow.ts";
import type { Answer, Asked } from "../../model/schemas/follow.ts";
import { keepStart, listSome, plural } from "../../util/text.ts";
import { inline, prose } from "../../views/markdown-text.ts";
import { joinPresent } from "../../views/tables.ts";
import type { Work } from "./rules.ts";

const MAX_ANSWERS_CHARS = 50_000;
const NO_WORDS = "The agents left no words on this.";

export function workInWords({ failures, comments, merge }: Work): string {
  const people = listSome([...new Set(comments.map(({ by }) => by))], 3);
  return joinPresent("; ", [
    failures.length > 0 && `the failure of ${listSome([...new Set(failures.map(({ name }) => name))], 3)}`,
    comments.length > 0 && `${plural(comments.length, "comment")} by ${people}`,
    merge,
  ]);
}

export interface Reply {
  key: string;
  text: string;
  thread: number | null;
}

/** One in each thread on a line of code, and one for all the rest. */
export function repliesTo(asked: readonly Asked[], answers: readonly Answer[], pushed: string | null): Reply[] {
  const footer = signed(pushed ? `Pushed as ${pushed}.` : "No code was changed.");
  return [...new Set(asked.map(({ thread }) => thread))].map((thread) => {
    const these = asked.filter((one) => one.thread === thread);
    const byAnswer = new Map<string, Asked[]>();
    for (const one of these) {
      const answer = answers.find(({ number }) => number === one.number)?.text || NO_WORDS;
      byAnswer.set(answer, [...(byAnswer.get(answer) ?? []), one]);
    }
    const room = Math.min(MAX_ANSWER_CHARS, MAX_ANSWERS_CHARS / byAnswer.size);
    const parts = [...byAnswer].map(([answer, those]) => {
      const links = those.map(({ by, url }) => `[${inline(by)}](${url})`);
      return joinPresent("\n\n", [thread === null && `To ${listSome(links, 10)}:`, fitted(prose, answer, room)]);
    });
    return { key: `answer-${these[0]?.number}`, text: joinPresent("\n\n", [...parts, footer]), thread };
  });
}

/** The token is a person's, and they did not write this. */
const signed = (text: string) => `<sub>${text} Written by orchestrate's agents.</sub>`;

export const leftForPerson = (why: string, left: string): string =>
  `orchestrate has stopped working on this pull request: ${inline(keepStart(why, 1000))}\n\nLeft for a person: ${inline(left)}.`;
